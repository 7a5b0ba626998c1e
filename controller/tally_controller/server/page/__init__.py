"""The web page: static files that need no token. All that it shows comes through the API."""

from pathlib import Path

from aiohttp import web

routes = web.RouteTableDef()

_STATIC = Path(__file__).parent / "static"
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FILES = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _TYPES}
_VIEWS = (
    "/",
    "/sign-in",
    "/workflows",
    "/workflows/{namespace}",
    "/workflows/{namespace}/{name}",
    "/templates",
    "/cron",
    "/cron/{namespace}/{name}",
    "/locks",
    "/diff",
)


@routes.get("/static/{file:.+}")
async def static(request: web.Request) -> web.FileResponse:
    return _send(request.match_info["file"])


async def index(_: web.Request) -> web.FileResponse:
    return _send("index.html")


for _view in _VIEWS:
    routes.get(_view)(index)


def _send(name: str) -> web.FileResponse:
    if (path := _FILES.get(name)) is None:
        raise web.HTTPNotFound
    # The browser keeps it but asks each time, so that an upgrade never mixes old modules with new.
    headers = {"Content-Type": f"{_TYPES[path.suffix]}; charset=utf-8", "Cache-Control": "no-cache"}
    return web.FileResponse(path, headers=headers)
