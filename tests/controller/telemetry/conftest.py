import os

import pytest

from tally_controller.telemetry.otlp import destination
from tally_controller.telemetry.tracing import TraceExport
from tally_ledger import fold
from tally_ledger.postgres.outbox import Outbox
from tally_ledger.postgres.store import PostgresStore
from tally_ledger.shards import SHARDS
from tests.support.collector import Collector, Trace
from tests.support.streams import leases


@pytest.fixture(autouse=True)
def _no_inherited_collector(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def collector(request):
    with Collector(getattr(request, "param", "http/protobuf")) as running:
        yield running


class Pipeline:
    """From a `World`, through Postgres and the exporter, to the collector."""

    def __init__(self, database, epochs, collector, monkeypatch):
        self.database, self.collector = database, collector
        self.outbox = Outbox(database)
        self._epochs, self._monkeypatch = epochs, monkeypatch

    async def save(self, world, start=0, end=None, *, traced=True):
        state, entries = fold.replay(entry.record for entry in world.entries[:end])
        store = PostgresStore(self.database, traced=traced)
        await store.append(state, entries[start:], self._epochs[state.workflow.shard])

    def exporter(self, values=False, **settings):
        for name, value in self.collector.env(**settings).items():
            self._monkeypatch.setenv(name, value)
        return TraceExport(self.outbox, destination("traces", os.environ), values=values)

    async def drain(self, shards=range(SHARDS), **settings):
        exporter = self.exporter(**settings)
        for _ in range(100):
            if not await self.outbox.pending(shards):
                return
            await exporter.export_batch(shards)
        raise AssertionError("the outbox does not empty")

    async def trace(self, world, **settings):
        await self.save(world)
        await self.drain(**settings)
        return Trace(self.collector.spans)

    async def rows(self):
        async with self.database.connection() as connection:
            return await connection.fetch("SELECT * FROM ledger.outbox ORDER BY stream")


@pytest.fixture
async def pipeline(database, collector, monkeypatch):
    return Pipeline(database, (await leases(database).renew())[0], collector, monkeypatch)
