"""A workflow's nodes against time, and one node with its attempts."""

from aiohttp import web
from msgspec.structs import replace

from tally_controller.server import finding, wire
from tally_controller.server.errors import NotFound
from tally_controller.server.insight import subject
from tally_controller.server.insight.runs import summary
from tally_controller.server.keys import DATABASE
from tally_ledger.model import Node, NodeType
from tally_ledger.postgres import browse

routes = web.RouteTableDef()

_EVENTS_PER_ANSWER = 20_000
_WORTH_COMPRESSING = 500


@routes.get(subject.RUN + "/timeline")
async def timeline(request: web.Request) -> web.Response:
    """Covers the events from `after` up to the answer's `seq`, so a reader follows a run by asking again."""
    workflow = await subject.workflow(request)
    after = subject.position(request, "after", workflow, 0)
    last = min(workflow.seq, after + _EVENTS_PER_ANSWER)
    body: wire.Document = {"workflow": summary(workflow), "seq": last, "nodes": [], "changes": []}
    if last > after:
        async with finding.snapshot(request.app[DATABASE]) as connection:
            body |= await browse.timeline(connection, workflow, after, last)
    response = wire.reply(body)
    if last - after > _WORTH_COMPRESSING:
        response.enable_compression()
    return response


@routes.get(subject.RUN + "/critical-path")
async def critical_path(request: web.Request) -> web.Response:
    workflow = await subject.workflow(request)
    async with finding.snapshot(request.app[DATABASE]) as connection:
        steps = await browse.critical_path(connection, workflow)
    return wire.reply({"items": steps})


@routes.get(subject.RUN + "/attempts")
async def attempts(request: web.Request) -> web.Response:
    workflow = await subject.workflow(request)
    most, skip = subject.limit(request, 200, 1000), wire.count(request, "skip") or 0
    async with finding.snapshot(request.app[DATABASE]) as connection:
        rows = await browse.attempts(connection, workflow, most, skip)
    return wire.reply({"items": rows})


@routes.get(subject.RUN + "/nodes/{node}")
async def get_node(request: web.Request) -> web.Response:
    workflow, wanted = await subject.workflow(request), request.match_info["node"]
    seq, kin = subject.position(request, "seq", workflow, workflow.seq), []
    if wanted.isprintable():
        async with finding.snapshot(request.app[DATABASE]) as connection:
            kin = [_shown(each) for each in await browse.kin(connection, workflow, wanted, seq)]
    node = next((each for each in reversed(kin) if each.id == wanted), None)
    if node is None:
        raise NotFound(f"{workflow.name} has no node {wanted[:253]!r} as of event {seq}.")
    return wire.reply(
        {"node": node, "attempts": [each for each in kin if each.plan.type is not NodeType.RETRY]}
    )


def _shown(node: Node) -> Node:
    return replace(node, pod=replace(node.pod, manifest=None)) if node.pod else node
