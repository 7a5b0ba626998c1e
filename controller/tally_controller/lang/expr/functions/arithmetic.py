"""Built-ins for numbers and bits."""

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from tally_controller.lang.errors import Fault
from tally_controller.lang.expr.function import Function, describe
from tally_controller.lang.expr.functions.containers import flatten
from tally_controller.lang.expr.operators import is_number
from tally_controller.lang.go import numbers


def _numbers(arguments: Iterable[object]) -> list[Any]:
    values = flatten(arguments)
    for value in values:
        if not is_number(value):
            raise Fault(f"expected numbers or lists of them, found {describe(value)}")
    return values


def _extreme(choose: Callable[..., object]) -> Function:
    def extreme(*arguments: object) -> object:
        if len(arguments) == 1 and not isinstance(arguments[0], list):
            return arguments[0]
        return choose(_numbers(arguments), default=None)

    return Function("any any*", extreme)


def _mean(*arguments: object) -> float:
    values = _numbers(arguments)
    # Not `sum`, which newer Pythons make more exact than Go's addition.
    return reduce(operator.add, values, 0.0) / max(len(values), 1)


def _median(*arguments: object) -> float:
    values = sorted(map(float, _numbers(arguments))) or [0.0]
    middle, odd = divmod(len(values), 2)
    return values[middle] if odd else (values[middle - 1] + values[middle]) / 2


def _shift(move: Callable[[int, int], int]) -> Function:
    def shift(number: int, places: int) -> int:
        if places < 0:
            raise Fault(f"cannot shift by {places} places")
        return numbers.wrap(move(number, min(places, 64)))

    return Function("int int", shift)


FUNCTIONS = {
    "abs": Function(
        "number", lambda number: numbers.wrap(abs(number)) if type(number) is int else abs(number)
    ),
    "ceil": Function("number", numbers.ceil),
    "floor": Function("number", numbers.floor),
    "round": Function("number", numbers.round_half_away),
    "max": _extreme(max),
    "min": _extreme(min),
    "mean": Function("any any*", _mean),
    "median": Function("any any*", _median),
    "bitand": Function("int int", operator.and_),
    "bitor": Function("int int", operator.or_),
    "bitxor": Function("int int", operator.xor),
    "bitnand": Function("int int", lambda left, right: left & ~right),
    "bitnot": Function("int", operator.invert),
    "bitshl": _shift(operator.lshift),
    "bitshr": _shift(operator.rshift),
    "bitushr": _shift(lambda number, places: number % 2**64 >> places),
}
