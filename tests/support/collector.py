"""A receiver on loopback that decodes real OTLP, over HTTP or gRPC, and a reader of Prometheus' format."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics_pb
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc as metrics_rpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace_pb
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as trace_rpc
from prometheus_client.parser import text_string_to_metric_families

PROTOCOLS = ("http/protobuf", "grpc")
_REQUESTS = {
    "/v1/traces": trace_pb.ExportTraceServiceRequest,
    "/v1/metrics": metrics_pb.ExportMetricsServiceRequest,
}


@dataclass
class Span:
    trace: str
    id: str
    parent: str
    name: str
    start: datetime
    end: datetime
    attributes: dict
    error: str
    service: str

    @property
    def seconds(self):
        return (self.end - self.start).total_seconds()


def attributes(pairs):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


def _time(nanoseconds):
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=nanoseconds // 1000)


def spans_of(request):
    return [
        Span(
            span.trace_id.hex(),
            span.span_id.hex(),
            span.parent_span_id.hex(),
            span.name,
            _time(span.start_time_unix_nano),
            _time(span.end_time_unix_nano),
            attributes(span.attributes),
            span.status.message if span.status.code == span.status.STATUS_CODE_ERROR else "",
            attributes(resource.resource.attributes)["service.name"],
        )
        for resource in request.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


class Trace:
    """Spans that make one whole trace. One that came twice must have come the same."""

    def __init__(self, spans):
        self.spans = {}
        for span in spans:
            assert self.spans.setdefault(span.id, span) == span
            assert span.start <= span.end, span
        assert len({span.trace for span in spans}) == 1
        [self.root] = [span for span in self.spans.values() if span.parent not in self.spans]
        assert self.root.name.startswith("RUN ")

    def named(self, name):
        [found] = [span for span in self.spans.values() if span.name == name]
        return found

    def of_node(self, node):
        [found] = [s for s in self.spans.values() if s.attributes.get("cicd.pipeline.task.run.id") == node.id]
        return found

    def under(self, parent):
        """By name."""
        return {span.name: span for span in self.spans.values() if span.parent == parent.id}

    def path(self, span):
        return [*self.path(self.spans[span.parent]), span.name] if span is not self.root else []


class Collector:
    """It keeps its port even while it is `down`, so that nothing is ever sent to a stranger."""

    def __init__(self, protocol="http/protobuf"):
        self.protocol = protocol
        self.down = False
        self.answering = threading.Event()
        """Clear it, and requests hang."""
        self.answering.set()
        self.knocks = 0
        self.batches, self.headers, self.metrics = [], {}, {}
        self.port, self._stop = self._serve_grpc() if protocol == "grpc" else self._serve_http()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._stop()

    def env(self, **others):
        """Keywords are OTEL_* variables, in lower case and without the prefix."""
        address = f"http://127.0.0.1:{self.port}"
        own = {"traces": address, "metrics": address}
        if self.protocol != "grpc":
            own = {signal: f"{address}/v1/{signal}" for signal in own}
        settings = {
            **{f"exporter_otlp_{signal}_endpoint": endpoint for signal, endpoint in own.items()},
            **{f"exporter_otlp_{signal}_protocol": self.protocol for signal in own},
            "bsp_schedule_delay": 50,
            **others,
        }
        named = {f"OTEL_{name.upper()}": str(value) for name, value in settings.items()}
        return named | {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}

    @property
    def spans(self):
        return [span for batch in self.batches for span in batch]

    def _take(self, request, headers):
        self.knocks += 1
        self.answering.wait()
        if self.down:
            return False
        self.headers = {key.lower(): value for key, value in headers}
        if isinstance(request, trace_pb.ExportTraceServiceRequest):
            self.batches.append(spans_of(request))
        else:
            [resource] = request.resource_metrics
            self.metrics = {each.name: each for scope in resource.scope_metrics for each in scope.metrics}
        return True

    def _serve_http(self):
        take = self._take

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
                if take(_REQUESTS[self.path].FromString(body), self.headers.items()):
                    self.send_response(200)
                    self.send_header("Content-Length", "0")
                    self.end_headers()

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return server.server_port, lambda: (server.shutdown(), server.server_close())

    def _serve_grpc(self):
        take = self._take

        class Service:
            def __init__(self, response):
                self.response = response

            def Export(self, request, context):
                if not take(request, context.invocation_metadata()):
                    context.abort(grpc.StatusCode.UNAVAILABLE, "down")
                return self.response()

        server = grpc.server(ThreadPoolExecutor(4))
        trace_rpc.add_TraceServiceServicer_to_server(Service(trace_pb.ExportTraceServiceResponse), server)
        metrics_rpc.add_MetricsServiceServicer_to_server(
            Service(metrics_pb.ExportMetricsServiceResponse), server
        )
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        return port, lambda: server.stop(0).wait()


class Scrape:
    """`scrape(name, **labels)` adds up the samples that match, and is None if none does."""

    def __init__(self, text):
        # The parser gives counters the suffix `_total`, which Prometheus itself does not.
        untyped = "".join(line for line in text.splitlines(True) if not line.startswith("# TYPE"))
        self.samples = [each for family in text_string_to_metric_families(untyped) for each in family.samples]
        series = [(each.name, *sorted(each.labels.items())) for each in self.samples]
        assert len(series) == len(set(series))

    def __call__(self, name, **labels):
        found = [
            each.value for each in self.samples if each.name == name and labels.items() <= each.labels.items()
        ]
        return sum(found) if found else None
