"""One pod's log: from Kubernetes while the pod is there, and then from its archived copy."""

from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import UTC, datetime

import re2
from aiohttp import web

from tally_controller.kube.api import PODS, Refused
from tally_controller.kube.lines import split_lines
from tally_controller.server import access, stored, wire
from tally_controller.server.errors import Gone, Rejected
from tally_ledger.model import Node, Workflow

_MOST_TAIL_BYTES = 8 << 20
_LINE_BYTES = 64
"""What keeping a line costs, beyond its text."""
_LAST_SECOND = 2**37
"""In the year 6325. Much later ones are in no calendar."""

Entry = dict[str, str]


class PodLogs:
    def __init__(self, request: web.Request) -> None:
        options = {"container": wire.text(request, "logOptions.container") or "main"}
        options |= {
            name: "true" for name in ("previous", "timestamps") if wire.flag(request, f"logOptions.{name}")
        }
        for name in ("tailLines", "sinceSeconds", "limitBytes"):
            if (number := wire.count(request, f"logOptions.{name}")) is not None:
                options[name] = str(number)
        if since := _since(request):
            options["sinceTime"] = since.isoformat()
        options["stream"] = wire.text(request, "logOptions.stream")
        quiet = re2.Options()
        quiet.log_errors = False
        try:
            pattern = re2.compile(wire.text(request, "grep").encode(), quiet)
        except re2.error:
            raise Rejected("grep is not a regular expression in Go's syntax.") from None
        self._request, self._options, self._pattern = request, options, pattern
        self.only_pod = request.match_info.get("pod") or wire.text(request, "podName")
        if not self.only_pod.isprintable():
            raise Rejected("The pod's name holds a character that cannot be printed.")

    def are_there(self, node: Node, *, follow: bool) -> bool:
        """Whether to ask now. Other containers than main may have written although the pod never started."""
        assert node.pod is not None
        early = not follow and self._options["container"] != "main"
        return bool(node.pod.start or (node.pod.uid and (node.pod.end or node.finished or early)))

    async def entries(self, workflow: Workflow, node: Node, *, follow: bool) -> AsyncGenerator[Entry, None]:
        assert node.pod is not None
        try:
            async with aclosing(self._lines(workflow, node, follow)) as lines:
                async for line in lines:
                    if self._pattern.search(line):
                        yield {
                            "content": line.removesuffix(b"\r").decode(errors="replace"),
                            "podName": node.pod.name,
                        }
        except (Refused, Rejected) as error:
            lacks_the_container = isinstance(error, Refused) and "is not valid for pod" in str(error)
            if self.only_pod or not lacks_the_container:
                yield {"content": f"[tallyflow] There is no log: {error}", "podName": node.pod.name}

    async def _lines(self, workflow: Workflow, node: Node, follow: bool) -> AsyncGenerator[bytes, None]:
        assert node.pod is not None
        archived = node.outputs and node.outputs.artifacts.get(f"{self._options['container']}-logs")
        # A deleted workflow's pods went with it, and a later one of the same name has pods of the same names.
        if not (workflow.gone or node.pod.deleted):
            path, options = (
                f"{PODS.path(workflow.namespace, node.pod.name)}/log",
                {"follow": "true" if follow else ""},
            )
            chunks = access.caller(self._request).cluster.stream(path, self._options | options, endless=True)
            try:
                async with aclosing(split_lines(chunks)) as lines:
                    async for line in lines:
                        yield line
                return
            except Refused as refused:
                if refused.status != 404 and not archived:
                    raise
        if not archived or archived.deleted:
            raise Gone("the pod has been deleted, and no copy is archived.")
        async with aclosing(split_lines(stored.chunks(self._request, workflow.namespace, archived))) as lines:
            if "tailLines" not in self._options:
                async for line in lines:
                    yield line
                return
            for line in await _last(lines, int(self._options["tailLines"])):
                yield line


def _since(request: web.Request) -> datetime | None:
    """`argo` writes a time. Hera, like the published schema, has seconds since 1970."""
    if (seconds := wire.count(request, "logOptions.sinceTime.seconds")) is None:
        return wire.moment(wire.text(request, "logOptions.sinceTime"), "logOptions.sinceTime")
    if seconds > _LAST_SECOND:
        raise Rejected("logOptions.sinceTime.seconds is too far from now.")
    return datetime.fromtimestamp(seconds, UTC)


async def _last(lines: AsyncGenerator[bytes, None], most: int) -> deque[bytes]:
    kept, size = deque[bytes](), 0
    async for line in lines:
        kept.append(line)
        size += len(line) + _LINE_BYTES
        while len(kept) > most or size > _MOST_TAIL_BYTES:
            size -= len(kept.popleft()) + _LINE_BYTES
    return kept
