"""Times the server's lists and gets on a large ledger, and workflows with and without watches open.

    python -m bench.server [--workflows 1000000] [--days 30] [--watches 200] [--apart]

SQL copies a few real runs under new ids, names, namespaces and times (see server.sql). Requests go one at a
time over loopback, with a token that the real API server vouches for.
"""

import argparse
import asyncio
import math
import os
import random
import statistics
import time
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aiohttp

from bench import cluster
from bench.history import seeds
from tally_ledger.postgres.database import Database
from tests.support.history import Writer, connected, login
from tests.support.manifests import call, simulated_step, spec, steps
from tests.support.server import VIEW, Server, new_account
from tests.support.world import EPOCH

FILL = Path(__file__).with_suffix(".sql").read_text()
STRIDE, NEWEST = 199, 4000
"""One copy in so many has its nodes, and so have the newest, from which Argo's lists are drawn."""
SAMPLES = 100
GOAL_MS = 100
CHAIN = spec(steps(*(call(f"step-{each}") for each in range(10))), simulated_step("work"))
SIDE_BY_SIDE, ROUNDS = 3, 10

OURS = "/api/tally/v1/workflows"
ARGOS = "/api/v1/workflows/ci?listOptions.limit=50"
HEADINGS = "&fields=metadata,items.metadata,items.status.phase,items.status.startedAt,items.status.finishedAt"


async def fill(url, workflows, days):
    plays = seeds()
    async with Database.open(url) as database:
        await Writer(database).save(*plays)
    copies, today = math.ceil(workflows / days / len(plays)), datetime.now(UTC).date()
    async with connected(url) as connection:
        await connection.execute("DELETE FROM ledger.replicas")  # the writer's, which would bar a controller
        await connection.execute(FILL)
        for age in range(days, 0, -1):
            tail = NEWEST // len(plays) if age == 1 else 0
            arguments = EPOCH.date(), today - timedelta(age), copies, STRIDE, tail
            await connection.execute("CALL pg_temp.fill_day($1, $2, $3, $4, $5)", *arguments)
        await connection.execute("VACUUM ANALYZE")


def requests():
    """By title, what gives a path for a randomly chosen workflow."""
    return {
        "Get by name": lambda row: f"/api/v1/workflows/{row['namespace']}/{row['name']}",
        "Get from the archive by UID": lambda row: f"/api/v1/archived-workflows/{row['uid']}",
        "Argo's list of 50, headings only": lambda _: ARGOS + HEADINGS,
        "Argo's list of 50 by label, headings only": lambda _: (
            f"{ARGOS}{HEADINGS}&listOptions.labelSelector=team%3Dflaky"
        ),
        "Argo's list of 50, with specs and nodes": lambda _: ARGOS,
        "The page's list of 50, all namespaces": lambda _: OURS,
        "The same, by namespace and phase": lambda row: f"{OURS}?namespace={row['namespace']}&phase=Failed",
        "The same, at a random depth": lambda row: f"{OURS}?after={row['place']}",
        "The same, by a label that none has": lambda _: f"{OURS}?labels=team%3Dnone",
        "The same, by part of one run's name": lambda row: f"{OURS}?name={row['name'][4:]}",
    }


async def cpu_used(url, server):
    """Milliseconds so far, by process: the server, and its connections' Postgres backends."""
    async with connected(url) as connection:
        backends = await connection.fetch(
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND usename <> current_user"
        )
    used = {}
    for pid in (server.process.pid, *(row["pid"] for row in backends)):
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            used[pid] = 1000 * (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return used


async def report_requests(http, url, server):
    async with connected(url) as connection:
        count = await connection.fetchval("SELECT count(*) FROM ledger.workflows")
        whole = await connection.fetch("""
            SELECT namespace, name, stream::text AS uid,
                   to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z_"') || stream AS place
            FROM ledger.workflows WHERE (stream, born) IN (SELECT stream, born FROM ledger.facts)
        """)
    print(f"{count:,} workflows, {len(whole):,} with nodes; load average {os.getloadavg()[0]:.1f}\n")
    print("| Request | Median | p95 | Mean CPU |\n| --- | --- | --- | --- |")
    for title, path in requests().items():
        times, before = [], await cpu_used(url, server)
        for row in random.choices(whole, k=SAMPLES):
            began = time.perf_counter()
            async with http.get(path(row)) as answer:
                body = await answer.read()
            times.append((time.perf_counter() - began) * 1000)
            assert answer.status == 200, body
            if len(times) >= 5 and statistics.median(times) > 10 * GOAL_MS:
                break
        p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
        cpu = sum(ms - before.get(pid, 0) for pid, ms in (await cpu_used(url, server)).items()) / len(times)
        print(f"| {title} | {statistics.median(times):.0f} ms | {p95:.0f} ms | {cpu:.0f} ms |", flush=True)


@asynccontextmanager
async def watching(http, namespace, count):
    """Each watch is sent every version of every workflow in the namespace, with its nodes. Gives their
    counts of lines."""
    lines = [0] * count
    async with http.get(f"/api/v1/workflows/{namespace}?fields=metadata") as answer:
        version = (await answer.json())["metadata"]["resourceVersion"]
    path = f"/api/v1/workflow-events/{namespace}?listOptions.resourceVersion={version}"

    async def read(place, answer):
        async with answer:
            async for chunk in answer.content.iter_any():
                lines[place] += chunk.count(b"\n")
        raise AssertionError("a watch ended")

    async with asyncio.TaskGroup() as tasks:
        answers = [await http.get(path, raise_for_status=True) for _ in range(count)]
        readers = [tasks.create_task(read(*each)) for each in enumerate(answers)]
        await asyncio.sleep(1)
        lines[:] = [0] * count  # those were about the past
        yield lines
        for reader in readers:
            reader.cancel()


def run_chains(site):
    """The seconds from each one's first event to its end."""
    names = [site.submit(CHAIN) for _ in range(SIDE_BY_SIDE)]
    assert all(site.finished(name)["status"]["phase"] == "Succeeded" for name in names)
    query = """
        SELECT extract(epoch FROM max(at) FILTER (WHERE type = 'WorkflowFinished') - min(at))::float
        FROM ledger.events WHERE stream = $1::text::uuid
    """
    return [site.sql(query, site.object(name)["metadata"]["uid"])[0][0] for name in names]


async def report_watches(http, site, watches):
    await asyncio.to_thread(run_chains, site)  # to warm up
    seconds, sent = {0: [], watches: []}, 0
    for _ in range(ROUNDS):  # in turns, so that whatever else the machine does weighs on both alike
        for count, taken in seconds.items():
            async with watching(http, site.namespace, count) as lines:
                taken.extend(await asyncio.to_thread(run_chains, site))
                assert all(lines), "a watch was sent nothing"
                sent += sum(lines)
    alone, watched = map(statistics.median, seconds.values())
    print(
        f"\nTen steps in a row, median of {ROUNDS * SIDE_BY_SIDE}: {alone:.2f} s with no watch, "
        f"{watched:.2f} s with {watches} ({watched / alone:.2f}x), which were sent {sent:,} versions"
    )


async def measure(site, watches, cluster_cores, server_cores):
    """A process keeps the cores of the thread that starts it."""
    os.sched_setaffinity(0, server_cores)
    headers = {"Authorization": f"Bearer {new_account(site, cluster_rules=VIEW).token}"}
    with Server(site, database_url=await login(site.database_url, "serve")) as server:
        connector, forever = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout()
        async with aiohttp.ClientSession(
            server.url, headers=headers, connector=connector, timeout=forever
        ) as http:
            await report_requests(http, site.database_url, server)
            os.sched_setaffinity(0, cluster_cores)
            site.start()
            os.sched_setaffinity(0, server_cores)
            await report_watches(http, site, watches)
        print(f"load average at the end: {os.getloadavg()[0]:.1f}")


def main():
    parser = argparse.ArgumentParser(description="Time the server on a large ledger.")
    parser.add_argument("--workflows", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=30, help="how many days they are spread over")
    parser.add_argument("--watches", type=int, default=200)
    parser.add_argument(
        "--apart", action="store_true", help="keep the server and its clients off the cluster's cores"
    )
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    if options.apart and len(cores) < 2:
        parser.error("--apart needs two cores")
    if not (1 <= options.days <= 180 and 1 <= options.watches <= 500):
        parser.error("give from 1 to 180 days, and from 1 to 500 watches")
    if options.workflows < NEWEST * options.days:
        parser.error(f"give at least {NEWEST} workflows for each day")
    cluster_cores, server_cores = (cores[:-1], cores[-1:]) if options.apart else (cores, cores)
    os.sched_setaffinity(0, cluster_cores)
    with cluster.installation() as site:
        asyncio.run(fill(site.database_url, options.workflows, options.days))
        asyncio.run(measure(site, options.watches, cluster_cores, server_cores))


if __name__ == "__main__":
    main()
