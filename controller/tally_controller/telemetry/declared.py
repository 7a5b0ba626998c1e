"""Holds the series of the metrics that manifests declare, within limits."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

import msgspec

from tally_controller.engine.metrics import Reading
from tally_controller.telemetry.instruments import Family, Kind, Labels, Sample
from tally_controller.telemetry.metrics import DECLARED_ERRORS

PREFIX = "argo_workflows_"
MOST_SERIES = 10_000
"""In all. A histogram counts as Prometheus counts it: one for each bucket, and three more."""
MOST_LABEL_SETS = 1000
"""Of one metric, so that one careless label cannot crowd out the other metrics."""
IDLE = timedelta(hours=1)
"""When a limit is reached, the series that have not changed for this long make room."""

_PRUNE_EVERY = timedelta(minutes=1)
_HISTOGRAM_PARTS = ("_bucket", "_sum", "_count")


class Dropped(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class _Series(msgspec.Struct):
    changed_at: datetime
    counts: list[int]
    value: float = 0
    ticking: bool = False


class _Metric(msgspec.Struct):
    """The first reading fixes its kind, help and buckets."""

    kind: Kind
    help: str
    buckets: tuple[float, ...]
    series: dict[Labels, _Series] = {}

    @property
    def weight(self) -> int:
        return len(self.buckets) + 3 if self.kind == "histogram" else 1


class Declared:
    def __init__(self) -> None:
        self._metrics: dict[str, _Metric] = {}
        self._pruned_at: datetime | None = None
        self._ticking: list[tuple[str, Labels]] = []
        self.size = 0

    def record(self, reading: Reading, now: datetime) -> None:
        metric = self._metrics.get(reading.name) or _Metric(reading.kind, reading.help, reading.buckets)
        self._require_fit(reading, metric)
        series = metric.series.get(reading.labels)
        if series is None:
            self._require_room(metric, now)
            counts = [0] * (len(metric.buckets) + 1) if metric.kind == "histogram" else []
            series = metric.series[reading.labels] = _Series(now, counts)
            self._metrics[reading.name] = metric
            self.size += metric.weight
        series.changed_at, series.ticking = now, reading.since is not None
        series.value = reading.value if reading.replaces else series.value + reading.value
        if series.counts:
            series.counts[bisect_left(metric.buckets, reading.value)] += 1

    def tick(self, running: Iterable[Reading], now: datetime) -> None:
        """Show these real-time gauges, in place of those that were running. One whose workflow has moved to
        another replica is thus gone."""
        for name, labels in self._ticking:
            if (
                name in self._metrics
                and (series := self._metrics[name].series.get(labels))
                and series.ticking
            ):
                self._drop(name, labels)
        self._ticking = []
        for reading in running:
            assert reading.since is not None
            seconds = max(0.0, (now - reading.since).total_seconds())
            try:
                self.record(msgspec.structs.replace(reading, value=seconds), now)
            except Dropped as dropped:
                DECLARED_ERRORS.add(dropped.reason)
            else:
                self._ticking.append((reading.name, reading.labels))

    def read(self) -> Iterator[Family]:
        for name, metric in self._metrics.items():
            samples = [
                Sample(labels, each.value, tuple(each.counts)) for labels, each in metric.series.items()
            ]
            yield Family(PREFIX + name, metric.kind, metric.help, samples, metric.buckets)

    def _require_fit(self, reading: Reading, metric: _Metric) -> None:
        if (metric.kind, metric.buckets) != (reading.kind, reading.buckets):
            shape = "histogram with other buckets" if metric.kind == reading.kind else metric.kind
            raise Dropped("conflict", f"it is already a {shape}")
        if not metric.series:
            for part in _HISTOGRAM_PARTS:
                whole = self._metrics.get(reading.name.removesuffix(part))
                if (whole and whole.kind == "histogram") or (
                    metric.kind == "histogram" and reading.name + part in self._metrics
                ):
                    raise Dropped("conflict", f"its name clashes with a histogram's {part} series")

    def _require_room(self, metric: _Metric, now: datetime) -> None:
        def full() -> bool:
            return len(metric.series) >= MOST_LABEL_SETS or self.size + metric.weight > MOST_SERIES

        if full() and (self._pruned_at is None or now - self._pruned_at >= _PRUNE_EVERY):
            self._prune(now)
        if full():
            limits = f"{MOST_LABEL_SETS} sets of labels for a metric, and {MOST_SERIES} series in all"
            raise Dropped("limit", f"there is no room for its labels: the limits are {limits}")

    def _prune(self, now: datetime) -> None:
        self._pruned_at = now
        for name, metric in list(self._metrics.items()):
            for labels in [labels for labels, each in metric.series.items() if now - each.changed_at >= IDLE]:
                self._drop(name, labels)

    def _drop(self, name: str, labels: Labels) -> None:
        metric = self._metrics[name]
        del metric.series[labels]
        self.size -= metric.weight
        if not metric.series:
            del self._metrics[name]


DECLARED = Declared()
