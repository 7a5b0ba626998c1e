"""`why` for a workflow, following its waits for locks into the workflows that are in its way."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime

from msgspec.structs import replace

from tally_controller.explain import locks
from tally_controller.explain import why as explain
from tally_controller.explain.inquiry import MOST_BRANCHES, Cause
from tally_ledger.events import Record, WorkflowSubmitted
from tally_ledger.postgres import contention, lookup
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.reader import read_records
from tally_ledger.queues import Rival
from tally_schema.errors import TallyError

MaySee = Callable[[str], Awaitable[bool]]

_MOST_RIVALS = 12


async def why(
    database: Database, stream: str, now: datetime, node: str | None = None, *, may_see: MaySee | None = None
) -> Cause:
    """`may_see` says whether the asker may learn about another namespace's workflows. By default, yes."""
    trail = _Trail(database, now, may_see)
    if not (records := await trail.log(stream)):
        raise TallyError("The workflow has just been erased from the ledger.")
    async with database.connection() as connection:
        served = await lookup.is_served(connection)
    # A long replay would stall a server's other requests.
    cause = await asyncio.to_thread(explain.why, records, now, node, served=served)
    return await trail.extend(cause, stream, _namespace(records))


class _Trail:
    def __init__(self, database: Database, now: datetime, may_see: MaySee | None) -> None:
        self._database = database
        self._now = now
        self._may_see = may_see
        self._logs: dict[str, list[Record]] = {}
        self._met: dict[Rival, Cause] = {}
        self._followed: set[tuple[str, int]] = set()

    async def log(self, stream: str) -> list[Record]:
        if stream not in self._logs:
            async with self._database.transaction(snapshot=True) as connection:
                self._logs[stream] = await read_records(connection, stream)
        return self._logs[stream]

    async def extend(self, cause: Cause, stream: str, home: str) -> Cause:
        because = [await self.extend(each, stream, home) for each in cause.because]
        if (stream, cause.ticket) in self._followed:
            return replace(cause, text=f"{cause.text}, as above", because=because)
        if cause.ticket:
            self._followed.add((stream, cause.ticket))
            because += await self._obstructions(stream, cause.ticket, home)
        return replace(cause, because=because)

    async def _obstructions(self, stream: str, ticket: int, home: str) -> list[Cause]:
        async with self._database.connection() as connection:
            obstacles = await contention.obstacles(connection, stream, ticket, MOST_BRANCHES)
        found = []
        for cause, rivals in filter(None, map(locks.obstruction, obstacles)):
            because = [told for rival in rivals if (told := await self._rival(rival, home))]
            found.append(replace(cause, because=because))
        return found or [locks.ITS_TURN if obstacles else locks.ANSWERED]

    async def _rival(self, rival: Rival, home: str) -> Cause | None:
        if met := self._met.get(rival):
            return replace(met, text=f"{met.text}, as above", because=[], advice="", ticket=0)
        if len(self._met) >= _MOST_RIVALS or not (records := await self.log(rival.stream)):
            return None
        namespace = _namespace(records)
        if namespace != home and self._may_see and not await self._may_see(namespace):
            return Cause("a workflow in a namespace that you may not see")
        cause = self._met[rival] = await asyncio.to_thread(
            explain.rival, records, self._now, rival.holder, home
        )
        return await self.extend(cause, rival.stream, home)


def _namespace(records: list[Record]) -> str:
    first = records[0].event
    assert isinstance(first, WorkflowSubmitted)
    return first.namespace
