"""Where the standard `OTEL_*` variables say that telemetry goes. This imports none of OpenTelemetry."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Literal, TypeVar
from urllib.parse import urlsplit

import msgspec

from tally_schema.errors import BadInput

T = TypeVar("T")
Signal = Literal["traces", "metrics"]

_PROTOCOLS = ("http/protobuf", "grpc")
_PACE: dict[Signal, tuple[str, int]] = {
    "traces": ("OTEL_BSP_SCHEDULE_DELAY", 1000),
    "metrics": ("OTEL_METRIC_EXPORT_INTERVAL", 60_000),
}
_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 10, 86_400_000


class Destination(msgspec.Struct, frozen=True):
    endpoint: str
    grpc: bool
    interval: float
    """Seconds between exports."""


def destination(signal: Signal, environ: Mapping[str, str]) -> Destination | None:
    """None unless an endpoint is named. Unlike the SDK, we never try a default address."""

    def setting(*names: str) -> tuple[str, str]:
        return next(((name, value) for name in names if (value := environ.get(name, "").strip())), ("", ""))

    own, shared = f"OTEL_EXPORTER_OTLP_{signal.upper()}_", "OTEL_EXPORTER_OTLP_"
    source, endpoint = setting(f"{own}ENDPOINT", f"{shared}ENDPOINT")
    variable, exporters = setting(f"OTEL_{signal.upper()}_EXPORTER")
    chosen = {each.strip() for each in (exporters or "otlp").lower().split(",")}
    if setting("OTEL_SDK_DISABLED")[1].lower() == "true" or not endpoint:
        return None
    if not chosen <= {"otlp", "none", *(("prometheus",) if signal == "metrics" else ())}:
        raise BadInput(f"{variable} cannot be {exporters!r}: use otlp or none.")
    if "otlp" not in chosen:
        return None
    variable, protocol = setting(f"{own}PROTOCOL", f"{shared}PROTOCOL")
    if protocol and protocol not in _PROTOCOLS:
        raise BadInput(f"{variable} cannot be {protocol!r}: use {' or '.join(_PROTOCOLS)}.")
    grpc = protocol == "grpc"
    if not grpc and not _is_url(endpoint):
        raise BadInput(f"{source} must be a URL such as http://collector:4318.")
    if not grpc and not source.startswith(own):
        endpoint = f"{endpoint.rstrip('/')}/v1/{signal}"
    variable, default = _PACE[signal]
    pace = setting(variable)[1] or str(default)
    if not (pace.isdecimal() and len(pace) < 10 and _SHORTEST_INTERVAL <= int(pace) <= _LONGEST_INTERVAL):
        raise BadInput(
            f"{variable} cannot be {pace!r}: give {_SHORTEST_INTERVAL} to {_LONGEST_INTERVAL} milliseconds."
        )
    return Destination(endpoint, grpc, int(pace) / 1000)


def wants_values(environ: Mapping[str, str]) -> bool:
    given = environ.get("TALLY_TRACE_VALUES", "").strip().lower()
    if given not in ("", "true", "false"):
        raise BadInput(f"TALLY_TRACE_VALUES cannot be {given!r}: use true or false.")
    return given == "true"


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


async def in_background(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but a collector that hangs holds up neither exit nor the loop's own pool."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=run, name="otlp", daemon=True).start()
    return await asyncio.wrap_future(outcome)
