"""The server and its caller."""

import platform
import sys
from importlib.metadata import version

from aiohttp import web

from tally_controller.server import access, wire
from tally_controller.server.errors import NotServed
from tally_controller.server.keys import NAMESPACE

routes = web.RouteTableDef()


@routes.get("/api/v1/info")
async def info(request: web.Request) -> web.Response:
    namespace = request.app[NAMESPACE]
    return wire.reply({"modals": {}} | ({"managedNamespace": namespace} if namespace else {}))


@routes.get("/api/v1/version")
async def get_version(_: web.Request) -> web.Response:
    unknown = dict.fromkeys(("buildDate", "gitCommit", "gitTag", "gitTreeState", "goVersion"), "")
    runtime = f"{platform.python_implementation()} {platform.python_version()}"
    return wire.reply(
        {
            "version": f"v{version('tallyflow')}+tallyflow",
            "compiler": runtime,
            "platform": f"{sys.platform}/{platform.machine()}",
            **unknown,
        }
    )


@routes.get("/api/v1/userinfo")
async def user_info(request: web.Request) -> web.Response:
    caller = access.caller(request)
    shown = {"subject": caller.name, "name": caller.name, "groups": caller.user.groups}
    account = zip(("serviceAccountNamespace", "serviceAccountName"), caller.account, strict=False)
    return wire.reply(shown | dict(account))


@routes.post("/api/v1/tracking/event")
async def track(_: web.Request) -> web.Response:
    """Argo's page reports its visits here. We keep none."""
    return wire.reply({})


@routes.route("*", "/api/v1/{service:(stream/)?(sensors|event-sources)}/{rest:.*}")
async def argo_events(_: web.Request) -> web.Response:
    raise NotServed("Sensors and event sources belong to Argo Events, and are not served here: use kubectl.")
