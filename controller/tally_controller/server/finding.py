"""From a name or a UID in a request to a workflow in the ledger that the caller may reach."""

import asyncio
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime, timedelta

from aiohttp import web

from tally_controller.kube.api import WORKFLOWS
from tally_controller.server import access, turns
from tally_controller.server.errors import NotFound
from tally_controller.server.keys import DATABASE
from tally_controller.server.wire import Document
from tally_ledger.model import Phase, Workflow
from tally_ledger.postgres import lookup
from tally_ledger.postgres.database import Connection, Database
from tally_ledger.postgres.reader import read_state
from tally_ledger.state import State

_QUERY_SECONDS = 30
_PAUSES = (0.02, 0.03, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.8)


def snapshot(database: Database) -> AbstractAsyncContextManager[Connection]:
    return database.transaction(snapshot=True, seconds=_QUERY_SECONDS)


async def recorded(request: web.Request, namespace: str, name: str, verb: str = "get") -> Workflow | None:
    """By name, `@latest` or UID, within this namespace alone."""
    await access.require(request, verb, WORKFLOWS, namespace, name)
    async with snapshot(request.app[DATABASE]) as connection:
        workflow = await _head(connection, await lookup.find(connection, namespace, name))
    return workflow if workflow and workflow.namespace == namespace else None


async def named(request: web.Request, namespace: str, name: str, verb: str = "get") -> Workflow:
    if workflow := await recorded(request, namespace, name, verb):
        return workflow
    raise missing(namespace, name)


async def identified(request: web.Request, uid: str, verb: str = "get") -> Workflow:
    """In any namespace. To a caller who may not see it, it does not exist."""
    workflow = await with_uid(request.app[DATABASE], uid)
    if workflow and await access.may(request, "get", WORKFLOWS, workflow.namespace, workflow.name):
        await access.require(request, verb, WORKFLOWS, workflow.namespace, workflow.name)
        return workflow
    raise NotFound(f"There is no workflow with the UID {uid[:80]!r} that you may see.")


async def present(request: web.Request, namespace: str, name: str) -> Workflow | Document:
    """Like `named`, but an object that no controller has recorded yet is found too, and given as it is."""
    workflow = await recorded(request, namespace, name)
    if workflow is None or workflow.gone:
        found = await access.caller(request).cluster.get(WORKFLOWS, namespace, name, Document)
        if found and (workflow is None or found["metadata"]["uid"] != workflow.object.uid):
            created_at = datetime.fromisoformat(found["metadata"]["creationTimestamp"])
            look = once_admitted if _is_new(created_at) else with_uid
            return await look(request.app[DATABASE], found["metadata"]["uid"]) or found
    if workflow is None:
        raise missing(namespace, name)
    if _is_being_admitted(workflow) and _is_new(workflow.created_at):
        return await once_admitted(request.app[DATABASE], workflow.stream) or workflow
    return workflow


async def with_uid(database: Database, uid: str) -> Workflow | None:
    """It checks no right."""
    async with snapshot(database) as connection:
        return await _head(connection, await lookup.identified(connection, uid))


async def once_admitted(database: Database, uid: str) -> Workflow | None:
    """Gives a controller a moment to start a new workflow. Hera takes `Pending` for the end of a run, and
    whoever has just submitted one expects it in the next list."""
    for pause in _PAUSES:
        await asyncio.sleep(pause)
        async with snapshot(database) as connection:
            workflow = await _head(connection, await lookup.identified(connection, uid))
            if (workflow and not _is_being_admitted(workflow)) or not await lookup.is_served(connection):
                break
    return workflow


async def await_turn(request: web.Request, namespace: str, name: str) -> None:
    """Before an operation that reads a workflow's steps, and after the request's body. It checks no right."""
    async with snapshot(request.app[DATABASE]) as connection:
        workflow = await _head(connection, await lookup.find(connection, namespace, name))
    if workflow and workflow.namespace == namespace:
        await turns.to_load(request, workflow)


async def state_of(database: Database, workflow: Workflow) -> State:
    async with snapshot(database) as connection:
        state = await read_state(connection, workflow.stream, workflow.created_at)
    if state is None:
        raise missing(workflow.namespace, workflow.name)
    return state


def missing(namespace: str, name: str) -> NotFound:
    return NotFound(f"The workflow {name[:253]!r} was not found in namespace {namespace}.")


async def _head(connection: Connection, stream: str | None) -> Workflow | None:
    found = await lookup.heads(connection, [stream]) if stream else []
    return found[0].workflow if found else None


def _is_new(created_at: datetime) -> bool:
    return datetime.now(UTC) - created_at < timedelta(minutes=1)


def _is_being_admitted(workflow: Workflow) -> bool:
    return workflow.phase is Phase.PENDING and not (workflow.queued or workflow.held or workflow.gone)
