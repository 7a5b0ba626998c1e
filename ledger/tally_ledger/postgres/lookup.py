"""Finds workflows for people: one by its name, or many by a filter."""

import re
import uuid
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime

import asyncpg
import msgspec

from tally_ledger.labels import Requirement
from tally_ledger.model import Fact, Workflow
from tally_ledger.postgres.database import Connection
from tally_ledger.postgres.queries import statements
from tally_ledger.postgres.reader import decode_row, read_states, read_texts
from tally_ledger.search import EVERY_PHASE, Search
from tally_ledger.state import State

SQL = statements("lookup")
LATEST = "@latest"

Place = tuple[datetime, str]
"""Where a workflow stands in a list: its time of creation, and its stream."""


class Listed(msgspec.Struct, frozen=True):
    """A workflow without its nodes."""

    workflow: Workflow
    done: int
    total: int

    @property
    def place(self) -> Place:
        return self.workflow.created_at, self.workflow.stream


class Mark(msgspec.Struct, frozen=True):
    namespace: str
    name: str
    seq: int
    live: bool


async def find(connection: Connection, namespace: str, name: str, at: datetime | None = None) -> str | None:
    """The stream of the newest workflow with this name, of `@latest`, or of a UID in any namespace.

    With `at`, a name means the workflow that had it then.
    """
    if not (namespace + name).isprintable():
        return None  # no object has such a name, and Postgres would refuse a NUL
    if name == LATEST:
        stream = await connection.fetchval(SQL["latest"], namespace)
    else:
        stream = await connection.fetchval(SQL["named"], namespace, name, at)
    return await identified(connection, name) if stream is None else str(stream)


async def identified(connection: Connection, uid: str) -> str | None:
    """The stream, in any namespace, whose first or present object has this UID."""
    try:
        uid = str(uuid.UUID(uid))
    except ValueError:
        return None
    stream: str | None = await connection.fetchval(SQL["identified"], uid)
    return stream


async def namespaces_of(connection: Connection, name: str) -> list[str]:
    """A few of the namespaces that have a workflow with this name."""
    rows = await connection.fetch(SQL["namespaces"], name) if name.isprintable() else []
    return [row["namespace"] for row in rows]


async def every_namespace(connection: Connection) -> list[str]:
    return [row["namespace"] for row in await connection.fetch(SQL["every_namespace"])]


async def search(
    connection: Connection, wanted: Search, most: int, *, after: Place | None = None, skip: int = 0
) -> list[Listed]:
    """One page, newest first. Call it in a snapshot."""
    phases, labels = wanted.allowed_phases(), wanted.plain_labels()
    namespaces = None if wanted.namespaces is None else sorted(wanted.namespaces)
    only = namespaces[0] if namespaces and len(namespaces) == 1 else None
    equal = {
        each.key: min(each.values)
        for each in labels
        if each.values and len(each.values) == 1 and not each.negated
    }
    rows = await connection.fetch(
        SQL["page"],
        only,
        None if only else namespaces,
        wanted.except_namespace or None,
        wanted.name or None,
        wanted.except_name or None,
        f"{_literally(wanted.name_prefix)}%" if wanted.name_prefix else None,
        f"%{_literally(wanted.name_part)}%" if wanted.name_part else None,
        None if EVERY_PHASE.issubset(phases) else [str(phase) for phase in phases],
        _json(equal) if equal else None,
        [each.key for each in labels if not each.negated and each.key not in equal] or None,
        " && ".join(_as_path(each) for each in labels if not _implied(each, equal)) or None,
        wanted.created_after,
        wanted.started_after,
        wanted.started_before,
        wanted.finished_before,
        *(after or (None, None)),
        most,
        skip,
    )
    return await _decoded(connection, rows)


async def heads(connection: Connection, streams: Collection[str]) -> list[Listed]:
    """Those of these streams that the ledger still has. Call it in a snapshot."""
    return await _decoded(connection, await connection.fetch(SQL["heads"], list(streams)))


async def states(connection: Connection, workflows: Sequence[Workflow]) -> list[State]:
    """Call it in a snapshot."""
    if not workflows:
        return []
    return await read_states(connection, SQL["states"], [workflow.stream for workflow in workflows])


async def outlines(connection: Connection, workflows: Sequence[Workflow]) -> list[State]:
    """Their states with the spec, the annotations and the outputs alone. Call it in a snapshot."""
    if not workflows:
        return []
    namespaces = {workflow.stream: workflow.namespace for workflow in workflows}
    days = {workflow.created_at.astimezone(UTC).date() for workflow in workflows}
    rows = await connection.fetch(SQL["headlines"], list(namespaces), list(days))
    texts = await read_texts(connection, rows, namespaces)
    outlined = {workflow.stream: State(workflow) for workflow in workflows}
    for row in rows:
        outlined[row["stream"]].put_fact(decode_row(row, Fact, texts))
    return list(outlined.values())


async def astir(
    connection: Connection, namespaces: Collection[str] | None, since: datetime
) -> dict[str, Mark]:
    """By stream: the workflows that are live, or have had an event since then."""
    second = since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S")
    rows = await connection.fetch(SQL["astir"], None if namespaces is None else list(namespaces), second)
    return {stream: Mark(*mark) for stream, *mark in rows}


async def labels_in_use(
    connection: Connection, namespaces: Collection[str] | None, key: str | None, among: int
) -> list[tuple[str, str]]:
    """The keys and values on so many of the newest finished workflows."""
    rows = await connection.fetch(SQL["labels"], None if namespaces is None else list(namespaces), key, among)
    return [(row["key"], row["value"]) for row in rows]


async def is_served(connection: Connection) -> bool:
    """Whether any controller holds a live lease on this ledger."""
    return bool(await connection.fetchval(SQL["served"]))


async def _decoded(connection: Connection, rows: Sequence[asyncpg.Record]) -> list[Listed]:
    texts = await read_texts(connection, rows, {row["stream"]: row["namespace"] for row in rows})
    return [Listed(decode_row(row, Workflow, texts), row["done"], row["total"]) for row in rows]


def _implied(requirement: Requirement, equal: Mapping[str, str]) -> bool:
    """By the conditions that the planner has statistics for."""
    if requirement.key in equal:
        return requirement.holds(equal)
    return requirement.values is None and not requirement.negated


def _as_path(requirement: Requirement) -> str:
    label = f"$.{_json(requirement.key)}"
    tests = [f"{label} == {_json(value)}" for value in sorted(requirement.values or ())] or [
        f"exists({label})"
    ]
    return f"{'!' if requirement.negated else ''}({' || '.join(tests)})"


def _literally(text: str) -> str:
    """For LIKE."""
    return re.sub(r"[\\%_]", r"\\\g<0>", text)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
