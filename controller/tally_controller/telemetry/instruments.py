"""Counters, gauges and histograms as plain numbers, which only the event loop touches.

The SDK's instruments take locks and hash their attributes on each call, which would cost more than the
events that they count. They also cannot forget a series, or give a counter the name that Argo gives it.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Literal

import msgspec

Kind = Literal["counter", "gauge", "histogram"]
Labels = tuple[tuple[str, str], ...]


class Sample(msgspec.Struct, frozen=True):
    labels: Labels
    value: float
    """Of a histogram, the sum."""
    counts: tuple[int, ...] = ()
    """Of a histogram: the observations in each bucket alone, and last those beyond every bound."""


class Family(msgspec.Struct, frozen=True):
    """One metric at one moment. It shares nothing with its instrument, so another thread may read it."""

    name: str
    kind: Kind
    help: str
    samples: list[Sample]
    bounds: tuple[float, ...] = ()


class Instrument:
    """Each keyword is a label, with its known values. Those start at zero, so that a rate sees the first
    rise."""

    kind: Kind
    bounds: tuple[float, ...] = ()

    def __init__(self, name: str, help: str, **labels: Sequence[str]) -> None:
        self.name = name
        self.help = help
        self.labels = labels
        self._values: dict[tuple[str, ...], float] = dict.fromkeys(product(*labels.values()), 0)

    def read(self) -> Family:
        samples = [
            Sample(tuple(zip(self.labels, key, strict=True)), value, self._counts_of(key))
            for key, value in self._values.items()
        ]
        return Family(self.name, self.kind, self.help, samples, self.bounds)

    def _counts_of(self, key: tuple[str, ...]) -> tuple[int, ...]:
        return ()


class Counter(Instrument):
    kind = "counter"

    def add(self, *labels: str, amount: float = 1) -> None:
        self._values[labels] = self._values.get(labels, 0) + amount

    def reach(self, total: float) -> None:
        """For a count that is kept elsewhere."""
        self._values[()] = total


class Gauge(Instrument):
    kind = "gauge"

    def set(self, value: float, *labels: str) -> None:
        self._values[labels] = value


class Histogram(Instrument):
    kind = "histogram"

    def __init__(self, name: str, help: str, bounds: Iterable[float], **labels: Sequence[str]) -> None:
        super().__init__(name, help, **labels)
        self.bounds = tuple(bounds)
        self._counts = {key: [0] * (len(self.bounds) + 1) for key in self._values}

    def observe(self, value: float, *labels: str) -> None:
        if labels not in self._counts:
            self._counts[labels], self._values[labels] = [0] * (len(self.bounds) + 1), 0
        self._counts[labels][bisect_left(self.bounds, value)] += 1
        self._values[labels] += value

    def _counts_of(self, key: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(self._counts[key])
