"""Times the `history` API and retention on a large ledger, in a throwaway Postgres.

    python -m bench.history [--events 10000000] [--days 30]

A few real runs are appended through the store, and SQL copies their rows under new ids, names, namespaces
and times. Queries are asked as a reader, over a connection with no statement cache.
"""

import argparse
import asyncio
import math
import os
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import asyncpg

from tally_controller.sandbox.postgres import Postgres
from tally_ledger.postgres import retention
from tally_ledger.postgres.database import Database
from tally_schema.migrations.upgrade import upgrade
from tests.support.history import Placed, Play, Writer, connected, documented_questions, login
from tests.support.manifests import call, dag, shell, spec, steps
from tests.support.world import EPOCH

COPY = Path(__file__).with_suffix(".sql").read_text()
RUNNING = 20
"""Workflows that keep committing while a day is dropped."""


def seeds() -> list[Play]:
    """A pipeline, the same with a retry, the same failing, and a loop."""
    work = shell("work", retryStrategy={"limit": 1})
    plain = shell("plain")
    for template in (work, plain):
        template["container"]["resources"] = {"requests": {"cpu": "500m", "memory": "256Mi"}}
    pipeline = dag(
        call("fetch", "plain"),
        *(call(f"build-{each}", "plain", dependencies=["fetch"]) for each in "abcd"),
        call("test", dependencies=[f"build-{each}" for each in "abcd"]),
    )
    loop = steps(call("split", "plain"), call("map", "plain", withSequence={"count": "20"}))

    def play(name: str, body: dict[str, object], failures: int) -> Play:
        def script(node, _):
            killed = node.plan.call == "test" and node.plan.index < failures
            return Placed(137 * killed, seconds=40, pending=3, reason="OOMKilled" * killed)

        library = {"kind": "WorkflowTemplate", "metadata": {"name": name}, "spec": spec(body, work, plain)}
        arguments = {"parameters": [{"name": "commit", "value": "f00d"}]}
        workflow = {"workflowTemplateRef": {"name": name}, "arguments": arguments}
        return Play(workflow, script, objects=[library], labels={"team": name}).advance()

    return [
        play("ok", pipeline, 0),
        play("flaky", pipeline, 1),
        play("broken", pipeline, 2),
        play("map", loop, 0),
    ]


async def load(url: str, writer: Writer, events: int, days: int) -> None:
    plays = seeds()
    await writer.save(*plays)
    copies = math.ceil(events / days / sum(len(play.entries) for play in plays))
    today = datetime.now(UTC).date()
    async with connected(url) as connection:
        await connection.execute(COPY)
        for age in range(days, 0, -1):
            await connection.execute(
                "CALL pg_temp.copy_day($1, $2, $3)", EPOCH.date(), today - timedelta(age), copies
            )
        await retention.expire(writer.database, EPOCH + timedelta(1))
        await retention.add_partitions(writer.database, datetime.now(UTC))
        await connection.execute("VACUUM ANALYZE")


async def report_size(connection: asyncpg.Connection) -> None:
    events, workflows = await connection.fetchrow("SELECT sum(seq), count(*) FROM ledger.workflows")
    pods = await connection.fetchval("SELECT count(*) FROM ledger.nodes WHERE type = 'Pod'")
    sizes = await connection.fetch("""
        SELECT name, sum(pg_total_relation_size(relid)) AS bytes
        FROM ledger.stream_tables, pg_partition_tree('ledger.' || name)
        GROUP BY name ORDER BY bytes DESC
    """)
    total = sum(row["bytes"] for row in sizes)
    print(f"{events:,} events, {pods:,} steps, {workflows:,} workflows, {total / 10**9:.2f} GB with indexes")
    shares = ", ".join(f"{row['name']} {row['bytes'] / pods:,.0f}" for row in sizes)
    print(f"bytes per step: {total / pods:,.0f} ({shares})")


async def timed(work: Callable[[], Awaitable[object]]) -> float:
    began = time.perf_counter()
    await work()
    return (time.perf_counter() - began) * 1000


async def report_queries(reader: asyncpg.Connection) -> None:
    query = "SELECT uid, name FROM history.workflows WHERE namespace = 'ci' AND template = 'map' LIMIT 1"
    uid, name = await reader.fetchrow(query)
    page = "SELECT * FROM history.workflows WHERE {} ORDER BY created_at DESC LIMIT 50"
    queries = {
        "A page by namespace and phase, all columns": page.format("namespace = 'ci' AND phase = 'Failed'"),
        "A page by label, all columns": page.format("""labels @> '{"team": "flaky"}'"""),
        "One workflow's nodes, all columns": f"SELECT * FROM history.nodes WHERE workflow_uid = '{uid}'",
    }
    queries |= {title: text.replace("build-1", name) for title, text in documented_questions().items()}
    print(f"\n{'':<46}{'rows':>6}{'first ms':>10}{'median ms':>11}")
    for title, text in queries.items():
        first = await timed(partial(reader.fetch, text))
        later = [await timed(partial(reader.fetch, text)) for _ in range(21 if first < 200 else 3)]
        print(f"{title:<46}{len(await reader.fetch(text)):>6}{first:>10.1f}{statistics.median(later):>11.1f}")


@asynccontextmanager
async def committing(writer: Writer, title: str) -> AsyncIterator[None]:
    """Keeps real runs appending meanwhile, and prints how long their commits took."""
    waits: list[float] = []
    stop = asyncio.Event()

    async def run_workflows() -> None:
        while not stop.is_set():
            play = Play(at=datetime.now(UTC))
            while play.state.live and not stop.is_set():
                waits.append(await timed(partial(writer.save, play.advance(1))))
                await asyncio.sleep(0.1)

    async with asyncio.TaskGroup() as tasks:
        for _ in range(RUNNING):
            tasks.create_task(run_workflows())
            await asyncio.sleep(0.1 / RUNNING)
        await asyncio.sleep(1)
        waits.clear()
        yield
        await asyncio.sleep(0.5)
        stop.set()
    median = statistics.median(waits)
    print(f"{title}: {len(waits)} commits, median {median:.0f} ms, longest {max(waits):.0f} ms")


async def report_retention(writer: Writer, analyst: asyncpg.Connection, days: int) -> None:
    async def expire(oldest: int) -> None:
        cutoff = datetime.now(UTC).replace(hour=23, minute=59) - timedelta(days - oldest)
        began = time.perf_counter()
        expiry = await retention.expire(writer.database, cutoff)
        took = (time.perf_counter() - began) * 1000
        print(f"  retention took {took:.0f} ms: {len(expiry.dropped)} dropped, {len(expiry.busy)} put off")

    print()
    async with committing(writer, "With nothing else at work"):
        await asyncio.sleep(2)
    async with committing(writer, "While a day is dropped"):
        await expire(1)
    async with committing(writer, "While a long query is in the way of a drop"):
        long = "SELECT pg_sleep(3) FROM (SELECT FROM history.events LIMIT 1) AS one"
        reading = asyncio.ensure_future(analyst.execute(long))
        await asyncio.sleep(0.5)
        await expire(2)
        await reading
    async with committing(writer, "While it is dropped after that query"):
        await expire(2)


async def measure(url: str, events: int, days: int) -> None:
    await upgrade(url)
    async with Database.open(url) as database, connected(url) as owner:
        writer = Writer(database)
        took = await timed(partial(load, url, writer, events, days))
        version = await owner.fetchval("SHOW server_version")
        print(f"Postgres {version}, {os.cpu_count()} cores, loaded {days} days in {took / 1000:.0f} s")
        await report_size(owner)
        async with connected(await login(url, "read")) as reader:
            print(f"load average before the queries: {os.getloadavg()[0]:.1f}")
            await report_queries(reader)
            await report_retention(writer, reader, days)
    print(f"load average at the end: {os.getloadavg()[0]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the history API and retention on a large ledger.")
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--days", type=int, default=30, help="how many days they are spread over")
    options = parser.parse_args()
    if options.events < 50_000 or not 3 <= options.days <= 180:
        parser.error("give at least 50,000 events, and from 3 to 180 days")
    with Postgres() as server:
        asyncio.run(measure(server.url, options.events, options.days))


if __name__ == "__main__":
    main()
