"""The built-ins that run an expression for each element: `filter`, `map`, `reduce` and their kin."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from tally_controller.lang.errors import Fault
from tally_controller.lang.expr.operators import as_key, binary, ordered, truth
from tally_controller.lang.limits import Budget


@dataclass(frozen=True, slots=True)
class Elements:
    """A list and the loop's body, which takes an index and the value of `#acc`."""

    values: list[Any]
    body: Callable[[int, object], object]
    budget: Budget

    def results(self) -> list[Any]:
        return [self.body(index, None) for index in range(len(self.values))]

    def where(self, verdict: bool = True, *, backwards: bool = False) -> Iterator[int]:
        """The indexes at which the body gives `verdict`, found no further than they are asked for."""
        indexes = range(len(self.values))[:: -1 if backwards else 1]
        return (index for index in indexes if truth(self.body(index, None)) == verdict)

    def at(self, indexes: Iterator[int]) -> Iterator[object]:
        return (self.values[index] for index in indexes)


class Loop(NamedTuple):
    run: Callable[..., object]
    counts: tuple[int, ...] = (2,)
    pointers: tuple[str, ...] = ("#",)


def _sum(elements: Elements) -> object:
    total: object = 0
    for term in elements.results():
        total = binary("+", term, total, elements.budget)
    return total


def _group(elements: Elements) -> object:
    groups: dict[Hashable, list[object]] = {}
    for key, value in zip(elements.results(), elements.values, strict=True):
        elements.budget.read(key)
        groups.setdefault(as_key(key), []).append(value)
    return groups


def _sort(elements: Elements, order: object = "asc") -> object:
    return ordered(elements.values, elements.results(), order, elements.budget)


def _reduce(elements: Elements, *initial: object) -> object:
    if not initial and not elements.values:
        raise Fault("reduce of an empty list needs an initial value")
    result = initial[0] if initial else elements.values[0]
    for index in range(0 if initial else 1, len(elements.values)):
        result = elements.body(index, result)
    return result


LOOPS = {
    "all": Loop(lambda elements: next(elements.where(False), None) is None),
    "any": Loop(lambda elements: next(elements.where(), None) is not None),
    "none": Loop(lambda elements: next(elements.where(), None) is None),
    "one": Loop(lambda elements: len(list(islice(elements.where(), 2))) == 1),
    "count": Loop(lambda elements: len(list(elements.where())), (1, 2)),
    "filter": Loop(lambda elements: list(elements.at(elements.where()))),
    "find": Loop(lambda elements: next(elements.at(elements.where()), None)),
    "findIndex": Loop(lambda elements: next(elements.where(), None)),
    "findLast": Loop(lambda elements: next(elements.at(elements.where(backwards=True)), None)),
    "findLastIndex": Loop(lambda elements: next(elements.where(backwards=True), None)),
    "map": Loop(Elements.results, pointers=("#", "#index")),
    "sum": Loop(_sum, (1, 2)),
    "groupBy": Loop(_group),
    "sortBy": Loop(_sort, (2, 3)),
    "reduce": Loop(_reduce, (2, 3), ("#", "#index", "#acc")),
}
