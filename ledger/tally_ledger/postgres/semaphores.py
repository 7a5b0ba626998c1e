"""The limits of database semaphores. A change takes effect at the arbiter's next review."""

from tally_ledger.postgres.database import Database, patient
from tally_ledger.postgres.queries import statements
from tally_ledger.queues import LARGEST_LIMIT, LockKind
from tally_schema.errors import BadInput
from tally_schema.problems import quote

SQL = statements("semaphores")

_LONGEST_NAME = 512


async def limit(database: Database, namespace: str, key: str) -> int | None:
    return await _run(database, "limit", _lock(namespace, key))


async def set_limit(database: Database, namespace: str, key: str, size: int) -> None:
    await _run(database, "set", _lock(namespace, key), _checked(size))


async def create_limit(database: Database, namespace: str, key: str, size: int) -> bool:
    """False if it has one already, which stays."""
    return await _run(database, "create", _lock(namespace, key), _checked(size)) is not None


async def update_limit(database: Database, namespace: str, key: str, size: int) -> bool:
    """False if it has none."""
    return await _run(database, "update", _lock(namespace, key), _checked(size)) is not None


async def delete_limit(database: Database, namespace: str, key: str) -> bool:
    """False if it had none. Its holders go on, and its waiters are denied."""
    return await _run(database, "delete", _lock(namespace, key)) is not None


@patient
async def _run(database: Database, statement: str, *arguments: object) -> int | None:
    async with database.connection() as connection:
        size: int | None = await connection.fetchval(SQL[statement], *arguments)
    return size


def _lock(namespace: str, key: str) -> str:
    lock = f"{namespace}/{LockKind.DATABASE}/{key}"
    if not namespace or "/" in namespace:
        raise BadInput(f"{quote(namespace)} is not a namespace.")
    if not (key and lock.isprintable() and len(lock.encode()) <= _LONGEST_NAME):
        raise BadInput(
            f"{key[:80]!a} cannot be a semaphore's key: use printable text, "
            f"within {_LONGEST_NAME} bytes for the lock's whole name."
        )
    return lock


def _checked(size: int) -> int:
    if not 0 <= size <= LARGEST_LIMIT:
        raise BadInput(f"A semaphore's limit must be from 0 to {LARGEST_LIMIT:,}, not {size}.")
    return size
