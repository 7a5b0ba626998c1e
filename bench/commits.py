"""Events committed per second, with their projection rows, by how many workflows append at once.

The appends are those of real runs, decided beforehand, so only encoding and Postgres are timed.
"""

import asyncio
import time
from types import SimpleNamespace

from bench.rig import Driver, ledger
from tests.support.manifests import fan_out

EVENTS = 20_000


class Recorder:
    def __init__(self):
        self.appends = []

    async def append(self, state, entries, epoch):
        fields = ("workflow", "live", "wake_at", "done", "total")
        self.appends.append(
            (SimpleNamespace(**{name: getattr(state, name) for name in fields}), entries, epoch)
        )


async def recorded(epochs, name, pods):
    recorder = Recorder()
    driver = Driver(recorder, epochs, fan_out(pods, parallelism=1), name)
    await driver.give()
    while driver.running:
        await driver.give(driver.end_of_next())
    return recorder.appends


async def main():
    print("| Workflows at once | Events per second | Against one |\n| --- | --- | --- |")
    async with ledger() as (store, epochs):

        async def play(appends):
            for each in appends:
                await store.append(*each)

        first = None
        for width in (1, 10, 100, 500):
            streams = [
                await recorded(epochs, f"wf-{index}", EVENTS // 7 // max(width, 4)) for index in range(width)
            ]
            began = time.perf_counter()
            await asyncio.gather(*map(play, streams))
            rate = sum(len(each[1]) for appends in streams for each in appends) / (
                time.perf_counter() - began
            )
            first = first or rate
            print(f"| {width} | {rate:,.0f} | {rate / first:.1f}x |", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
