"""The few requests that the command makes of Kubernetes itself, passed on with the caller's token.

Argo's routes would not do: they give a log as text, in lines, and objects only of one instance id.
"""

from functools import partial
from urllib.parse import quote

from aiohttp import web

from tally_controller.kube import api
from tally_controller.server import access, wire
from tally_controller.server.errors import NotFound
from tally_controller.server.insight.subject import ROOT
from tally_controller.server.streams import send_bytes

_ROOT = ROOT + "/kubernetes"
_OPTIONS = ("labelSelector", "limit", "continue", "fieldValidation")
_LOG_OPTIONS = ("container", "follow", "tailLines")
_METHODS = {"get": "GET", "list": "GET", "create": "POST", "patch": "PATCH"}
_VERBS = {
    api.WORKFLOWS: ("get",),
    api.WORKFLOW_TEMPLATES: ("get", "create", "patch"),
    api.CLUSTER_WORKFLOW_TEMPLATES: ("get", "create", "patch"),
    api.CRON_WORKFLOWS: ("get", "list", "patch"),
}


async def _pass_on(resource: api.Resource, verb: str, request: web.Request) -> web.Response:
    await access.require(request, verb, resource, *_place(request))
    body: object = None
    style = "application/json"
    if verb in ("create", "patch"):
        body = await wire.read_large(request, object)
    if verb == "patch":
        style = f"application/{'json' if isinstance(body, list) else 'merge'}-patch+json"
    cluster, query = access.caller(request).cluster, _options(request, _OPTIONS)
    path = _path(request, resource)
    return wire.reply(await cluster.request(_METHODS[verb], path, wire.Document, body, style, query=query))


async def _crons_everywhere(request: web.Request) -> web.Response:
    """As in every list across namespaces, those that the caller may see."""
    permitted = await access.permitted_namespaces(request, "list", api.CRON_WORKFLOWS)
    cluster, query, items = access.caller(request).cluster, _options(request, ("labelSelector",)), []
    for namespace in [""] if permitted is None else sorted(permitted):
        page = await cluster.request("GET", api.CRON_WORKFLOWS.path(namespace), wire.Document, query=query)
        items += page["items"]
    return wire.reply({"metadata": {}, "items": items})


async def _log(request: web.Request) -> web.StreamResponse:
    await access.require(request, "get", api.PODS, *_place(request), subresource="log")
    path, query = f"{_path(request, api.PODS)}/log", _options(request, _LOG_OPTIONS)
    chunks = access.caller(request).cluster.stream(path, query, endless=True)
    response = web.StreamResponse(headers={"X-Accel-Buffering": "no"})
    response.content_type = "application/octet-stream"
    return await send_bytes(request, response, chunks, eager=False)


def _place(request: web.Request) -> tuple[str, str]:
    return request.match_info.get("namespace", ""), request.match_info.get("name", "")


def _path(request: web.Request, resource: api.Resource) -> str:
    namespace, name = _place(request)
    if name and not api.is_name(name):
        raise NotFound(f"No object can have the name {name[:80]!r}.")
    return resource.path(namespace, quote(name, safe=""))


def _options(request: web.Request, names: tuple[str, ...]) -> dict[str, str]:
    return {name: wire.text(request, name) for name in names}


def _route(resource: api.Resource, verb: str) -> web.RouteDef:
    namespace = "" if resource == api.CLUSTER_WORKFLOW_TEMPLATES else "{namespace}"
    path = resource.path(namespace, "{name}" if verb in ("get", "patch") else "")
    return web.route(_METHODS[verb], _ROOT + path, partial(_pass_on, resource, verb))


routes = [
    *(_route(resource, verb) for resource, verbs in _VERBS.items() for verb in verbs),
    web.get(_ROOT + api.CRON_WORKFLOWS.path(), _crons_everywhere),
    web.get(f"{_ROOT}{api.PODS.path('{namespace}', '{name}')}/log", _log, allow_head=False),
]
