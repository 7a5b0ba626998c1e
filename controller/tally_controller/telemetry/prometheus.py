"""Prometheus' text format."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from tally_controller.telemetry.instruments import Family, Labels

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_IN_HELP = str.maketrans({"\\": r"\\", "\n": r"\n"})
_IN_LABEL = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def exposition(families: Iterable[Family]) -> bytes:
    return "".join(line for family in families for line in _lines(family)).encode()


def _lines(family: Family) -> Iterator[str]:
    name = family.name
    yield f"# HELP {name} {family.help.translate(_IN_HELP)}\n# TYPE {name} {family.kind}\n"
    bounds = [*map(_number, family.bounds), "+Inf"]
    for sample in family.samples:
        if family.kind != "histogram":
            yield _line(name, sample.labels, sample.value)
            continue
        for bound, count in zip(bounds, accumulate(sample.counts), strict=True):
            yield _line(f"{name}_bucket", (*sample.labels, ("le", bound)), count)
        yield _line(f"{name}_sum", sample.labels, sample.value)
        yield _line(f"{name}_count", sample.labels, sum(sample.counts))


def _line(name: str, labels: Labels, value: float) -> str:
    pairs = ",".join(f'{key}="{text.translate(_IN_LABEL)}"' for key, text in labels)
    return f"{name}{{{pairs}}} {_number(value)}\n" if pairs else f"{name} {_number(value)}\n"


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0").replace("inf", "Inf")
