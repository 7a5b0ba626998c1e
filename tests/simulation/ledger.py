"""The store and the leases, in memory. They pass the same contract tests as those on Postgres."""

import asyncio
from collections import defaultdict

from tally_ledger.commands import Mail
from tally_ledger.model import ARTIFACT_FINALIZER
from tally_ledger.shards import SHARDS
from tally_ledger.state import State
from tally_ledger.store import Conflict, Fenced, Queued
from tests.simulation.queues import MemoryQueues


class Rows:
    def __init__(self):
        self.records, self.nodes, self.facts = [], {}, {}
        self.workflow, self.live, self.wake_at = None, False, None

    def state(self):
        return State(self.workflow, self.nodes.values(), self.facts.values())


class MemoryStore:
    """One for all replicas. `latency()` gives the seconds for which a commit is in flight."""

    def __init__(self, latency=lambda: 0):
        self.streams = {}
        self.epochs = [0] * SHARDS
        self.owners = [None] * SHARDS
        self.replicas = {}
        self.queues = MemoryQueues(self)
        self.on_commit = lambda rows, entries, epoch: None
        self._latency = latency
        self._in_flight = defaultdict(set)
        self._cursors = defaultdict(dict)
        self._mail, self.refusals = {}, {}

    async def append(self, state, entries, epoch, answers=()):
        await asyncio.shield(self.send(state, entries, epoch, answers))

    def send(self, state, entries, epoch, answers=(), *, delay=0):
        """Once sent, a commit goes on whatever becomes of the sender."""
        loop = asyncio.get_running_loop()
        outcome, shard = loop.create_future(), state.workflow.shard
        sent = state.workflow, state.live, state.wake_at, list(entries), list(answers)

        def land():
            self._in_flight[shard].discard(outcome)
            try:
                outcome.set_result(self._commit(*sent, epoch))
            except (Fenced, Conflict) as error:
                outcome.set_exception(error)
                outcome.exception()  # the sender may be dead

        self._in_flight[shard].add(outcome)
        loop.call_later(self._latency() + delay, land)
        return outcome

    def fenced(self, shard, epoch):
        return self.epochs[shard] != epoch

    def _commit(self, workflow, live, wake_at, entries, answers, epoch):
        if self.fenced(workflow.shard, epoch):
            raise Fenced
        rows = self.streams.get(workflow.stream) or Rows()
        if entries and entries[0].record.seq != len(rows.records) + 1:
            raise Conflict("the events do not follow the last one")
        if any(answer.id in self.refusals for answer in answers):
            raise Conflict("that mail has been answered")
        self.streams[workflow.stream] = rows
        rows.workflow, rows.live, rows.wake_at = workflow, live, wake_at
        for entry in entries:
            rows.records.append(entry.record)
            rows.nodes.update({entry.node.id: entry.node} if entry.node else {})
            rows.facts.update((fact.subject, fact) for fact in entry.facts)
        self.queues.write(workflow.stream, [entry.claim for entry in entries if entry.claim])
        self.refusals.update((answer.id, answer.refusal) for answer in answers)
        self.on_commit(rows, entries, epoch)

    async def load(self, stream, *, created_at=None, settle=None):
        while self._in_flight[settle]:
            await asyncio.sleep(0.05)
        return self.streams[stream].state() if stream in self.streams else None

    async def load_live(self, shards):
        return [rows.state() for rows in self.streams.values() if rows.live and rows.workflow.shard in shards]

    async def queued(self, shards):
        return [
            Queued(
                each.stream,
                each.shard,
                each.namespace,
                each.name,
                each.object.uid,
                each.object.resource_version,
            )
            for each in (rows.workflow for rows in self.streams.values() if not rows.live)
            if not each.finished and each.shard in shards
        ]

    async def awaits_deletions(self, shards):
        workflows = (rows.workflow for rows in self.streams.values() if rows.workflow.shard in shards)
        return any(ARTIFACT_FINALIZER in each.object.finalizers for each in workflows)

    async def recall(self, namespace, subject):
        """No scenario memoizes, so there is never anything to recall."""
        return ""

    async def due(self, shards, now):
        dormant = (
            rows for rows in self.streams.values() if not rows.live and rows.wake_at and rows.wake_at <= now
        )
        return [
            (rows.workflow.stream, rows.workflow.shard) for rows in dormant if rows.workflow.shard in shards
        ]

    def post(self, workflow, command):
        number = len(self._mail) + 1
        self._mail[number] = (
            Mail(id=number, stream=workflow.stream, actor="someone", command=command),
            workflow.shard,
        )
        return number

    @property
    def unanswered(self):
        return len(self._mail) - len(self.refusals)

    async def mail(self, shards):
        return [
            each for number, each in self._mail.items() if number not in self.refusals and each[1] in shards
        ]

    async def cursors(self, resource):
        return dict(self._cursors[resource])

    async def save_cursor(self, resource, position, epochs):
        self._cursors[resource].update(
            (shard, position) for shard, epoch in epochs.items() if self.epochs[shard] == epoch
        )

    def assign(self, shard, owner):
        self.owners[shard] = owner
        self.epochs[shard] += 1


class MemoryLeases:
    def __init__(self, store, name, seconds):
        self._store, self.name, self._seconds = store, name, seconds
        self._first = True

    async def renew(self):
        store, now = self._store, asyncio.get_running_loop().time()
        store.replicas[self] = now + self._seconds
        for other, expires_at in list(store.replicas.items()):
            if other is not self and (expires_at < now or (self._first and other.name == self.name)):
                await other.leave()
        self._first = False
        share = len(range(list(store.replicas).index(self), SHARDS, len(store.replicas)))
        if None in store.owners:
            free = [shard for shard, owner in enumerate(store.owners) if owner is None]
            for shard in free[: max(0, share - store.owners.count(self))]:
                store.assign(shard, self)
        return {
            shard: store.epochs[shard] for shard, owner in enumerate(store.owners) if owner is self
        }, share

    async def release(self, shards):
        for shard in shards:
            if self._store.owners[shard] is self:
                self._store.assign(shard, None)

    async def leave(self):
        self._store.replicas.pop(self, None)
        await self.release(range(SHARDS))
