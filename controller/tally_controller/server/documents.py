"""Workflows as Argo's clients read them. Only as much is loaded as the caller's `fields` will show."""

import asyncio
from collections.abc import Sequence

from aiohttp import web

from tally_controller.engine.names import ARGO
from tally_controller.engine.view import argo_workflow
from tally_controller.operations.finding import part
from tally_controller.server import turns
from tally_controller.server.fields import EVERYTHING, Fields
from tally_controller.server.finding import snapshot, state_of
from tally_controller.server.keys import DATABASE
from tally_controller.server.wire import Document
from tally_ledger.model import Fact, FactKind, Subject, Workflow
from tally_ledger.postgres import lookup
from tally_ledger.postgres.database import Connection, Database
from tally_ledger.postgres.lookup import Listed
from tally_ledger.state import State

_MOST_LISTED_STEPS = 5000
"""In one page. The workflows that do not fit are listed without their nodes."""
MANY_NODES = 500
_FROM_FACTS = ("spec", "metadata.annotations", "status.outputs", "status.storedWorkflowTemplateSpec")
_NO_SPEC = Fact(subject=Subject(kind=FactKind.MANIFEST), value="{}")


async def in_turn(
    request: web.Request, workflow: Workflow | Document, fields: Fields = EVERYTHING
) -> Document:
    if isinstance(workflow, Workflow) and fields.shows("status", "nodes"):
        await turns.to_load(request, workflow)
    return await one(request.app[DATABASE], workflow, fields)


async def one(database: Database, workflow: Workflow | Document, fields: Fields = EVERYTHING) -> Document:
    if not isinstance(workflow, Workflow):
        return unrecorded(workflow, fields)
    if fields.shows("status", "nodes"):
        return await of_state(await state_of(database, workflow), fields)
    async with snapshot(database) as connection:
        shown = await many(connection, await lookup.heads(connection, [workflow.stream]), fields)
    return shown[0] if shown else await of_state(State(workflow, facts=[_NO_SPEC]), fields)


async def many(connection: Connection, listed: Sequence[Listed], fields: Fields) -> list[Document]:
    whole, outlined, room = [], [], _MOST_LISTED_STEPS
    for each in listed:
        if fields.shows("status", "nodes") and each.total <= room:
            room -= each.total
            whole.append(each.workflow)
        elif any(fields.shows(*path.split(".")) for path in _FROM_FACTS):
            outlined.append(each.workflow)
    loaded = [*await lookup.states(connection, whole), *await lookup.outlines(connection, outlined)]
    states = {state.workflow.stream: state for state in loaded}
    shown = []
    for each in listed:
        state = states.get(each.workflow.stream) or State(each.workflow, facts=[_NO_SPEC])
        state.done, state.total = each.done, each.total
        shown.append(await of_state(state, fields))
        await asyncio.sleep(0)
    return shown


async def of_state(state: State, fields: Fields = EVERYTHING) -> Document:
    large = len(state.nodes) > MANY_NODES
    shown = await asyncio.to_thread(argo_workflow, state) if large else argo_workflow(state)
    if state.workflow.gone:
        # How Argo's clients tell that only the archive has it.
        shown["metadata"]["labels"] |= {f"{ARGO}workflow-archiving-status": "Persisted"}
    selected: Document = fields.select(shown)
    return selected


def unrecorded(found: Document, fields: Fields = EVERYTHING) -> Document:
    """An object that no controller has recorded. Hera insists on a phase."""
    status = part(found, "status")
    selected: Document = fields.select(
        found | {"status": status | {"phase": status.get("phase") or "Pending"}}
    )
    return selected
