"""From a pod's end to the next pod's creation, both as one watch sees them, in five chains at once."""

import asyncio
import statistics
import time
from contextlib import aclosing

from bench.versus.row import ARGO, BARE, EAGER, OURS, Line, Row, scaled
from bench.versus.work import many
from tally_controller.engine.names import WORKFLOW

_CHAINS = 5
# Uneven, so that a pod's end does not fall in step with a controller's timer.
_SECONDS = (0.53, 1.31, 0.79, 1.07, 0.67, 1.49, 0.97)


async def measure(trial, scale):
    await trial.begin()
    # Argo's defaults take ten times as long over a step, and vary little.
    length = 3 if trial.contender.name == "argo-defaults" else _length(scale)
    waits = []
    timing = trial.tasks.create_task(_time(trial, waits, _CHAINS * (length - 1)))
    for index in range(_CHAINS):
        seconds = _SECONDS[index:] + _SECONDS[:index]
        await trial.submit(many(1, f"chain-{index}", length=length, seconds=seconds))
        await asyncio.sleep(0.2)
    await timing
    percentiles = statistics.quantiles(waits, n=100, method="inclusive")
    trial.details["samples"] = len(waits)
    return {"p50": percentiles[49], "p99": percentiles[98]}


async def _time(trial, waits, count):
    known, finished, ended_at = set(), set(), {}
    async with aclosing(trial.api.watch(trial.pods, whole=True)) as pods:
        async for pod in pods:
            now, name, chain = time.monotonic(), pod.metadata.name, pod.metadata.labels[WORKFLOW]
            if name not in known and chain in ended_at:
                waits.append(now - ended_at.pop(chain))
            known.add(name)
            if pod.status.phase == "Succeeded" and name not in finished:
                finished.add(name)
                ended_at[chain] = now
            if len(waits) == count:
                return


def _length(scale):
    return 1 + scaled(20, scale)


ROW = Row(
    "hand-off",
    lambda scale: f"A pod ends, until the next is created ({_CHAINS * (_length(scale) - 1)} times)",
    measure,
    (Line("p50", "median", "s", limit=0.025), Line("p99", "99th percentile", "s", limit=0.1)),
    (OURS, BARE, *ARGO, EAGER),
)
