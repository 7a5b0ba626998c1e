"""Values spelled as Go spells them, because those spellings end up in users' parameters."""

import json
import math
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from tally_controller.lang.errors import LangError, shorten
from tally_controller.lang.go import layouts, numbers, strings
from tally_controller.lang.go.time import Duration, Month, Time, Weekday, Zone
from tally_controller.lang.limits import MAX_MEMORY, MAX_VALUE_NESTING

_STRFTIME = {
    "Y": "2006",
    "y": "06",
    "B": "January",
    "b": "Jan",
    "m": "01",
    "A": "Monday",
    "a": "Mon",
    "d": "02",
    "H": "15",
    "I": "03",
    "p": "PM",
    "M": "04",
    "S": "05",
    "L": ".000",
    "Z": "MST",
    "z": "-0700",
}
STRFTIME_LETTERS = tuple(_STRFTIME)

_DIRECTIVE = re.compile(r"%([-+# 0]*)([0-9]*)(?:\.([0-9]*))?(?:\[([0-9]{1,4})\])?(.?)", re.S)
_WIDEST = 1024
_BASE_PREFIXES = {"d": "", "v": "", "b": "0b", "o": "0", "O": "0o", "x": "0x", "X": "0X"}


class NilList(list[Any]):
    """Go's nil slice: empty, but `null` in JSON."""


class TextMap(dict[str, str]):
    """Go's map of strings, in which a missing key reads as empty text and not as nil."""


_TYPE_NAMES: dict[type, str] = {
    type(None): "<nil>",
    bool: "bool",
    int: "int",
    float: "float64",
    str: "string",
    bytes: "[]uint8",
    list: "[]interface {}",
    NilList: "[]interface {}",
    dict: "map[string]interface {}",
    TextMap: "map[string]string",
    Time: "time.Time",
    Duration: "time.Duration",
    Month: "time.Month",
    Weekday: "time.Weekday",
    Zone: "*time.Location",
}


def type_name(value: object) -> str:
    """Go's `%T`."""
    return _TYPE_NAMES.get(type(value), type(value).__name__)


def sorted_keys(mapping: Mapping[Any, object]) -> list[Any]:
    return sorted(mapping, key=lambda key: (0, key) if type(key) in (int, float) else (1, scalar(key)))


def scalar(value: object, depth: int = 0) -> str:
    """Go's `%v`. Lists read `[a b]` and maps `map[k:v]`."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return numbers.shortest(value, range(-4, 6))
    if isinstance(value, list | tuple | bytes):
        _check_depth(depth)
        return f"[{' '.join([scalar(element, depth + 1) for element in value])}]"
    if isinstance(value, dict):
        _check_depth(depth)
        members = [f"{scalar(key)}:{scalar(value[key], depth + 1)}" for key in sorted_keys(value)]
        return f"map[{' '.join(members)}]"
    if isinstance(value, Time):
        return layouts.format_time(value, layouts.DEFAULT)
    return "<nil>" if value is None else str(value)


def to_json(value: object, *, indent: str = "", escape_html: bool = True) -> str:
    """Go's `json.Marshal`: compact, with sorted keys, and safe to embed in HTML."""
    text = _json(value, indent, 0)
    # These characters can only be inside strings, so they can be replaced in the whole text at once.
    for unsafe in "\u2028\u2029<>&" if escape_html else "\u2028\u2029":
        text = text.replace(unsafe, f"\\u{ord(unsafe):04x}")
    return strings.valid(text, r"\\ufffd")


def _json(value: object, indent: str, depth: int) -> str:
    if isinstance(value, str):
        return json.encoder.encode_basestring(value)
    if value is None or isinstance(value, NilList):
        return "null"
    if isinstance(value, int):
        return scalar(value) if isinstance(value, bool) else str(int(value))
    if isinstance(value, float):
        if not math.isfinite(value):
            raise LangError(f"JSON cannot hold the number {scalar(value)}")
        return numbers.shortest(value, range(-6, 21)).replace("e-0", "e-")
    _check_depth(depth)
    if isinstance(value, list | tuple):
        return _enclosed("[]", [_json(element, indent, depth + 1) for element in value], indent, depth)
    if isinstance(value, Mapping):
        colon = ": " if indent else ":"
        members = [
            _json(scalar(key), "", 0) + colon + _json(value[key], indent, depth + 1)
            for key in sorted(value, key=scalar)
        ]
        return _enclosed("{}", members, indent, depth)
    if isinstance(value, bytes):
        return f'"{b64encode(value).decode()}"'
    if isinstance(value, Time) and 0 <= value.civil().year <= 9999:
        return f'"{layouts.format_time(value, layouts.RFC3339_NANO)}"'
    if isinstance(value, Zone):
        return "{}"
    raise LangError(f"JSON cannot hold the {type_name(value)} {shorten(scalar(value))}")


def _enclosed(brackets: str, members: list[str], indent: str, depth: int) -> str:
    if not indent or not members:
        return brackets[0] + ",".join(members) + brackets[1]
    outer = "\n" + indent * depth
    if sum(map(len, members)) + len(outer) * len(members) > MAX_MEMORY:
        raise LangError(f"the indented JSON is longer than {MAX_MEMORY >> 20} MiB")
    return brackets[0] + outer + indent + f",{outer}{indent}".join(members) + outer + brackets[1]


def _check_depth(depth: int) -> None:
    if depth > MAX_VALUE_NESTING:
        raise LangError(f"a value is nested more than {MAX_VALUE_NESTING} levels deep")


def strftime(letter: str, moment: datetime) -> str:
    """One field of `moment`, in UTC."""
    if letter not in _STRFTIME:
        raise LangError(f"unknown time field {letter!r}; use one of {''.join(STRFTIME_LETTERS)}", 0, letter)
    return layouts.format_time(Time.from_datetime(moment), _STRFTIME[letter])


def sprintf(format: str, *args: object) -> str:
    """Go's `fmt.Sprintf` for scalars. As there, a mistake shows in the result, such as `%!d(string=a)`."""
    return "".join(_formatted(format, args))


def _formatted(format: str, args: tuple[object, ...]) -> Iterator[str]:
    position = following = 0
    reordered = False
    for directive in _DIRECTIVE.finditer(format):
        yield format[position : directive.start()]
        position = directive.end()
        flags, width, precision, index, verb = directive.groups()
        if any(len(size) > 8 or int(size) > _WIDEST for size in (width, precision) if size):
            raise LangError(f"a width or precision is above {_WIDEST}", directive.start(), format)
        reordered = reordered or index is not None
        if verb in ("", "%"):
            yield verb or "%!(NOVERB)"
        elif index is not None and not 0 < int(index) <= len(args):
            yield f"%!{verb}(BADINDEX)"
        elif index is None and following >= len(args):
            yield f"%!{verb}(MISSING)"
        else:
            following = following + 1 if index is None else int(index)
            digits = None if precision is None else int(precision or 0)
            yield _field(args[following - 1], verb, flags, int(width or 0), digits)
    yield format[position:]
    if following < len(args) and not reordered:
        yield f"%!(EXTRA {', '.join(f'{type_name(arg)}={scalar(arg)}' for arg in args[following:])})"


def _field(value: object, verb: str, flags: str, width: int, precision: int | None) -> str:
    if verb == "T":
        text: str | None = type_name(value)
    elif isinstance(value, bool):
        text = scalar(value) if verb in "tv" else None
    elif isinstance(value, int):
        text = _integer(value, verb, flags, width, precision)
    elif isinstance(value, float):
        text = _float(value, verb, flags, width, precision)
    elif isinstance(value, str):
        text = _string(value, verb, flags, precision)
    else:
        text = scalar(value) if verb == "v" else None
    if text is None:
        shown = "" if value is None else "=" + _field(value, "v", flags, width, precision)
        return f"%!{verb}({type_name(value)}{shown})"
    if "-" in flags:
        return text.ljust(width)
    return text.rjust(width, "0" if "0" in flags and (precision is None or type(value) is not int) else " ")


def _string(value: str, verb: str, flags: str, precision: int | None) -> str | None:
    if verb in "xX":
        hexadecimal = ("0x" if "#" in flags and value else "") + strings.to_bytes(value)[:precision].hex()
        return hexadecimal if verb == "x" else hexadecimal.upper()
    if verb == "q":
        return strings.quote(value[:precision])
    return value[:precision] if verb in "sv" else None


def _integer(value: int, verb: str, flags: str, width: int, precision: int | None) -> str | None:
    if verb in "cq":
        character = strings.valid(chr(value)) if 0 <= value <= 0x10FFFF else "\ufffd"
        quoted = {"'": "\\'", '"': '"'}.get(character) or strings.quote(character)[1:-1]
        return character if verb == "c" else f"'{quoted}'"
    if verb == "U":
        return f"U+{value % 2**64:04X}"
    if verb not in _BASE_PREFIXES:
        return None
    if precision == 0 and value == 0:
        return ""
    sign = _sign(value < 0, flags.replace("+", "") if verb == "v" else flags)
    if precision is None and "0" in flags and "-" not in flags:
        precision = width - len(sign)
    digits = format(abs(value), {"v": "d", "O": "o"}.get(verb, verb)).zfill(precision or 0)
    prefixed = verb == "O" or ("#" in flags and not (verb == "o" and digits[0] == "0"))
    return sign + (_BASE_PREFIXES[verb] if prefixed else "") + digits


def _float(value: float, verb: str, flags: str, width: int, precision: int | None) -> str | None:
    if verb not in "eEfFgGv":
        return None
    if not math.isfinite(value):
        return scalar(value)
    if verb in "gGv" and precision is None:
        digits = scalar(abs(value))
    else:
        digits = format(abs(value), f".{6 if precision is None else precision}{verb.replace('v', 'g')}")
    sign = _sign(math.copysign(1, value) < 0, flags.replace("+", "") if verb == "v" else flags)
    padded = digits.zfill(width - len(sign)) if "0" in flags and "-" not in flags else digits
    return sign + (padded.upper() if verb == "G" else padded)


def _sign(negative: bool, flags: str) -> str:
    return "-" if negative else "+" if "+" in flags else " " if " " in flags else ""
