"""The results as Markdown."""

import statistics

from bench.versus.results import compare
from bench.versus.rows import ROWS

_PREFIXES = {"B": ((1e6, " MB"), (1e3, " KB"), (1, " B")), "s": ((1, " s"), (1e-3, " ms"))}
_VERDICTS = {True: "yes", False: "**no**", None: "unknown"}


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def amount(values, unit):
    """The median, and the range if there were several runs."""
    if not values:
        return ""
    median, prefixes = statistics.median(values), _PREFIXES.get(unit, ((1, unit),))
    size, suffix = next((prefix for prefix in prefixes if median >= prefix[0]), prefixes[-1])
    low, high = number(min(values) / size), number(max(values) / size)
    return f"{number(median / size)}{suffix}" + (f" ({low} to {high})" if low != high else "")


def in_order(measurements):
    return sorted(measurements, key=lambda each: (list(ROWS).index(each.row), each.scale))


def summary(measurements):
    rows = []
    for measurement in in_order(measurements):
        row = ROWS[measurement.row]
        work = row.describe(measurement.scale) + (
            f" (scale {measurement.scale:g})" * (measurement.scale != 1)
        )
        for line in row.lines:
            found = compare(measurement, line)
            if not found.ours and line.ours not in measurement.contenders:
                continue
            targets = [f"{line.times:g}x"] if line.times else []
            targets += [f"at most {amount([line.limit], line.unit)}"] if line.limit else []
            rival = f"{amount(found.theirs, line.unit)}, {found.rival}" if found.rival else ""
            ratio = amount(found.ratios, "x")
            ours = amount(found.ours, line.unit) or "no result"
            rows.append((work, line.label, ours, rival, ratio, ", ".join(targets), _VERDICTS[found.met]))
            work = ""
    measured = {measurement.row for measurement in measurements}
    rows += [
        (row.describe(1), "", "not run", "", "", "", "") for row in ROWS.values() if row.name not in measured
    ]
    return _markdown(("Work", "Figure", "Tallyflow", "Rival", "Ratio", "Target", "Met"), rows)


def details(measurements):
    rows = []
    for measurement in in_order(measurements):
        units = {line.figure: line.unit for line in ROWS[measurement.row].lines}
        work = f"`{measurement.row}` at {measurement.scale:g}"
        for name in measurement.contenders:
            samples = [sample for sample in measurement.samples if sample.contender == name]
            amounts = {
                figure: amount(measurement.values(name, figure), unit) for figure, unit in units.items()
            }
            said = [f"{figure} {text}" for figure, text in amounts.items() if text]
            said += {" ".join(sample.failure.split()): None for sample in samples if sample.failure}
            loads = [load for sample in samples for load in sample.load]
            rows.append((work, name, str(len(samples)), "; ".join(said), f"{min(loads):g} to {max(loads):g}"))
            work = ""
    return _markdown(("Row and scale", "Contender", "Runs", "Figures", "Load average"), rows)


def _markdown(heading, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows))
