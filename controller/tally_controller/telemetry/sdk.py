"""The only importer of OpenTelemetry: puts our spans and metrics in its terms, and sends them.

Its exporters block, and read headers, certificates, compression and timeouts from the environment.
"""

import base64
import json
import logging
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from importlib import import_module
from importlib.metadata import version

import structlog
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.metrics import export as points
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from tally_controller.engine.trace_ids import TraceIds
from tally_controller.telemetry.instruments import Family
from tally_controller.telemetry.otlp import Destination
from tally_controller.telemetry.spans import Span, Spans
from tally_schema.errors import BadInput, TallyError

log = structlog.get_logger()

SPANS_PER_REQUEST = 512
_CHARACTERS_PER_REQUEST = 500_000
"""At four bytes each, well under the 4 MiB beyond which a gRPC collector would refuse a request for ever."""
_SCOPE = InstrumentationScope("tallyflow", version("tallyflow"))
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)
_CUMULATIVE = points.AggregationTemporality.CUMULATIVE


class NotAccepted(TallyError):
    """The collector did not take a request."""


class _Complaints(logging.Handler):
    """The exporters say why they failed only in their log, which would otherwise break our JSON lines."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.heard: dict[int | None, list[str]] = {}
        """By thread, while it sends."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread in self.heard:
            self.heard[record.thread].append(record.getMessage())
        else:
            log.warning("OpenTelemetry complains", message=record.getMessage())


_complaints = _Complaints()
logging.getLogger("opentelemetry").addHandler(_complaints)
logging.getLogger("opentelemetry").propagate = False


@contextmanager
def _listening() -> Iterator[list[str]]:
    heard = _complaints.heard[threading.get_ident()] = []
    try:
        yield heard
    finally:
        del _complaints.heard[threading.get_ident()]


def _refusal(what: str, heard: list[str]) -> NotAccepted:
    return NotAccepted(f"The collector did not take the {what}: {heard[0] if heard else 'no reason given'}")


def _resource(**own: str) -> Resource:
    """OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES have the last word."""
    return Resource({"service.name": "tallyflow", **own}).merge(OTELResourceDetector().detect())


def _unusable(error: Exception) -> BadInput:
    return BadInput(f"Cannot set up the OTLP exporter ({error}): check the OTEL_EXPORTER_OTLP_* variables.")


class SpanWriter:
    """Its resource names no replica, since a trace does not depend on which ones served it."""

    def __init__(self) -> None:
        self._resource = _resource()
        self._sampler = TracerProvider(resource=self._resource, shutdown_on_exit=False).sampler

    def sampled(self, ids: TraceIds) -> bool:
        """By OTEL_TRACES_SAMPLER. It goes by the ids alone, so a trace is kept or dropped whole."""
        context, caller = Context(), _caller(ids)
        if caller is not None:
            context = trace.set_span_in_context(trace.NonRecordingSpan(caller), context)
        return self._sampler.should_sample(context, ids.trace_id, "").decision is Decision.RECORD_AND_SAMPLE

    def readable(self, spans: Spans) -> list[ReadableSpan]:
        return [self._readable(spans.ids, span) for span in spans]

    def _readable(self, ids: TraceIds, span: Span) -> ReadableSpan:
        status = trace.Status(trace.StatusCode.ERROR, span.error) if span.error else trace.Status()
        return ReadableSpan(
            span.name,
            context=trace.SpanContext(ids.trace_id, span.id, False, _SAMPLED),
            parent=trace.SpanContext(ids.trace_id, span.parent, False, _SAMPLED)
            if span.parent
            else _caller(ids),
            resource=self._resource,
            attributes=span.attributes,
            kind=trace.SpanKind.INTERNAL if span.parent else trace.SpanKind.SERVER,
            status=status,
            start_time=_nanoseconds(span.start),
            end_time=_nanoseconds(span.end),
            instrumentation_scope=_SCOPE,
        )


def _caller(ids: TraceIds) -> trace.SpanContext | None:
    if ids.caller is None:
        return None
    return trace.SpanContext(
        ids.trace_id, ids.caller.span_id, True, trace.TraceFlags(int(ids.caller.sampled))
    )


def _nanoseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


def as_json(spans: Sequence[ReadableSpan]) -> str:
    """One line of OTLP's file format: protobuf's JSON, but with ids in hex and enumerations as numbers."""
    from google.protobuf.json_format import MessageToDict  # type: ignore[import-untyped]
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    request = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
    for resource in request["resourceSpans"]:
        for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
            for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                span[key] = base64.b64decode(span[key]).hex()
    return json.dumps(request, separators=(",", ":"))


def _requests(spans: Sequence[ReadableSpan]) -> Iterator[Sequence[ReadableSpan]]:
    start = characters = 0
    for end, span in enumerate(spans, 1):
        characters += sum(len(key) + len(str(value)) for key, value in (span.attributes or {}).items())
        if end == len(spans) or end - start == SPANS_PER_REQUEST or characters >= _CHARACTERS_PER_REQUEST:
            yield spans[start:end]
            start, characters = end, 0


class SpanSender:
    def __init__(self, destination: Destination) -> None:
        protocol = "grpc" if destination.grpc else "http"
        module = import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.trace_exporter")
        try:
            self._exporter: SpanExporter = module.OTLPSpanExporter(endpoint=destination.endpoint)
        except Exception as error:
            raise _unusable(error) from None

    def send(self, spans: Sequence[ReadableSpan]) -> None:
        for request in _requests(spans):
            with _listening() as heard:
                if self._exporter.export(request) is not SpanExportResult.SUCCESS:
                    raise _refusal("spans", heard)

    def close(self) -> None:
        self._exporter.shutdown()


class MetricSender:
    def __init__(self, destination: Destination, replica: str) -> None:
        protocol = "grpc" if destination.grpc else "http"
        module = import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.metric_exporter")
        try:
            self._exporter: points.MetricExporter = module.OTLPMetricExporter(endpoint=destination.endpoint)
        except Exception as error:
            raise _unusable(error) from None
        self._resource = _resource(**{"service.instance.id": replica})
        self._began = time.time_ns()

    def send(self, families: Iterable[Family]) -> None:
        now = time.time_ns()
        metrics = [
            points.Metric(family.name, family.help, "", self._data(family, now))
            for family in families
            if family.samples
        ]
        data = points.MetricsData(
            [points.ResourceMetrics(self._resource, [points.ScopeMetrics(_SCOPE, metrics, "")], "")]
        )
        with _listening() as heard:
            if self._exporter.export(data) is not points.MetricExportResult.SUCCESS:
                raise _refusal("metrics", heard)

    def close(self) -> None:
        self._exporter.shutdown()

    def _data(self, family: Family, now: int) -> points.Sum | points.Gauge | points.Histogram:
        if family.kind == "histogram":
            distributions = [
                points.HistogramDataPoint(
                    dict(each.labels),
                    self._began,
                    now,
                    sum(each.counts),
                    each.value,
                    each.counts,
                    family.bounds,
                    None,
                    None,
                )
                for each in family.samples
            ]
            return points.Histogram(distributions, _CUMULATIVE)
        numbers = [
            points.NumberDataPoint(dict(each.labels), self._began, now, float(each.value))
            for each in family.samples
        ]
        return points.Sum(numbers, _CUMULATIVE, True) if family.kind == "counter" else points.Gauge(numbers)
