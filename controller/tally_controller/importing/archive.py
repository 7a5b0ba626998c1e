"""Reads Argo's workflow archive in Postgres. Each query is short, so a live Argo is not held up."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, date, datetime
from typing import Self

import asyncpg

from tally_controller.importing.documents import Document
from tally_schema.connection import CONNECT_ERRORS, connect, describe
from tally_schema.errors import TallyError

_PAGE = 500
_BODIES = 10
_NUL = "ARGO_POSTGRES_NULL_REPLACEMENT"
"""What Argo writes for a NUL, which jsonb refuses."""

# Older archives have no column for the creation, and these times have no zone. The importer filters exactly.
_CHOSEN = """
FROM argo_archived_workflows
WHERE ($1::text IS NULL OR namespace = $1) AND ($2::timestamp IS NULL OR finishedat >= $2 - interval '1 day')
"""
_COUNT = f"SELECT count(*) {_CHOSEN}"
_DAYS = f"SELECT DISTINCT startedat::date {_CHOSEN}"
_KEYS = f"SELECT clustername, uid {_CHOSEN} AND (clustername, uid) > ($3, $4) ORDER BY 1, 2 LIMIT {_PAGE}"
_WORKFLOWS = """
SELECT uid, workflow::text FROM argo_archived_workflows
WHERE (clustername, uid) IN (SELECT * FROM unnest($1::text[], $2::text[]))
"""

Key = tuple[str, str]
"""A row's cluster name and UID."""


class Archive:
    def __init__(
        self,
        connection: "asyncpg.Connection[asyncpg.Record]",
        place: str,
        namespace: str | None,
        since: datetime | None,
    ) -> None:
        self._connection = connection
        self._place = place
        self._chosen = namespace, since and since.astimezone(UTC).replace(tzinfo=None)

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, namespace: str | None, since: datetime | None) -> AsyncIterator[Self]:
        connection = await connect(url, setting="--archive")
        try:
            yield cls(connection, describe(url), namespace, since)
        finally:
            connection.terminate()

    async def count(self) -> int:
        return int((await self._fetch(_COUNT, *self._chosen))[0][0])

    async def days(self) -> set[date]:
        return {row[0] for row in await self._fetch(_DAYS, *self._chosen)}

    async def pages(self) -> AsyncIterator[list[Key]]:
        """Keys alone, so that a repeated import fetches no workflow that it already has."""
        last = ("", "")
        while page := [(row[0], row[1]) for row in await self._fetch(_KEYS, *self._chosen, *last)]:
            yield page
            last = page[-1]

    async def documents(self, keys: list[Key]) -> AsyncIterator[Document]:
        for start in range(0, len(keys), _BODIES):
            columns = zip(*keys[start : start + _BODIES], strict=True)
            for uid, text in await self._fetch(_WORKFLOWS, *columns):
                try:
                    content = json.loads(text.replace(_NUL, "\\u0000"))
                except (ValueError, RecursionError):
                    content = None
                yield Document(f"the archive's row {uid}", content, len(text))

    async def _fetch(self, query: str, *arguments: object) -> list[asyncpg.Record]:
        try:
            return await self._connection.fetch(query, *arguments)
        except asyncpg.UndefinedTableError:
            raise TallyError(
                f"The database {self._place} has no table argo_archived_workflows: name the one in Argo's "
                "`persistence` setting, and add ?search_path=SCHEMA if the table is in another schema."
            ) from None
        except (*CONNECT_ERRORS, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise TallyError(f"Cannot read Argo's archive in {self._place}: {error}.") from None
