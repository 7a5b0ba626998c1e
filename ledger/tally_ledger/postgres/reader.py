"""Reads states from the projections, and records from the log."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import TypeVar

import asyncpg
import msgspec

from tally_ledger.events import EVENT_TYPES, Record
from tally_ledger.model import Fact, Node, Workflow
from tally_ledger.postgres.database import Connection
from tally_ledger.postgres.queries import statements
from tally_ledger.postgres.values import from_bytes, references, unpack
from tally_ledger.state import State
from tally_ledger.store import Damaged, Unloaded
from tally_schema.errors import TallyError

SQL = statements("read")
T = TypeVar("T")

_SLICE = 2000
"""Rows decoded between two turns of the event loop, so that a huge workflow cannot starve a lease."""


class UnreadableLog(TallyError):
    """An event cannot be decoded, so its stream cannot be replayed."""


async def read_states(connection: Connection, query: str, *arguments: object) -> list[State]:
    """The states of the rows of `ledger.workflows` that a query selects. Call it in a snapshot."""
    states = []
    for found in await read_each_state(connection, query, *arguments):
        if isinstance(found, Unloaded):
            raise found.damage
        states.append(found)
    return states


async def read_each_state(connection: Connection, query: str, *arguments: object) -> list[State | Unloaded]:
    heads = await connection.fetch(query, *arguments)
    if not heads:
        return []
    faults: dict[str, Damaged] = {}
    namespaces = {head["stream"]: head["namespace"] for head in heads}
    keys = list(namespaces), list({head["born"] for head in heads})

    async def decoded(rows: Sequence[asyncpg.Record], kind: type[T]) -> dict[str, list[T]]:
        texts = await read_texts(connection, rows, namespaces)
        values = defaultdict(list)
        for count, row in enumerate(rows, 1):
            try:
                values[row["stream"]].append(decode_row(row, kind, texts))
            except Damaged as damage:
                faults[row["stream"]] = damage
            if count % _SLICE == 0:
                await asyncio.sleep(0)
        return values

    workflows = await decoded(heads, Workflow)
    nodes = await decoded(await connection.fetch(SQL["nodes"], *keys), Node)
    facts = await decoded(await connection.fetch(SQL["facts"], *keys), Fact)
    return [
        Unloaded(head["shard"], faults[stream])
        if (stream := head["stream"]) in faults
        else State(workflows[stream][0], nodes[stream], facts[stream])
        for head in heads
    ]


def decode_row(row: asyncpg.Record, kind: type[T], texts: Mapping[str, str]) -> T:
    try:
        return unpack(row["data"], kind, texts)
    except msgspec.ValidationError as error:
        raise Damaged(row["stream"], str(error)) from error


async def read_state(connection: Connection, stream: str, created_at: datetime | None = None) -> State | None:
    """Knowing when it was created saves a look into every day's partition."""
    if created_at is None:
        states = await read_states(connection, SQL["workflow"], stream)
    else:
        states = await read_states(
            connection, SQL["workflow_of_day"], stream, created_at.astimezone(UTC).date()
        )
    return next(iter(states), None)


async def read_records(
    connection: Connection, stream: str, *, after: int = 0, until: datetime | None = None
) -> list[Record]:
    """A stream's records in order, from the log alone."""
    namespace = await connection.fetchval(SQL["namespace"], stream)
    rows = await connection.fetch(SQL["events"], stream, after, until)
    return await decode_records(connection, rows, stream, namespace)


async def decode_records(
    connection: Connection, rows: Sequence[asyncpg.Record], stream: str, namespace: str
) -> list[Record]:
    texts = await read_texts(connection, rows, {stream: namespace})
    records = []
    for row in rows:
        kind = EVENT_TYPES.get(row["type"])
        if kind is None:
            raise UnreadableLog(
                f"Stream {stream} holds a {row['type']} event from a newer version: upgrade Tallyflow."
            )
        try:
            event = unpack(row["data"], kind, texts)
        except msgspec.ValidationError as error:
            raise UnreadableLog(f"Event {row['seq']} of stream {stream} is damaged: {error}.") from error
        records.append(
            Record(seq=row["seq"], at=row["at"], actor=row["actor"], cause=row["cause"], event=event)
        )
    return records


async def read_texts(
    connection: Connection, rows: Sequence[asyncpg.Record], namespaces: dict[str, str]
) -> dict[str, str]:
    """By hash, the texts that the rows refer to. Rows that refer to one text share it in memory."""
    wanted = {(namespaces[row["stream"]], digest) for row in rows for digest in references(row["data"])}
    if not wanted:
        return {}
    found = await connection.fetch(SQL["blobs"], *zip(*wanted, strict=True))
    texts = {}
    while found:  # Each body is freed as its text is made, or all would be in memory twice.
        digest, body = found.pop()
        texts[digest] = from_bytes(body)
    return texts
