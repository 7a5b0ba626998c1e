"""A session that holds the database's password and the cluster's credentials itself."""

from __future__ import annotations

import asyncio
import os
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from tally_controller.cli.session import Place, Session, database_is_configured, erased, no_such_workflow
from tally_controller.runtime.options import database_url
from tally_ledger.postgres import contention, lookup, specs
from tally_ledger.postgres.database import Connection, Database
from tally_ledger.postgres.reader import read_records, read_state
from tally_schema.errors import TallyError

if TYPE_CHECKING:
    from tally_controller.explain.inquiry import Cause
    from tally_controller.kube.client import Client
    from tally_controller.operations import Body
    from tally_controller.operations.orders import Order
    from tally_ledger.events import Record
    from tally_ledger.search import Search
    from tally_ledger.state import State

_DATABASE_SECONDS = 10


class DirectSession(Session):
    _database: Database | None = None

    async def connect(self, url: str | None = None) -> None:
        opening = Database.open(url or database_url(os.environ), size=2)
        self._database = await self._held.enter_async_context(opening)

    async def connect_if_possible(self) -> None:
        from tally_controller.cli.terminal import say

        try:
            if database_is_configured():
                async with asyncio.timeout(_DATABASE_SECONDS):
                    await self.connect()
        except (TallyError, TimeoutError) as error:
            cause = str(error) or "The database did not answer."
            say(f"warning: going on without the database, so your login is not recorded. {cause}")

    @property
    def database(self) -> Database:
        assert self._database is not None, "the verb opens one"
        return self._database

    async def stream(self, name: str, at: datetime | None = None) -> str:
        if self._database is None:
            raise TallyError(f"There is no workflow {name!r} in namespace {self.namespace}.")
        async with self.database.connection() as connection:
            if stream := await lookup.find(connection, self.namespace, name, at):
                return stream
            elsewhere = await lookup.namespaces_of(connection, name)
        raise no_such_workflow(self.namespace, name, elsewhere, served=await self.is_served())

    async def state(self, name: str) -> State:
        stream = await self.stream(name)
        async with self._snapshot() as connection:
            state = await read_state(connection, stream)
        if state is None:
            raise erased(name)
        return state

    async def records(self, stream: str, *, after: int = 0, until: datetime | None = None) -> list[Record]:
        async with self._snapshot() as connection:
            return await read_records(connection, stream, after=after, until=until)

    async def page(self, wanted: Search, most: int, after: lookup.Place | None) -> list[lookup.Listed]:
        async with self._snapshot() as connection:
            return await lookup.search(connection, wanted, most, after=after)

    async def why(self, stream: str, node: str | None) -> Cause:
        from tally_controller.operations import explaining

        return await explaining.why(self.database, stream, datetime.now(UTC), node)

    async def locks(
        self, namespace: str | None, at: datetime | None
    ) -> tuple[list[contention.Standing], dict[str, int]]:
        async with self._snapshot() as connection:
            standings = await contention.standings(connection, namespace, at)
            return standings, {} if at else await contention.sizes(connection)

    async def ticks(self, name: str, most: int) -> list[dict[str, Any]]:
        from tally_ledger.postgres.ticks import recent

        return await recent(self.database, self.namespace, name, most)

    async def is_served(self) -> bool:
        async with self.database.connection() as connection:
            return await lookup.is_served(connection)

    async def workflow_defaults(self) -> Body:
        return await specs.defaults(self.database)

    async def create(self, body: Body) -> Body:
        from tally_controller.operations.submitting import create

        return await create(self._database, await self.cluster(), self.namespace, body, "submit", None)

    async def carry_out(self, order: Order, place: Place) -> Body:
        return await order.carry_out((self._database, await self.cluster(), *place), None)

    async def _open_cluster(self) -> Client:
        return await self._held.enter_async_context(self._target.cluster())

    def _snapshot(self) -> AbstractAsyncContextManager[Connection]:
        return self.database.transaction(snapshot=True)
