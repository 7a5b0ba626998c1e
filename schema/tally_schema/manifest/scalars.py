"""The scalar shapes: which values each takes, and what to say about the others."""

import math
import re
from collections.abc import Callable
from decimal import Decimal

from tally_schema.problems import quote

_QUANTITY = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?", re.ASCII)
_INT64 = range(-(2**63), 2**63)


def _string(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _boolean(value: object) -> bool | None:
    return value if isinstance(value, bool) else None


def _integer(value: object) -> int | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and value in _INT64 else None


def _number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        return value if math.isfinite(value) else None
    except OverflowError:
        return None


def _int_or_string(value: object) -> int | str | None:
    return value if isinstance(value, str) else _integer(value)


def _text(value: object) -> str | None:
    """As in Argo, a number goes through a 64-bit float and comes out with no exponent: `1.0` is "1"."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    number = _number(value)
    return None if number is None else f"{Decimal(repr(float(number))):f}".removesuffix(".0")


def _quantity(value: object) -> str | None:
    text = _text(value)
    return text.strip() if text is not None and _QUANTITY.fullmatch(text.strip()) else None


# Each reader gives the value in its normal form, or None when the value does not have that shape.
READERS: dict[str, Callable[[object], object]] = {
    "string": _string,
    "boolean": _boolean,
    "integer": _integer,
    "number": _number,
    "int-or-string": _int_or_string,
    "text": _text,
    "quantity": _quantity,
}

_EXPECTED = {
    "string": "a string",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "int-or-string": "a whole number or a string",
    "text": "a string",
    "quantity": "a quantity such as 500m, 2 or 1Gi",
}


def mismatch(shape: str, value: object) -> str:
    """Says what was expected and what was found and, for the usual slips, what to do."""
    expected = _EXPECTED.get(shape) or ("a list" if shape[0] == "[" else "a mapping")
    return f"expected {expected}, got {describe(value)}{_advice(shape, value)}"


def describe(value: object) -> str:
    match value:
        case None:
            return "nothing"
        case bool():
            return f"the boolean {quote(value)}"
        case int() if value not in _INT64:
            return "a number that does not fit in 64 bits"
        case int() | float():
            return f"the number {value}"
        case str():
            return f"the string {quote(value)}"
        case list():
            return "a list"
        case dict():
            return "a mapping"
        case _:
            return f"a {type(value).__name__}"


def _advice(shape: str, value: object) -> str:
    if shape == "string" and isinstance(value, bool):
        return "; put it in quotes (YAML also reads y, n, yes, no, on and off as booleans)"
    if shape == "text" or (shape == "string" and isinstance(value, int | float)):
        return "; put it in quotes"
    if shape in READERS and isinstance(value, str) and "{{" in value:
        return "; this field cannot hold a {{tag}} (for a field of a pod, use podSpecPatch)"
    if shape in ("integer", "number") and isinstance(value, str) and value.isdecimal():
        return "; remove the quotes"
    if shape == "boolean" and value in ("true", "false"):
        return "; remove the quotes"
    if shape == "[WorkflowStep]" and isinstance(value, dict):
        return "; steps are a list of lists, so start each group with two dashes (- - name: ...)"
    return ""
