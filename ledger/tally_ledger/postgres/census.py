"""Whether a stream exists. Each new Workflow asks, so the questions that come together share a query."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from tally_ledger.gathering import Gathering
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.queries import statements
from tally_ledger.store import Unavailable

SQL = statements("store")


@dataclass
class _Round:
    born: dict[str, date] = field(default_factory=dict)
    found: set[str] | None = None
    failure: str = ""


class Census:
    def __init__(self, database: Database, seconds: float) -> None:
        """A query is given up after `seconds`, since every later question waits behind it."""
        self._database = database
        self._seconds = seconds
        self._querying = asyncio.Lock()
        self._next = _Round()
        self._gathering = Gathering()

    async def has(self, stream: str, created_at: datetime) -> bool:
        """By a query that begins after this call, so no earlier commit is missed."""
        joined = self._next
        joined.born[stream] = created_at.astimezone(UTC).date()
        self._gathering.grew(len(joined.born))
        async with self._querying:
            if joined.failure:
                raise Unavailable(joined.failure)
            if joined.found is None:
                if joined is self._next:  # or else another of its members has tried, and was cancelled
                    await self._gathering.wait(len(joined.born))
                    self._gathering.left(len(joined.born))
                    self._next = _Round()
                try:
                    joined.found = await self._query(joined.born)
                except Unavailable as error:
                    joined.failure = str(error)
                    raise
        return stream in joined.found

    async def _query(self, born: dict[str, date]) -> set[str]:
        async with self._database.transaction(seconds=self._seconds) as connection:
            rows = await connection.fetch(SQL["existing"], list(born), list(set(born.values())))
        return {row["stream"] for row in rows}
