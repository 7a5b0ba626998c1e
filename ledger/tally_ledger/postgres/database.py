"""Connections. Nothing here outlives a transaction, so it all works behind PgBouncer."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeAlias, TypeVar

import asyncpg

from tally_ledger.store import Unavailable
from tally_schema.connection import CONNECT_ERRORS, connect, describe
from tally_schema.errors import TallyError
from tally_schema.migrations import HEAD

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
else:
    Connection = asyncpg.Connection

P = ParamSpec("P")
T = TypeVar("T")

_PASSING_TROUBLE = (
    *CONNECT_ERRORS,
    asyncpg.InternalClientError,
    asyncpg.InterfaceError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InvalidTransactionStateError,  # a read-only standby, or an idle transaction cut short
    asyncpg.InternalServerError,
    asyncpg.LockNotAvailableError,
    asyncpg.PostgresSystemError,
    asyncpg.TransactionRollbackError,
)
_ACQUIRE_SECONDS = 30.0
_VERSION = "SELECT version_num FROM ledger.alembic_version"


def patient(method: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """For what a controller does in a loop. Whatever Postgres objects to, say a grant that was lost, may be
    mended."""

    @wraps(method)
    async def call(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return await method(*arguments, **options)
        except asyncpg.PostgresError as error:
            raise Unavailable(f"The database refused: {error}") from error

    return call


async def require_our_schema(connection: Connection) -> None:
    """Before reading state to write it back. After a migration, rows may hold fields that we would drop."""
    if (found := await connection.fetchval(_VERSION)) != HEAD:
        raise Unavailable(f"The schema is now version {found}, and we need {HEAD}: upgrade this replica.")


class Database:
    def __init__(self, url: str, pool: "asyncpg.Pool[asyncpg.Record]") -> None:
        self._url = url
        self._pool = pool
        self.ledger_id = ""

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, *, size: int = 8) -> AsyncIterator[Self]:
        """Connect, and check that the schema is the one that this version reads and writes."""

        async def connect_pooled(*_: object, **__: object) -> Any:
            return await connect(url)

        async def keep_session(_: object) -> None:
            """No session state is ever set, so a connection needs no reset."""

        pool = await asyncpg.create_pool(
            min_size=1, max_size=size, connect=connect_pooled, reset=keep_session
        )
        try:
            database = cls(url, pool)
            await database._check_schema()
            yield database
        finally:
            pool.terminate()

    async def _check_schema(self) -> None:
        where = describe(self._url)
        async with self.connection() as connection:
            try:
                found = await connection.fetchval(_VERSION)
                if found == HEAD:
                    self.ledger_id = await connection.fetchval("SELECT id::text FROM ledger.identity")
                    return
            except (asyncpg.UndefinedTableError, asyncpg.InvalidSchemaNameError):
                found = None
            except asyncpg.InsufficientPrivilegeError as error:
                raise TallyError(f"The role in {where} may not use the ledger ({error}).") from None
        if found is None:
            raise TallyError(f"The database {where} has no Tallyflow schema: run `tally migrate`.")
        remedy = "run `tally migrate`" if found < HEAD else "upgrade Tallyflow"
        raise TallyError(f"The database {where} has schema version {found}, and we need {HEAD}: {remedy}.")

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        connection = None
        try:
            async with self._pool.acquire(timeout=_ACQUIRE_SECONDS) as connection:
                yield connection
        except (*_PASSING_TROUBLE, TallyError) as error:
            callers_own = isinstance(error, TallyError) and connection is not None
            if callers_own or isinstance(error, asyncpg.DataError):
                raise
            cause = str(error) or type(error).__name__
            raise Unavailable(f"The database {describe(self._url)} did not answer: {cause}") from error

    @asynccontextmanager
    async def transaction(self, *, seconds: float = 0, snapshot: bool = False) -> AsyncIterator[Connection]:
        """With `seconds`, Postgres ends a statement or an idle pause that lasts longer, freeing our locks.
        After twice that the connection counts as dead, since a peer that has vanished ends nothing.

        With `snapshot`, it only reads, and every statement sees the same moment.
        """
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" if snapshot else "BEGIN"
        if seconds:
            limit = round(seconds * 1000)
            begin += f"; SET LOCAL statement_timeout = {limit}"
            begin += f"; SET LOCAL idle_in_transaction_session_timeout = {limit}"
        async with self.connection() as connection, asyncio.timeout(2 * seconds or None):
            try:
                await connection.execute(begin)
                yield connection
                await connection.execute("COMMIT")
            except (asyncpg.PostgresError, TallyError):
                with suppress(*_PASSING_TROUBLE):
                    await connection.execute("ROLLBACK")
                raise
            except BaseException:
                # A cancelled task cannot wait for a rollback; closing the socket has the same effect.
                with suppress(asyncpg.InterfaceError):
                    connection.terminate()
                raise
