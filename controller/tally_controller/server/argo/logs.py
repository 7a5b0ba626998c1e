"""What a workflow's pods wrote, so far or as they write it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from aiohttp import web

from tally_controller.engine.names import WORKFLOW
from tally_controller.engine.observed import Heading
from tally_controller.kube.api import PODS, Selection
from tally_controller.server import access, finding, wire
from tally_controller.server.argo.pod_logs import Entry, PodLogs
from tally_controller.server.feed import FEED
from tally_controller.server.keys import DATABASE
from tally_controller.server.streams import first_to_end, send_records
from tally_ledger.model import Node, Workflow
from tally_ledger.postgres import browse

routes = web.RouteTableDef()

_MOST_FOLLOWED = 100
"""Pods of one request. The others wait their turn."""
_PAGE = 200
"""Nodes read at a time. A stream lasts, so it never holds the whole workflow."""


@routes.get("/api/v1/workflows/{namespace}/{name}/log", allow_head=False)
@routes.get("/api/v1/workflows/{namespace}/{name}/{pod}/log", allow_head=False)
async def logs(request: web.Request) -> web.StreamResponse:
    namespace = request.match_info["namespace"]
    await access.require(request, "get", PODS, namespace, subresource="log")
    found = await finding.present(request, namespace, request.match_info["name"])
    name, uid = (
        (found.name, found.stream)
        if isinstance(found, Workflow)
        else map(found["metadata"].get, ("name", "uid"))
    )
    reading = _Reading(request, namespace, name, wire.text(request, "selector"), PodLogs(request))
    if reading.selector:
        await access.require(request, "list", PODS, namespace)
    return await send_records(
        request, reading.followed(uid) if wire.flag(request, "logOptions.follow") else reading.so_far(uid)
    )


@dataclass(frozen=True)
class _Reading:
    request: web.Request
    namespace: str
    workflow: str
    selector: str
    pods: PodLogs

    async def so_far(self, uid: str) -> AsyncGenerator[Entry, None]:
        """One pod after another, in the order in which their nodes started."""
        if workflow := await finding.with_uid(self.request.app[DATABASE], uid):
            async for node in self._chosen(workflow, 0, follow=False):
                async with aclosing(self.pods.entries(workflow, node, follow=False)) as entries:
                    async for entry in entries:
                        yield entry

    async def followed(self, uid: str) -> AsyncGenerator[Entry, None]:
        """Each pod's lines as they come, until the workflow, or the one pod asked for, has finished."""
        queue: asyncio.Queue[Entry] = asyncio.Queue(64)
        gathering = asyncio.create_task(self._gather(uid, queue))
        try:
            while not (gathering.done() and queue.empty()):
                if not queue.empty():
                    yield queue.get_nowait()
                    continue
                taking = asyncio.create_task(queue.get())
                await first_to_end(taking, asyncio.wait([gathering]))
                if not taking.cancelled():
                    yield taking.result()
            gathering.result()
        finally:
            gathering.cancel()
            await asyncio.wait([gathering])

    async def _gather(self, uid: str, queue: asyncio.Queue[Entry]) -> None:
        places = asyncio.Semaphore(_MOST_FOLLOWED)

        async def copy(workflow: Workflow, node: Node) -> None:
            try:
                async with aclosing(self.pods.entries(workflow, node, follow=not node.finished)) as entries:
                    async for entry in entries:
                        await queue.put(entry)
            finally:
                places.release()

        try:
            async with asyncio.TaskGroup() as tasks, aclosing(self._starting(uid)) as starting:
                async for workflow, node in starting:
                    await places.acquire()
                    copying = tasks.create_task(copy(workflow, node))
                    if node.finished:  # what is over is told in order
                        await asyncio.wait([copying])
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _starting(self, uid: str) -> AsyncGenerator[tuple[Workflow, Node], None]:
        database, begun = self.request.app[DATABASE], set[int]()
        with self.request.app[FEED].subscribe(frozenset({self.namespace}), self.workflow) as changes:
            while not (workflow := await finding.with_uid(database, uid)):
                await changes.next()
            seen = 0
            while workflow:
                async for node in self._chosen(workflow, seen, follow=True):
                    if node.seq not in begun:
                        begun.add(node.seq)
                        yield workflow, node
                if workflow.finished or workflow.gone or (self.pods.only_pod and begun):
                    return
                await changes.next()
                seen, workflow = workflow.seq, await finding.with_uid(database, workflow.stream)

    async def _chosen(self, workflow: Workflow, seen: int, *, follow: bool) -> AsyncGenerator[Node, None]:
        """Among the nodes that have changed since the event `seen`."""
        after = 0
        while True:
            async with finding.snapshot(self.request.app[DATABASE]) as connection:
                page = await browse.pod_nodes(
                    connection, workflow, changed_after=seen, pod=self.pods.only_pod, after=after, most=_PAGE
                )
            for node in await self._selected(
                [each for each in page if self.pods.are_there(each, follow=follow)]
            ):
                yield node
            if len(page) < _PAGE:
                return
            after = page[-1].seq

    async def _selected(self, nodes: list[Node]) -> list[Node]:
        if not (nodes and self.selector):
            return nodes
        selection = Selection(PODS, self.namespace, f"{WORKFLOW}={self.workflow},{self.selector}")
        listing = await access.caller(self.request).cluster.list(selection, Heading)
        selected = {each.metadata.name for each in listing.items}
        return [each for each in nodes if each.pod and each.pod.name in selected]
