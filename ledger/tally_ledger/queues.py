"""The queues for locks, as the arbiter sees them, and what it needs from a store."""

from collections.abc import Collection
from datetime import datetime
from enum import StrEnum
from typing import Protocol

import msgspec

from tally_ledger.commands import Deny, Grant

DEPTH = 16
"""How many waiters of each queue a survey shows, so that its cost does not grow with the queue."""
LARGEST_LIMIT = 2**31 - 1


class LockKind(StrEnum):
    MUTEX = "Mutex"
    CONFIG_MAP = "ConfigMap"
    DATABASE = "Database"
    DATABASE_MUTEX = "DatabaseMutex"
    ADMISSION = "Admission"


def parts(lock: str) -> tuple[str, str, str]:
    """Its namespace, its kind, and the rest of its name."""
    namespace, _, rest = lock.partition("/")
    kind, _, name = rest.partition("/")
    return namespace, kind, name


class Waiter(msgspec.Struct, frozen=True, kw_only=True):
    stream: str
    holder: str
    ticket: int
    locks: tuple[str, ...]
    priority: int
    since: datetime
    number: int
    """The order of arrival."""

    @property
    def place(self) -> tuple[int, datetime, int]:
        """Every queue has this one order, so two claims never wait for each other's turn."""
        return -self.priority, self.since, self.number


class Queue(msgspec.Struct, frozen=True, kw_only=True):
    held: int
    front: list[Waiter]
    size: int | None = None
    """A database semaphore's limit. For other locks, the limit that was last noted."""
    served: int = 0
    """The round in which a namespace last had a workflow admitted."""


class Nested(msgspec.Struct, frozen=True, kw_only=True):
    """A wait that keeps other locks from being released. The first of a loop's items stands for them all."""

    waiter: Waiter
    namespace: str
    workflow: str
    node: str
    keeps: dict[str, tuple[str, ...]]
    """The locks of the holders around it, by holder."""


class Survey(msgspec.Struct, frozen=True, kw_only=True):
    """One consistent view of some locks, and of every other lock that the waiters at their front need."""

    round: int
    queues: dict[str, Queue] = {}
    running: dict[str, int] = {}
    """By namespace, if any workflow awaits admission. It counts those that started before there was a
    limit."""
    nested: list[Nested] = []


class Verdict(msgspec.Struct, frozen=True):
    waiter: Waiter
    denial: str = ""

    @property
    def command(self) -> Grant | Deny:
        holder, ticket = self.waiter.holder, self.waiter.ticket
        if self.denial:
            return Deny(holder=holder, ticket=ticket, reason=self.denial)
        return Grant(holder=holder, ticket=ticket)


class Ruling(msgspec.Struct, frozen=True, kw_only=True):
    round: int
    verdicts: list[Verdict]
    sizes: dict[str, int | None] = {}
    """Limits from outside the database that differ from those last noted."""


class Rival(msgspec.Struct, frozen=True):
    stream: str
    holder: str


class Obstacle(msgspec.Struct, frozen=True, kw_only=True):
    """How one lock stands for one waiter."""

    lock: str
    size: int | None
    held: int
    ahead: int
    holders: list[Rival]
    first: Rival
    """The head of the queue, which may be the waiter itself."""


class Queues(Protocol):
    async def survey(self, also: Collection[str] = (), *, thorough: bool = False) -> Survey:
        """Of the locks whose claims have changed since anyone last asked, and `also` of these. A thorough
        one covers every lock that could be granted, and the nested waits."""

    async def rule(self, ruling: Ruling) -> int:
        """Post the verdicts on claims that still wait, and give their number. If another ruling has been
        made since the survey, only denials count."""
