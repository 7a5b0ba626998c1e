"""What one request may keep in memory, and how many may do so at once."""

import asyncio
from datetime import UTC, datetime

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from tally_controller.server import turns
from tally_controller.server.argo import pod_logs, workflows
from tally_controller.server.errors import Rejected, TooMany
from tally_controller.server.keys import DATABASE
from tally_ledger.postgres.store import PostgresStore
from tests.support.manifests import fan_out
from tests.support.streams import finished_world, leases


async def test_a_turn_lasts_as_long_as_its_handler_and_a_long_wait_is_refused():
    one, taken, leave = turns.Turns(1, "reading", patience=0.01), asyncio.Event(), asyncio.Event()

    async def handler(request):
        await one.take(request)
        await one.take(request)
        taken.set()
        await leave.wait()
        return web.Response()

    def ask():
        return turns.give_back(make_mocked_request("GET", "/"), handler)

    first = asyncio.create_task(ask())
    await taken.wait()
    with pytest.raises(TooMany, match="busy reading"):
        await ask()
    leave.set()
    assert (await first).status == (await ask()).status == 200


async def test_a_retry_of_a_large_workflow_waits_for_a_turn_before_it_loads_anything(database):
    world = finished_world(fan_out(300))
    epochs, _ = await leases(database).renew()
    await PostgresStore(database).append(world.state, world.entries, epochs[world.workflow.shard])
    app = web.Application()
    app[DATABASE], app[turns.WORKFLOWS] = database, turns.Turns(0, "reading", patience=0.01)
    request = make_mocked_request("PUT", "/", app=app)
    with pytest.raises(TooMany, match="busy reading"):
        await turns.give_back(request, lambda _: workflows.retry_in(request, "default", world.workflow.name))


async def test_a_tail_of_empty_lines_is_bounded_too():
    async def lines():
        for _ in range(140_000):
            yield b""
        yield b"last"

    kept = await pod_logs._last(lines(), 10**9)
    assert (len(kept), kept[-1]) == (131_071, b"last")


def test_a_logs_start_is_a_time_or_a_number_of_seconds():
    def since(query):
        return pod_logs._since(make_mocked_request("GET", f"/?logOptions.sinceTime{query}"))

    assert since(".seconds=86400") == since("=1970-01-02T00:00:00Z") == datetime(1970, 1, 2, tzinfo=UTC)
    with pytest.raises(Rejected, match="too far"):
        since(".seconds=1e15")
