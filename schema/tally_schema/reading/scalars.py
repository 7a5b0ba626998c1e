"""What an unquoted YAML scalar means to kubectl.

Its parser follows neither YAML 1.1 nor 1.2 exactly: `y` and `off` are booleans, `010` is 8, `08` is 8 too and
`1e3` is 1000, while `1:30` and `2026-01-31` stay text. All of it then goes through JSON, where `1.0` is `1`.
"""

import base64
import math
import re
from decimal import Decimal

from tally_schema.problems import quote
from tally_schema.reading.errors import Unreadable

Scalar = str | int | float | bool | None


def _spellings(words: str) -> list[str]:
    return [spelling for word in words.split() for spelling in (word, word.capitalize(), word.upper())]


_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(_spellings("y yes true on"), True),
    **dict.fromkeys(_spellings("n no false off"), False),
    **dict.fromkeys(["", "~", *_spellings("null")]),
}
_NOT_FINITE = re.compile(r"[+-]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[+-]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[+-]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][+-]?[0-9]+)?")
_SEPARATOR = re.compile(r"(?<=[0-9])_(?=[0-9])")
_INTEGERS = range(-(2**63), 2**64)

_CORE_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES: dict[str, tuple[type, ...]] = {
    "int": (int,),
    "float": (int, float),
    "bool": (bool,),
    "null": (type(None),),
}


def unquoted(text: str, line: int) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise Unreadable(f"{text} is a number that JSON cannot hold; put it in quotes", line)
    digits = _SEPARATOR.sub("", text) if text[0] == "." else text.replace("_", "")
    if integer := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if integer["octal"] else 0)
        if whole in _INTEGERS:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(Decimal(repr(number))) if number.is_integer() and abs(number) < 1e21 else number
    return text


def tagged(text: str, tag: str, line: int) -> Scalar:
    """A scalar with an explicit tag, such as `!!str 010`. Tags that mean nothing here leave it as text."""
    name = tag.removeprefix(_CORE_TAG)
    if name == "binary":
        try:
            return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
        except ValueError:
            raise Unreadable("a !!binary value must be base64", line) from None
    if name not in _TAGGED_TYPES:
        return text
    value = unquoted(text, line)
    if type(value) not in _TAGGED_TYPES[name]:
        raise Unreadable(f"{quote(text)} is not a valid !!{name}", line)
    return value
