"""The queues for locks on Postgres, and the limits of database semaphores."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress

import asyncpg
import msgspec

from tally_ledger.postgres.database import Database, patient
from tally_ledger.postgres.queries import statements
from tally_ledger.queues import DEPTH, Ruling, Survey

SQL = statements("claims")

_CHANNEL = "tallyflow_verdicts"
_PING_SECONDS = 20


class PostgresQueues:
    """Each call is one statement that commits by itself, so a caller that freezes holds no lock."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @patient
    async def survey(self, also: Collection[str] = (), *, thorough: bool = False) -> Survey:
        async with self._database.connection() as connection:
            found = await connection.fetchval(SQL["survey"], list(also), DEPTH, thorough)
        return msgspec.json.decode(found, type=Survey)

    @patient
    async def rule(self, ruling: Ruling) -> int:
        verdicts = [
            {
                "stream": each.waiter.stream,
                "holder": each.waiter.holder,
                "ticket": each.waiter.ticket,
                "granted": not each.denial,
                "mail": _json(each.command),
            }
            for each in ruling.verdicts
        ]
        async with self._database.connection() as connection:
            posted: int = await connection.fetchval(
                SQL["rule"], ruling.round, _json(verdicts), _json(ruling.sizes)
            )
        return posted

    @patient
    async def listen(self, on_verdicts: Callable[[], None]) -> None:
        """Call back whenever any replica posts verdicts, until cancelled or the connection breaks.

        Returns at once behind a pooler, whose sessions are not ours to listen on.
        """
        async with self._database.connection() as connection:
            # A pooler makes up the process id that it greets a client with.
            if await connection.fetchval(SQL["backend"]) != connection.get_server_pid():
                return
            try:
                await connection.add_listener(_CHANNEL, lambda *_: on_verdicts())
                while True:
                    await asyncio.sleep(_PING_SECONDS)
                    await connection.execute(SQL["backend"])
            finally:
                with suppress(asyncpg.InterfaceError):
                    connection.terminate()


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
