"""Watches of workflows, from the feed, and of Kubernetes Events."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import msgspec
from aiohttp import web
from msgspec.structs import replace

from tally_controller.kube.api import EVENTS, WORKFLOWS
from tally_controller.kube.lines import split_lines
from tally_controller.server import access, documents, finding, wire
from tally_controller.server.argo import searching
from tally_controller.server.argo.audience import Audience
from tally_controller.server.feed import FEED, LATENESS, Feed
from tally_controller.server.fields import Fields
from tally_controller.server.keys import DATABASE
from tally_controller.server.memory import Memory
from tally_controller.server.streams import send_records
from tally_controller.server.wire import Document
from tally_ledger.model import Workflow
from tally_ledger.postgres import lookup
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.lookup import Listed
from tally_ledger.search import UNFINISHED, Search

routes = web.RouteTableDef()

_LONGEST_GAP = timedelta(minutes=10)
"""A watch from an older list begins with the present, as one from no list does."""
_MOST_REMEMBERED = 100_000
"""A watch that has told of so many workflows ends, and its client begins another."""
_MOST_AT_FIRST = 10_000


class Renderer:
    """Each version of a workflow is read and encoded once, for all who watch it with the same fields."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._encoded: Memory[tuple[str, int, Fields], msgspec.Raw] = Memory(seconds=2, most=1000)
        self._reading = asyncio.Semaphore(3)  # the other connections stay free for lists and commands

    async def render(self, listed: Listed, fields: Fields) -> msgspec.Raw:
        async def read() -> msgspec.Raw:
            async with self._reading:
                return msgspec.Raw(wire.encode(await documents.one(self._database, listed.workflow, fields)))

        return await self._encoded.recall((listed.workflow.stream, listed.workflow.seq, fields), read)


RENDERER = web.AppKey("renderer", Renderer)


class _Line(msgspec.Struct):
    type: str
    object: msgspec.Raw


@routes.get("/api/v1/workflow-events/", allow_head=False)
@routes.get("/api/v1/workflow-events/{namespace}", allow_head=False)
async def watch_workflows(request: web.Request) -> web.StreamResponse:
    namespace = request.match_info.get("namespace", "")
    search = await searching.permitted_search(request, "watch", namespace)
    fields = Fields.parse(wire.text(request, "fields")).within("result", "object")
    since = searching.listed_at(wire.text(request, "listOptions.resourceVersion"))
    uid, first = "", None
    if namespace and search.name:
        # As in Argo, the name must exist. It may be `@latest`, and then stands for one workflow from now on.
        found = await _watched(request, namespace, search.name)
        if isinstance(found, Workflow):
            search, uid = replace(search, name=found.name), found.stream
        else:
            uid, first = found["metadata"]["uid"], documents.unrecorded(found, fields)
    elif since and datetime.now(UTC) - since > _LONGEST_GAP:
        since = None
    changes = _changes(request.app[DATABASE], request.app[FEED], search, uid, None if uid else since)

    async def events() -> AsyncGenerator[object, None]:
        clock = asyncio.get_running_loop().time
        if first is not None:
            yield {"type": "ADDED", "object": first}
        async with aclosing(changes):
            async for kind, listed in changes:
                began = clock()
                shown = await request.app[RENDERER].render(listed, fields)
                spent = clock() - began
                yield {"type": "MODIFIED" if first and kind == "ADDED" else kind, "object": shown}
                # A workflow that takes long to show is shown less often, so that it cannot fill the server.
                await asyncio.sleep(2 * spent if listed.total > documents.MANY_NODES else 0)

    seconds = wire.count(request, "listOptions.timeoutSeconds")
    return await send_records(request, events(), resumable=True, seconds=seconds)


@routes.get("/api/v1/stream/events/{namespace}", allow_head=False)
async def watch_events(request: web.Request) -> web.StreamResponse:
    namespace = request.match_info["namespace"]
    await access.require(request, "watch", EVENTS, namespace)
    options = ("labelSelector", "fieldSelector", "resourceVersion", "timeoutSeconds")
    query = {"watch": "true"} | {name: wire.text(request, f"listOptions.{name}") for name in options}
    chunks = access.caller(request).cluster.stream(EVENTS.path(namespace), query, endless=True)

    async def events() -> AsyncGenerator[object, None]:
        async with aclosing(split_lines(chunks, longest=8 << 20)) as lines:
            async for line in lines:
                if (change := msgspec.json.decode(line, type=_Line)).type == "ERROR":
                    return
                yield change.object

    return await send_records(request, events())


async def _watched(request: web.Request, namespace: str, name: str) -> Workflow | Document:
    """The object is asked for even if the ledger knows the name: a namesake's end must not end this wait."""
    await access.require(request, "get", WORKFLOWS, namespace, name)
    if found := await access.caller(request).cluster.get(WORKFLOWS, namespace, name, Document):
        return await finding.with_uid(request.app[DATABASE], found["metadata"]["uid"]) or found
    return await finding.named(request, namespace, name)


async def _changes(
    database: Database, feed: Feed, search: Search, uid: str, since: datetime | None
) -> AsyncGenerator[tuple[str, Listed], None]:
    """Of one workflow if there is a `uid`. With `since`, the client has a list of that time."""
    with feed.subscribe(search.namespaces, search.name) as subscription:
        present, client = await _present(database, search, uid, since), Audience(search, uid, since)
        while len(client) < _MOST_REMEMBERED:
            listed = present.pop() if present else await subscription.next()
            if kind := client.tell(listed.workflow):
                yield kind, listed


async def _present(database: Database, search: Search, uid: str, since: datetime | None) -> list[Listed]:
    """Newest first."""
    async with finding.snapshot(database) as connection:
        if uid:
            return await lookup.heads(connection, [await lookup.identified(connection, uid) or uid])
        found = await lookup.search(connection, replace(search, phases=UNFINISHED), _MOST_AT_FIRST)
        if since is None:
            found += await lookup.search(connection, search, searching.MOST_PER_PAGE)
        else:
            found += await lookup.heads(
                connection, await lookup.astir(connection, search.namespaces, since - LATENESS)
            )
    return sorted(found, key=lambda each: each.place, reverse=True)
