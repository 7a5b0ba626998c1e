"""One pod's end among 100,000 running pods and among 1,000, through the engine and Postgres alone."""

import random
import time

from bench.rig import Driver, ledger
from bench.versus.row import OURS, Line, Row, scaled
from tests.support.manifests import fan_out

_SMALL, _ENDS = 1000, 900


async def measure(_, scale):
    small, large = await _cost_of_ends(_SMALL), await _cost_of_ends(_large(scale))
    return {clock: large[clock] / small[clock] for clock in small}


async def _cost_of_ends(size):
    """In a database of its own. A total, since a median would hide work that is done now and then."""
    async with ledger() as (store, epochs):
        driver = Driver(store, epochs, fan_out(size), "wide")
        await driver.give()
        random.Random(0).shuffle(driver.running)
        wall, cpu = time.perf_counter(), time.process_time()
        for _ in range(_ENDS):
            await driver.give(driver.end_of_next())
        return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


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
