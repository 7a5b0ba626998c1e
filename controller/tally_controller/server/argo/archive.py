"""Archived workflows: the finished ones in the ledger, whether or not their objects are still there."""

from aiohttp import web
from msgspec.structs import replace

from tally_controller.kube.api import WORKFLOWS
from tally_controller.server import access, documents, finding, wire
from tally_controller.server.argo import searching, workflows
from tally_controller.server.errors import Forbidden, Rejected
from tally_controller.server.fields import Fields
from tally_controller.server.keys import DATABASE, POLICY
from tally_ledger import labels
from tally_ledger.model import Workflow
from tally_ledger.postgres import lookup
from tally_ledger.postgres.forget import REASON_LIMIT, forget
from tally_ledger.search import EVERY_PHASE, UNFINISHED

routes = web.RouteTableDef()

ALL = "/api/v1/archived-workflows"
ONE = ALL + "/{uid:[^/]*}"

_LABELS_AMONG = 10_000


class _Naming(wire.Body, frozen=True):
    namespace: str = ""
    name: str = ""


@routes.get(ALL)
async def list_archived(request: web.Request) -> web.Response:
    search = await searching.permitted_search(request, "list", wire.text(request, "namespace"))
    finished = replace(search, phases=EVERY_PHASE - UNFINISHED)
    return await searching.page_of(request, finished, Fields.parse("-items.status.nodes"))


@routes.get(ONE)
async def get(request: web.Request) -> web.Response:
    return wire.reply(await documents.in_turn(request, await _archived(request, "get")))


@routes.delete(ONE)
async def delete(request: web.Request) -> web.Response:
    workflow = await _archived(request, "delete")
    if not request.app[POLICY].forgetting:
        raise Forbidden("This server erases no history: ask its operator to run `tally forget`.")
    reason = f"deleted through the server by {access.caller(request).name!a}"
    await forget(request.app[DATABASE], workflow, reason[:REASON_LIMIT])
    return wire.reply({})


@routes.put(ONE + "/retry")
async def retry(request: web.Request) -> web.Response:
    workflow = await _archived(request, "patch")
    return await workflows.retry_in(request, workflow.namespace, workflow.stream)


@routes.put(ONE + "/resubmit")
async def resubmit(request: web.Request) -> web.Response:
    workflow = await _archived(request, "get")
    return await workflows.resubmit_in(request, workflow.namespace, workflow.stream)


@routes.get(ALL + "-label-keys")
async def label_keys(request: web.Request) -> web.Response:
    return wire.reply({"items": list(dict.fromkeys(key for key, _ in await _labels(request, None)))})


@routes.get(ALL + "-label-values")
async def label_values(request: web.Request) -> web.Response:
    match labels.parse(wire.text(request, "listOptions.labelSelector")):
        case [labels.Requirement(key, None, False)]:
            return wire.reply({"items": [value for _, value in await _labels(request, key)]})
    raise Rejected("listOptions.labelSelector must be the key of one label.")


async def _archived(request: web.Request, verb: str) -> Workflow:
    if uid := request.match_info["uid"]:
        return await finding.identified(request, uid, verb)
    naming = await wire.read(request, _Naming)
    namespace = naming.namespace or wire.text(request, "namespace")
    name = naming.name or wire.text(request, "name")
    if not (namespace and name):
        raise Rejected("Give a UID, or a namespace and a name.")
    await access.require(request, verb, WORKFLOWS, namespace, name)
    return await finding.named(request, namespace, name)


async def _labels(request: web.Request, key: str | None) -> list[tuple[str, str]]:
    namespaces = await access.permitted_namespaces(
        request, "list", WORKFLOWS, wire.text(request, "namespace")
    )
    async with finding.snapshot(request.app[DATABASE]) as connection:
        return await lookup.labels_in_use(connection, namespaces, key, _LABELS_AMONG)
