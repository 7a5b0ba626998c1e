"""Group commit: the appends that arrive while one transaction is in flight share the next."""

import asyncio
from collections import deque
from collections.abc import Sequence
from datetime import date

import asyncpg
import msgspec

from tally_ledger.gathering import Gathering
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.queries import statements
from tally_ledger.postgres.rows import Write, arguments
from tally_ledger.store import Conflict, Fenced, Forgotten, Rejected, Unavailable

SQL = statements("append")

_BATCH_BYTES = 2 * 1024 * 1024


class _Pending(msgspec.Struct, frozen=True):
    write: Write
    shard: int
    epoch: int
    outcome: asyncio.Future[None]


class Appender:
    def __init__(self, database: Database, seconds: float) -> None:
        self._seconds = seconds
        self._database = database
        self._waiting: deque[_Pending] = deque()
        self._gathering = Gathering()
        self._draining: asyncio.Task[None] | None = None
        self._partitioned: set[date] = set()

    async def append(self, write: Write, shard: int, epoch: int) -> None:
        pending = _Pending(write, shard, epoch, asyncio.get_running_loop().create_future())
        self._waiting.append(pending)
        self._gathering.grew(len(self._waiting))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        await pending.outcome

    async def _drain(self) -> None:
        while self._waiting:
            await self._gathering.wait(len(self._waiting))
            batch: list[_Pending] = []
            size = 0
            # A write that is too large for a batch goes alone, so that if it times out it takes no other
            # with it.
            while self._waiting and (not batch or size + self._waiting[0].write.size < _BATCH_BYTES):
                pending = self._waiting.popleft()
                if not pending.outcome.cancelled():
                    batch.append(pending)
                    size += pending.write.size
            self._gathering.left(len(batch))
            await self._commit(batch)

    async def _commit(self, batch: Sequence[_Pending]) -> None:
        """Settle every append in the batch. One that is at fault fails alone."""
        if not batch:
            return
        try:
            lost = await self._transact(batch)
        except (
            asyncpg.DataError,
            asyncpg.IntegrityConstraintViolationError,
            asyncpg.ProgramLimitExceededError,
        ) as error:
            if len(batch) == 1:
                _settle(batch, self._blame(batch[0], error))
            else:
                await self._commit(batch[: len(batch) // 2])
                await self._commit(batch[len(batch) // 2 :])
        except Unavailable as error:
            _settle(batch, error)
        except Exception as error:
            _settle(batch, Unavailable(f"The commit failed: {error!r}"))
        else:
            if not lost:
                return _settle(batch, None)
            _settle([each for each in batch if (each.shard, each.epoch) in lost], Fenced())
            await self._commit([each for each in batch if (each.shard, each.epoch) not in lost])

    async def _transact(self, batch: Sequence[_Pending]) -> set[tuple[int, int]]:
        """Write the batch, or else nothing and say which leases have been lost."""
        for day in {each.write.born for each in batch} - self._partitioned:
            async with self._database.transaction(seconds=self._seconds) as connection:
                await connection.execute(SQL["partition"], day)
            self._partitioned.add(day)
        shards, epochs = zip(*{(each.shard, each.epoch) for each in batch}, strict=True)
        async with self._database.transaction(seconds=self._seconds) as connection:
            lost = await connection.fetch(
                SQL["append"], shards, epochs, *arguments([each.write for each in batch])
            )
        return {(row["shard"], row["epoch"]) for row in lost}

    def _blame(self, pending: _Pending, error: asyncpg.PostgresError) -> Exception:
        if isinstance(error, asyncpg.CheckViolationError) and "no partition" in str(error):
            self._partitioned.discard(pending.write.born)  # retention has dropped it since
            return Conflict(str(error))
        if getattr(error, "table_name", None) == "tombstones":
            return Forgotten(str(error))
        if isinstance(error, asyncpg.UniqueViolationError | asyncpg.ForeignKeyViolationError):
            return Conflict(str(error))
        return Rejected(str(error))


def _settle(batch: Sequence[_Pending], error: Exception | None) -> None:
    for pending in batch:
        if pending.outcome.done():
            continue
        if error is None:
            pending.outcome.set_result(None)
        else:
            pending.outcome.set_exception(error)
