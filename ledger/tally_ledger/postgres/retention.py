"""Makes partitions ahead and removes what has expired.

Every step is one statement that leaves the ledger whole. So replicas need not agree on who does this, and
whatever a crash leaves undone is found by the next round.
"""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import asyncpg
import msgspec

from tally_ledger.postgres.database import Database
from tally_ledger.postgres.queries import statements

SQL = statements("retention")

DAYS_AHEAD = 2
GRACE = timedelta(days=2)
"""How long an expired day may wait to be dropped whole, which is far cheaper than deleting its rows."""
_EVENTS_PER_BATCH = 5000
_ROWS_PER_BATCH = 500
_BATCHES_PER_ROUND = 200


class Expiry(msgspec.Struct):
    """What one round did."""

    dropped: list[date] = []
    needed: list[date] = []
    """Expired days that hold a workflow which must stay."""
    busy: list[date] = []
    """Expired days whose tables someone was reading."""
    thinned: int = 0
    """Workflows deleted row by row, from days that could not be dropped."""


async def add_partitions(database: Database, now: datetime) -> None:
    """So that no commit has to wait at midnight while its day's tables are made.

    Making them locks `blobs` against commits, so a day that would have to wait, say for an ANALYZE, is left
    to a later round.
    """
    async with database.connection() as connection:
        missing = await connection.fetch(SQL["missing_days"], now.astimezone(UTC).date(), DAYS_AHEAD)
    for row in missing:
        async with database.connection() as connection:
            with suppress(asyncpg.LockNotAvailableError):
                await connection.execute(SQL["add_day"], row["day"])


async def expire(database: Database, cutoff: datetime) -> Expiry:
    """Remove the workflows that finished before `cutoff`, have no work left, and whose day has ended too."""
    first_kept = cutoff.astimezone(UTC).date()
    async with database.connection() as connection:
        days = [row["day"] for row in await connection.fetch(SQL["days_before"], first_kept)]
    expiry = Expiry()
    for day in days:
        outcome = await _drop(database, day, cutoff)
        if outcome == "taken":
            break  # the replica that is at work will see to the rest
        if outcome == "dropped":
            expiry.dropped.append(day)
        elif outcome != "gone":
            (expiry.busy if outcome == "busy" else expiry.needed).append(day)
            if day + GRACE < first_kept:
                expiry.thinned += await in_batches(database, SQL["thin_day"], day, cutoff, _EVENTS_PER_BATCH)
    return expiry


async def sweep_blobs(database: Database) -> None:
    """Delete the stored values whose last workflow has been removed."""
    await in_batches(database, SQL["sweep_blobs"], _ROWS_PER_BATCH)


async def prune_mail(database: Database, answered_before: datetime) -> int:
    return await in_batches(database, SQL["prune_mail"], answered_before, _ROWS_PER_BATCH)


async def _drop(database: Database, day: date, cutoff: datetime) -> str:
    async with database.connection() as connection:
        try:
            outcome: str = await connection.fetchval(SQL["drop_day"], day, cutoff)
        except asyncpg.LockNotAvailableError:
            return "busy"
    return outcome


async def in_batches(database: Database, statement: str, *arguments: object) -> int:
    """Repeat a statement until it counts nothing, or has had its share of this round."""
    total = 0
    for _ in range(_BATCHES_PER_ROUND):
        async with database.connection() as connection:
            count = await connection.fetchval(statement, *arguments)
        if not count:
            break
        total += count
    return total
