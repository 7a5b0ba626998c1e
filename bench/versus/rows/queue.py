"""A backlog. `parallelism` admits a fifth of the workflows, and the quota has room for half of their pods."""

import asyncio

from bench.versus.gauges import etcd_bytes, peak_memory
from bench.versus.row import ARGO, IN_LEDGER, OURS, PATIENT, Line, Row, scaled
from bench.versus.trial import NoResult
from bench.versus.work import many
from tally_controller.engine.names import PHASE
from tests.support.waiting import until

_STANDING_SECONDS = 30


async def measure(trial, scale):
    running = scaled(1000, scale)
    await trial.begin(parallelism=running)
    quotas = f"{trial.core}/resourcequotas"
    quota = {"metadata": {"name": "pods"}, "spec": {"hard": {"pods": str(running // 2)}}}
    trial.sandbox.request("POST", quotas, quota)
    until(lambda: trial.sandbox.request("GET", f"{quotas}/pods")["status"].get("used"), "the quota")
    before = etcd_bytes(trial.sandbox)
    await trial.submit(many(5 * running, size=20_000, hold=True))
    await trial.sees(running // 2, trial.pods)
    await trial.sees(running, trial.workflows, f"{PHASE}=Running")
    await trial.sees(5 * running, trial.workflows, f"{PHASE} in (Pending,Running)")
    await asyncio.sleep(_STANDING_SECONDS)
    figures = {"written": etcd_bytes(trial.sandbox) - before, "memory": peak_memory(trial.processes[0].pid)}
    found = [await trial.api.count(trial.workflows, f"{PHASE}={phase}") for phase in ("Running", "Pending")]
    found.append(await trial.api.count(trial.pods))
    if found != [running, 4 * running, running // 2]:
        raise NoResult("it ended with {} running, {} pending and {} pods".format(*found))
    return figures


def describe(scale):
    running = scaled(1000, scale)
    return f"{running:,} running and {4 * running:,} queued workflows of 20 KB, under a pod quota"


ROW = Row(
    "queue",
    describe,
    measure,
    (
        Line("written", "etcd growth, before compaction", "B", times=5),
        Line("written", "the same, specs in the ledger", "B", times=5, ours=IN_LEDGER),
        Line("memory", "controller's peak memory", "B", times=1, limit=300e6),
        Line("memory", "the same, specs in the ledger", "B", times=1, limit=300e6, ours=IN_LEDGER),
    ),
    (OURS, IN_LEDGER, *ARGO, PATIENT),
)
