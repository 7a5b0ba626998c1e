"""Puts the routes together, behind the checks that every request passes."""

from collections.abc import Callable

from aiohttp import web

from tally_controller.kube.client import Client
from tally_controller.server import access, argo, browsers, insight, keys, page, sessions, terminal, turns
from tally_controller.server.argo.watches import RENDERER, Renderer
from tally_controller.server.errors import answer_errors
from tally_controller.server.feed import FEED, Feed
from tally_controller.server.streams import STREAMS, OpenStreams
from tally_ledger.postgres.database import Database
from tally_schema.settings import Settings


def build_app(
    database: Database,
    cluster: Client,
    settings: Callable[[], Settings],
    namespace: str,
    limits: keys.Limits,
    policy: keys.Policy,
) -> web.Application:
    """`cluster` is an anonymous client."""
    middlewares = [answer_errors, access.authenticate, turns.give_back]
    app = web.Application(middlewares=middlewares, client_max_size=limits.body_bytes)
    app[keys.DATABASE] = database
    app[keys.SETTINGS] = settings
    app[keys.NAMESPACE] = namespace
    app[keys.LIMITS] = limits
    app[keys.POLICY] = policy
    app[FEED] = Feed(database)
    app[RENDERER] = Renderer(database)
    app[access.GATE] = access.Gate(cluster, database, limits.access_seconds)
    app[STREAMS] = OpenStreams(limits)
    app[turns.BODIES] = turns.Turns(2, "with other large requests")
    app[turns.WORKFLOWS] = turns.Turns(3, "reading large workflows")

    app.add_routes([*sessions.routes, *page.routes])
    app[access.PUBLIC] = frozenset(app.router.routes())
    app.add_routes([*argo.routes, *insight.routes, *terminal.routes])

    app.on_response_prepare.append(browsers.confine)
    app.on_shutdown.append(_end_streams)
    return app


async def _end_streams(app: web.Application) -> None:
    app[STREAMS].closing.set()
