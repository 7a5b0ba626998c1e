"""What the controller needs from a store, and how a store can fail."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Protocol

import msgspec

from tally_ledger.commands import Mail
from tally_ledger.fold import Entry
from tally_ledger.model import Subject
from tally_ledger.state import State
from tally_schema.errors import TallyError

Epochs = Mapping[int, int]
"""The shards that a replica owns, each with the epoch of its lease."""


class Unavailable(TallyError):
    """The store did not answer. A write may or may not have been committed."""


class Damaged(TallyError):
    """A workflow's rows cannot be decoded, as after an edit by hand. Its log may well be sound."""

    def __init__(self, stream: str, cause: str) -> None:
        super().__init__(
            f"The rows of workflow {stream} cannot be read ({cause}). "
            "`tally rebuild` writes them again from the log."
        )
        self.stream, self.cause = stream, cause


class Fenced(Exception):
    """The shard has a new owner. Nothing was written."""


class Conflict(Exception):
    """The stream or its mail is not where the writer believed it was. Nothing was written."""


class Forgotten(Conflict):
    """`tally forget` erased the stream, and it must never begin again. Nothing was written."""


class Rejected(Exception):
    """The store will never take these rows. Nothing was written."""


class Answer(msgspec.Struct, frozen=True):
    """The fate of one piece of mail."""

    id: int
    refusal: str = ""


class Queued(msgspec.Struct, frozen=True):
    """A workflow that waits for admission or a lock, and so is not in memory."""

    stream: str
    shard: int
    namespace: str
    name: str
    uid: str
    resource_version: str


class Unloaded(msgspec.Struct, frozen=True):
    """Stands in for a damaged workflow's state, so that the others still load."""

    shard: int
    damage: Damaged


class Store(Protocol):
    async def append(
        self, state: State, entries: Sequence[Entry], epoch: int, answers: Sequence[Answer] = ()
    ) -> None:
        """Commit the entries that led to `state`, with their rows, or nothing."""

    async def load(
        self, stream: str, *, created_at: datetime | None = None, settle: int | None = None
    ) -> State | None:
        """A stream's state. With `settle`, first wait out any append to that shard that is still in
        flight."""

    async def load_live(self, shards: Collection[int]) -> Sequence[State | Unloaded]: ...

    async def queued(self, shards: Collection[int]) -> list[Queued]: ...

    async def awaits_deletions(self, shards: Collection[int]) -> bool:
        """Whether any Workflow object has our finalizer."""

    async def recall(self, namespace: str, subject: Subject) -> str:
        """The text of a `RECALLED` fact, or an empty one if the namespace has no such thing."""

    async def due(self, shards: Collection[int], now: datetime) -> list[tuple[str, int]]:
        """The stream and shard of dormant workflows whose time to wake has come."""

    async def mail(self, shards: Collection[int]) -> list[tuple[Mail, int]]:
        """Unanswered mail, each with its shard. That of a workflow which failed to load is kept back."""

    async def cursors(self, resource: str) -> dict[int, str]: ...

    async def save_cursor(self, resource: str, position: str, epochs: Epochs) -> None: ...


class Leases(Protocol):
    async def renew(self) -> tuple[Epochs, int]:
        """Stay alive and take free shards. Gives those now owned, and this replica's fair share."""

    async def release(self, shards: Collection[int]) -> None: ...

    async def leave(self) -> None: ...
