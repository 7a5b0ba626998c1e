"""What one pod's end costs, by the size of its workflow. A design that walks the tree shows up here.

Each workflow is first expanded until all its pods run. Then pods end one at a time, taking turns among the
sizes: each end is decided, committed to Postgres, released and committed again.
"""

import asyncio
import statistics
import sys
import time

from bench.rig import Driver, ledger
from tests.support.manifests import call, dag, fan_out, shell, spec

SAMPLES = 90


def fan_in(count):
    """A loop with a task that waits for it, so that every end has a dependant to consider."""
    wide = call("wide", withSequence={"count": count})
    return spec(dag(wide, call("last", dependencies=["wide"])), shell("work"))


async def measure(store, epochs, shape, sizes):
    drivers = {size: Driver(store, epochs, shape(size), "fan-paguk") for size in sizes}
    for size, driver in drivers.items():
        await driver.give()
        assert len({pod["name"] for pod in driver.running}) == size
    wall, cpu = ({size: [] for size in sizes} for _ in range(2))
    for _ in range(SAMPLES):
        for size, driver in drivers.items():
            ended = driver.end_of_next()
            began = time.perf_counter(), time.process_time()
            await driver.give(ended)
            wall[size].append(time.perf_counter() - began[0])
            cpu[size].append(time.process_time() - began[1])
    base = statistics.median(wall[sizes[0]]), statistics.median(cpu[sizes[0]])
    for size in sizes:
        took = statistics.median(wall[size]), statistics.median(cpu[size])
        figures = " | ".join(
            f"{each * 1000:.2f} ms ({each / first:.2f}x)" for each, first in zip(took, base, strict=True)
        )
        print(f"| {shape.__name__} | {size:,} | {figures} |", flush=True)


async def main(sizes):
    print("| Shape | Pods | Median wall time | Median Python CPU |\n| --- | --- | --- | --- |")
    async with ledger() as (store, epochs):
        for shape in (fan_out, fan_in):
            await measure(store, epochs, shape, sizes)


if __name__ == "__main__":
    asyncio.run(main([int(each) for each in sys.argv[1:]] or [100, 10_000, 100_000]))
