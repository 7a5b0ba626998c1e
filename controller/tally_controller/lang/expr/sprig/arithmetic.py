"""Sprig's arithmetic. Every argument is converted, so text that holds a number will do."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import reduce

from tally_controller.lang.errors import Fault
from tally_controller.lang.expr.function import Function
from tally_controller.lang.expr.run import Run
from tally_controller.lang.expr.sprig.types import to_float, to_int
from tally_controller.lang.go import numbers

_QUOTIENT_SCALE = 10**16


def _integers(signature: str, combine: Callable[[int, int], int], *start: int) -> Function:
    def fold(*values: object) -> int:
        try:
            return reduce(lambda left, right: numbers.wrap(combine(left, right)), map(to_int, values), *start)
        except ZeroDivisionError:
            raise Fault("integer divide by zero") from None

    return Function(signature, fold)


def _decimals(signature: str, combine: Callable[[Fraction, Fraction], Fraction], *start: int) -> Function:
    """Works on the numbers as they are written, so that 0.1 and 0.2 make 0.3."""

    def fold(run: Run, *values: object) -> float:
        total, *others = [_as_written(to_float(value)) for value in (*start, *values)]
        for other in others:
            total = combine(total, other)
            run.budget.spend(10 + (total.numerator.bit_length() + total.denominator.bit_length()) / 16)
        try:
            return float(total)
        except OverflowError:
            return math.inf if total > 0 else -math.inf

    return Function(f"run {signature}", fold)


def _as_written(number: float) -> Fraction:
    if not math.isfinite(number):
        raise Fault("every argument must be a finite number")
    return Fraction(repr(number))


def _divide(dividend: Fraction, divisor: Fraction) -> Fraction:
    if divisor == 0:
        raise Fault("division by zero")
    exact = dividend / divisor
    size = Fraction(math.floor(abs(exact) * _QUOTIENT_SCALE + Fraction(1, 2)), _QUOTIENT_SCALE)
    return -size if exact < 0 else size


def _round(value: object, places: int, threshold: float = 0.5, *_: float) -> float:
    scale = numbers.power(10, places)
    scaled = to_float(value) * scale
    rounded = numbers.ceil(scaled) if math.modf(scaled)[0] >= threshold else numbers.floor(scaled)
    return numbers.divide(rounded, scale)


def _until(run: Run, start: int, stop: int, step: int) -> list[int]:
    if step == 0:
        return []
    run.budget.make_list((stop - start) // step)
    return list(range(start, stop, step))


def _seq(run: Run, *bounds: int) -> str:
    """Like the shell's: `last`, `first last` or `first step last`."""
    if not 1 <= len(bounds) <= 3:
        return ""
    first, last = bounds[0] if len(bounds) > 1 else 1, bounds[-1]
    direction = -1 if last < first else 1
    return " ".join(
        map(str, _until(run, first, last + direction, bounds[1] if len(bounds) == 3 else direction))
    )


FUNCTIONS = {
    "add": _integers("any*", operator.add, 0),
    "add1": _integers("any", operator.add, 1),
    "sub": _integers("any any", operator.sub),
    "mul": _integers("any any*", operator.mul),
    "div": _integers("any any", numbers.quotient),
    "mod": _integers("any any", numbers.remainder),
    "max": _integers("any any*", max),
    "biggest": _integers("any any*", max),
    "min": _integers("any any*", min),
    "addf": _decimals("any*", operator.add, 0),
    "add1f": _decimals("any", operator.add, 1),
    "subf": _decimals("any any*", operator.sub),
    "mulf": _decimals("any any*", operator.mul),
    "divf": _decimals("any any*", _divide),
    "maxf": Function("any any*", lambda *values: max(map(to_float, values))),
    "minf": Function("any any*", lambda *values: min(map(to_float, values))),
    "floor": Function("any", lambda value: numbers.floor(to_float(value))),
    "ceil": Function("any", lambda value: numbers.ceil(to_float(value))),
    "round": Function("any int number*", _round),
    "until": Function("run int", lambda run, count: _until(run, 0, count, -1 if count < 0 else 1)),
    "untilStep": Function("run int int int", _until),
    "seq": Function("run int*", _seq),
}
