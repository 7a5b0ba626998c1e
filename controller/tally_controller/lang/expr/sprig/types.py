"""Sprig's conversions, defaults and reflection. What cannot be made a number becomes zero."""

import re
from typing import NoReturn

from tally_controller.lang.errors import Fault, shorten
from tally_controller.lang.expr.function import Function
from tally_controller.lang.expr.operators import fingerprint
from tally_controller.lang.go import numbers, strings
from tally_controller.lang.go.time import Duration, Month, Time, Weekday, Zone
from tally_controller.lang.gotext import scalar, type_name

_WITH_DECIMALS = re.compile(r"([-+]?[0-9]*)\.[0-9]*")
_GO_INTEGER = re.compile(r"([-+]?)(0[xob]_?|0_?(?=.)|)([0-9a-f][0-9a-f_]{0,127})", re.A | re.I)
_OCTAL = re.compile(r"[-+]?[0-7]{1,128}")
_KINDS: dict[type, str] = {
    type(None): "invalid",
    Time: "struct",
    Zone: "ptr",
    Duration: "int64",
    Month: "int",
    Weekday: "int",
}


def to_int(value: object) -> int:
    """Text is read as Go source is, so `010` is 8 and `08` is nothing. Its decimals are dropped."""
    if isinstance(value, int | float):
        return numbers.truncate(value)
    if not isinstance(value, str):
        return 0
    decimals = _WITH_DECIMALS.fullmatch(value)
    match = _GO_INTEGER.fullmatch(decimals[1] if decimals else value)
    if match is None:
        return 0
    base = {"": 10, "0x": 16, "0b": 2}.get(match[2].lower().rstrip("_"), 8)
    try:
        return _if_it_fits(int(match[1] + match[3], base))
    except ValueError:
        return 0


def _if_it_fits(number: int) -> int:
    return number if numbers.wrap(number) == number else 0


def to_float(value: object) -> float:
    if isinstance(value, int | float):
        return float(value)
    return (numbers.parse_float(value) if isinstance(value, str) else None) or 0.0


def to_string(value: object) -> str:
    return strings.from_bytes(value) if isinstance(value, bytes) else scalar(value)


def to_strings(value: object) -> list[str]:
    elements = value if isinstance(value, list) else [value]
    return [to_string(element) for element in elements if element is not None]


def _atoi(text: str) -> int:
    if (number := numbers.parse_int(text)) is not None:
        return number
    if re.fullmatch("[-+]?[0-9]+", text):
        return numbers.MIN_INT if text[0] == "-" else numbers.MAX_INT
    return 0


def _from_octal(value: object) -> int:
    text = scalar(value)
    return _if_it_fits(int(text, 8)) if _OCTAL.fullmatch(text) else 0


def _kind(value: object) -> str:
    if isinstance(value, list | bytes | dict):
        return "map" if isinstance(value, dict) else "slice"
    return _KINDS.get(type(value)) or type_name(value)


def _deep_copy(value: object) -> object:
    if isinstance(value, dict):
        return type(value)({key: _deep_copy(member) for key, member in value.items()})
    return type(value)(map(_deep_copy, value)) if isinstance(value, list) else value


def _deep_equal(left: object, right: object) -> bool:
    return fingerprint(left, exact=True) == fingerprint(right, exact=True)


def _fail(message: str) -> NoReturn:
    raise Fault(shorten(message))


# Sprig calls empty just what Python calls false.
FUNCTIONS = {
    "int": Function("any", to_int),
    "int64": Function("any", to_int),
    "float64": Function("any", to_float),
    "atoi": Function("string", _atoi),
    "toDecimal": Function("any", _from_octal),
    "toString": Function("any", to_string),
    "toStrings": Function("any", to_strings),
    "default": Function("any any*", lambda default, given=None, *_: given or default, shallow=True),
    "empty": Function("any", lambda value: not value, shallow=True),
    "coalesce": Function("any*", lambda *values: next(filter(None, values), None), shallow=True),
    "all": Function("any*", lambda *values: all(values), shallow=True),
    "any": Function("any*", lambda *values: any(values), shallow=True),
    "ternary": Function("any any bool", lambda yes, no, holds: yes if holds else no, shallow=True),
    "fail": Function("string", _fail),
    "typeOf": Function("any", type_name, shallow=True),
    "typeIs": Function("string any", lambda name, value: type_name(value) == name, shallow=True),
    "typeIsLike": Function("string any", lambda name, value: type_name(value) in (name, f"*{name}")),
    "kindOf": Function("any", _kind, shallow=True),
    "kindIs": Function("string any", lambda name, value: _kind(value) == name, shallow=True),
    "deepEqual": Function("any any", _deep_equal),
    "deepCopy": Function("any", _deep_copy),
}
