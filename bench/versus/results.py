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
    run: int = 0


class Measurement(msgspec.Struct):
    """One row at one scale, in several runs."""

    row: str
    scale: float
    machine: str
    samples: list[Sample]

    def values(self, contender, figure):
        return list(self.by_run(contender, figure).values())

    def by_run(self, contender, figure):
        ran = (sample for sample in self.samples if sample.contender == contender)
        return {sample.run: sample.figures[figure] for sample in ran if figure in sample.figures}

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
    ratios: list[float]
    """One for each run that both were in, as the machine's speed drifts. Above 1, Tallyflow is ahead."""
    failed: bool
    """Tallyflow gave no result in some run."""

    @property
    def ratio(self):
        return statistics.median(self.ratios) if self.ratios else None

    @property
    def met(self):
        """None if what the target is set against was not measured."""
        line = self.line
        if self.failed:
            return False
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
    ours = measurement.by_run(line.ours, line.figure)

    def ratios(name):
        theirs = measurement.by_run(name, line.figure)
        pairs = [(ours[run], theirs[run]) for run in ours if run in theirs]
        return [mine / other if line.more_is_better else other / mine for mine, other in pairs]

    compared = {
        name: found for name in measurement.contenders if name != line.ours and (found := ratios(name))
    }
    rivals = [line.rival] if line.rival else [name for name in compared if name.startswith("argo")] or [BARE]
    rival = min(
        compared.keys() & rivals, key=lambda name: (statistics.median(compared[name]), name), default=None
    )
    failed = any(sample.failure for sample in measurement.samples if sample.contender == line.ours)
    theirs = measurement.values(rival, line.figure)
    return Comparison(line, list(ours.values()), rival, theirs, compared.get(rival, []), failed)
