"""The controller is killed, a pod ends meanwhile, and the new process must create the next one."""

import asyncio
import time
from dataclasses import replace
from functools import partial

from bench.versus.gauges import etcd_bytes, peak_memory
from bench.versus.row import ARGO, DEFAULTS, OURS, Line, Row, scaled
from bench.versus.trial import NoResult
from bench.versus.wire import Wire
from bench.versus.work import many
from tally_controller.engine.names import WORKFLOW
from tally_controller.sandbox.simulated_pod import HOLD
from tests.support.databases import sql
from tests.support.waiting import eventually

_IDLE_BYTES = 5000


async def measure(trial, scale, runs):
    contender, live = trial.contender, scaled(5000, scale, least=2 * runs)
    if contender.name == DEFAULTS:  # Or filling the cluster would take most of an hour.
        trial.contender = replace(contender, requeue="1s")
    if contender.name == OURS:  # Its cache of pods begins at position 1, which is to have expired.
        trial.sandbox.restart("apiserver")
    await trial.begin()
    await trial.run(many(4 * live, "finished", length=0, size=20_000))
    await trial.submit(many(live, "live", length=2, size=20_000, hold=True))
    await trial.sees(live, trial.pods)
    await trial.settled(partial(etcd_bytes, trial.sandbox), slack=_IDLE_BYTES)
    trial.contender = contender
    wire = await trial.cleanup.enter_async_context(Wire.tap(trial.kubeconfig("controller")))
    return [await _run(trial, wire, run) for run in range(runs)]


async def _run(trial, wire, run):
    read, seconds = await _restart(trial, wire, f"live-{2 * run}")
    figures = {"read": read, "first": seconds, "read-expired": read, "first-expired": seconds}
    if trial.contender.name == OURS:  # Argo has no cursor, so all its restarts are alike.
        figures["read-expired"], figures["first-expired"] = await _restart(
            trial, wire, f"live-{2 * run + 1}", expired=True
        )
    return figures


async def _restart(trial, wire, workflow, *, expired=False):
    trial.kill()
    selector = f"{WORKFLOW}={workflow}"
    (name,) = await trial.sees(1, trial.pods, selector)
    await trial.api.send("PATCH", f"{trial.pods}/{name}", {"metadata": {"annotations": {HOLD: None}}})

    async def ended():
        return (await trial.api.send("GET", f"{trial.pods}/{name}", whole=True)).status.phase == "Succeeded"

    await eventually(ended, "the pod's end")
    if expired:  # The API server answers 410 Gone, as it does to any position that it no longer has.
        sql(trial.contender.database_url, "UPDATE ledger.cursors SET position = '1'")
    next_pod = trial.tasks.create_task(trial.sees(2, trial.pods, selector))
    await asyncio.sleep(1)
    catch_ups = trial.log.read_text().count("caught up")
    before, began = wire.received, time.monotonic()
    trial.contender.start(trial)
    await next_pod
    seconds = time.monotonic() - began
    read = await trial.settled(lambda: wire.received, slack=_IDLE_BYTES) - before
    trial.details.setdefault("peak memory", []).append(peak_memory(trial.processes[0].pid))
    catch_ups = trial.log.read_text().count("caught up") - catch_ups
    if trial.contender.name == OURS and catch_ups != 2 * expired:  # of Workflows, and of pods
        raise NoResult("the restart did not take the path that was to be measured")
    return read, seconds


def describe(scale):
    live = scaled(5000, scale)
    return f"Restart with {live:,} live and {4 * live:,} finished workflows of 20 KB"


ROW = Row(
    "restart",
    describe,
    measure,
    (
        Line("read", "bytes read from the API server", "B", times=100),
        Line("read-expired", "the same, with an expired cursor", "B", times=20),
        Line("first", "time to first action", "s", limit=3),
        Line("first-expired", "the same, with an expired cursor", "s", limit=3),
    ),
    (OURS, *ARGO),
    alone=True,
)
