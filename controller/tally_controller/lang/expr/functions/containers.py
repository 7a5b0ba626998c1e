"""Built-ins for lists and maps. Go gives a map's keys in any order; here they come sorted."""

from collections.abc import Iterable
from typing import Any

from tally_controller.lang.errors import Fault
from tally_controller.lang.expr.function import Function, describe
from tally_controller.lang.expr.members import member
from tally_controller.lang.expr.operators import as_key, distinct, ordered
from tally_controller.lang.expr.run import Run
from tally_controller.lang.gotext import NilList, sorted_keys


def flatten(values: Iterable[object]) -> list[Any]:
    flat = []
    for value in values:
        if isinstance(value, list):
            flat += flatten(value)
        else:
            flat.append(value)
    return flat


def concat(*lists: list[object]) -> list[object]:
    return [element for elements in lists for element in elements] or NilList()


def values(mapping: dict[object, object]) -> list[object]:
    return [mapping[key] for key in sorted_keys(mapping)]


def _length(value: object) -> int:
    if not isinstance(value, str | bytes | list | dict):
        raise Fault(f"{describe(value)} has no length")
    return len(value)


def _get(run: Run, holder: object, key: object) -> object:
    return member(holder, key, run.budget, lenient=True)


def _take(elements: list[object], count: int) -> list[object]:
    if count < 0:
        raise Fault(f"cannot take {count} elements")
    return elements[:count]


def _from_pairs(pairs: list[object]) -> dict[object, object]:
    mapping: dict[object, object] = {}
    for pair in pairs:
        if not isinstance(pair, list) or len(pair) != 2:
            raise Fault("every element must be a list of a key and a value")
        mapping[as_key(pair[0])] = pair[1]
    return mapping


FUNCTIONS = {
    "len": Function("any", _length, shallow=True),
    "get": Function("run any any", _get, shallow=True),
    "first": Function("run any", lambda run, holder: _get(run, holder, 0), shallow=True),
    "last": Function("run any", lambda run, holder: _get(run, holder, -1), shallow=True),
    "take": Function("list int", _take),
    "reverse": Function("list", lambda elements: elements[::-1]),
    "uniq": Function("list", distinct),
    "concat": Function("list list*", concat),
    "flatten": Function("list", flatten),
    "sort": Function(
        "run list string?", lambda run, keys, order="asc": ordered(keys, keys, order, run.budget)
    ),
    "keys": Function("map", sorted_keys),
    "values": Function("map", values),
    "toPairs": Function("map", lambda mapping: [[key, mapping[key]] for key in sorted_keys(mapping)]),
    "fromPairs": Function("list", _from_pairs),
}
