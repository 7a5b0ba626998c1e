"""Shard leases. A replica renews one row of its own; its shards fall free when that row is deleted."""

import uuid
from collections.abc import Collection
from datetime import timedelta

from tally_ledger.postgres.database import Database, patient
from tally_ledger.postgres.queries import statements
from tally_ledger.store import Epochs
from tally_schema.errors import TallyError

SQL = statements("leases")


class PostgresLeases:
    def __init__(self, database: Database, *, name: str, scope: str, seconds: float) -> None:
        """A replica that starts under the `name` of an earlier one takes its place without waiting."""
        self._database = database
        self._id = uuid.uuid4()
        self._name = name
        self._scope = scope
        self._seconds = seconds
        self._first = True

    @patient
    async def renew(self) -> tuple[Epochs, int]:
        term = timedelta(seconds=self._seconds)
        # Renewing is a transaction of its own, so that it never waits for another replica's shards.
        async with self._database.connection() as connection:
            await connection.execute(SQL["renew"], self._id, self._name, self._scope, term)
        async with self._database.transaction(seconds=self._seconds / 2) as connection:
            [found] = await connection.fetch(SQL["arrange"], self._id, self._name if self._first else None)
        self._first = False
        if found["senior_scope"] not in (None, self._scope):
            raise TallyError(
                f"Controller {found['senior_name']} uses this database for {found['senior_scope']}, and this "
                f"one is set to {self._scope}: give each installation a database of its own."
            )
        return dict(zip(found["shards"], found["epochs"], strict=True)), found["share"]

    @patient
    async def release(self, shards: Collection[int]) -> None:
        async with self._database.transaction(seconds=self._seconds / 2) as connection:
            await connection.execute(SQL["release"], self._id, list(shards))

    @patient
    async def leave(self) -> None:
        async with self._database.transaction(seconds=self._seconds / 2) as connection:
            await connection.execute(SQL["leave"], self._id)
