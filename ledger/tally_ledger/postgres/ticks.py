"""The ticks of CronWorkflows: the store that the controller runs on, and what the command line asks of it."""

import asyncio
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import msgspec

from tally_ledger.postgres.database import Database, patient
from tally_ledger.postgres.queries import statements
from tally_ledger.postgres.retention import in_batches
from tally_ledger.store import Conflict, Fenced
from tally_ledger.ticks import Activity, CronState, Key, Outcome, Sighting, Tick

SQL = statements("ticks")

_CONNECTIONS = 3
"""Many schedules fall due in the same second, and must leave the rest of the pool to the workflows."""
_ROWS_PER_BATCH = 2000


class PostgresTicks:
    def __init__(self, database: Database, *, lease_seconds: float = 60) -> None:
        self._database = database
        self._seconds = min(0.7 * lease_seconds, 30)
        self._room = asyncio.Semaphore(_CONNECTIONS)

    async def load(self, key: Key) -> CronState | None:
        rows = await self._read("load", *key)
        return msgspec.json.decode(rows[0]["state"], type=CronState) if rows else None

    async def commit(self, key: Key, state: CronState, ticks: Sequence[Tick], epoch: int) -> None:
        documents = (msgspec.json.encode(each).decode() for each in (state, list(ticks)))
        await self._write("commit", *key, key.shard, epoch, *documents)

    async def retire(self, key: Key, uid: str, epoch: int) -> None:
        await self._write("retire", *key, key.shard, epoch, uid)

    async def known(self, shards: Collection[int]) -> list[Key]:
        return [Key(**row) for row in await self._read("known", list(shards))]

    async def queue(self, key: Key, uid: str, limit: int) -> list[Tick]:
        return msgspec.convert(await self._read("queue", *key, uid, limit), list[Tick])

    async def sightings(self, key: Key, names: Collection[str]) -> list[Sighting]:
        return [Sighting(**row) for row in await self._read("sightings", *key, list(names))]

    async def activity(self) -> dict[Key, Activity]:
        found = {
            Key(row["namespace"], row["cron"]): Activity(frozenset(row["names"]))
            for row in await self._read("unfinished")
        }
        for row in await self._read("queued"):
            key = Key(row["namespace"], row["name"])
            found[key] = found.get(key, Activity())._replace(queued=row["count"])
        return found

    @patient
    async def _read(self, statement: str, *arguments: object) -> list[dict[str, Any]]:
        async with self._room, self._database.connection() as connection:
            return [dict(row) for row in await connection.fetch(SQL[statement], *arguments)]

    @patient
    async def _write(self, statement: str, *arguments: object) -> None:
        async with self._room, self._database.transaction(seconds=self._seconds) as connection:
            result = await connection.fetchval(SQL[statement], *arguments)
        if result == "fenced":
            raise Fenced
        if result == "conflict":
            raise Conflict("the CronWorkflow's state has moved on")


@patient
async def backfill(database: Database, key: Key, uid: str, times: Sequence[int], at_once: int) -> list[int]:
    """Queue those of the ticks that have no workflow and are not queued yet, and give them."""
    async with database.connection() as connection:
        return [row[0] for row in await connection.fetch(SQL["backfill"], *key, uid, times, at_once)]


@patient
async def cancel(database: Database, key: Key, first: int, last: int) -> int:
    """Skip the ticks that are still queued in this range, and give their number."""
    async with database.connection() as connection:
        return len(await connection.fetch(SQL["cancel"], *key, first, last))


async def outcomes(database: Database, key: Key, first: int, last: int) -> dict[int, Outcome]:
    async with database.connection() as connection:
        rows = await connection.fetch(SQL["outcomes"], *key, first, last)
    return {at: Outcome(outcome) for at, outcome in rows}


async def recent(database: Database, namespace: str, name: str, limit: int) -> list[dict[str, Any]]:
    """Rows of `history.cron_ticks`, newest first, each with the phase of its workflow."""
    async with database.connection() as connection:
        return [dict(row) for row in await connection.fetch(SQL["recent"], namespace, name, limit)]


async def prune(database: Database, cutoff: datetime) -> int:
    """Delete the ticks that got their final outcome before `cutoff`."""
    return await in_batches(database, SQL["prune"], cutoff, _ROWS_PER_BATCH)
