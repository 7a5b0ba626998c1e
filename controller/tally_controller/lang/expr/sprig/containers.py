"""Sprig's lists and dictionaries. As in Sprig, `set`, `unset` and the merges change their first argument."""

from typing import Any

from tally_controller.lang.errors import Fault
from tally_controller.lang.expr.function import Function, describe
from tally_controller.lang.expr.functions.containers import concat, values
from tally_controller.lang.expr.operators import distinct, fingerprint
from tally_controller.lang.expr.run import Run
from tally_controller.lang.expr.sprig.types import to_int, to_string, to_strings
from tally_controller.lang.gotext import NilList, sorted_keys
from tally_controller.lang.limits import MAX_VALUE_NESTING

_Map = dict[str, Any]


def _without(elements: list[object], *unwanted: object) -> list[object]:
    prints = {fingerprint(value, exact=True) for value in unwanted}
    return [element for element in elements if fingerprint(element, exact=True) not in prints]


def _has(needle: object, elements: object) -> bool:
    if elements is None:
        return False
    if not isinstance(elements, list):
        raise Fault(f"argument 2 must be of type list, not {describe(elements)}")
    return len(_without(elements, needle)) < len(elements)


def _slice(elements: list[object], *bounds: object) -> list[object] | None:
    if not elements:
        return None
    start = to_int(bounds[0]) if bounds else 0
    end = to_int(bounds[1]) if len(bounds) > 1 else len(elements)
    if not 0 <= start <= end <= len(elements):
        raise Fault(f"{start} to {end} is out of range: the length is {len(elements)}")
    return elements[start:end]


def _chunk(size: int, elements: list[object]) -> list[list[object]]:
    if size < 1:
        raise Fault(f"the size cannot be {size}")
    return [elements[start : start + size] for start in range(0, len(elements), size)]


def _sort_as_text(value: object) -> list[str]:
    return sorted(to_strings(value)) if isinstance(value, list) else [to_string(value)]


def _dict(*keys_and_values: object) -> _Map:
    return dict(zip(map(to_string, keys_and_values[::2]), (*keys_and_values[1::2], ""), strict=False))


def _set(mapping: _Map, key: str, value: object) -> _Map:
    mapping[key] = value
    return mapping


def _unset(mapping: _Map, key: str) -> _Map:
    mapping.pop(key, None)
    return mapping


def _omit(mapping: _Map, *keys: str) -> _Map:
    return {key: mapping[key] for key in mapping.keys() - keys}


def _dig(*arguments: Any) -> object:
    *keys, default, value = arguments
    for key in keys:
        if not isinstance(value, dict) or not isinstance(key, str):
            raise Fault(f"cannot fetch {describe(key)} from {describe(value)}")
        if key not in value:
            return default
        value = value[key]
    return value


def _merger(*, overwrite: bool) -> Function:
    def merge(run: Run, target: _Map, *sources: _Map, depth: int = 0) -> _Map:
        # Merging maps that hold each other can make them deeper as it goes.
        if depth >= MAX_VALUE_NESTING:
            raise Fault(f"a value is nested more than {MAX_VALUE_NESTING} levels deep")
        for source in sources:
            run.budget.spend(len(source))
            for key, value in list(source.items()):
                present = target.get(key)
                if isinstance(present, dict) and present and isinstance(value, dict):
                    merge(run, present, value, depth=depth + 1)
                elif overwrite or (value is not None and not present):
                    target[key] = value
        return target

    return Function("run map map*", merge)


_LIST = Function("any*", lambda *elements: list(elements), shallow=True)
_APPEND = Function("list any", lambda elements, value: [*elements, value])

FUNCTIONS = {
    "list": _LIST,
    "tuple": _LIST,
    "append": _APPEND,
    "push": _APPEND,
    "prepend": Function("list any", lambda elements, value: [value, *elements]),
    "first": Function("list", lambda elements: elements[0] if elements else None, shallow=True),
    "last": Function("list", lambda elements: elements[-1] if elements else None, shallow=True),
    "rest": Function("list", lambda elements: elements[1:] if elements else NilList()),
    "initial": Function("list", lambda elements: elements[:-1] if elements else NilList()),
    "reverse": Function("list", lambda elements: elements[::-1]),
    "uniq": Function("list", lambda elements: distinct(elements, exact=True)),
    "compact": Function("list", lambda elements: list(filter(None, elements))),
    "without": Function("list any*", _without),
    "has": Function("any any", _has),
    "slice": Function("list any*", _slice),
    "chunk": Function("int list", _chunk),
    "concat": Function("list*", concat),
    "sortAlpha": Function("any", _sort_as_text),
    "dict": Function("any*", _dict),
    "get": Function("map string", lambda mapping, key: mapping.get(key, ""), shallow=True),
    "hasKey": Function("map string", lambda mapping, key: key in mapping, shallow=True),
    "set": Function("map string any", _set, shallow=True),
    "unset": Function("map string", _unset, shallow=True),
    "dig": Function("any any any any*", _dig, shallow=True),
    "pluck": Function("string map*", lambda key, *maps: [mapping[key] for mapping in maps if key in mapping]),
    "keys": Function("map*", lambda *maps: [key for mapping in maps for key in sorted_keys(mapping)]),
    "values": Function("map", values),
    "pick": Function(
        "map string*", lambda mapping, *keys: {key: mapping[key] for key in keys if key in mapping}
    ),
    "omit": Function("map string*", _omit),
    "merge": _merger(overwrite=False),
    "mergeOverwrite": _merger(overwrite=True),
}
