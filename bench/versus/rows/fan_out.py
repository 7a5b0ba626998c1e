"""One wide loop."""

from bench.versus.row import Line, Row, scaled
from bench.versus.work import Work


async def measure(trial, scale):
    await trial.begin()
    with trial.timed() as spent:
        await trial.run([Work("wide", width=scaled(10_000, scale))])
    cpu = {"cpu": spent["controller"] + spent["postgres"]} if trial.processes else {}
    return {"wall": spent["wall"], **cpu}


ROW = Row(
    "fan-out",
    lambda scale: f"One fan-out of {scaled(10_000, scale):,}",
    measure,
    (Line("wall", "wall time", "s", times=2), Line("cpu", "CPU of controller and Postgres", "s", times=1)),
)
