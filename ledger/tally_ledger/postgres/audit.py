"""Checks the projections against the log, and rebuilds them from it."""

from collections.abc import AsyncIterator

import msgspec

from tally_ledger.fold import IllegalEvent, replay
from tally_ledger.postgres.database import Connection, Database
from tally_ledger.postgres.queries import statements
from tally_ledger.postgres.reader import UnreadableLog, read_records, read_state
from tally_ledger.postgres.rows import arguments, prepare
from tally_ledger.state import State
from tally_ledger.store import Damaged

SQL = statements("audit")
_PAGE = 1000
_SLICE = 5000


class Checked(msgspec.Struct, frozen=True):
    stream: str
    events: int
    problem: str = ""


async def verify(database: Database) -> AsyncIterator[Checked]:
    """Compare each stream's rows with the fold of its events. Safe while controllers run."""
    async for stream in _streams(database):
        try:
            async with database.transaction(snapshot=True) as connection:
                checked = await _verify(connection, stream)
        except (IllegalEvent, UnreadableLog) as error:
            checked = _not_replayed(stream, error)
        except Damaged as error:
            checked = Checked(stream, 0, f"its rows cannot be read: {error.cause}")
        if checked is not None:
            yield checked


async def rebuild(database: Database) -> AsyncIterator[Checked]:
    """Replace each stream's rows with the fold of its events. Its shard's replica cannot commit meanwhile."""
    async for stream in _streams(database):
        try:
            async with database.transaction() as connection:
                checked = await _rebuild(connection, stream)
        except (IllegalEvent, UnreadableLog) as error:
            checked = _not_replayed(stream, error)
        yield checked


def _not_replayed(stream: str, error: Exception) -> Checked:
    return Checked(stream, 0, f"its log cannot be replayed: {error}")


async def _streams(database: Database) -> AsyncIterator[str]:
    after = None
    while True:
        async with database.connection() as connection:
            page = [row["stream"] for row in await connection.fetch(SQL["streams"], after, _PAGE)]
        if not page:
            return
        for stream in page:
            yield stream
        after = page[-1]


async def _verify(connection: Connection, stream: str) -> Checked | None:
    records = await read_records(connection, stream)
    if not records:
        if await read_state(connection, stream) is None:
            return None  # it has expired or been forgotten since it was listed
        return Checked(stream, 0, "it has rows and no events")
    folded, entries = replay(records)
    problem = _difference(folded, await read_state(connection, stream))
    if not problem:
        document = prepare(folded, entries, log=False).document.decode()
        problem = await connection.fetchval(SQL["derived_difference"], document)
    return Checked(stream, len(records), problem or "")


def _difference(folded: State, stored: State | None) -> str:
    if stored is None:
        return "it has events and no rows"
    if folded.workflow != stored.workflow:
        return "its workflow row differs from the log"
    if folded.facts != stored.facts:
        return "its facts differ from the log"
    for node in sorted(folded.nodes.keys() | stored.nodes.keys()):
        if folded.nodes.get(node) != stored.nodes.get(node):
            return f"node {node} differs from the log"
    return ""


async def _rebuild(connection: Connection, stream: str) -> Checked:
    await connection.execute(SQL["pause"], stream)
    records = await read_records(connection, stream)
    await connection.execute(SQL["drop"], stream)
    if records:
        state, entries = replay(records)
        for start in range(0, len(entries), _SLICE):
            write = prepare(state, entries[start : start + _SLICE], log=False)
            await connection.execute(SQL["write"], *arguments([write]))
    return Checked(stream, len(records))
