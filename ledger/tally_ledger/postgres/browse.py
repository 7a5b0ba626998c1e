"""Parts of one workflow, for a reader who does not need its whole state. Call these in a snapshot.

What is only passed on to that reader stays the JSON that Postgres made.
"""

from collections.abc import Collection
from datetime import UTC, date, datetime

import msgspec

from tally_ledger.events import Record
from tally_ledger.model import Node, Workflow
from tally_ledger.postgres.database import Connection
from tally_ledger.postgres.queries import statements
from tally_ledger.postgres.reader import decode_records, decode_row, read_texts

SQL = statements("browse")


async def records(
    connection: Connection,
    workflow: Workflow,
    *,
    after: int,
    last: int,
    most: int,
    until: datetime | None = None,
    node: str | None = None,
) -> list[Record]:
    rows = await connection.fetch(SQL["records"], *_key(workflow), after, last, until, node, most)
    return await decode_records(connection, rows, workflow.stream, workflow.namespace)


async def node(connection: Connection, workflow: Workflow, node_id: str) -> Node | None:
    return next(iter(await _nodes(connection, workflow, "node", node_id)), None)


async def pod_nodes(
    connection: Connection, workflow: Workflow, *, changed_after: int, pod: str, after: int, most: int
) -> list[Node]:
    """A page of the nodes that have a pod, or this `pod`, in the order of their `seq`."""
    return await _nodes(connection, workflow, "pod_nodes", changed_after, pod, after, most)


async def display_names(connection: Connection, workflow: Workflow, ids: Collection[str]) -> dict[str, str]:
    rows = await connection.fetch(SQL["names"], *_key(workflow), workflow.namespace, list(ids))
    return {row[0]: row[1] for row in rows}


async def timeline(
    connection: Connection, workflow: Workflow, after: int, last: int
) -> dict[str, msgspec.Raw]:
    """Within a range of events: the nodes that started, and each change of a node's phase or wait."""
    arguments = *_key(workflow), workflow.namespace, after, last
    return {
        "nodes": msgspec.Raw(await connection.fetchval(SQL["started"], *arguments)),
        "changes": msgspec.Raw(await connection.fetchval(SQL["changes"], *arguments)),
    }


async def kin(connection: Connection, workflow: Workflow, node: str, seq: int) -> list[Node]:
    """As of an event, oldest first: the nodes that had this id, and the attempts under or beside them."""
    return await _nodes(connection, workflow, "kin", node, seq)


async def last_failures(connection: Connection, workflows: Collection[Workflow]) -> dict[str, str]:
    """By stream: the step that failed last, and its message. It reads every node of each."""
    if not workflows:
        return {}
    keys = [(*_key(each), each.namespace) for each in workflows]
    return {row[0]: row[1] for row in await connection.fetch(SQL["last_failures"], *zip(*keys, strict=True))}


async def particulars(connection: Connection, workflow: Workflow) -> dict[str, object]:
    """The columns of `history.workflows` that the workflow's own row lacks."""
    found = await connection.fetchval(SQL["particulars"], workflow.stream)
    return msgspec.json.decode(found or "{}", type=dict[str, object])


async def critical_path(connection: Connection, workflow: Workflow) -> msgspec.Raw:
    return msgspec.Raw(await connection.fetchval(SQL["critical_path"], workflow.stream))


async def attempts(connection: Connection, workflow: Workflow, most: int, skip: int) -> msgspec.Raw:
    return msgspec.Raw(await connection.fetchval(SQL["attempts"], workflow.stream, most, skip))


async def _nodes(
    connection: Connection, workflow: Workflow, statement: str, *arguments: object
) -> list[Node]:
    rows = await connection.fetch(SQL[statement], *_key(workflow), *arguments)
    texts = await read_texts(connection, rows, {workflow.stream: workflow.namespace})
    return [decode_row(row, Node, texts) for row in rows]


def _key(workflow: Workflow) -> tuple[str, date]:
    return workflow.stream, workflow.created_at.astimezone(UTC).date()
