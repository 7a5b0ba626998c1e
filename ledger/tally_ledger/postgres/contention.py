"""Who holds and who awaits each lock, for people who ask."""

from datetime import datetime

import msgspec

from tally_ledger.postgres.database import Connection
from tally_ledger.postgres.queries import statements
from tally_ledger.queues import Obstacle

SQL = statements("contention")


class Standing(msgspec.Struct, frozen=True, kw_only=True):
    """A row of `history.lock_queue`."""

    lock: str
    state: str
    place: int
    workflow_uid: str
    namespace: str
    workflow_name: str
    node_id: str | None
    display_name: str | None
    priority: int
    requested_at: datetime
    acquired_at: datetime | None


async def standings(
    connection: Connection, namespace: str | None, at: datetime | None = None
) -> list[Standing]:
    """The claims made in a namespace or on its locks, or all: by lock, holders first, in order."""
    if at is None:
        rows = await connection.fetch(SQL["now"], namespace)
    else:
        rows = await connection.fetch(SQL["then"], namespace, at)
    return [msgspec.json.decode(row[0], type=Standing) for row in rows]


async def sizes(connection: Connection) -> dict[str, int]:
    """The limits of the locks that are in use, and of all database semaphores."""
    return {row["lock"]: row["size"] for row in await connection.fetch(SQL["sizes"])}


async def obstacles(connection: Connection, stream: str, ticket: int, most: int) -> list[Obstacle]:
    """One for each lock of a claim, with up to `most` of its holders. None once it has been answered."""
    rows = await connection.fetch(SQL["obstacles"], stream, ticket, most)
    return [msgspec.json.decode(row[0], type=Obstacle) for row in rows]
