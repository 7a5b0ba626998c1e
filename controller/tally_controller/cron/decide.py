"""What becomes of each tick. The result is committed before anything is done about it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import islice

import msgspec
from msgspec.structs import replace

from tally_controller.cron.children import Setback, active, take_in
from tally_controller.cron.conditions import should_stop, wanted
from tally_controller.cron.definition import Definition
from tally_controller.cron.objects import LAST_SCHEDULE, CronObject, child_name, moment
from tally_controller.cron.review import Review
from tally_controller.engine.turn import clip
from tally_controller.engine.variables import timestamp
from tally_controller.lang.errors import LangError
from tally_ledger.ticks import Child, CronState, Outcome, Sighting, Source, Tick

GRACE_SECONDS = 30
"""A tick is on time for this long, which covers a restart or a takeover."""
SHORTEST_GRACE_SECONDS = 10
MOST_TICKS = 1000
"""In one decision."""
MOST_UNCREATED = 100

_SUSPENDED = "the CronWorkflow is suspended"


class Look(msgspec.Struct, frozen=True):
    """What has been found out since the last decision."""

    sightings: Mapping[str, Sighting] = {}
    setbacks: Mapping[str, Setback] = {}
    queue: Sequence[Tick] = ()


class Decision(msgspec.Struct, frozen=True):
    state: CronState
    ticks: list[Tick]
    spec_error: str
    wake_at: int | None = None


def decide(cron: CronObject, review: Review, before: CronState | None, look: Look, now: datetime) -> Decision:
    """The state is `before`, with the same version, if there is nothing to commit."""
    state = before or _inherited(cron, review.definition, int(now.timestamp()))
    state, ticks = take_in(state, look.sightings, look.setbacks)
    if review.definition is None:
        decision = Decision(replace(state, schedule=""), ticks, review.error)
    else:
        decision = _Turn(cron, review.definition, review.error, state, now).take(ticks, look.queue)
    if decision.state == before and not decision.ticks:
        return decision
    return replace(decision, state=replace(decision.state, version=state.version + 1))


def _inherited(cron: CronObject, definition: Definition | None, now: int) -> CronState:
    """An object that Argo has served goes on from its status."""
    shown, last_run = cron.shown, _last_shown(cron, now)
    schedule = definition.spec.fingerprint if definition else ""
    continued = last_run is not None and cron.metadata.annotations.get(LAST_SCHEDULE) == schedule
    return CronState(
        uid=cron.metadata.uid,
        schedule=schedule,
        cursor=cron.created if continued else max(cron.created, now - GRACE_SECONDS),
        last_run=last_run,
        succeeded=shown.succeeded,
        failed=shown.failed,
        stopped_by=definition.spec.stop_expression if definition and shown.phase == "Stopped" else "",
    )


def _last_shown(cron: CronObject, now: int) -> int | None:
    shown = cron.shown.last_scheduled_time
    return int(shown.timestamp()) if shown and shown.tzinfo and 0 <= shown.timestamp() <= now else None


class _Turn:
    def __init__(
        self, cron: CronObject, definition: Definition, error: str, state: CronState, now: datetime
    ) -> None:
        self._cron, self._definition, self._spec = cron, definition, definition.spec
        self._error, self._state = error, state
        self._now, self._second = now, int(now.timestamp())
        self._ticks: dict[int, Tick] = {}

    def take(self, settled: list[Tick], queue: Sequence[Tick]) -> Decision:
        self._ticks = {tick.at: tick for tick in settled}
        self._mind_stop()
        wake_at = None
        if self._state.stopped_by:
            for tick in queue:
                self._record(tick, Outcome.SKIPPED, "the CronWorkflow has stopped")
        else:
            self._follow_schedule(backlog=bool(queue))
            wake_at = self._definition.timetable.after(self._state.cursor)
            if not self._hindrance:
                self._serve(queue)
        return Decision(self._state, list(self._ticks.values()), self._error, wake_at)

    @property
    def _hindrance(self) -> str:
        return _SUSPENDED if self._spec.suspend else self._error

    def _mind_stop(self) -> None:
        """Once stopped, it stays so until its expression is edited."""
        expression = self._spec.stop_expression
        if self._state.stopped_by == expression != "":
            return
        try:
            stop = should_stop(expression, self._cron, self._state, self._now)
        except LangError as error:
            stop, self._error = False, self._error or clip(f"spec.stopStrategy.expression: {error}")
        if stop:
            self._state = replace(self._state, stopped_by=expression)
        elif self._state.stopped_by:
            self._state = replace(self._state, stopped_by="", cursor=self._second, deferred=None)

    def _follow_schedule(self, *, backlog: bool) -> None:
        state, now = self._state, self._second
        if state.schedule != self._spec.fingerprint:
            state = replace(
                state, schedule=self._spec.fingerprint, cursor=max(state.cursor, now), deferred=None
            )
        # The object is ahead after Argo has served it, or after a restore of the database.
        self._state = state = replace(state, cursor=max(state.cursor, _last_shown(self._cron, now) or 0))
        due = list(islice(self._definition.timetable.between(state.cursor, now), MOST_TICKS))
        if not due:
            if (
                state.deferred
                and self._before_deadline(state.deferred)
                and not (self._hindrance or self._obstacle())
            ):
                self._attempt(Tick(at=state.deferred, outcome=Outcome.STARTING), state.last_run, self._now)
            return
        latest = self._definition.timetable.last(due[-1], now) if len(due) == MOST_TICKS else None
        for at in due:
            backlog |= self._meet(at, superseded=at != (latest or due[-1]), backlog=backlog)
        self._state = replace(self._state, cursor=due[-1])
        last = self._ticks[due[-1]]
        # Catching up goes on in the next decision. Otherwise the rest of a long outage is passed over.
        if latest and last.outcome in (Outcome.MISSED, Outcome.SKIPPED):
            rest = f"; the same holds for later ticks before {timestamp(moment(latest))}, which have no rows"
            self._ticks[last.at] = replace(last, reason=last.reason + rest)
            self._meet(latest, superseded=False, backlog=backlog)
            self._state = replace(self._state, cursor=latest)

    def _meet(self, at: int, *, superseded: bool, backlog: bool) -> bool:
        """Decide a tick of the schedule. True if it joined the queue."""
        tick, spec, catch_up = Tick(at=at, outcome=Outcome.STARTING), self._spec, self._definition.catch_up
        deadline = spec.starting_deadline_seconds
        grace = min(GRACE_SECONDS, max(deadline, SHORTEST_GRACE_SECONDS)) if deadline else GRACE_SECONDS
        on_time = self._second - at <= grace
        # Of several that are due, all run if they are on time and may overlap. Otherwise only the last can.
        missed = not on_time or spec.exclusive if superseded else not (on_time or self._before_deadline(at))
        obstacle = self._obstacle()
        self._state = replace(self._state, deferred=None)
        if catch_up and not self._hindrance and (missed or obstacle or (backlog and spec.exclusive)):
            self._record(replace(tick, source=Source.CATCH_UP, at_once=catch_up), Outcome.QUEUED)
            return True
        if missed and not self._hindrance:
            late = "a later tick was due" if superseded else "it was too late"
            self._record(
                tick, Outcome.MISSED, f"{late} when a controller came to it, at {timestamp(self._now)}"
            )
        elif reason := self._hindrance or obstacle:
            self._record(tick, Outcome.SKIPPED, reason)
            self._state = replace(self._state, deferred=at if self._before_deadline(at) else None)
        else:
            self._attempt(tick, self._state.last_run, self._now)
        return False

    def _serve(self, queue: Sequence[Tick]) -> None:
        """`when` sees a queued tick as it would have at its own time."""
        previous = 0
        for tick in queue:
            running = active(self._state)
            rivals = [
                child for child in running if self._spec.exclusive or child.source is not Source.SCHEDULE
            ]
            # A backfill may name a tick that the schedule has yet to come to.
            upcoming = self._definition.timetable.after(self._state.cursor)
            early = upcoming is not None and tick.at >= upcoming
            if early or len(rivals) >= (1 if self._spec.exclusive else tick.at_once) or self._obstacle():
                return
            if any(child.tick == tick.at for child in self._state.children):
                continue  # the schedule has just started it
            if self._attempt(tick, max(previous, tick.previous or 0) or None, moment(tick.at)):
                previous = tick.at

    def _before_deadline(self, at: int) -> bool:
        return self._second < at + self._spec.starting_deadline_seconds

    def _obstacle(self) -> str:
        running = active(self._state)
        if running and self._spec.concurrency_policy == "Forbid":
            return f"concurrencyPolicy is Forbid, and {running[0].name} is active"
        if sum(not child.uid for child in running) >= MOST_UNCREATED:
            return f"{MOST_UNCREATED} earlier workflows are still to be created"
        return ""

    def _attempt(self, tick: Tick, previous: int | None, now: datetime) -> bool:
        """Start its workflow, unless `when` is against it."""
        if self._state.deferred == tick.at:
            self._state = replace(self._state, deferred=None)
        state = self._state
        try:
            if not wanted(self._spec.when, self._cron, replace(state, last_run=previous), now):
                self._record(tick, Outcome.SKIPPED, "when is false")
                return False
        except LangError as error:
            reason = clip(f"spec.when: {error}")
            self._record(tick, Outcome.FAILED, reason)
            self._state = replace(state, failed=state.failed + 1, submission_error=reason)
            return False
        replacing = self._spec.concurrency_policy == "Replace"
        children = (
            replace(each, replaced=True) if replacing and not each.finished_at else each
            for each in state.children
        )
        child = Child(name=child_name(self._cron.metadata.name, tick.at), tick=tick.at, source=tick.source)
        self._state = replace(state, children=(*children, child), last_run=max(tick.at, state.last_run or 0))
        self._record(tick, Outcome.STARTING)
        return True

    def _record(self, tick: Tick, outcome: Outcome, reason: str = "") -> None:
        self._ticks[tick.at] = replace(tick, outcome=outcome, reason=reason, previous=None)
