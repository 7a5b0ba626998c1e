"""One workflow's loop: take letters, decide, commit, and only then act."""

import asyncio
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime, timedelta

import msgspec
import structlog

from tally_controller.engine import decide as engine
from tally_controller.engine import effects as fx
from tally_controller.engine import intake, pod_protocol, recovery
from tally_controller.engine.inputs import Input, LedgerBehind, WorkflowSeen
from tally_controller.engine.run import Run
from tally_controller.runtime.actions import Owner, ReadWorkflow, RereadPod, RereadWorkflow
from tally_controller.runtime.cursor import later
from tally_controller.runtime.errands import Errands
from tally_controller.runtime.inbox import Hint, Inbox, Letter, merge_tickets
from tally_controller.runtime.services import Services, pause_after
from tally_controller.telemetry import metrics
from tally_controller.telemetry.logs import log_entries
from tally_controller.telemetry.meter import Meter
from tally_ledger.commands import Mail
from tally_ledger.fold import Entry
from tally_ledger.model import ClaimStage
from tally_ledger.state import State
from tally_ledger.store import Answer, Conflict, Damaged, Fenced, Forgotten, Unavailable

log = structlog.get_logger()

_LETTERS_PER_TURN = 200
_FEW_PODS = 16
"""With no more, the next input mostly follows from this one, so waiting for it only costs time."""
_LONGEST_PAUSE = 5.0
_LONGEST_PAUSE_IF_DAMAGED = 60.0
"""Each try decodes all of the workflow's rows, and only a person mends them."""
DORMANT_AFTER = timedelta(seconds=10)
"""A finished workflow whose next deletion is further off than this leaves memory until then."""


class _LookUp(msgspec.Struct, frozen=True):
    """The target of a GET for a node's pod."""

    node: str
    uid: str


class Runner:
    def __init__(
        self, services: Services, stream: str, shard: int, epoch: int, retire: Callable[["Runner"], None]
    ) -> None:
        self._services = services
        self._epoch = epoch
        self._retire = retire
        self._inbox = Inbox()
        self.meter = Meter()
        self._errands = Errands(services, shard, epoch, self.post, self.meter)
        self._run: Run | None = None
        self._loaded = False
        self._fresh = False
        """Just loaded, so that any effect may be owed, not only those of the latest events."""
        self._in_doubt = False
        """A commit of unknown outcome may still be in flight."""
        self._damaged = False
        self._forgotten = False
        """Its stream has a tombstone, so its object is not run even if its status is wiped."""
        self._aside = ""
        self._crashes = 0
        self._committed = 0
        self._hints: dict[Hashable, Letter] = {}
        self._task: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._closed = False
        self.stream = stream
        self.shard = shard
        self.created_at: datetime | None = None
        """If it is known, it says where in the ledger to look."""
        self.foreign = False
        """Its object has a phase and no stream, so it is not ours to run."""

    @property
    def state(self) -> State | None:
        """It may be ahead of what is committed, so nothing outside may be done because of it."""
        return self._run.state if self._run else None

    @property
    def busy(self) -> bool:
        return (self._task is not None and not self._damaged) or self._errands.requests > 0

    def arrivals(self) -> list[float]:
        return self._inbox.arrivals()

    def resume(self, state: State) -> None:
        """Take over a live workflow. Nothing happens until it is woken."""
        self._adopt(state)

    def post(self, key: Hashable, letter: Letter) -> None:
        self._inbox.put(key, letter)
        self.wake()

    def wake(self) -> None:
        if self._task is None and not self._closed:
            self._task = self._services.tasks.create_task(self._work())

    def stop_acting(self) -> None:
        self._errands.close()

    def close(self) -> None:
        self._closed = True
        self._errands.close()
        for pending in (self._timer, self._task):
            if pending is not None and pending is not asyncio.current_task():
                pending.cancel()

    async def _work(self) -> None:
        failures, more = 0, True
        while more or self._inbox:
            try:
                more, failures = await self._step(), 0
            except Fenced:
                return self.close()  # its tickets stay open, and the next renewal drops the shard
            except Exception as error:
                failures, more = failures + 1, True
                self._throw_away(error, failures)
                longest = _LONGEST_PAUSE_IF_DAMAGED if self._damaged else _LONGEST_PAUSE
                await asyncio.sleep(pause_after(failures, longest))
                if isinstance(error, Unavailable) and failures > 1:
                    # One request finds out for everyone that the database is back.
                    await self._services.tenure.renewal()
        self._task = None
        self._rest()

    async def _step(self) -> bool:
        if not self._loaded:
            settle = self.shard if self._in_doubt else None
            self._adopt(
                await self._services.store.load(self.stream, created_at=self.created_at, settle=settle)
            )
        if self._run and len(self._run.state.unreleased) > _FEW_PODS:
            await self._inbox.gather()
        async with self.meter.turn(self._services.turns):
            await asyncio.sleep(0)
            letters = self._inbox.take(_LETTERS_PER_TURN)
        try:
            decision = self._decide(
                [each.content for each in letters.values() if isinstance(each.content, Input)]
            )
            if self._run and (decision.entries or decision.answers):
                with self.meter.committing():
                    await self._services.store.append(
                        self._run.state, decision.entries, self._epoch, decision.answers
                    )
        except BaseException:
            # Mail is read again from the mailbox, where a commit that did go through has marked it.
            self._inbox.put_back(
                {key: each for key, each in letters.items() if not isinstance(each.content, Mail)}
            )
            raise
        self._crashes = 0
        self.meter.committed(self._run, letters.values(), decision, self._services.environment)
        self._act(letters.values(), decision.entries)
        return decision.more

    def _decide(self, inputs: list[Input]) -> engine.Decision:
        now, environment = self._services.now(), self._services.environment
        opening: list[Entry] = []
        if self._run is None:
            seen = next((each.object for each in inputs if isinstance(each, WorkflowSeen)), None)
            if seen is None or seen.metadata.deletion_timestamp:
                return engine.Decision([], [], more=False)
            if self._forgotten or intake.belongs_elsewhere(seen):
                self.foreign = True
                return engine.Decision([], [], more=False)
            self._run, first = engine.submit(seen, now)
            opening = [first]
        if not self._aside:
            decision = engine.decide(self._run, inputs, now, environment)
        elif self._crashes < 2:
            decision = engine.set_aside(self._run, inputs, now, environment, self._aside)
        else:  # the inputs themselves are what breaks it
            refusals = [Answer(each.id, self._aside) for each in inputs if isinstance(each, Mail)]
            decision = engine.set_aside(self._run, (), now, environment, self._aside)
            decision.answers.extend(refusals)
        return engine.Decision(opening + decision.entries, decision.answers, decision.more)

    def _act(self, letters: Iterable[Letter], entries: list[Entry]) -> None:
        """The state in memory is now the committed one, so effects may be read off it."""
        targets: dict[Hashable, None] = {fx.OBJECT: None}
        if self._run is not None:
            workflow = self._run.state.workflow
            self._committed = workflow.seq
            self._errands.owner = Owner(
                workflow.namespace,
                workflow.name,
                workflow.object.uid,
                self.stream,
                workflow.object.size,
                workflow.run,
            )
            log_entries(self._run.state, entries)
            if any(entry.claim and entry.claim.stage is not ClaimStage.HELD for entry in entries):
                self._services.claims_changed.set()
            touched = (
                fx.all_targets(self._run.state)
                if self._fresh
                else fx.touched_targets(self._run.state, entries)
            )
            targets |= dict.fromkeys(touched)
        self._fresh = False
        for letter in letters:
            if isinstance(hint := letter.content, Hint):
                target: Hashable = _LookUp(hint.node, hint.uid) if hint.node else fx.OBJECT
                earlier = self._hints.get(target, Letter(None))
                self._hints[target] = Letter(hint, merge_tickets(earlier.tickets, letter.tickets))
                targets[target] = None
                continue
            letter.close()
            if letter.concludes is not None:
                self._errands.concluded(letter.concludes)
                targets[letter.concludes] = None
        for each in targets:
            if not self._errands.is_out(each):
                self._errands.plan(each, self._effect_on(each))

    def _effect_on(self, target: Hashable) -> fx.Effect | None:
        """The object is read and written under one target, so that a write's echo is known for what it is."""
        if (letter := self._hints.get(target)) and isinstance(letter.content, Hint):
            look_up = self._look_up(letter.content)
            if look_up is not None and look_up != self._errands.answered(target):
                return look_up
            self._hints.pop(target).close()
        if self._run is None or isinstance(target, _LookUp):
            return None
        return fx.effect_on(self._run, target, self._services.environment)

    def _look_up(self, hint: Hint) -> fx.Effect | None:
        state = self.state
        if hint.node and hint.uid:
            released = self._run is not None and pod_protocol.done_with(self._run, hint.node, hint.uid)
            return RereadPod(name=hint.name, uid=hint.uid) if released else None
        if hint.node:
            pod = state.nodes[hint.node].pod if state and hint.node in state.nodes else None
            unended = pod is not None and pod.uid and pod.end is None
            return fx.FindPod(node=hint.node, name=pod.name, uid=pod.uid) if pod and unended else None
        if state is None:
            self._errands.owner = Owner(hint.namespace, hint.name, self.stream)
            return ReadWorkflow(version=hint.version, first=True)
        if hint.uid and recovery.can_return(state, hint.uid):
            return RereadWorkflow(uid=hint.uid)
        if not hint.version and state.workflow.shown_finished:
            return None  # it left the list of unfinished ones by our own write
        known = state.workflow.object.resource_version
        # A restored etcd may give a version out again, so a list of unfinished ones is believed over it.
        listed_news = hint.version != known or state.workflow.shown_finished
        news = listed_news if hint.listed else later(hint.version, known)
        return ReadWorkflow(version=hint.version) if news and not state.workflow.gone else None

    def _rest(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        soon = self._services.now() + DORMANT_AFTER
        if not (self._run and self._run.state.live) and not self._errands.pending_before(soon):
            self.close()
            self._retire(self)
            # A runner is part of a cycle, so what it holds would wait long for the collector.
            self._run = None
            self.meter.forget()
        elif self._run and (at := self._run.next_timer()):
            self._timer = self._services.call_at(at, self.wake)

    def _adopt(self, state: State | None) -> None:
        if state is not None and state.workflow.seq < self._committed:
            evidence = (
                f"Event {self._committed} was committed, and the ledger now ends at {state.workflow.seq}"
            )
            self._inbox.put_back({"behind": Letter(LedgerBehind(evidence))})
        if state is not None and not self._committed:
            self._errands.voucher.doubt(state.workflow.seq)
        self._run = Run(state) if state else None
        self.created_at = state.workflow.created_at if state else self.created_at
        self._loaded, self._fresh, self._in_doubt, self._damaged = True, True, False, False

    def _throw_away(self, error: Exception, failures: int) -> None:
        """Memory never stays ahead of a commit that failed."""
        deciding = self._loaded
        self._run, self._loaded = None, False
        self._in_doubt |= isinstance(error, Unavailable)
        self._damaged = isinstance(error, Damaged)
        self._forgotten |= isinstance(error, Forgotten)
        if isinstance(error, Unavailable | Conflict) or not deciding:
            # When the whole database is away, the lease's renewal says so once for every workflow.
            report = log.warning if failures > 1 and self._services.tenure.current else log.debug
            report(
                "the workflow was not committed or loaded, and will be again",
                stream=self.stream,
                error=repr(error),
            )
            return
        self._crashes += 1
        metrics.SET_ASIDE.add()
        self._aside = f"the controller could not process this workflow ({error!r}); please report it"
        log.error("a workflow was set aside", stream=self.stream, exc_info=error)
