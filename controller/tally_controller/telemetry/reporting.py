"""Runs a controller's telemetry beside it. OpenTelemetry is imported only if an endpoint is set."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING

import structlog

from tally_controller.telemetry import metrics
from tally_controller.telemetry.otlp import destination, in_background, wants_values
from tally_controller.telemetry.vitals import Vitals, collect
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.outbox import Outbox
from tally_schema.errors import TallyError

if TYPE_CHECKING:
    from tally_controller.telemetry.sdk import MetricSender

log = structlog.get_logger()

_LAG_PROBE_SECONDS = 0.25
_FAREWELL_SECONDS = 1.0
_SWITCH_SECONDS = 0.0002


class Reporting:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._traces = destination("traces", environ)
        self._metrics = destination("metrics", environ)
        self._values = wants_values(environ)

    @property
    def traced(self) -> bool:
        return self._traces is not None

    @asynccontextmanager
    async def running(
        self,
        database_url: str,
        replica: str,
        vitals: Callable[[], Vitals],
        shards: Callable[[], Collection[int]],
    ) -> AsyncIterator[None]:
        metrics.BUILD.set(1, version("tallyflow"))
        if self._traces or self._metrics:
            # After each system call the loop waits this long for a busy exporter's thread: by default 5 ms.
            sys.setswitchinterval(_SWITCH_SECONDS)
        async with AsyncExitStack() as stack:
            if self._metrics:
                from tally_controller.telemetry.sdk import MetricSender

                sender = MetricSender(self._metrics, replica)
                stack.callback(sender.close)
                stack.push_async_callback(_push_last, sender, vitals)
                stack.callback(
                    asyncio.create_task(_push_forever(sender, vitals, self._metrics.interval)).cancel
                )
            if self._traces:
                from tally_controller.telemetry.tracing import TraceExport

                # A connection of its own, so that a backlog takes none from the workflows.
                database = await stack.enter_async_context(Database.open(database_url, size=1))
                export = TraceExport(Outbox(database), self._traces, values=self._values)
                stack.callback(asyncio.create_task(export.follow(shards)).cancel)
            stack.callback(asyncio.create_task(_time_the_loop()).cancel)
            yield


async def _push_forever(sender: "MetricSender", vitals: Callable[[], Vitals], interval: float) -> None:
    while True:
        await asyncio.sleep(interval)
        await _push(sender, vitals)


async def _push_last(sender: "MetricSender", vitals: Callable[[], Vitals]) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(_push(sender, vitals), _FAREWELL_SECONDS)


async def _push(sender: "MetricSender", vitals: Callable[[], Vitals]) -> None:
    """The values are cumulative, so the next export makes up for one that fails."""
    try:
        await in_background(partial(sender.send, collect(vitals())))
    except Exception as error:
        metrics.EXPORT_FAILURES.add("metrics")
        log.warning("metrics were not exported", error=str(error), exc_info=not isinstance(error, TallyError))


async def _time_the_loop() -> None:
    clock = asyncio.get_running_loop().time
    while True:
        due = clock() + _LAG_PROBE_SECONDS
        await asyncio.sleep(_LAG_PROBE_SECONDS)
        metrics.LOOP_LAG.observe(max(0, clock() - due))
