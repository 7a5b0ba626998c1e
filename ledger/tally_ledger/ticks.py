"""What is kept about CronWorkflows, and what the controller needs from the store that keeps it.

None of this is a projection. Times of ticks are whole seconds since 1970, as in their workflows' names.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple, Protocol

from tally_ledger.model import Value
from tally_ledger.shards import shard_of


class Key(NamedTuple):
    namespace: str
    name: str

    @property
    def shard(self) -> int:
        return shard_of(self.namespace, self.name)


class Outcome(StrEnum):
    QUEUED = "queued"
    STARTING = "starting"
    """Its workflow is to be created, and may exist already."""
    RAN = "ran"
    SKIPPED = "skipped"
    MISSED = "missed"
    FAILED = "failed"
    """The API server refused its workflow, or `when` could not be evaluated."""


class Source(StrEnum):
    SCHEDULE = "schedule"
    CATCH_UP = "catch-up"
    BACKFILL = "backfill"


class Tick(Value, frozen=True, kw_only=True):
    at: int
    outcome: Outcome
    reason: str = ""
    source: Source = Source.SCHEDULE
    at_once: int = 1
    """A queued tick waits until fewer than this many that were queued are running."""
    workflow_uid: str | None = None
    previous: int | None = None
    """Of one that is read from the queue: the latest earlier tick that ran."""


class Child(Value, frozen=True, kw_only=True):
    """A workflow that is active, or that a history limit has yet to remove."""

    name: str
    tick: int | None = None
    """None for one that a person submitted."""
    source: Source = Source.SCHEDULE
    uid: str = ""
    """Empty until it is known to have been created."""
    replaced: bool = False
    finished_at: datetime | None = None
    succeeded: bool = False


class CronState(Value, frozen=True, kw_only=True):
    uid: str
    version: int = 0
    """How many commits led here."""
    schedule: str = ""
    cursor: int = 0
    """Every tick of `schedule` up to here has been decided."""
    deferred: int | None = None
    """A skipped tick that may still start before its deadline."""
    last_run: int | None = None
    succeeded: int = 0
    failed: int = 0
    stopped_by: str = ""
    """The expression that held."""
    submission_error: str = ""
    children: tuple[Child, ...] = ()


class Sighting(Value, frozen=True, kw_only=True):
    """A workflow, as the ledger or the cluster has it."""

    name: str
    uid: str
    finished_at: datetime | None = None
    """Set once its object shows so too. Never set for one that was deleted while it ran."""
    succeeded: bool = False
    gone: bool = False


class Activity(NamedTuple):
    """Enough to tell whether a CronWorkflow needs a closer look."""

    unfinished: frozenset[str] = frozenset()
    """The names of the unfinished workflows with its label."""
    queued: int = 0


class Ticks(Protocol):
    """Any method may raise `Unavailable`."""

    async def load(self, key: Key) -> CronState | None: ...

    async def commit(self, key: Key, state: CronState, ticks: Sequence[Tick], epoch: int) -> None:
        """All or nothing. Raises `Fenced`, or `Conflict` unless `state.version` is the next one.

        A tick that ran stays as it is, and the schedule does not skip or miss one that a backfill queued.
        """

    async def retire(self, key: Key, uid: str, epoch: int) -> None:
        """The object is gone: drop its state, and close its open ticks. Raises `Fenced`."""

    async def known(self, shards: Collection[int]) -> list[Key]: ...

    async def queue(self, key: Key, uid: str, limit: int) -> list[Tick]:
        """Its oldest queued ticks."""

    async def sightings(self, key: Key, names: Collection[str]) -> list[Sighting]:
        """Of the workflows with these names, and of unfinished ones with its label. Oldest first."""

    async def activity(self) -> dict[Key, Activity]: ...
