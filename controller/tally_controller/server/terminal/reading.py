"""Names, lists and the controller's presence, in the ledger's own terms."""

import json
import uuid
from datetime import datetime
from typing import Annotated

import msgspec
from aiohttp import web
from msgspec.structs import replace

from tally_controller.kube.api import WORKFLOWS
from tally_controller.server import access, finding, wire
from tally_controller.server.argo.searching import MOST_PER_PAGE
from tally_controller.server.errors import Rejected
from tally_controller.server.insight.subject import ROOT
from tally_controller.server.keys import DATABASE
from tally_ledger.postgres import lookup, specs
from tally_ledger.search import Search

routes = web.RouteTableDef()


class _Question(msgspec.Struct, frozen=True):
    wanted: Search = Search()
    most: Annotated[int, msgspec.Meta(ge=1, le=MOST_PER_PAGE)] = MOST_PER_PAGE
    after: tuple[datetime, uuid.UUID] | None = None


@routes.get(ROOT + "/names/{namespace}")
async def resolve(request: web.Request) -> web.Response:
    """The stream that `name` means, or meant `at` a time. A UID may be of any namespace that the caller may
    see. With no stream, `elsewhere` has those of them in which the name is known."""
    namespace, name = request.match_info["namespace"], wire.text(request, "name")
    await access.require(request, "get", WORKFLOWS, namespace, name)
    at = wire.moment(wire.text(request, "at"), "at")
    async with finding.snapshot(request.app[DATABASE]) as connection:
        stream = await lookup.find(connection, namespace, name, at)
        found = await lookup.heads(connection, [stream]) if stream else []
        others = [] if found else await lookup.namespaces_of(connection, name)
    for workflow in (each.workflow for each in found):
        if await access.may(request, "get", WORKFLOWS, workflow.namespace, workflow.name):
            return wire.reply({"stream": workflow.stream, "namespace": workflow.namespace})
    elsewhere = [each for each in others if await access.may(request, "get", WORKFLOWS, each, name)]
    return wire.reply({"stream": "", "elsewhere": elsewhere})


@routes.get(ROOT + "/search")
async def search(request: web.Request) -> web.Response:
    """A page of `Listed`. `for` is a `_Question`, as JSON."""
    question = _question(wire.text(request, "for") or "{}")
    permitted = await access.permitted_namespaces(
        request, "list", WORKFLOWS, min(question.wanted.namespaces or [""])
    )
    after = (question.after[0], str(question.after[1])) if question.after else None
    async with finding.snapshot(request.app[DATABASE]) as connection:
        wanted = replace(question.wanted, namespaces=permitted)
        found = await lookup.search(connection, wanted, question.most, after=after)
    # ASCII escapes carry bytes that are not UTF-8, which `wire.reply` would replace.
    return web.json_response(text=json.dumps({"items": msgspec.to_builtins(found)}))


@routes.get(ROOT + "/controller/{namespace}")
async def controller(request: web.Request) -> web.Response:
    """The defaults are no secret from those who may read workflows: each has them joined into its spec."""
    await access.require(request, "get", WORKFLOWS, request.match_info["namespace"])
    async with finding.snapshot(request.app[DATABASE]) as connection:
        running = await lookup.is_served(connection)
    return wire.reply({"running": running, "workflow_defaults": await specs.defaults(request.app[DATABASE])})


def _question(text: str) -> _Question:
    try:
        question = msgspec.json.decode(text, type=_Question)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Rejected(f"The search cannot be used: {error}.") from None
    if "\\u0000" in text:
        raise Rejected("The search holds a NUL, which no name or label has.")
    if len(question.wanted.namespaces or ()) > 1:
        raise Rejected("A search covers one namespace, or all.")
    return question
