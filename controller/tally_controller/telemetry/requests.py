"""Counts and times the requests to the Kubernetes API server."""

from collections.abc import Mapping
from time import monotonic

from tally_controller.telemetry import metrics

_VERBS = {"POST": "create", "PUT": "update"}


class Request:
    def __init__(self, method: str, path: str, query: Mapping[str, str]) -> None:
        # /api/VERSION or /apis/GROUP/VERSION, then perhaps namespaces/NAME, then PLURAL[/NAME[/PART]].
        parts = path.split("/")[3 if path.startswith("/api/") else 4 :]
        if len(parts) > 2 and parts[0] == "namespaces":
            del parts[:2]
        self._resource = "/".join(parts[:3:2]) or "discovery"
        if method == "GET" and len(parts) == 1:
            self._verb = "watch" if "watch" in query else "list"
        else:
            self._verb = _VERBS.get(method) or method.lower()
        self._began: float | None = monotonic()

    def ended(self, status: int | None) -> None:
        """Only the first call counts: a watch that breaks off has been answered already."""
        if self._began is not None:
            metrics.API_REQUESTS.add(self._verb, self._resource, str(status or "none"))
            metrics.API_LATENCY.observe(monotonic() - self._began, self._verb, self._resource)
            self._began = None
