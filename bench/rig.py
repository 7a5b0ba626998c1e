"""What the benchmarks share: a throwaway ledger, and a workflow driven by hand through the real engine."""

import uuid
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import msgspec

from tally_controller.engine import decide as engine
from tally_controller.engine import effects as fx
from tally_controller.engine import inputs
from tally_controller.engine.observed import PodObject, WorkflowObject
from tally_controller.engine.run import Environment
from tally_controller.sandbox.postgres import Postgres
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.leases import PostgresLeases
from tally_ledger.postgres.store import PostgresStore
from tally_schema.migrations.upgrade import upgrade
from tally_schema.settings import Settings
from tests.support.world import pod_status

ENVIRONMENT = Environment("bench", Settings())


@asynccontextmanager
async def ledger():
    """A store on a new Postgres, with fsync on, and the epochs of all its shards."""
    with Postgres() as server:
        await upgrade(server.url)
        async with Database.open(server.url) as database:
            epochs, _ = await PostgresLeases(database, name="bench", scope="bench", seconds=3600).renew()
            yield PostgresStore(database), epochs


class Driver:
    """Does what a runner does, with a cluster that answers at once."""

    def __init__(self, store, epochs, spec, name):
        now = datetime.now(UTC)
        metadata = {"name": name, "namespace": "bench", "uid": str(uuid.uuid4()), "creationTimestamp": now}
        seen = msgspec.convert({"metadata": metadata, "spec": spec}, WorkflowObject)
        self.run, first = engine.submit(seen, now)
        self.running = []
        self._uncommitted = [first]
        self._store, self._epoch = store, epochs[self.run.state.workflow.shard]

    async def give(self, *given):
        """Decide, commit and act until nothing more follows."""
        given, more = list(given), True
        while given or more:
            decision = engine.decide(self.run, given, datetime.now(UTC), ENVIRONMENT)
            entries, self._uncommitted = self._uncommitted + decision.entries, []
            if entries:
                await self._store.append(self.run.state, entries, self._epoch)
            targets = dict.fromkeys(fx.touched_targets(self.run.state, entries))
            answers = (self._answer(fx.effect_on(self.run, target, ENVIRONMENT)) for target in targets)
            given, more = [each for each in answers if each], decision.more

    def end_of_next(self):
        now = datetime.now(UTC)
        return self._seen(self.running.pop(), pod_status("Succeeded", now, now))

    def _answer(self, effect):
        if isinstance(effect, fx.CreatePod):
            self.running.append(effect.manifest["metadata"] | {"uid": effect.name, "resourceVersion": "1"})
            return self._seen(self.running[-1], pod_status("Running", datetime.now(UTC)))
        return inputs.PodLetGo(effect.node, False) if isinstance(effect, fx.ReleasePod) else None

    def _seen(self, metadata, status):
        pod = {"metadata": metadata, "spec": {"nodeName": "host"}, "status": status}
        return inputs.PodSeen(msgspec.convert(pod, PodObject))
