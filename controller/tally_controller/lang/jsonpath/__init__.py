"""JSONPath in the dialect of Argo's `jsonpath()`.

A path that names one place gives its value, and fails if there is none. One that can name several
gives a list, without the places that do not exist or hold null.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tally_controller.lang.errors import Fault, shorten
from tally_controller.lang.go import numbers, strings
from tally_controller.lang.go.regex import compile_regex
from tally_controller.lang.gotext import scalar
from tally_controller.lang.jsonpath.syntax import (
    Constant,
    Filter,
    Path,
    Pick,
    Range,
    Script,
    Selector,
    Union,
    parse,
)
from tally_controller.lang.limits import Budget

__all__ = ["query"]

_OF_NUMBERS: dict[str, Callable[[Any, Any], object]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": numbers.divide,
    "%": numbers.modulo,
    "**": numbers.power,
}


class _NoMatch(Fault):
    """The document lacks what a step asks for. Unlike a spent budget, a filter or a wildcard forgives it."""


def query(path: str, document: object, budget: Budget) -> object:
    budget.spend(len(path))
    return _Query(document, budget).select(document, parse(path).selectors)


class _Query:
    def __init__(self, root: object, budget: Budget) -> None:
        self._root = root
        self._budget = budget

    def select(self, value: Any, selectors: Sequence[Selector]) -> object:
        self._budget.spend(1)
        if not selectors:
            return value
        selector, rest = selectors[0], selectors[1:]
        match selector:
            case Pick(key):
                return self.select(_pick(value, self._script(key, value)), rest)
            case "length":
                self._budget.read(value if isinstance(value, str) else None)
                return self.select(_length(value), rest)
            case "..":
                return self._descendants(value, rest)
            case Filter(test):
                chosen = [child for child in _children(value) if self._attempt(self._script, test, child)]
            case Union(keys):
                chosen = _union(value, [self._script(key, value) for key in keys])
            case Range(bounds):
                chosen = _range(value, [self._bound(bound, value) for bound in bounds])
            case _:
                return self._each(_children(value), rest)
        # After these, unlike after a wildcard, an index picks from the list that they made.
        following = rest[0].key if rest and isinstance(rest[0], Pick) else None
        if isinstance(following, Constant) and isinstance(following.value, int):
            self._budget.make_list(len(chosen))
            return self.select(chosen, rest)
        return self._each(chosen, rest)

    def _bound(self, script: "Script | None", current: object) -> int | None:
        return None if script is None else _index(self._script(script, current))

    def _each(self, values: list[object], rest: Sequence[Selector]) -> list[object]:
        self._budget.make_list(len(values))
        if not rest:
            return values
        results = [self._attempt(self.select, value, rest) for value in values]
        return [result for result in results if result is not None]

    def _descendants(self, top: object, rest: Sequence[Selector]) -> list[object]:
        found: list[object] = []
        waiting = [top]
        while waiting:
            value = waiting.pop()
            result = self._attempt(self.select, value, rest)
            if rest and isinstance(result, list):
                self._budget.make_list(len(result))
                found += result
            elif result is not None:
                found.append(result)
            if isinstance(value, list | dict):
                waiting += reversed(_children(value))
        return found

    def _attempt(self, step: Callable[..., object], *arguments: object) -> object:
        try:
            return step(*arguments)
        except _NoMatch:
            self._budget.spend(2)
            return None

    def _script(self, script: Script, current: object) -> object:
        self._budget.spend(1)
        if isinstance(script, Constant):
            return script.value
        if isinstance(script, Path):
            return self.select(self._root if script.from_root else current, script.selectors)
        operands = [self._script(operand, current) for operand in script.operands]
        self._budget.read(operands)
        return self._operate(script.operator, operands[0], operands[-1])

    def _operate(self, symbol: str, left: Any, right: Any) -> object:
        match symbol:
            case "!":
                return not _flag(left)
            case "&&" | "||":
                return (all if symbol == "&&" else any)([_flag(left), _flag(right)])
            case "==" | "!=":
                return _same(left, right) == (symbol == "==")
            case "in" | "not in":
                return any(_same(left, child) for child in _children(right)) == (symbol == "in")
            case "=~":
                return compile_regex(scalar(right), self._budget).search(scalar(left), self._budget)
        if not _is_number(left) or not _is_number(right):
            raise _NoMatch(f"{symbol} needs two numbers")
        return _OF_NUMBERS[symbol](float(left), float(right))


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _same(left: object, right: object) -> bool:
    return left == right and _is_number(left) == _is_number(right)


def _flag(value: object) -> bool:
    if value not in (None, True, False):
        raise _NoMatch("expected true or false")
    return bool(value)


def _index(value: Any) -> int:
    if not _is_number(value) or value % 1 != 0:
        raise _NoMatch("an index must be a whole number")
    return int(value)


def _children(value: object) -> list[object]:
    if isinstance(value, dict):
        return [value[key] for key in sorted(value)]
    return _list(value)


def _list(value: object) -> list[object]:
    if not isinstance(value, list):
        raise _NoMatch("the path treats as a list something that is not one")
    return value


def _pick(value: object, key: object) -> object:
    if isinstance(key, str):
        if not isinstance(value, dict) or key not in value:
            raise _NoMatch(f"key {shorten(key)!r} not found")
        return value[key]
    elements, index = _list(value), _index(key)
    if not -len(elements) <= index < len(elements):
        raise _NoMatch(f"index {index} is out of range: the length is {len(elements)}")
    return elements[index]


def _length(value: object) -> object:
    if isinstance(value, dict):
        return value.get("length", len(value))
    return strings.size(value) if isinstance(value, str) else len(_list(value))


def _union(value: object, keys: Sequence[object]) -> list[object]:
    if isinstance(value, dict) and all(isinstance(key, str) for key in keys):
        return [value[key] for key in keys if key in value]
    elements = _list(value)
    return [elements[index] for index in map(_index, keys) if -len(elements) <= index < len(elements)]


def _range(value: object, bounds: Iterable[int | None]) -> list[object]:
    start, end, step = bounds
    if step == 0:
        raise _NoMatch("a range's step cannot be 0")
    # A negative step walks the same span backwards; it does not swap the bounds.
    return _list(value)[start:end][::step]
