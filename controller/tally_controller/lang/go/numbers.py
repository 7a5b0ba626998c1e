"""64-bit integers that wrap, and floats that never raise."""

import math
import re
from decimal import Decimal

MIN_INT = -(2**63)
MAX_INT = 2**63 - 1

_INTEGER = re.compile(r"([-+]?)0*([0-9]{1,19})")
_DECIMAL = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_HEXADECIMAL = re.compile(r"[-+]?0x(?:[0-9a-f]+(?:\.[0-9a-f]*)?|\.[0-9a-f]+)p[-+]?[0-9]{1,5}", re.I | re.A)
_NOT_FINITE = re.compile(r"[-+]?inf(?:inity)?|nan", re.I | re.A)


def wrap(number: int) -> int:
    return number if MIN_INT <= number <= MAX_INT else (number - MIN_INT) % 2**64 + MIN_INT


def truncate(number: float) -> int:
    """A float that no integer can hold becomes the lowest one, as it does on amd64."""
    return int(number) if MIN_INT <= number <= MAX_INT else MIN_INT


def quotient(dividend: int, divisor: int) -> int:
    size = abs(dividend) // abs(divisor)
    return wrap(size if (dividend < 0) == (divisor < 0) else -size)


def remainder(dividend: int, divisor: int) -> int:
    size = abs(dividend) % abs(divisor)
    return -size if dividend < 0 else size


def divide(dividend: float, divisor: float) -> float:
    if divisor != 0:
        return float(dividend) / float(divisor)
    return dividend * math.copysign(math.inf, divisor)


def modulo(dividend: float, divisor: float) -> float:
    return math.nan if divisor == 0 or math.isinf(dividend) else math.fmod(dividend, divisor)


def power(base: float, exponent: float) -> float:
    try:
        result = math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf
    if exponent % 1 != 0 or abs(exponent) > 1024 or not 1e-300 < abs(result) < 1e300:
        return result
    # Go multiplies squares, which can round the last digit otherwise than the C library does.
    product, square = 1.0, float(base)
    for bit in reversed(f"{int(abs(exponent)):b}"):
        product, square = product * square if bit == "1" else product, square * square
    return 1 / product if exponent < 0 else product


def floor(number: float) -> float:
    return math.copysign(math.floor(number), number) if math.isfinite(number) else number


def ceil(number: float) -> float:
    return -floor(-float(number))


def round_half_away(number: float) -> float:
    fraction, whole = math.modf(number)
    return whole + math.copysign(1, number) if abs(fraction) >= 0.5 else whole


def parse_int(text: str) -> int | None:
    match = _INTEGER.fullmatch(text)
    if match is None:
        return None
    number = int(match[1] + match[2])
    return number if MIN_INT <= number <= MAX_INT else None


def parse_float(text: str) -> float | None:
    if _NOT_FINITE.fullmatch(text):
        return float(text)
    try:
        if _HEXADECIMAL.fullmatch(text):
            return float.fromhex(text)
        # Python allows an underscore in the same places as Go: between two digits.
        number = float(text) if _DECIMAL.fullmatch(text.replace("_", "")) else math.inf
    except (OverflowError, ValueError):
        return None
    return number if math.isfinite(number) else None


def shortest(number: float, plain: range) -> str:
    """The fewest digits that read back as `number`, with an exponent unless its exponent is in `plain`."""
    if math.isnan(number):
        return "NaN"
    if math.isinf(number):
        return "+Inf" if number > 0 else "-Inf"
    exact = Decimal(repr(number).removesuffix(".0"))
    if number == 0 or exact.adjusted() in plain:
        return f"{exact:f}"
    digits = "".join(map(str, exact.as_tuple().digits)).rstrip("0")
    mantissa = f"{digits[0]}.{digits[1:]}".rstrip(".")
    return f"{'-' if number < 0 else ''}{mantissa}e{exact.adjusted():+03d}"
