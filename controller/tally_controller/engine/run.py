"""A workflow in memory: its state, and what is still to be looked at. All but the state is derived."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from tally_controller.engine.program import Program
from tally_ledger.state import State
from tally_schema.settings import Settings

T = TypeVar("T")

WORKFLOW = ""
"""Stands for the workflow itself wherever a node's id is expected."""


class Environment(msgspec.Struct, frozen=True):
    ledger_id: str
    settings: Settings
    request_seconds: float = 60
    """How long after it was sent a request can still take effect."""


class Run:
    def __init__(self, state: State) -> None:
        self.state = state
        self.agenda: dict[str, int | None] = {}
        """The nodes to advance, each with the event that woke it. The last goes first, so work goes deep
        before it goes wide, and a limit stops a loop before the loop has started every item."""
        self.parked: defaultdict[Hashable, dict[str, None]] = defaultdict(dict)
        """The nodes that wait for a fact or for room under a limit, longest first."""
        self.loosened: dict[str, int] = {}
        """The limits that may have room again, each with the event that made it."""
        self.inherited = list(state.unreleased)
        """The pods that were scheduled before this run was loaded, until the first decision."""
        self.polled: dict[str, datetime] = {}
        """When each pod that reports its progress was last asked."""
        self.removed_strays: set[str] = set()
        """So that a late sighting of one does not ask again for a removal that was just answered."""
        self._timers: list[tuple[datetime, str]] = []
        self._timer_of: dict[str, datetime] = {}
        self._scratch: defaultdict[str, dict[Hashable, Any]] = defaultdict(dict)
        self.wake_all(None)

    @cached_property
    def program(self) -> Program:
        """Only once the workflow has started."""
        return Program(self.state)

    def begin_again(self) -> None:
        """A retry has changed what all this was derived from."""
        self.__dict__.pop("program", None)
        for derived in (self.agenda, self.parked, self.loosened, self._timer_of, self._scratch):
            derived.clear()

    def wake(self, node: str, cause: int | None) -> None:
        self.agenda.pop(node, None)
        self.agenda[node] = cause

    def wake_all(self, cause: int | None) -> None:
        for node in (WORKFLOW, *reversed(self.state.unsettled)):
            self.wake(node, cause)

    def wake_at(self, node: str, at: datetime) -> None:
        """A node has one timer, the earliest. It asks for the next one when it is advanced."""
        if node not in self._timer_of or at < self._timer_of[node]:
            self._timer_of[node] = at
            heapq.heappush(self._timers, (at, node))

    def next_timer(self) -> datetime | None:
        while self._timers and self._timer_of.get(self._timers[0][1]) != self._timers[0][0]:
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    def ring(self, now: datetime) -> None:
        while (at := self.next_timer()) is not None and at <= now:
            _, node = heapq.heappop(self._timers)
            del self._timer_of[node]
            self.wake(node, None)

    def remember(self, node: str, key: Hashable, derive: Callable[[], T]) -> T:
        """A value derived from state, kept until the node settles. A restart derives it again."""
        scratch = self._scratch[node]
        if key not in scratch:
            scratch[key] = derive()
        value: T = scratch[key]
        return value

    def forget(self, node: str) -> None:
        self._scratch.pop(node, None)
        self._timer_of.pop(node, None)
        self.polled.pop(node, None)
