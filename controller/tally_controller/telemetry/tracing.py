"""Exports the traces of a replica's shards. A position moves only once the collector has accepted what
lies before it, so a span may arrive twice, and is never lost."""

import asyncio
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import structlog

from tally_controller.telemetry import metrics
from tally_controller.telemetry.otlp import Destination, in_background
from tally_controller.telemetry.sdk import SpanSender, SpanWriter
from tally_controller.telemetry.spans import Spans
from tally_ledger.postgres.outbox import STRETCH_EVENTS, Outbox, Unread
from tally_ledger.store import Unavailable
from tally_schema.errors import TallyError

log = structlog.get_logger()

_LONGEST_PAUSE = 15.0
_MEASURE_SECONDS = 5.0


class TraceExport:
    def __init__(self, outbox: Outbox, destination: Destination, *, values: bool) -> None:
        self._outbox = outbox
        self._interval = destination.interval
        self._values = values
        self._writer = SpanWriter()
        self._sender = SpanSender(destination)

    async def follow(self, shards: Callable[[], Collection[int]]) -> None:
        measuring = asyncio.create_task(self._measure_forever(shards))
        failures = 0
        try:
            while True:
                try:
                    pause, failures = await self.export_batch(shards()), 0
                except Exception as error:
                    failures += 1
                    pause = min(_LONGEST_PAUSE, 0.1 * 2 ** min(failures, 10))
                    metrics.EXPORT_FAILURES.add("traces")
                    log.warning(
                        "spans were not exported, and will be sent again",
                        error=str(error),
                        exc_info=not isinstance(error, TallyError),
                    )
                await asyncio.sleep(pause)
        finally:
            measuring.cancel()
            self._sender.close()

    async def export_batch(self, shards: Collection[int]) -> float:
        """Gives the seconds to wait before the next."""
        batch = await self._outbox.pending(shards)
        if not batch:
            return self._interval
        passages = await self._outbox.read(batch, values=self._values)
        sent, worked = await in_background(partial(self._send, passages)) if passages else (0, 0.0)
        metrics.SPANS.add(amount=sent)
        await self._outbox.advance(batch)
        behind = sum(each.through - each.after for each in batch) >= STRETCH_EVENTS or len(batch) > 100
        # The thread shares the interpreter, so catching up rests as long as it works.
        return worked if behind else self._interval

    def _send(self, passages: list[Unread]) -> tuple[int, float]:
        began, readable = time.thread_time(), []
        for passage in passages:
            try:
                for spans in (Spans(each, values=self._values) for each in passage.decode()):
                    if self._writer.sampled(spans.ids):
                        readable += self._writer.readable(spans)
            except Exception:
                # It would fail the same way for ever, and keep every other trace waiting behind it.
                log.exception("a part of a trace was left out; please report it", stream=passage.stream)
        self._sender.send(readable)
        return len(readable), time.thread_time() - began

    async def _measure_forever(self, shards: Callable[[], Collection[int]]) -> None:
        while True:
            with suppress(Unavailable):  # the lease's renewal reports it
                events, since = await self._outbox.backlog(shards())
                metrics.TRACE_BACKLOG.set(events)
                metrics.TRACE_BACKLOG_AGE.set(
                    max(0, (datetime.now(UTC) - since).total_seconds()) if since else 0
                )
            await asyncio.sleep(min(_MEASURE_SECONDS, _MEASURE_SECONDS * self._interval))
