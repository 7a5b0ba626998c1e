"""What a release costs by the length of its queue, and 200 workflows on a semaphore under kills.

`python -m bench.locks release` and `python -m bench.locks crowd`; with no argument, both.
"""

import asyncio
import statistics
import sys
import time
from collections import deque
from functools import partial

from bench import cluster
from tally_controller.sandbox.postgres import Postgres
from tally_ledger.model import WHOLE_WORKFLOW
from tally_ledger.postgres.database import Database
from tests.support.claimants import Contest
from tests.support.crowds import Pair, on_semaphore
from tests.support.databases import new_database

LOCK = "ns/ConfigMap/limits/pool"
RELEASES = 200


async def _line(database, waiters):
    """Gives a function that times one release, up to the arbiter's last look, and refills the queue."""
    contest = await Contest.on(database)
    contest.limits[LOCK] = 3
    line = deque(contest.workflow(f"wf-{index}") for index in range(waiters + 3))
    await asyncio.gather(*(each.ask(LOCK) for each in line))
    by_name = {each.name: each for each in line}
    holders = deque(by_name[name] for name in await contest.settle())

    async def release():
        holder, began = holders.popleft(), time.perf_counter()
        await holder.release(WHOLE_WORKFLOW)
        assert await contest.queues.rule(await contest.ruling()) == 1
        await contest.ruling(LOCK)
        took = time.perf_counter() - began
        holders.extend(map(by_name.get, await contest.deliver()))
        newcomer = await contest.workflow(f"wf-{len(by_name)}").ask(LOCK)
        by_name[newcomer.name] = newcomer
        return took

    return release, partial(_timed_review, contest)


async def _timed_review(contest):
    began = time.perf_counter()
    await contest.ruling(thorough=True)
    return time.perf_counter() - began


async def release():
    with Postgres() as server:
        async with Database.open(new_database(server.url)) as a, Database.open(new_database(server.url)) as b:
            lines = {100: await _line(a, 100), 10_000: await _line(b, 10_000)}
            # In turns, so that whatever else the machine does weighs on both alike.
            samples = [[await step() for steps in lines.values() for step in steps] for _ in range(RELEASES)]
    medians = [1000 * statistics.median(column) for column in zip(*samples, strict=True)]
    print("| Waiters | Release and grant | Review |\n| --- | --- | --- |")
    for waiters, (grant, review) in zip(lines, (medians[:2], medians[2:]), strict=True):
        print(f"| {waiters:,} | {grant:.1f} ms ({grant / medians[0]:.2f}x) | {review:.1f} ms |")


def crowd():
    with cluster.installation() as installation:
        installation.kubectl("create", "configmap", "limits", "--from-literal=pool=3")
        pair = Pair(installation)
        most = pair.run_crowd("crowd", 200, kills=10, synchronization=on_semaphore("pool"))
        left = len(installation.sql("SELECT FROM history.lock_queue"))
    print(
        f"200 workflows succeeded through {pair.kills} kills: at most {most} pods at once, {left} claims left"
    )
    assert (most, left) == (3, 0)


if __name__ == "__main__":
    if sys.argv[1:] in ([], ["release"]):
        asyncio.run(release())
    if sys.argv[1:] in ([], ["crowd"]):
        crowd()
