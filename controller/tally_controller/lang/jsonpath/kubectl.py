"""JSONPath templates in the dialect of `kubectl get -o jsonpath=`: text, with paths in braces.

A path gives all that it finds, separated by spaces. A key that is missing gives nothing, and is no error.
"""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tally_controller.lang.errors import Fault, LangError
from tally_controller.lang.gotext import scalar, to_json
from tally_controller.lang.limits import MAX_NESTING, MAX_PATTERN, check_length

Step = Callable[[list[Any]], Iterable[Any]]

_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_NAME = r"(?:\\.|[^\s.,\[\]$@{}\\])*"
_ACTION = re.compile(rf"""\{{ *(range\b|end\b)?((?:{_QUOTED}|[^}}"'\n])*)\}}""")
_STEP = re.compile(
    rf"""[ $@]+
      | \[\?\( (?P<filter>(?:{_QUOTED}|[^)"'])*) \)\]
      | \[ (?P<subscripts>[^\]]*) \]
      | (?P<descent>\.\.) (?P<sought>\w{_NAME})?
      | \. (?P<name>{_NAME})
      | (?P<literal>{_QUOTED}|true\b|false\b|[+-]?\d{{1,18}}(?:\.\d+)?)""",
    re.VERBOSE,
)
_SLICE = re.compile(r"(-?\d{1,9})?(?:(:)(-?\d{1,9})?(?::(-?\d{1,9})?)?)?")
_COMPARISON = re.compile(r"([^!<>=]+)([!<>=]+)(.+)")
_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'"}


@dataclass
class _Range:
    over: list[Step]
    body: "list[str | list[Step] | _Range]" = field(default_factory=list)


class Template:
    """Making one checks its syntax. Both that and `render` raise `LangError`."""

    def __init__(self, source: str) -> None:
        check_length("a JSONPath", source, MAX_PATTERN)
        open_ranges, position = [_Range([])], 0
        self._whole = open_ranges[0]
        try:
            while (start := source.find("{", position)) >= 0:
                open_ranges[-1].body.append(source[position:start])
                position = start
                if (action := _ACTION.match(source, start)) is None:
                    raise Fault("this { is not closed")
                _place(action[1], _steps(action[2]), open_ranges)
                position = action.end()
        except Fault as fault:
            raise LangError(f"invalid JSONPath: {fault.message}", position, source) from None
        open_ranges[-1].body.append(source[position:])

    def render(self, document: object) -> str:
        try:
            return "".join(_rendered(self._whole, document))
        except Fault as fault:
            raise LangError(fault.message) from None


def _place(keyword: str | None, steps: list[Step], open_ranges: list[_Range]) -> None:
    if keyword == "range":
        if len(open_ranges) > MAX_NESTING:
            raise Fault(f"ranges are nested more than {MAX_NESTING} deep")
        open_ranges[-1].body.append(opened := _Range(steps))
        open_ranges.append(opened)
    elif keyword == "end":
        if len(open_ranges) == 1:
            raise Fault("this {end} has no {range}")
        open_ranges.pop()
    else:
        open_ranges[-1].body.append(steps)


def _rendered(block: _Range, current: object) -> Iterator[str]:
    for value in _follow(block.over, [current]):
        for part in block.body:
            if isinstance(part, _Range):
                yield from _rendered(part, value)
            else:
                yield part if isinstance(part, str) else " ".join(map(_text, _follow(part, [value])))


def _text(value: object) -> str:
    return to_json(value) if value is None or isinstance(value, list | dict) else scalar(value)


def _follow(steps: list[Step], values: list[Any]) -> list[Any]:
    for step in steps:
        values = list(step(values))
    return values


def _steps(path: str) -> list[Step]:
    steps: list[Step] = []
    position = 0
    while position < len(path):
        if (found := _STEP.match(path, position)) is None:
            raise Fault(f"unexpected {path[position]!r}; a path looks like {{.status.conditions[0].type}}")
        position = found.end()
        if found["descent"]:
            steps.append(_containers)
        if (name := found["sought"] or found["name"]) is not None:
            steps.append(_children if name == "*" else partial(_field, name.replace("\\", "")))
        elif found["filter"] is not None:
            steps.append(partial(_filtered, _test(found["filter"])))
        elif found["subscripts"] is not None:
            steps.append(
                partial(_union, [_subscript(each.strip()) for each in found["subscripts"].split(",")])
            )
        elif found["literal"]:
            steps.append(partial(_constant, _literal(found["literal"])))
    return steps


def _subscript(text: str) -> list[Step]:
    if len(text) > 1 and text[0] == text[-1] == "'":
        return _steps(f".{text[1:-1]}")  # So a dot in a key needs its backslash even here.
    if (found := _SLICE.fullmatch(":" if text == "*" else text)) is None:
        raise Fault(f"invalid array index {text}")
    start, stride = int(found[1] or 0), int(found[4] or 1)
    if stride < 1:
        raise Fault("a step must be 1 or more")
    end = (int(found[3]) if found[3] else None) if found[2] else (start + 1 or None)
    return [partial(_slice, start, end, stride)]


def _literal(text: str) -> object:
    if text[0] not in "\"'":
        return text == "true" if text.isalpha() else float(text) if "." in text else int(text)
    try:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES[escape[1]], text[1:-1])
    except KeyError as error:
        raise Fault(f"the escape \\{error.args[0]} is not supported") from None


def _test(text: str) -> Callable[[Any], bool]:
    if (found := _COMPARISON.fullmatch(text)) is None:
        path = _steps(text)
        return lambda element: bool(_follow(path, [element]))
    if found[2] not in _OPERATORS:
        raise Fault(f"a filter has no operator {found[2]}; use one of {' '.join(_OPERATORS)}")
    return partial(_compare, _steps(found[1]), found[2], _steps(found[3]))


def _compare(left: list[Step], symbol: str, right: list[Step], element: object) -> bool:
    match _follow(left, [element]), _follow(right, [element]):
        case ([], _) | (_, []):
            return False
        case [one], [other] if type(one) is type(other) and isinstance(one, str | int | float):
            return bool(_OPERATORS[symbol](one, other))
        case [one], [other]:
            raise Fault(f"a filter cannot compare {to_json(one)[:80]} with {to_json(other)[:80]}")
    raise Fault("a filter can compare only one value with one other")


def _constant(value: object, values: list[Any]) -> list[object]:
    return [value] if isinstance(value, str) else [value] * len(values)


def _field(name: str, values: list[Any]) -> Iterator[object]:
    return (value[name] for value in values if isinstance(value, dict) and name in value)


def _children(values: list[Any]) -> Iterator[object]:
    for value in values:
        if isinstance(value, dict | list):
            yield from value.values() if isinstance(value, dict) else value


def _containers(values: list[Any]) -> Iterator[object]:
    for value in values:
        if children := list(_children([value])):
            yield value
            yield from _containers(children)


def _union(alternatives: list[list[Step]], values: list[Any]) -> Iterator[object]:
    return (found for steps in alternatives for found in _follow(steps, values))


def _filtered(test: Callable[[Any], bool], values: list[Any]) -> Iterator[object]:
    return (element for elements in _lists(values) for element in elements if test(element))


def _slice(start: int, end: int | None, stride: int, values: list[Any]) -> Iterator[object]:
    for elements in _lists(values):
        size = len(elements)
        first, last = (size if at is None else at + size * (at < 0) for at in (start, end))
        if first != last and not 0 <= first < last <= size:
            raise Fault(f"array index out of bounds: the list has {size} elements")
        yield from elements[first:last:stride]


def _lists(values: list[Any]) -> Iterator[list[object]]:
    for value in values:
        if isinstance(value, list):
            yield value
        elif value is not None:
            raise Fault("the path treats as a list something that is not one")
