"""Streams that do nothing but claim locks, for tests of the queues and the arbiter without an engine."""

import uuid
from datetime import timedelta

from tally_controller.engine.arbitration import judge
from tally_ledger import events as ev
from tally_ledger import fold
from tally_ledger.model import ADMISSION, WHOLE_WORKFLOW, NodePlan, NodeType, ObjectVersion, Phase
from tally_ledger.postgres.claims import PostgresQueues
from tally_ledger.postgres.store import PostgresStore
from tally_ledger.shards import SHARDS
from tally_ledger.store import Answer
from tally_schema.settings import Settings
from tests.support.streams import leases
from tests.support.world import EPOCH


class Claimant:
    """Each event happens a second after the last one of any claimant in the contest."""

    def __init__(self, contest, name, namespace, priority):
        self._contest, self._priority = contest, priority
        self.name, self.stream = name, str(uuid.uuid4())
        submitted = ev.WorkflowSubmitted(
            namespace=namespace,
            name=name,
            shard=len(contest.claimants) % SHARDS,
            created_at=contest.now,
            object=ObjectVersion(uid=self.stream, resource_version="1"),
            manifest="{}",
        )
        self.state, self._unsaved = fold.begin(submitted), [submitted]

    async def append(self, *events, answers=()):
        contest, entries = self._contest, []
        contest.now += timedelta(seconds=1)
        events, self._unsaved = [*self._unsaved, *events], []
        for event in events:
            seq = self.state.workflow.seq + 1
            record = ev.Record(seq=seq, at=contest.now, actor="controller", cause=None, event=event)
            entries.append(fold.apply(self.state, record))
        await contest.store.append(self.state, entries, contest.epochs[self.state.workflow.shard], answers)
        return self

    async def ask(self, *locks, holder=WHOLE_WORKFLOW, within=()):
        """A holder other than the workflow becomes a node with that name."""
        if not (holder.startswith("#") or holder in self.state.nodes):
            plan = NodePlan(id=holder, name=holder, display_name=holder, type=NodeType.POD)
            self._unsaved.append(ev.NodeStarted(plan=plan, phase=Phase.PENDING))
        request = ev.LocksRequested(holder=holder, locks=locks, priority=self._priority, within=within)
        return await self.append(request)

    async def queue_up(self):
        return await self.ask(f"{self.state.workflow.namespace}/Admission", holder=ADMISSION)

    async def release(self, holder=WHOLE_WORKFLOW):
        return await self.append(ev.LocksReleased(holder=holder))


class Contest:
    def __init__(self, store, queues, epochs):
        self.store, self.queues, self.epochs = store, queues, epochs
        self.now, self.settings = EPOCH, Settings()
        self.limits = {}
        """Those that ConfigMaps would hold."""
        self.claimants, self.denials = {}, {}

    @classmethod
    async def on(cls, database):
        epochs, _ = await leases(database, seconds=3600).renew()
        return cls(PostgresStore(database), PostgresQueues(database), epochs)

    def workflow(self, name, *, namespace="ns", priority=0):
        claimant = Claimant(self, name, namespace, priority)
        self.claimants[claimant.stream] = claimant
        return claimant

    async def ruling(self, *also, thorough=False):
        return judge(await self.queues.survey(also, thorough=thorough), self.settings, self.limits.get)

    async def settle(self, *, thorough=True):
        """Rule until nothing more follows. Gives who was granted, in order, as NAME or NAME.NODE."""
        while (ruling := await self.ruling(thorough=thorough)).verdicts or ruling.sizes:
            await self.queues.rule(ruling)
        return await self.deliver()

    async def deliver(self):
        granted = []
        for mail, _ in await self.store.mail(range(SHARDS)):
            claimant, holder = self.claimants[mail.stream], mail.command.holder
            who = claimant.name if holder.startswith("#") else f"{claimant.name}.{holder}"
            if denial := getattr(mail.command, "reason", ""):
                self.denials[who] = denial
            else:
                granted.append(who)
            event = ev.LocksReleased(holder=holder) if denial else ev.LocksAcquired(holder=holder)
            await claimant.append(event, answers=[Answer(mail.id)])
        return granted
