"""Artifacts. They are only ever downloads: a browser never shows a user's file as one of our pages."""

from urllib.parse import quote

from aiohttp import web

from tally_controller.server import finding, stored, wire
from tally_controller.server.errors import Gone, NotFound, Rejected
from tally_controller.server.keys import DATABASE
from tally_controller.server.streams import send_bytes
from tally_executor.artifacts.contract import KEY_FIELDS
from tally_ledger.model import Artifact, Workflow
from tally_ledger.postgres import browse

routes = web.RouteTableDef()

_MOST_FILES = 10_000
_WHICH = "/{node}/{artifact}"
_FILES = "/artifact-files/{namespace}/{by:workflows|archived-workflows}/{name}"
_FILES += "/{node}/{side:inputs|outputs}/{artifact}"


@routes.get("/{side:(input-)?}artifacts/{namespace}/{name}" + _WHICH, allow_head=False)
async def by_name(request: web.Request) -> web.StreamResponse:
    workflow = await finding.named(request, request.match_info["namespace"], request.match_info["name"])
    return await _download(request, workflow, await _artifact(request, workflow))


@routes.get("/{side:(input-)?}artifacts-by-uid/{uid}" + _WHICH, allow_head=False)
async def by_uid(request: web.Request) -> web.StreamResponse:
    workflow = await finding.identified(request, request.match_info["uid"])
    return await _download(request, workflow, await _artifact(request, workflow))


@routes.get(_FILES, allow_head=False)
@routes.get(_FILES + "/{file:.*}", allow_head=False)
async def file_of(request: web.Request) -> web.StreamResponse:
    """A folder is listed, as JSON."""
    workflow = await finding.named(request, request.match_info["namespace"], request.match_info["name"])
    artifact, file = await _artifact(request, workflow), request.match_info.get("file", "").strip("/")
    if not file.isprintable() or {".", ".."} & set(file.split("/")):
        raise Rejected("A file's path must lead into the artifact.")
    try:
        return await _download(request, workflow, artifact, file)
    except NotFound:
        if request.writer.output_size:
            raise
        if not (found := await stored.files(request, workflow.namespace, artifact, file, _MOST_FILES + 1)):
            raise
        listed = {"files": [each._asdict() for each in found[:_MOST_FILES]]}
        return wire.reply(listed | ({"truncated": True} if len(found) > _MOST_FILES else {}))


async def _artifact(request: web.Request, workflow: Workflow) -> Artifact:
    node_id, name = request.match_info["node"], request.match_info["artifact"]
    async with finding.snapshot(request.app[DATABASE]) as connection:
        node = await browse.node(connection, workflow, node_id) if node_id.isprintable() else None
    if node is None:
        raise NotFound(f"The workflow {workflow.name} has no node {node_id[:300]!r}.")
    is_input = request.match_info["side"].startswith("input")
    artifacts = node.plan.artifacts if is_input else node.outputs.artifacts if node.outputs else {}
    if name not in artifacts:
        raise NotFound(
            f"The node {node_id} has no {'input' if is_input else 'output'} artifact {name[:300]!r}."
        )
    if artifacts[name].deleted:
        raise Gone(f"The artifact {name} has been deleted, as its artifactGC asked.")
    return artifacts[name]


async def _download(
    request: web.Request, workflow: Workflow, artifact: Artifact, file: str = ""
) -> web.StreamResponse:
    keys = (
        artifact.location[kind].get(field) for kind, field in KEY_FIELDS.items() if kind in artifact.location
    )
    filename = (file or next(keys, "") or request.match_info["artifact"]).rstrip("/").rpartition("/")[2]
    headers = {
        "Content-Type": "application/octet-stream",
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(filename, safe='', errors='replace')}",
        "Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'",
    }
    chunks = stored.chunks(request, workflow.namespace, artifact, file)
    return await send_bytes(request, web.StreamResponse(headers=headers), chunks, eager=False)
