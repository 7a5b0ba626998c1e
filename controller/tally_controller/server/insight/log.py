"""A workflow's log: in words, as it is stored, and folded up to some point."""

import asyncio
import json

import msgspec
from aiohttp import web

from tally_controller.engine.view import argo_workflow
from tally_controller.explain.events import describe
from tally_controller.server import finding, wire
from tally_controller.server.insight import subject
from tally_controller.server.keys import DATABASE
from tally_ledger.events import Record
from tally_ledger.fold import replay
from tally_ledger.model import Workflow
from tally_ledger.postgres import browse

routes = web.RouteTableDef()


@routes.get(subject.RUN + "/events")
async def events(request: web.Request) -> web.Response:
    workflow = await subject.workflow(request)
    records, following = await _page(request, workflow, subject.limit(request, 200, 1000))
    async with finding.snapshot(request.app[DATABASE]) as connection:
        names = await browse.display_names(connection, workflow, {each.node for each in records if each.node})
    items = [
        {
            "seq": each.seq,
            "at": each.at,
            "type": type(each.event).__name__,
            "node_id": each.node,
            "node_name": names.get(each.node or ""),
            "actor": each.actor,
            "cause": each.cause,
            "text": describe(each.event),
        }
        for each in records
    ]
    return wire.reply({"items": items, "next": following})


@routes.get(subject.RUN + "/raw")
async def raw(request: web.Request) -> web.Response:
    """A page of `Record`s or, with `rows`, what a `State` is made from."""
    body: wire.Document
    if wire.flag(request, "rows"):
        state = await subject.state(request)
        body = {
            "workflow": state.workflow,
            "nodes": [*state.nodes.values()],
            "facts": [*state.facts.values()],
        }
    else:
        workflow = await subject.workflow(request)
        records, following = await _page(
            request, workflow, subject.limit(request, subject.SLICE, subject.SLICE)
        )
        body = {"workflow": workflow, "records": records, "next": following}
    # ASCII escapes carry bytes that are not UTF-8, which `wire.reply` would replace.
    return web.json_response(text=await asyncio.to_thread(lambda: json.dumps(msgspec.to_builtins(body))))


@routes.get(subject.RUN + "/state")
async def state_as_of(request: web.Request) -> web.Response:
    """As Argo's Workflow."""
    records = await subject.log(request, await subject.workflow(request))
    shown = await asyncio.to_thread(lambda: argo_workflow(replay(records)[0]))
    return wire.reply({"seq": records[-1].seq, "at": records[-1].at, "workflow": shown})


async def _page(request: web.Request, workflow: Workflow, most: int) -> tuple[list[Record], int | None]:
    after, node = subject.position(request, "after", workflow, 0), wire.text(request, "node") or None
    until = wire.moment(wire.text(request, "at"), "at")
    async with finding.snapshot(request.app[DATABASE]) as connection:
        records = await browse.records(
            connection, workflow, after=after, last=workflow.seq, most=most + 1, until=until, node=node
        )
    return records[:most], records[most - 1].seq if len(records) > most else None
