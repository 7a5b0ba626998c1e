"""Runs the server on the real Postgres and API server until a signal."""

import asyncio
import secrets
import signal
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from time import monotonic

import structlog
from aiohttp import web

from tally_controller.kube.api import Refused
from tally_controller.kube.client import Client
from tally_controller.kube.reviews import identify
from tally_controller.server.app import build_app
from tally_controller.server.feed import FEED
from tally_controller.server.keys import Limits, Policy
from tally_controller.server.streams import first_to_end
from tally_ledger.postgres.database import Database
from tally_schema.errors import TallyError
from tally_schema.settings import Settings

log = structlog.get_logger()

_CONNECTIONS = 10
_THREADS = 128
"""Each download from a slow store holds one, and must not keep a submission from being checked."""
_DRAIN_SECONDS = 10
_IDLE_SECONDS = 620
"""Longer than load balancers keep a connection, so that we never close one that they are reusing."""


async def serve(
    *,
    address: str,
    port: int,
    tls: ssl.SSLContext | None,
    database_url: str,
    wait_seconds: float,
    context: str | None,
    settings: Callable[[], Settings],
    namespace: str,
    limits: Limits,
    policy: Policy,
) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncExitStack() as stack:
        database = await _open_database(stack, database_url, wait_seconds, stop)
        cluster = await stack.enter_async_context(Client.open(context=context, anonymous=True))
        await _require_authentication(cluster)
        app = build_app(database, cluster, settings, namespace, limits, policy)
        runner = web.AppRunner(
            app,
            access_log=None,
            shutdown_timeout=_DRAIN_SECONDS,
            keepalive_timeout=_IDLE_SECONDS,
        )
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, address or None, port, ssl_context=tls).start()
            except (OSError, OverflowError) as error:
                raise TallyError(
                    f"Cannot listen on {address}:{port} ({error}): pass another --port."
                ) from None
            scheme, host = "https" if tls else "http", f"[{address}]" if ":" in address else address
            log.info("server started", url=f"{scheme}://{host or 'localhost'}:{runner.addresses[0][1]}")
            # Should the feed fail, the process ends: watches would otherwise fall silent for good.
            await first_to_end(stop.wait(), app[FEED].run())
        finally:
            await runner.cleanup()
    log.info("server stopped")


async def _open_database(stack: AsyncExitStack, url: str, seconds: float, stop: asyncio.Event) -> Database:
    deadline, told = monotonic() + seconds, ""
    while True:
        try:
            return await stack.enter_async_context(Database.open(url, size=_CONNECTIONS))
        except TallyError as error:
            if monotonic() >= deadline or stop.is_set():
                raise
            if told != (told := str(error)):
                log.warning("waiting for the database", error=told)
        await asyncio.sleep(1)


async def _require_authentication(cluster: Client) -> None:
    """Behind a proxy that adds credentials, as `kubectl proxy` does, every caller would have them."""
    try:
        user = await identify(cluster.presenting(secrets.token_hex()))
    except Refused as refused:
        if refused.status == 401:
            return
        raise TallyError(f"The API server cannot say whose a token is ({refused}).") from None
    raise TallyError(
        f"The API server took a made-up token for {user.username}, so nobody could be kept out: "
        "connect to it directly, not through a proxy that signs in."
    )
