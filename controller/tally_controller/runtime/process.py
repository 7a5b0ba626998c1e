"""`tally controller`: puts a controller on the real clock, Postgres and API server, and runs it until a
signal."""

import asyncio
import gc
import os
import signal
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import structlog

from tally_controller.engine.run import Environment
from tally_controller.kube.client import Client
from tally_controller.kube.preflight import require_crd, require_permissions
from tally_controller.runtime import arbiter, cron, stored_specs
from tally_controller.runtime.controller import Controller
from tally_controller.runtime.health import serving_probes
from tally_controller.runtime.housekeeping import keep_house
from tally_controller.runtime.options import Options
from tally_controller.runtime.settings_file import follow_settings, read_settings
from tally_controller.telemetry.reporting import Reporting
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.leases import PostgresLeases
from tally_ledger.postgres.store import PostgresStore
from tally_schema.errors import TallyError

log = structlog.get_logger()


async def serve(options: Options, database_url: str, context: str | None, stop: asyncio.Event) -> None:
    settings = read_settings(options.settings_file)
    reporting = Reporting(os.environ)
    scope = f"namespace {options.namespace}" if options.namespace else "all namespaces"
    scope += f" and instance id {settings.instance_id}" if settings.instance_id else ""
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(Database.open(database_url))
        # The lease has a connection of its own, so that no queue for the others can cost us the shards.
        lease_database = await stack.enter_async_context(Database.open(database_url, size=1))
        client = await stack.enter_async_context(
            Client.open(
                context=context, request_seconds=options.request_seconds, watch_seconds=options.watch_seconds
            )
        )
        await require_crd(client)
        await require_permissions(client, options.namespace)
        controller = Controller(
            now=lambda: datetime.now(UTC),
            store=PostgresStore(database, traced=reporting.traced, lease_seconds=options.lease_seconds),
            leases=PostgresLeases(
                lease_database, name=options.replica_name, scope=scope, seconds=options.lease_seconds
            ),
            cluster=client,
            options=options,
            environment=Environment(database.ledger_id, settings, options.request_seconds),
            duties=[module.duty(database) for module in (arbiter, cron, stored_specs)],
        )
        await stack.enter_async_context(
            serving_probes(options.health_address, lambda: controller.ready, controller.vitals)
        )
        await stack.enter_async_context(
            reporting.running(
                database_url, options.replica_name, controller.vitals, controller.fleet.epochs.keys
            )
        )
        if options.settings_file:
            reloading = asyncio.create_task(
                follow_settings(options.settings_file, settings, controller.apply)
            )
            stack.callback(reloading.cancel)
        housekeeping = asyncio.create_task(keep_house(database, options, lambda: datetime.now(UTC)))
        stack.callback(housekeeping.cancel)
        log.info("controller started", replica=options.replica_name, scope=scope, ledger=database.ledger_id)
        try:
            await controller.run(stop)
        except ExceptionGroup as group:
            errors, others = group.split(TallyError)
            raise (errors.exceptions[0] if errors and not others else group) from None
        log.info("controller stopped")


async def serve_until_signal(options: Options, database_url: str, context: str | None) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    gc.freeze()
    await serve(options, database_url, context, stop)
