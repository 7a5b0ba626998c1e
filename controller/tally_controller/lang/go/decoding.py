"""JSON, base64 and base32, read as strictly as Go reads them."""

import base64
import binascii
import json
import math
import re
from typing import NoReturn

from tally_controller.lang.errors import Fault, shorten
from tally_controller.lang.go.strings import from_bytes, to_bytes, valid
from tally_controller.lang.limits import MAX_VALUE_NESTING, Budget

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_BASE64 = re.compile(rb"(?:[A-Za-z0-9+/]{4})*+([A-Za-z0-9+/]{0,3})(={0,2})")
_BASE32 = re.compile(rb"(?:[A-Z2-7]{8})*+([A-Z2-7]{0,7})")


class Malformed(Fault):
    """The text is at fault, and no limit. Some of Sprig's functions hide this kind of failure."""


def from_json(text: str, budget: Budget) -> object:
    """Every number becomes a float."""
    budget.make_list(text.count(",") + text.count("[") + text.count("{"))
    try:
        value = json.loads(valid(text), parse_int=_number, parse_float=_number, parse_constant=_constant)
    except json.JSONDecodeError as error:
        raise Malformed(f"{shorten(text, 60)!r} is not JSON: {error.msg} at offset {error.pos}") from None
    except RecursionError:
        raise Fault(f"a value is nested more than {MAX_VALUE_NESTING} levels deep") from None
    if text.count("[") + text.count("{") >= MAX_VALUE_NESTING:
        budget.read(value)
    return _repaired(value) if _SURROGATE_ESCAPE.search(text) else value


def _number(text: str) -> float:
    number = float(text)
    if math.isinf(number):
        raise Malformed(f"the number {shorten(text, 60)} in the JSON is too large")
    return number


def _constant(text: str) -> NoReturn:
    raise Malformed(f"{text} is not JSON")


def _repaired(value: object) -> object:
    if isinstance(value, list):
        return [_repaired(element) for element in value]
    if isinstance(value, dict):
        return {valid(key): _repaired(member) for key, member in value.items()}
    return valid(value) if isinstance(value, str) else value


def from_base64(text: str) -> str:
    data = _without_line_ends(text)
    match = _BASE64.match(data)
    assert match is not None  # every part of the pattern is optional
    digits, padding = len(match[1]), len(match[2])
    if match.end() == len(data) and (digits, padding) in ((0, 0), (2, 2), (3, 1)):
        return from_bytes(base64.b64decode(data))
    if digits and match.end(1) == len(data):
        offset = match.start(1)
    elif (digits, padding) == (2, 1) and match.end() == len(data):
        offset = match.end()
    else:
        offset = match.end(1) + (4 - digits if digits > 1 and digits + padding >= 4 else 0)
    raise Malformed(f"illegal base64 data at input byte {offset}")


def from_base32(text: str) -> str:
    data = _without_line_ends(text)
    try:
        return from_bytes(base64.b32decode(data))
    except binascii.Error:
        match = _BASE32.match(data)
        assert match is not None  # every part of the pattern is optional
        offset = match.start(1) if match.end() == len(data) else match.end()
        raise Malformed(f"illegal base32 data at input byte {offset}") from None


def _without_line_ends(text: str) -> bytes:
    return to_bytes(text).translate(None, b"\r\n")
