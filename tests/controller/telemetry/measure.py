"""Prints what telemetry costs: `python -m tests.controller.telemetry.measure [PODS]`.

The figures are processor time, of this process or of its own Postgres, not time on the clock.
"""

import asyncio
import os
import sys
import time
from pathlib import Path

from tally_controller.engine.decide import Decision
from tally_controller.engine.metrics import Reading
from tally_controller.sandbox.postgres import Postgres
from tally_controller.telemetry import declared
from tally_controller.telemetry.meter import Meter
from tally_controller.telemetry.otlp import destination
from tally_controller.telemetry.prometheus import exposition
from tally_controller.telemetry.tracing import TraceExport
from tally_controller.telemetry.vitals import Vitals, collect
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.outbox import Outbox
from tally_ledger.postgres.store import PostgresStore
from tests.support.collector import Collector
from tests.support.databases import new_database
from tests.support.manifests import fan_out, shell
from tests.support.streams import finished_world, leases
from tests.support.world import World

EVENTS_PER_COMMIT = 3
COUNTER = {
    "name": "n",
    "help": "h",
    "labels": [{"key": "s", "value": "{{status}}"}],
    "counter": {"value": "1"},
}


def timed(work):
    began = time.thread_time()
    result = work()
    return time.thread_time() - began, result


def meter(world):
    def commit_all():
        for decision in decisions:
            with measuring.committing():
                pass
            measuring.committed(world.run, (), decision, world.environment)

    measuring, starts = Meter(), range(0, len(world.entries), EVENTS_PER_COMMIT)
    decisions = [Decision(world.entries[at : at + EVENTS_PER_COMMIT], [], False) for at in starts]
    return timed(commit_all)[0]


def scrape(states):
    vitals = Vitals(ready=True, lease_valid=True, shards=64, foreign=0, states=states, meters=[], queues={})
    return timed(lambda: exposition(collect(vitals)))[0]


async def export(world):
    with Postgres() as server, Collector() as collector:
        async with Database.open(new_database(server.url), size=1) as database:
            epoch = (await leases(database).renew())[0][world.workflow.shard]
            for at in range(0, len(world.entries), 1000):
                await PostgresStore(database, traced=True).append(
                    world.state, world.entries[at : at + 1000], epoch
                )
            async with database.connection() as connection:
                backend = Path(f"/proc/{await connection.fetchval('SELECT pg_backend_pid()')}/schedstat")
            os.environ.update(collector.env(exporter_otlp_timeout=120))
            outbox, shards = Outbox(database), [world.workflow.shard]
            exporter = TraceExport(outbox, destination("traces", os.environ), values=False)
            batches, on_loop, in_all = 0, time.thread_time(), time.process_time()
            before = int(backend.read_text().split()[0])
            while await outbox.pending(shards):
                await exporter.export_batch(shards)
                batches += 1
            in_postgres = (int(backend.read_text().split()[0]) - before) / 1e9
            on_loop, in_all = time.thread_time() - on_loop, time.process_time() - in_all
    return batches, len(collector.spans), on_loop, in_all, in_postgres


def main(pods):
    world = finished_world(fan_out(pods, parallelism=50))
    print(f"Own metrics: {meter(world) / len(world.entries) * 1e6:.1f} us per event")
    declaring = finished_world(fan_out(200, shell("work", metrics={"prometheus": [COUNTER]})))
    print(
        f"A declared counter: {(meter(declaring) - meter(finished_world(fan_out(200)))) / 200 * 1e6:.0f} us"
    )
    live = [World(fan_out(2)).give().state] * 5000
    print(f"A scrape: {scrape([]) * 1e3:.1f} ms idle, {scrape(live) * 1e3:.0f} ms with 5,000 workflows")
    for number in range(declared.MOST_SERIES - 1):
        labels = (("n", str(number)),)
        declared.DECLARED.record(
            Reading(name=f"m{number % 20}", help="h", labels=labels, kind="gauge"), world.now
        )
    print(f"A scrape at the cap on declared series: {scrape([]) * 1e3:.0f} ms")
    batches, spans, on_loop, in_all, in_postgres = asyncio.run(export(world))
    print(f"Export of {spans} spans: {in_postgres / batches * 1e3:.1f} ms of Postgres per batch")
    print(f"Per span: {on_loop / spans * 1e6:.0f} us on the loop, {in_all / spans * 1e6:.0f} us in all")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
