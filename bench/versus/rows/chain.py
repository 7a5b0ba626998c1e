"""Real pods, one after another, with Argo's real executor. It also shows what a step asks of the API."""

from bench.versus.gauges import audited
from bench.versus.row import ARGO, BARE, DEFAULTS, EAGER, OURS, PATIENT, Line, Row, scaled
from bench.versus.work import Work


async def measure(trial, scale):
    async def requests():
        await trial.settled(lambda: audited(trial.sandbox, trial.namespace).total(), seconds=1.5)
        return audited(trial.sandbox, trial.namespace)

    length = scaled(20, scale)
    await trial.begin()
    at_start = await requests()
    await trial.run([Work("one")])
    after_one = await requests()
    with trial.timed() as spent:
        await trial.run([Work("chain", length=length)])
    if not trial.processes:
        return {"wall": spent["wall"]}
    # Less those of a workflow of one step, so that what any workflow costs is left out.
    further = await requests() - after_one
    further.subtract(after_one - at_start)
    trial.details["requests"] = {" ".join(kind): count for kind, count in further.items() if count}
    return {"wall": spent["wall"], "requests": further.total() / (length - 1)}


ROW = Row(
    "chain",
    lambda scale: f"A chain of {scaled(20, scale)} real pods",
    measure,
    (
        Line("wall", "wall time", "s", times=2),
        Line("wall", "the same, against the defaults", "s", times=5, rival=DEFAULTS),
        Line("requests", "API requests per step, by controller and pod", "", limit=2),
    ),
    (OURS, BARE, *ARGO, EAGER, PATIENT),
    node="real",
    audit=True,
    once=(DEFAULTS, PATIENT),
)
