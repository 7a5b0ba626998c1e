"""Follows the log for trace export, a stretch at a time. What a stretch costs does not depend on the size
of its workflow, and no statement here keeps a lock beyond its own end."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime

import msgspec

from tally_ledger.events import EVENT_TYPES, Record
from tally_ledger.passages import Passage, Settled, passages
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.queries import statements

SQL = statements("outbox")

BATCH_EVENTS = 1000
STRETCH_EVENTS = 500
"""Less than a batch, so that one huge workflow always leaves room for the others."""
MOST_WAITS = 200
_MOST_STREAMS = 200
_BLOB = re.compile(r'\{"\$(text|json)": "[0-9a-f]{64}"\}')
_IN_PLACE_OF = {"text": '"(large or binary)"', "json": "{}"}
_MILESTONES = msgspec.json.Decoder(list[tuple[int, datetime, str, msgspec.Raw]])


class Stretch(msgspec.Struct, frozen=True):
    """The events of a stream after one sequence number, through another."""

    stream: str
    born: date
    after: int
    through: int


class Unread(msgspec.Struct, frozen=True):
    """A stretch's passages as they are stored. The caller decodes them, and can do so off the event loop."""

    stream: str
    after: int
    milestones: str
    traceparent: str
    settled: list[str]

    def decode(self) -> list[Passage]:
        milestones = [
            Record(
                seq=seq, at=at, actor="", cause=None, event=msgspec.json.decode(data, type=EVENT_TYPES[kind])
            )
            for seq, at, kind, data in _MILESTONES.decode(_without_blobs(self.milestones))
        ]
        settled = [msgspec.json.decode(_without_blobs(each), type=Settled) for each in self.settled]
        traceparent = msgspec.json.decode(_without_blobs(self.traceparent), type=str)
        return passages(milestones, settled, traceparent, self.after)


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def pending(self, shards: Collection[int]) -> list[Stretch]:
        """The next batch, longest waiting first."""
        async with self._database.connection() as connection:
            rows = await connection.fetch(SQL["pending"], list(shards), _MOST_STREAMS)
        batch, room = [], BATCH_EVENTS
        for row in rows:
            length = min(row["head"] - row["exported"], STRETCH_EVENTS, room)
            batch.append(Stretch(row["stream"], row["born"], row["exported"], row["exported"] + length))
            if (room := room - length) <= 0:
                break
        return batch

    async def whole(self, stream: str) -> list[Stretch]:
        """All of the runs that have finished, whatever has been exported."""
        async with self._database.connection() as connection:
            row = await connection.fetchrow(SQL["whole"], stream)
        if row is None or row["through"] is None:
            return []
        return [
            Stretch(stream, row["born"], after, min(after + BATCH_EVENTS, row["through"]))
            for after in range(0, row["through"], BATCH_EVENTS)
        ]

    async def read(self, batch: Sequence[Stretch], *, values: bool) -> list[Unread]:
        """One stretch per stream. A stream that has been erased since gives nothing."""
        columns = list(zip(*map(msgspec.structs.astuple, batch), strict=True))
        settled = defaultdict(list)
        async with self._database.connection() as connection:
            for row in await connection.fetch(SQL["settled"], *columns, values, MOST_WAITS):
                settled[row["stream"]].append(row["data"])
            heads = await connection.fetch(SQL["workflows"], *columns)
        return [
            Unread(
                row["stream"],
                row["after"],
                row["milestones"],
                row["traceparent"] or '""',
                settled[row["stream"]],
            )
            for row in heads
            if row["milestones"] and (row["ends"] or settled[row["stream"]])
        ]

    async def advance(self, batch: Sequence[Stretch]) -> None:
        """These have been exported."""
        through = {stretch.stream: stretch.through for stretch in batch}
        async with self._database.connection() as connection:
            moved = await connection.fetch(SQL["advance_free"], list(through), list(through.values()))
            for stream in through.keys() - {row["stream"] for row in moved}:
                await connection.execute(SQL["advance_one"], stream, through[stream])
            await connection.execute(SQL["clear"], list(through))

    async def backlog(self, shards: Collection[int]) -> tuple[int, datetime | None]:
        """How many events are still to be passed, and the time of the oldest."""
        async with self._database.connection() as connection:
            [row] = await connection.fetch(SQL["backlog"], list(shards))
        return row["events"], row["since"]


def _without_blobs(stored: str) -> str:
    """No span has room for a blob, so none is read."""
    return _BLOB.sub(lambda found: _IN_PLACE_OF[found[1]], stored)
