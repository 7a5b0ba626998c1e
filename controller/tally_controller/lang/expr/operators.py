"""What expr's operators do. Nothing is converted, except that an integer meets a float as a float."""

import operator
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from tally_controller.lang.errors import Fault
from tally_controller.lang.expr.function import describe
from tally_controller.lang.go import numbers, strings
from tally_controller.lang.go.regex import compile_regex
from tally_controller.lang.go.time import Duration, Time
from tally_controller.lang.gotext import NilList
from tally_controller.lang.limits import Budget

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "contains": operator.contains,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
}


def is_number(value: object) -> bool:
    return type(value) is int or type(value) is float


def is_nil(value: object) -> bool:
    return value is None or type(value) is NilList


def truth(value: object) -> bool:
    if not isinstance(value, bool):
        raise Fault(f"expected true or false, found {describe(value)}")
    return value


def unary(symbol: str, operand: Any) -> object:
    if symbol == "!":
        return not truth(operand)
    if symbol == "+":
        return operand
    if not is_number(operand):
        raise Fault(f"cannot negate {describe(operand)}")
    return numbers.wrap(-operand) if isinstance(operand, int) else -operand


def binary(symbol: str, left: Any, right: Any, budget: Budget) -> object:
    if symbol == "in":
        return _is_in(left, right, budget)
    if is_number(left) and is_number(right):
        return _of_numbers(symbol, left, right, budget)
    budget.read(left)
    budget.read(right)
    if symbol in ("==", "!="):
        return (fingerprint(left) == fingerprint(right)) == (symbol == "==")
    if symbol in _ORDERINGS and type(left) is type(right) and isinstance(left, str | Time | Duration):
        return _ORDERINGS[symbol](left, right)
    if symbol == "matches" or symbol in _TEXT_TESTS:
        return _of_texts(symbol, left, right, budget)
    if symbol == "+" and isinstance(left, str) and isinstance(right, str):
        budget.keep(joined := left + right)
        return joined
    return _of_times(symbol, left, right)


def _of_numbers(symbol: str, left: Any, right: Any, budget: Budget) -> object:
    whole = isinstance(left, int) and isinstance(right, int)
    if not whole:
        left, right = float(left), float(right)
    if symbol in _ARITHMETIC:
        result = _ARITHMETIC[symbol](left, right)
        return numbers.wrap(result) if whole else result
    if symbol in _ORDERINGS:
        return _ORDERINGS[symbol](left, right)
    match symbol:
        case "==" | "!=":
            return bool(left == right) == (symbol == "==")
        case "/":
            return numbers.divide(left, right)
        case "**":
            return numbers.power(left, right)
        case "%" if whole:
            if right == 0:
                raise Fault("integer divide by zero")
            return numbers.remainder(left, right)
        case "..":
            first, last = numbers.truncate(left), numbers.truncate(right)
            budget.make_list(last - first + 1)
            return list(range(first, last + 1))
    raise _mismatch(symbol, left, right)


def _of_texts(symbol: str, left: object, right: object, budget: Budget) -> bool:
    if is_nil(left) or is_nil(right):
        return False
    if symbol == "matches" and isinstance(left, bytes):
        left = strings.from_bytes(left)
    if not isinstance(left, str) or not isinstance(right, str):
        raise _mismatch(symbol, left, right)
    if symbol == "matches":
        return compile_regex(right, budget).search(left, budget)
    return _TEXT_TESTS[symbol](left, right)


def _of_times(symbol: str, left: Any, right: Any) -> object:
    match left, symbol, right:
        case Time(), "-", Time():
            return between(right, left)
        case (Time(), "+" | "-", Duration()):
            return Time(_ARITHMETIC[symbol](left.nanoseconds, right), left.zone)
        case Duration(), "+", Time():
            return Time(right.nanoseconds + left, right.zone)
        case Duration(), "+" | "-" | "*", Duration():
            return Duration(numbers.wrap(_ARITHMETIC[symbol](left, right)))
    if symbol == "*" and {type(left), type(right)} == {Duration, int}:
        return Duration(numbers.wrap(left * right))
    if symbol == "*" and {type(left), type(right)} == {Duration, float}:
        return left * right
    raise _mismatch(symbol, left, right)


def _is_in(needle: object, haystack: object, budget: Budget) -> bool:
    budget.read(needle)
    if isinstance(haystack, dict):
        return as_key(needle) in haystack
    if isinstance(haystack, list):
        budget.read(haystack)
        return (
            needle in haystack
            if isinstance(needle, str)
            else fingerprint(needle) in map(fingerprint, haystack)
        )
    if haystack is None:
        return False
    raise _mismatch("in", needle, haystack)


def _mismatch(symbol: str, left: object, right: object) -> Fault:
    message = f"invalid operation: {describe(left)} {symbol} {describe(right)}"
    if any(isinstance(text, str) and is_number(number) for text, number in ((left, right), (right, left))):
        message += "; convert one side with asInt, asFloat or string"
    return Fault(message)


def between(start: Time, end: Time) -> Duration:
    return Duration(min(max(end.nanoseconds - start.nanoseconds, numbers.MIN_INT), numbers.MAX_INT))


def as_key(value: object) -> Hashable:
    if isinstance(value, list | dict):
        raise Fault(f"{describe(value)} cannot be a key")
    return value


def fingerprint(value: Any, *, exact: bool = False) -> Hashable:
    """Equal for equal values, and hashable. 1 equals 1.0 unless `exact`, as it always is inside a map."""
    if isinstance(value, dict):
        return frozenset([(key, fingerprint(member, exact=True)) for key, member in value.items()])
    if not exact and is_nil(value):
        return None
    if isinstance(value, list):
        return list, tuple([fingerprint(element, exact=exact) for element in value])
    kind: object = float if is_number(value) and not exact else type(value)
    return kind, value


def distinct(values: Iterable[object], *, exact: bool = False) -> list[object]:
    first_seen: dict[Hashable, object] = {}
    for value in values:
        first_seen.setdefault(fingerprint(value, exact=exact), value)
    return list(first_seen.values())


def ordered(values: list[Any], keys: list[Any], order: object, budget: Budget) -> list[Any]:
    """`values` in the order of their `keys`. Ties keep their places."""
    if order not in ("asc", "desc"):
        raise Fault(f"the order must be 'asc' or 'desc', not {describe(order)}")
    budget.read(keys)
    for key in keys[1:]:
        binary("<", keys[0], key, budget)  # raises for keys that cannot be compared
    return [
        values[index] for index in sorted(range(len(keys)), key=keys.__getitem__, reverse=order == "desc")
    ]
