"""What was measured, as it is kept in JSON, and the comparisons that follow from it."""

import statistics
from dataclasses import dataclass

import msgspec

from bench.versus.row import BARE, Line


class Sample(msgspec.Struct, omit_defaults=True):
    contender: str
    load: tuple[float, float]
    """The machine's load average, before and after."""
    figures: dict[str, float] = {}
    details: dict = {}
    failure: str = ""


class Measurement(msgspec.Struct):
    """One row at one scale, on one API server."""

    row: str
    scale: float
    machine: str
    samples: list[Sample]

    def values(self, contender, figure):
        ran = (sample.figures for sample in self.samples if sample.contender == contender)
        return [figures[figure] for figures in ran if figure in figures]

    @property
    def contenders(self):
        return list(dict.fromkeys(sample.contender for sample in self.samples))


def load(path):
    return msgspec.json.decode(path.read_bytes(), type=list[Measurement]) if path.exists() else []


def record(path, measurement):
    """It takes the place of an earlier one of the same row and scale."""
    kept = {(each.row, each.scale): each for each in [*load(path), measurement]}
    path.write_bytes(msgspec.json.format(msgspec.json.encode(list(kept.values())), indent=1) + b"\n")


@dataclass(frozen=True)
class Comparison:
    line: Line
    ours: list[float]
    rival: str | None
    theirs: list[float]

    @property
    def ratio(self):
        """Of the medians. Above 1, Tallyflow is ahead."""
        if not (self.ours and self.theirs):
            return None
        ours, theirs = statistics.median(self.ours), statistics.median(self.theirs)
        return ours / theirs if self.line.more_is_better else theirs / ours

    @property
    def met(self):
        """None if what the target is set against was not measured."""
        line = self.line
        if not self.ours:
            return None
        if line.limit is not None and statistics.median(self.ours) > line.limit:
            return False
        if line.times is None:
            return True
        if self.ratio is None or (self.rival == BARE and line.rival != BARE):
            return None
        return self.ratio >= line.times


def compare(measurement, line):
    """With Argo's best setting for the figure, or with the bare API server where Argo gave none."""
    values = {
        name: found for name in measurement.contenders if (found := measurement.values(name, line.figure))
    }
    rivals = [line.rival] if line.rival else [name for name in values if name.startswith("argo")] or [BARE]
    best = max if line.more_is_better else min
    rival = best(values.keys() & rivals, key=lambda name: statistics.median(values[name]), default=None)
    return Comparison(line, values.get(line.ours, []), rival, values.get(rival, []))
