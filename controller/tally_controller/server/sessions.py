"""The routes that need no token: signing in and out, and the probe."""

from aiohttp import web

from tally_controller.server import browsers, wire
from tally_controller.server.access import GATE

routes = web.RouteTableDef()


class _SignIn(wire.Body, frozen=True):
    token: str


@routes.post("/auth/sign-in")
async def sign_in(request: web.Request) -> web.Response:
    browsers.require_own_page(request)
    body = await wire.read(request, _SignIn)
    caller = await request.app[GATE].admit(body.token.strip().removeprefix("Bearer "))
    response = wire.reply({"name": caller.name})
    browsers.remember(request, response, caller.token)
    return response


@routes.post("/auth/sign-out")
async def sign_out(request: web.Request) -> web.Response:
    browsers.require_own_page(request)
    response = wire.reply({})
    browsers.remember(request, response, "")
    return response


@routes.get("/healthz")
async def health(_: web.Request) -> web.Response:
    """It depends on neither Postgres nor the API server: a restart would mend neither."""
    return web.Response(text="ok\n")
