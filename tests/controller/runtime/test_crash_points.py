"""The controller dies at each commit and each request in turn, on the real API server and Postgres."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime
from itertools import count, product

import pytest

from tally_controller.engine.run import Environment
from tally_controller.kube.client import Client
from tally_controller.runtime.controller import Controller
from tally_controller.runtime.options import Options
from tally_ledger.postgres import audit
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.store import PostgresStore
from tally_schema.settings import Settings
from tests.support.faults import CLUSTER_REQUESTS, Intercepted
from tests.support.manifests import call, dag, shell, spec
from tests.support.streams import leases
from tests.support.waiting import eventually

REQUESTS = CLUSTER_REQUESTS - {"list"}
# Pods are deleted as they end, so only the ledger keeps one from being created again.
SMALL = spec(
    dag(call("a"), call("b"), call("c", dependencies=["a", "b"])),
    shell("work"),
    podGC={"strategy": "OnPodCompletion"},
)


@asynccontextmanager
async def controller(installation, database, client, hook):
    running = Controller(
        now=lambda: datetime.now(UTC),
        store=Intercepted(PostgresStore(database), {"append"}, hook),
        leases=leases(database),
        cluster=Intercepted(client, REQUESTS, hook),
        options=Options(namespace=installation.namespace, lease_seconds=60),
        environment=Environment(database.ledger_id, Settings(), request_seconds=0),
    )
    task = asyncio.create_task(running.run(asyncio.Event()))
    try:
        yield
    finally:
        task.cancel()  # nothing is handed over or flushed
        with suppress(asyncio.CancelledError):
            await task


async def carry_on(*_):
    pass


@pytest.mark.timeout(900)
@pytest.mark.long
async def test_a_crash_at_any_point_gives_the_same_result_with_each_pod_run_once(simulated):
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(Database.open(simulated.database_url))
        client = await stack.enter_async_context(Client.open(kubeconfig=str(simulated.controller_kubeconfig)))

        async def ended(name):
            async with database.connection() as connection:
                return await connection.fetchval(
                    "SELECT phase FROM ledger.workflows WHERE name = $1 AND NOT live", name
                )

        async def crashed(name, kind, turn):
            """Runs a workflow to its end. Gives whether there was such a call to die at."""
            passed, dead = count(), asyncio.Event()

            async def die(*this):
                if this == kind and next(passed) == turn:
                    dead.set()
                if dead.is_set():
                    await asyncio.Event().wait()

            async def over():
                return dead.is_set() or await ended(name)

            async with controller(simulated, database, client, die):
                simulated.submit(SMALL, name)
                await eventually(over)
            if dead.is_set():
                async with controller(simulated, database, client, carry_on):
                    await eventually(lambda: ended(name))
            assert await ended(name) == "Succeeded", (kind, turn)
            return dead.is_set()

        # Calls overlap in a different order each time, so each kind has a count of its own.
        crashes, runs = Counter(), count()
        for kind in product(["append", *sorted(REQUESTS)], ["before", "after"]):
            while await crashed(f"crash-{next(runs)}", kind, crashes[kind]):
                crashes[kind] += 1
        assert [checked async for checked in audit.verify(database) if checked.problem] == []

    assert set(crashes) >= {
        (method, moment)
        for method in ("append", "create", "patch", "delete")
        for moment in ("before", "after")
    }
    assert Counter(Counter(simulated.pods_created()).values()) == {1: 3 * next(runs)}
    assert {row["phase"] for row in simulated.sql("SELECT phase FROM history.nodes")} == {"Succeeded"}
    assert simulated.pods() == []
