"""What the operators of `when` do. Every number is a float, and nothing is converted."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from tally_controller.lang.errors import Fault, shorten
from tally_controller.lang.go import numbers
from tally_controller.lang.go.regex import compile_regex
from tally_controller.lang.gotext import scalar
from tally_controller.lang.limits import Budget

Value: TypeAlias = "str | float | bool | list[Value] | None"


def _bitwise(combine: Callable[[int, int], int]) -> Callable[[float, float], float]:
    return lambda left, right: float(combine(numbers.truncate(left), numbers.truncate(right)))


def _unsigned(number: float) -> int:
    return int(number) if 0 <= number < 2**64 else numbers.truncate(number) % 2**64


def _shift(move: Callable[[int, int], int]) -> Callable[[float, float], float]:
    return lambda left, right: float(move(_unsigned(left), min(_unsigned(right), 64)) % 2**64)


_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": numbers.divide,
    "%": numbers.modulo,
    "**": numbers.power,
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _shift(operator.lshift),
    ">>": _shift(operator.rshift),
}
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def prefix(symbol: str, operand: Value) -> Value:
    if symbol == "!" and isinstance(operand, bool):
        return not operand
    if symbol != "!" and isinstance(operand, float):
        return -operand if symbol == "-" else float(~numbers.truncate(operand))
    raise Fault(f"Value '{shorten(scalar(operand))}' cannot be used with the prefix '{symbol}'")


def settled(symbol: str, left: Value) -> bool:
    """Whether the left operand decides, so that the right one is never evaluated."""
    if symbol in ("&&", "?"):
        return left is False
    if symbol in (":", "??"):
        return left is not None
    return symbol == "||" and left is True


def infix(symbol: str, left: Value, right: Value, budget: Budget) -> Value:
    """`a ? b : c` is two operators: `?` gives nothing when `a` is false, and `:` replaces nothing."""
    match symbol:
        case "==" | "!=":
            return _equal(left, right) == (symbol == "==")
        case ":" | "??":
            return right if left is None else left
        case "?":
            _require(bool, "ternary operator", symbol, left)
            return right if left else None
        case "&&" | "||":
            if settled(symbol, left):
                return left
            _require(bool, "logical operator", symbol, left, right)
            return right
        case ",":
            if not isinstance(left, list):
                return [left, right]
            left.append(right)
            return left
        case "+" if isinstance(left, str) or isinstance(right, str):
            joined = scalar(left) + scalar(right)
            budget.keep(joined)
            return joined
        case "in" | "=~" | "!~":
            return _search(symbol, left, right, budget)
    if symbol in _ORDERINGS:
        if type(left) is not type(right) or not isinstance(left, str | float):
            raise _mismatch(left, "comparator", symbol, "number")
        return _ORDERINGS[symbol](left, right)
    if isinstance(left, float) and isinstance(right, float):
        return _ARITHMETIC[symbol](left, right)
    raise _mismatch(right if isinstance(left, float) else left, "modifier", symbol, "number")


def _search(symbol: str, left: Value, right: Value, budget: Budget) -> bool:
    if symbol == "in":
        if not isinstance(right, list):
            raise _mismatch(right, "comparator", symbol, "list of two or more values")
        return any(_equal(left, element) for element in right)
    if not isinstance(left, str) or not isinstance(right, str):
        raise _mismatch(right if isinstance(left, str) else left, "comparator", symbol, "string")
    return compile_regex(right, budget).search(left, budget) == (symbol == "=~")


def _equal(left: Value, right: Value) -> bool:
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    return type(left) is type(right) and left == right


def _require(kind: type, role: str, symbol: str, *operands: Value) -> None:
    for operand in operands:
        if not isinstance(operand, kind):
            raise _mismatch(operand, role, symbol, kind.__name__)


def _mismatch(value: Value, role: str, symbol: str, wanted: str) -> Fault:
    shown = shorten(scalar(value))
    return Fault(f"Value '{shown}' cannot be used with the {role} '{symbol}', it is not a {wanted}")
