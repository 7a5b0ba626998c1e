"""One pod's end among 100,000 running pods and among 1,000, through the engine and Postgres alone."""

import statistics
import time

from bench.rig import Driver, ledger
from bench.versus.row import OURS, Line, Row, scaled
from tests.support.manifests import fan_out

_SMALL, _ENDS = 1000, 300


async def measure(_, scale):
    async with ledger() as (store, epochs):
        drivers = [Driver(store, epochs, fan_out(size), "wide") for size in (_SMALL, _large(scale))]
        for driver in drivers:
            await driver.give()
        costs = [[await _cost_of_an_end(driver) for driver in drivers] for _ in range(_ENDS)]
    small, large = (
        [statistics.median(clock) for clock in zip(*ends, strict=True)] for ends in zip(*costs, strict=True)
    )
    return {"wall": large[0] / small[0], "cpu": large[1] / small[1]}


async def _cost_of_an_end(driver):
    ended, wall, cpu = driver.end_of_next(), time.perf_counter(), time.process_time()
    await driver.give(ended)
    return time.perf_counter() - wall, time.process_time() - cpu


def _large(scale):
    return scaled(100_000, scale, least=_SMALL)


ROW = Row(
    "huge",
    lambda scale: f"One fan-out of {_large(scale):,}, with no cluster",
    measure,
    (
        Line("wall", "time per completion, against that at 1,000", "x", limit=1.5),
        Line("cpu", "CPU per completion, against that at 1,000", "x", limit=1.5),
    ),
    (OURS,),
    node=None,
)
