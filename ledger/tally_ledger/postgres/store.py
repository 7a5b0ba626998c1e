"""The store that the controller runs on."""

from collections.abc import Collection, Sequence
from datetime import datetime
from time import monotonic

import msgspec

from tally_ledger.commands import Command, Mail, Unreadable
from tally_ledger.fold import Entry
from tally_ledger.model import Subject
from tally_ledger.postgres.appender import Appender
from tally_ledger.postgres.census import Census
from tally_ledger.postgres.database import Database, patient, require_our_schema
from tally_ledger.postgres.queries import statements
from tally_ledger.postgres.reader import read_each_state, read_state
from tally_ledger.postgres.recall import recall
from tally_ledger.postgres.rows import prepare
from tally_ledger.state import State
from tally_ledger.store import Answer, Damaged, Epochs, Queued, Unloaded

SQL = statements("store")
_UNDELIVERABLE_SECONDS = 60
"""Mail may come a moment before its workflow has been seen, or be for an object that is never ours."""


class PostgresStore:
    def __init__(self, database: Database, *, traced: bool = False, lease_seconds: float = 60) -> None:
        """With `traced`, what it appends is queued for trace export."""
        self._database = database
        self._traced = traced
        # A frozen writer's locks must be gone before its shards are taken over.
        self._seconds = min(0.7 * lease_seconds, 30)
        self._appender = Appender(database, self._seconds)
        self._census = Census(database, self._seconds)
        self._unanswered: dict[int, float] = {}
        self._damaged: set[str] = set()
        """Their mail cannot be answered, and enough of it would hide everyone else's."""

    async def append(
        self, state: State, entries: Sequence[Entry], epoch: int, answers: Sequence[Answer] = ()
    ) -> None:
        write = prepare(state, entries, answers, traced=self._traced)
        await self._appender.append(write, state.workflow.shard, epoch)

    @patient
    async def load(
        self, stream: str, *, created_at: datetime | None = None, settle: int | None = None
    ) -> State | None:
        if settle is not None:
            async with self._database.transaction(seconds=self._seconds) as connection:
                await connection.execute(SQL["settle"], settle)
        if created_at is not None and not await self._census.has(stream, created_at):
            return None
        async with self._database.transaction(snapshot=True) as connection:
            await require_our_schema(connection)
            try:
                state = await read_state(connection, stream, created_at)
            except Damaged:
                self._damaged.add(stream)
                raise
        self._damaged.discard(stream)
        return state

    @patient
    async def load_live(self, shards: Collection[int]) -> list[State | Unloaded]:
        self._damaged.clear()  # any may have been mended under another owner; the rest fail to load again
        async with self._database.transaction(snapshot=True) as connection:
            await require_our_schema(connection)
            return await read_each_state(connection, SQL["live"], list(shards))

    @patient
    async def queued(self, shards: Collection[int]) -> list[Queued]:
        async with self._database.connection() as connection:
            return [Queued(**row) for row in await connection.fetch(SQL["queued"], list(shards))]

    @patient
    async def awaits_deletions(self, shards: Collection[int]) -> bool:
        async with self._database.connection() as connection:
            return bool(await connection.fetchval(SQL["awaits_deletions"], list(shards)))

    @patient
    async def recall(self, namespace: str, subject: Subject) -> str:
        return await recall(self._database, namespace, subject)

    @patient
    async def due(self, shards: Collection[int], now: datetime) -> list[tuple[str, int]]:
        async with self._database.connection() as connection:
            rows = await connection.fetch(SQL["due"], list(shards), now)
        return [(row["stream"], row["shard"]) for row in rows]

    @patient
    async def mail(self, shards: Collection[int]) -> list[tuple[Mail, int]]:
        async with self._database.connection() as connection:
            rows = await connection.fetch(SQL["mail"], list(shards), list(self._damaged))
            now = monotonic()
            self._unanswered = {row["id"]: self._unanswered.get(row["id"], now) for row in rows}
            if stale := [
                mail for mail, since in self._unanswered.items() if now - since > _UNDELIVERABLE_SECONDS
            ]:
                await connection.execute(SQL["bounce"], stale)
        return [
            (
                Mail(
                    id=row["id"], stream=row["stream"], actor=row["actor"], command=_command(row["command"])
                ),
                row["shard"],
            )
            for row in rows
        ]

    @patient
    async def cursors(self, resource: str) -> dict[int, str]:
        async with self._database.connection() as connection:
            return {row["shard"]: row["position"] for row in await connection.fetch(SQL["cursors"], resource)}

    @patient
    async def save_cursor(self, resource: str, position: str, epochs: Epochs) -> None:
        async with self._database.transaction(seconds=self._seconds) as connection:
            await connection.execute(
                SQL["save_cursor"], resource, position, list(epochs), list(epochs.values())
            )


def _command(body: bytes) -> Command | Unreadable:
    try:
        command: Command = msgspec.json.decode(body, type=Command)
    except msgspec.DecodeError as error:
        return Unreadable(str(error))
    return command
