"""Sorts documents into new, known, unfinished and bad, and commits the new ones in batches.

A new stream needs no lease: no controller has it, and none will ever append to it.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from enum import StrEnum
from typing import Any

import asyncpg
import msgspec

from tally_controller.importing import argo
from tally_controller.importing.archive import Archive
from tally_controller.importing.documents import Document
from tally_controller.importing.records import records_of
from tally_ledger.fold import IllegalEvent, replay
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.queries import statements
from tally_ledger.postgres.rows import Write, arguments, prepare
from tally_schema.errors import BadInput, TallyError

_WRITE = statements("audit")["write"]
_PARTITION = statements("append")["partition"]
_DAYS = "SELECT day FROM ledger.days"
_KNOWN = """
SELECT stream::text FROM ledger.events WHERE seq = 1 AND stream = ANY ($1::uuid[])
UNION ALL
SELECT stream::text FROM ledger.tombstones WHERE stream = ANY ($1::uuid[])  -- what was forgotten stays so
"""

_BATCH_WORKFLOWS = 100
_BATCH_BYTES = 4 * 1024 * 1024
_SLICE = 5000


class Fate(StrEnum):
    IMPORTED = "imported"
    KNOWN = "already known"
    UNFINISHED = "unfinished"
    UNWANTED = "filtered out"
    FAILED = "failed"


class _Stream(msgspec.Struct, frozen=True):
    uid: str
    label: str
    writes: list[Write]
    has_artifacts: bool


class Importer:
    def __init__(
        self,
        database: Database,
        report: Callable[[Fate, str, str], None],
        *,
        most_days: int,
        namespace: str | None = None,
        since: datetime | None = None,
    ) -> None:
        """`report` hears of each workflow once: its fate, its name, and the reason for a failure."""
        self._database = database
        self._report = report
        self._most_days = most_days
        self._namespace, self._since = namespace, since
        self._waiting: list[Document] = []
        self.fates: Counter[Fate] = Counter()
        self.with_artifacts = 0
        """Imported workflows that had artifacts, which the history does not keep."""

    async def load(self, documents: Iterable[Document]) -> None:
        try:
            for document in documents:
                await self._add(document)
        except BadInput:
            await self._flush()  # what came before a break in the file is sound
            raise
        await self._flush()

    async def load_archive(self, archive: Archive) -> None:
        await self._new_days(await archive.days())
        async for page in archive.pages():
            known = await self._known(uid for _, uid in page)
            for uid in (uid for _, uid in page if uid in known):
                self._settle(Fate.KNOWN, uid)
            async for document in archive.documents([key for key in page if key[1] not in known]):
                await self._add(document)
        await self._flush()

    async def _add(self, document: Document) -> None:
        content = document.content
        if not isinstance(content, dict) or content.get("kind", "Workflow") != "Workflow":
            self._settle(Fate.FAILED, _label(document), "it is not a Workflow")
        elif not _metadata(document):
            self._settle(Fate.FAILED, _label(document), "it has no metadata")
        elif self._namespace and _metadata(document).get("namespace") != self._namespace:
            self._settle(Fate.UNWANTED, _label(document))
        elif not argo.is_finished(content):
            self._settle(Fate.UNFINISHED, _label(document))
        else:
            self._waiting.append(document)
            size = sum(each.size for each in self._waiting)
            if len(self._waiting) >= _BATCH_WORKFLOWS or size >= _BATCH_BYTES:
                await self._flush()

    async def _flush(self) -> None:
        documents, self._waiting = self._waiting, []
        known = await self._known(map(_uid, documents))
        streams = []
        for document in documents:
            if _uid(document) in known:
                self._settle(Fate.KNOWN, _label(document))
            elif stream := self._convert(document):
                streams.append(stream)
                known.add(stream.uid)
        await self._commit(streams)

    def _convert(self, document: Document) -> _Stream | None:
        label = _label(document)
        try:
            workflow = msgspec.convert(document.content, argo.Workflow)
            if self._since and workflow.metadata.creation_timestamp < self._since:
                self._settle(Fate.UNWANTED, label)
                return None
            nodes = argo.nodes_of(workflow.status)
            state, entries = replay(records_of(workflow, nodes))
            writes = [prepare(state, entries[at : at + _SLICE]) for at in range(0, len(entries), _SLICE)]
        except (BadInput, IllegalEvent, ValueError, OverflowError, RecursionError) as error:
            self._settle(Fate.FAILED, label, str(error))
            return None
        artifacts = any(node.inputs.artifacts or node.outputs.artifacts for node in nodes.values())
        return _Stream(state.workflow.stream, label, writes, artifacts)

    async def _commit(self, streams: Sequence[_Stream]) -> None:
        """Each workflow is written whole or not at all, and one that is at fault fails alone."""
        if not streams:
            return
        try:
            await self._write(streams)
        except (
            asyncpg.DataError,
            asyncpg.IntegrityConstraintViolationError,
            asyncpg.ProgramLimitExceededError,
        ) as error:
            if len(streams) > 1:
                await self._commit(streams[: len(streams) // 2])
                await self._commit(streams[len(streams) // 2 :])
            elif await self._known([streams[0].uid]):  # another import got there first
                self._settle(Fate.KNOWN, streams[0].label)
            else:
                self._settle(Fate.FAILED, streams[0].label, f"the database refused it: {error}")
        except asyncpg.PostgresError as error:
            raise TallyError(f"Cannot write to the ledger: {error}.") from None
        else:
            for stream in streams:
                self.with_artifacts += stream.has_artifacts
                self._settle(Fate.IMPORTED, stream.label)

    async def _write(self, streams: Sequence[_Stream]) -> None:
        for day in await self._new_days({stream.writes[0].born for stream in streams}):
            async with self._database.transaction() as connection:
                await connection.execute(_PARTITION, day)
        async with self._database.transaction() as connection:
            # One call takes one write of each stream.
            for turn in range(max(len(stream.writes) for stream in streams)):
                writes = [stream.writes[turn] for stream in streams if turn < len(stream.writes)]
                await connection.execute(_WRITE, *arguments(writes))

    async def _new_days(self, days: set[date]) -> set[date]:
        """Each day is a partition, which every look-up of a live controller must then plan for and lock."""
        async with self._database.connection() as connection:
            present = {row["day"] for row in await connection.fetch(_DAYS)}
        if days - present and len(days | present) > self._most_days:
            raise TallyError(
                f"The ledger would hold more than {self._most_days} days, and each day slows the controller "
                "a little: import less with --since, or raise --max-days and max_locks_per_transaction."
            )
        return days - present

    async def _known(self, uids: Iterable[str]) -> set[str]:
        wanted = list(filter(None, map(_canonical, uids)))
        if not wanted:
            return set()
        async with self._database.connection() as connection:
            return {row[0] for row in await connection.fetch(_KNOWN, wanted)}

    def _settle(self, fate: Fate, label: str, reason: str = "") -> None:
        self.fates[fate] += 1
        self._report(fate, label, reason)


def _metadata(document: Document) -> dict[str, Any]:
    metadata = document.content.get("metadata") if isinstance(document.content, dict) else None
    return metadata if isinstance(metadata, dict) else {}


def _label(document: Document) -> str:
    metadata = _metadata(document)
    return f"{metadata.get('namespace', '')}/{metadata['name']}" if "name" in metadata else document.where


def _uid(document: Document) -> str:
    return _canonical(str(_metadata(document).get("uid")))


def _canonical(uid: str) -> str:
    """Empty for what is no UID. Decoding the workflow then says so."""
    try:
        return str(uuid.UUID(uid))
    except ValueError:
        return ""
