"""The OTLP collector, if the OTEL_* variables name one. It is sent a request with no spans."""

import logging
import os
import re
from logging.handlers import BufferingHandler

from tally_controller.diagnosis.finding import Finding, Verdict
from tally_controller.telemetry.otlp import Destination, destination
from tally_schema.errors import BadInput

_CHECK = "collector"
_SECONDS = 3
_CREDENTIALS = re.compile(r"(?<=//)\S*@")


def check_collector() -> Finding:
    """Blocks. The SDK's own exporter makes the request, so every OTEL_* variable has its usual meaning."""
    try:
        named = destination("traces", os.environ)
    except BadInput as error:
        return Finding(_CHECK, Verdict.FAIL, str(error))
    if named is None:
        return Finding(_CHECK, Verdict.SKIP, "None is named: OTEL_EXPORTER_OTLP_ENDPOINT turns tracing on.")
    where = f"{named.endpoint.partition('?')[0]} over {'grpc' if named.grpc else 'http/protobuf'}"
    if cause := _refusal(named):
        verdict = Verdict.FAIL
        message = (
            f"No traces are taken at {where} ({cause[:300]}): check the address, the headers, "
            "and OTEL_EXPORTER_OTLP_PROTOCOL (port 4317 is usually grpc, and 4318 http/protobuf)."
        )
    else:
        verdict, message = Verdict.OK, f"Traces are taken at {where}."
    return Finding(_CHECK, verdict, _CREDENTIALS.sub("", message))


def _refusal(named: Destination) -> str:
    from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

    # An exporter gives its reasons only to the log.
    logger, reasons = logging.getLogger("opentelemetry"), BufferingHandler(capacity=100)
    logger.addHandler(reasons)
    try:
        exporter: SpanExporter
        if named.grpc:
            from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

            exporter = over_grpc.OTLPSpanExporter(named.endpoint, timeout=_SECONDS)
        else:
            from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

            exporter = over_http.OTLPSpanExporter(named.endpoint, timeout=_SECONDS)
        result = exporter.export([])
        exporter.shutdown()
    except (OSError, ValueError) as error:
        return str(error)
    finally:
        logger.removeHandler(reasons)
    if result is SpanExportResult.SUCCESS:
        return ""
    # A complaint about malformed headers would quote them.
    said = (record.getMessage() for record in reasons.buffer if "exporter" in record.name)
    return next(said, "no answer")
