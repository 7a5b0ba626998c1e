"""Why, what differs, and what an action would involve. None of them changes anything."""

import asyncio
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from aiohttp import web

from tally_controller.engine.kinds.suspend import to_supply
from tally_controller.engine.program import Program
from tally_controller.explain.diff import diff
from tally_controller.explain.inquiry import Cause
from tally_controller.explain.nodes import path_of
from tally_controller.explain.why import why
from tally_controller.kube.api import WORKFLOWS
from tally_controller.operations import explaining
from tally_controller.operations.rerunning import preview_retry
from tally_controller.server import access, finding, turns, wire
from tally_controller.server.errors import Rejected
from tally_controller.server.insight import subject
from tally_controller.server.insight.runs import summary
from tally_controller.server.keys import DATABASE
from tally_ledger.model import Node
from tally_ledger.postgres import lookup
from tally_schema.writing import to_yaml

routes = web.RouteTableDef()

_MOST_PROMPTS = 100


@routes.get(subject.RUN + "/why")
async def explain(request: web.Request) -> web.Response:
    """`workflows` names the others that the causes lead into, by UID."""
    workflow, node = await subject.workflow(request), wire.text(request, "node") or None
    database = request.app[DATABASE]
    if request.query.get("seq") or request.query.get("at"):
        records = await subject.log(request, workflow)
        cause = await asyncio.to_thread(why, records, records[-1].at, node)
    else:
        # However small it is, the workflows in its way may be large.
        await request.app[turns.WORKFLOWS].take(request)
        may_see = partial(access.may, request, "get", WORKFLOWS)
        cause = await explaining.why(database, workflow.stream, datetime.now(UTC), node, may_see=may_see)
    async with finding.snapshot(database) as connection:
        others = [each.workflow for each in await lookup.heads(connection, set(_streams_in(cause)))]
    names = {each.stream: {"namespace": each.namespace, "name": each.name} for each in others}
    return wire.reply({"cause": cause, "workflows": names})


@routes.get(subject.RUN + "/diff")
async def differences(request: web.Request) -> web.Response:
    """`with` is the other workflow, as NAME or NAMESPACE/NAME."""
    first = await subject.state(request)
    namespace, _, name = wire.text(request, "with").rpartition("/")
    if not name:
        raise Rejected("Name the other workflow, as with=NAME or with=NAMESPACE/NAME.")
    other = await finding.named(request, namespace or first.workflow.namespace, name)
    second = await subject.state(request, other)
    items = await asyncio.to_thread(diff, first, second)
    return wire.reply({"a": summary(first.workflow), "b": summary(other), "items": items})


@routes.get(subject.RUN + "/retry-preview")
async def retry_preview(request: web.Request) -> web.Response:
    state = await subject.state(request)
    selector, restart = wire.text(request, "selector"), wire.flag(request, "restartSuccessful")
    steps = await asyncio.to_thread(preview_retry, state, selector=selector, restart_successful=restart)
    items = [
        {"id": each.id, "name": path_of(state, each) or each.plan.name, "phase": each.phase} for each in steps
    ]
    return wire.reply({"items": items})


@routes.get(subject.RUN + "/prompts")
async def prompts(request: web.Request) -> web.Response:
    """The suspend steps that wait, each with the outputs that a person may supply."""
    state = await subject.state(request)
    waiting = [] if state.workflow.imported else [state.nodes[each] for each in state.suspended]
    waiting.sort(key=lambda node: node.id != request.query.get("node"))
    program = Program(state) if waiting else None
    return wire.reply({"items": [_prompt(program, node) for node in waiting[:_MOST_PROMPTS] if program]})


@routes.get(subject.RUN + "/spec")
async def spec(request: web.Request) -> web.Response:
    """The one that runs, with its template and the defaults joined in."""
    document = json.loads((await subject.state(request)).spec)
    text = await asyncio.to_thread(lambda: to_yaml(document, ascii_only=False))
    return wire.reply({"yaml": text})


def _streams_in(cause: Cause) -> Iterator[str]:
    if cause.workflow:
        yield cause.workflow
    for each in cause.because:
        yield from _streams_in(each)


def _prompt(program: Program, node: Node) -> wire.Document:
    assert node.plan.template is not None
    template = program.blueprint(node.plan.template).template
    inputs = {each.name: each for each in template.inputs.parameters}
    supplied = node.outputs.parameters if node.outputs else {}
    outputs = [
        {
            "name": each.name,
            "value": supplied.get(each.name, each.value_from.default),
            # Argo's intermediate parameters are described by the input of the same name.
            "enum": each.enum or inputs.get(each.name, each).enum,
            "description": each.description or inputs.get(each.name, each).description,
        }
        for each in to_supply(template, template.outputs.parameters)
        if each.value_from
    ]
    return {"id": node.id, "name": node.plan.display_name, "outputs": outputs}
