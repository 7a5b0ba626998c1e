"""Measures one workflow while it is in memory. Whatever goes wrong here, the workflow is not harmed."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from time import monotonic, thread_time
from typing import Protocol

import structlog

from tally_controller.engine import metrics as declarations
from tally_controller.engine import names
from tally_controller.engine.decide import Decision
from tally_controller.engine.inputs import PodSeen, WorkflowMissing
from tally_controller.engine.run import WORKFLOW, Environment, Run
from tally_controller.engine.turn import CONTROLLER
from tally_controller.telemetry import metrics
from tally_controller.telemetry.declared import DECLARED, Dropped
from tally_ledger import events as ev
from tally_ledger.fold import Entry
from tally_ledger.model import Workflow

log = structlog.get_logger()

DECLARED_SECONDS = 0.5
"""Of processor time, for the declared metrics of one commit. They run on the loop that renews the lease."""

_NEWS_OF_THE_OBJECT = (ev.WorkflowSubmitted, ev.ObjectChanged, ev.WorkflowLost, ev.WorkflowDeleted)
_NEWS_OF_A_POD = (ev.PodStarted, ev.PodEnded, ev.NodeWaiting)
_COUNTERS = {
    ev.WorkflowSubmitted: metrics.SUBMITTED,
    ev.WorkflowLost: metrics.LOST,
    ev.StrayPodFound: metrics.STRAYS,
}


class Arrival(Protocol):
    @property
    def content(self) -> object: ...

    @property
    def at(self) -> float: ...


class Hint(Protocol):
    @property
    def node(self) -> str: ...

    @property
    def version(self) -> str: ...


class Meter:
    def __init__(self) -> None:
        self.queued_at: float | None = None
        """Since when the workflow has waited for its turn."""
        self.ticking: dict[str, list[declarations.Reading]] = {}
        """Its real-time gauges that are running, by the node that declares them."""
        self._run: Run | None = None
        self._complained: set[str] = set()
        self._watched: dict[str, str] = {}
        """The version that the watch last delivered, of the object and of each node's pod."""
        self._suspected: set[str] = set()
        self._led_to: dict[int, list[float]] = {}
        """By each event that follows from a pod's end: when that end was taken in. The list is shared, and
        the first pod to be scheduled empties it."""
        self._handed_off: dict[str, float] = {}

    def forget(self) -> None:
        self._run = None

    @asynccontextmanager
    async def turn(self, turns: asyncio.Lock) -> AsyncIterator[None]:
        self.queued_at = monotonic()
        async with turns:
            self.queued_at = None
            yield

    @contextmanager
    def committing(self) -> Iterator[None]:
        began = monotonic()
        try:
            yield
        except Exception as error:
            metrics.COMMIT_FAILURES.add(type(error).__name__)
            raise
        metrics.COMMIT.observe(monotonic() - began)

    def delivered(self, news: PodSeen | WorkflowMissing | Hint, *, swept: bool) -> None:
        """What a sweep finds is a suspect. It is drift if it leads to an event before the watch speaks."""
        if isinstance(news, PodSeen):
            subject, version = _node_of(news), news.pod.metadata.resource_version
        else:
            subject, version = (
                (WORKFLOW, "") if isinstance(news, WorkflowMissing) else (news.node, news.version)
            )
        if not swept:
            self._watched[subject] = version
            self._suspected.discard(subject)
        elif self._watched.get(subject) != version:
            self._suspected.add(subject)

    def creating(self, node: str) -> None:
        if (taken_in := self._handed_off.pop(node, None)) is not None:
            metrics.HAND_OFF.observe(monotonic() - taken_in)

    def committed(
        self, run: Run | None, letters: Iterable[Arrival], decision: Decision, environment: Environment
    ) -> None:
        if run is None:
            return
        try:
            self._count(run.state.workflow, decision.entries)
            self._follow_hand_offs(letters, decision)
            if self._suspected:
                self._confirm_drift(decision.entries)
            self._emit(run, decision.entries, environment)
        except Exception:
            if self._first_complaint(""):
                log.exception(
                    "a workflow was not measured; please report it", stream=run.state.workflow.stream
                )

    def _count(self, workflow: Workflow, entries: Sequence[Entry]) -> None:
        metrics.EVENTS.add(amount=len(entries))
        for entry in entries:
            event, at = entry.record.event, entry.record.at
            if type(event) is ev.PodEnded:
                metrics.PODS_FINISHED.add(event.end.phase)
                metrics.PODS_DISRUPTED.add(amount=bool(event.end.disruption))
            elif type(event) is ev.PodStarted and entry.node and entry.node.pod:
                metrics.POD_START.observe((at - entry.node.pod.scheduled_at).total_seconds())
            elif type(event) is ev.WorkflowFinished:
                metrics.FINISHED.add(event.phase)
                if workflow.finished_at == at:  # or else a retry in the same commit has replaced its start
                    metrics.DURATION.observe((at - (workflow.started_at or at)).total_seconds(), event.phase)
            elif counter := _COUNTERS.get(type(event)):
                counter.add()

    def _follow_hand_offs(self, letters: Iterable[Arrival], decision: Decision) -> None:
        """Along the chain of causes, so a pod that waited for a timer or a person is no hand-off."""
        arrivals: dict[str, float] | None = None
        for entry in decision.entries:
            record, event = entry.record, entry.record.event
            if type(event) is ev.PodEnded:
                if arrivals is None:
                    arrivals = {
                        _node_of(each.content): each.at
                        for each in letters
                        if isinstance(each.content, PodSeen)
                    }
                if event.node in arrivals:
                    self._led_to[record.seq] = [arrivals[event.node]]
            elif record.cause and (origin := self._led_to.get(record.cause)):
                if type(event) is ev.NodeScheduled:
                    self._handed_off[event.node] = origin.pop()
                else:
                    self._led_to[record.seq] = origin
            if self._handed_off and isinstance(event, ev.NodeWaiting | ev.NodeFinished):
                self._handed_off.pop(event.node, None)  # held up by a quota, or called off
        if not decision.more:
            self._led_to.clear()

    def _confirm_drift(self, entries: Sequence[Entry]) -> None:
        for record in (entry.record for entry in entries):
            subject = record.node or WORKFLOW
            if subject in self._suspected and (
                isinstance(record.event, _NEWS_OF_THE_OBJECT)
                or (isinstance(record.event, _NEWS_OF_A_POD) and record.actor != CONTROLLER)
            ):
                self._suspected.remove(subject)
                metrics.DRIFT.add("pods" if subject else "workflows")

    def _emit(self, run: Run, entries: Sequence[Entry], environment: Environment) -> None:
        workflow, emissions, began = run.state.workflow, [], 0.0
        for emission in declarations.emissions(run, entries, environment):
            emissions.append(emission)
            began = began or thread_time()  # a system call, which most commits can do without
            if thread_time() - began > DECLARED_SECONDS:
                self._complain(workflow, "*", "limit", "its metrics take too long to work out: simplify them")
                break
        if run is not self._run:
            self._run, self.ticking = run, {}
            if not (entries and entries[0].record.seq == 1):
                emissions += declarations.ticking(run, environment)
        for emission in emissions:
            self.ticking.pop(emission.owner, None)
            for result in emission.results:
                if isinstance(result, declarations.Fault):
                    self._complain(workflow, result.name, "invalid", result.message)
                elif result.since is not None:
                    self.ticking.setdefault(emission.owner, []).append(result)
                else:
                    try:
                        DECLARED.record(result, workflow.updated_at)
                    except Dropped as dropped:
                        self._complain(workflow, result.name, dropped.reason, str(dropped))

    def _complain(self, workflow: Workflow, metric: str, reason: str, message: str) -> None:
        metrics.DECLARED_ERRORS.add(reason)
        if self._first_complaint(f"{reason}/{metric}"):
            log.warning(
                "a declared metric was dropped",
                metric=metric[: declarations.LONGEST_TEXT],
                error=message,
                namespace=workflow.namespace,
                workflow=workflow.name,
            )

    def _first_complaint(self, about: str) -> bool:
        first = about not in self._complained
        self._complained.add(about)
        return first


def _node_of(seen: PodSeen) -> str:
    return seen.pod.metadata.annotations.get(names.NODE_ID, "?")
