"""Durations as Go writes them: `1h30m`, `1.5s`, `250ms`."""

import re
from datetime import timedelta

from tally_controller.lang.errors import LangError, shorten

MICROSECOND = 1_000
MILLISECOND = 1_000_000
SECOND = 1_000_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE

_UNITS = {
    "ns": 1,
    "us": MICROSECOND,
    "\N{MICRO SIGN}s": MICROSECOND,
    "\N{GREEK SMALL LETTER MU}s": MICROSECOND,
    "ms": MILLISECOND,
    "s": SECOND,
    "m": MINUTE,
    "h": HOUR,
}
_TERM = re.compile(r"([0-9]*)(?:\.([0-9]*))?([^0-9.]*)")
_INTEGER = re.compile(r"[-+]?[0-9]+")
_LONGEST = 256


def parse(text: str) -> timedelta:
    """A duration in a manifest, where a bare integer means seconds. Nanoseconds are dropped."""
    if len(text) <= _LONGEST and _INTEGER.fullmatch(text):
        nanoseconds = _in_range(int(text) * SECOND, text)
    else:
        nanoseconds = parse_nanoseconds(text)
    whole = timedelta(microseconds=abs(nanoseconds) // MICROSECOND)
    return -whole if nanoseconds < 0 else whole


def format(duration: timedelta) -> str:
    return format_nanoseconds(duration // timedelta(microseconds=1) * MICROSECOND)


def parse_nanoseconds(text: str) -> int:
    if len(text) > _LONGEST:
        raise _invalid(text, _LONGEST, f"it is longer than {_LONGEST} characters")
    position = 1 if text.startswith(("-", "+")) else 0
    if text[position:] == "0":
        return 0
    total = 0
    while True:
        term = _TERM.match(text, position)
        assert term is not None  # every part of the pattern is optional
        whole, fraction, unit = term.groups("")
        if not whole and not fraction:
            raise _invalid(text, position, "expected a number, as in 90s or 1h30m")
        if unit not in _UNITS:
            raise _invalid(text, term.start(3), "expected one of the units ns, us, ms, s, m and h")
        total += int(whole + fraction) * _UNITS[unit] // 10 ** len(fraction)
        position = term.end()
        if position == len(text):
            return _in_range(-total if text[0] == "-" else total, text)


def format_nanoseconds(nanoseconds: int) -> str:
    if nanoseconds == 0:
        return "0s"
    sign, size = "-" if nanoseconds < 0 else "", abs(nanoseconds)
    for unit in ("ns", "\N{MICRO SIGN}s", "ms"):
        if size < 1000 * _UNITS[unit]:
            return sign + _decimal(size, _UNITS[unit]) + unit
    hours = f"{size // HOUR}h" if size >= HOUR else ""
    minutes = f"{size % HOUR // MINUTE}m" if size >= MINUTE else ""
    return f"{sign}{hours}{minutes}{_decimal(size % MINUTE, SECOND)}s"


def _decimal(count: int, unit: int) -> str:
    whole, rest = divmod(count, unit)
    return f"{whole}.{str(unit + rest)[1:]}".rstrip("0").rstrip(".")


def _in_range(nanoseconds: int, text: str) -> int:
    if not -(2**63) <= nanoseconds < 2**63:
        raise _invalid(text, 0, "it is longer than 292 years")
    return nanoseconds


def _invalid(text: str, position: int, reason: str) -> LangError:
    return LangError(f"unable to parse {shorten(text)!r} as a duration: {reason}", position, text)
