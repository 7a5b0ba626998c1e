"""Probes and metrics. Liveness never depends on Postgres or the API server: a restart would mend neither."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from tally_controller.telemetry import prometheus
from tally_controller.telemetry.vitals import Vitals, collect
from tally_schema.errors import TallyError


@asynccontextmanager
async def serving_probes(
    address: str, ready: Callable[[], bool], vitals: Callable[[], Vitals]
) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n") if ready() else web.Response(status=503, text="not ready\n")

    async def metrics(_: web.Request) -> web.Response:
        body = prometheus.exposition(collect(vitals()))
        return web.Response(body=body, headers={"Content-Type": prometheus.CONTENT_TYPE})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        if address:
            host, _, port = address.rpartition(":")
            try:
                await web.TCPSite(runner, host.strip("[]") or None, int(port)).start()
            except (OSError, OverflowError) as error:
                raise TallyError(f"Cannot listen on {address} ({error}): set TALLY_HEALTH_ADDRESS.") from None
        yield
    finally:
        await runner.cleanup()
