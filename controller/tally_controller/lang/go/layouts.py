"""Reading and writing times by example: a layout shows how `Mon Jan 2 15:04:05 MST 2006` would look."""

import re
from functools import lru_cache

from tally_controller.lang.durations import SECOND
from tally_controller.lang.errors import Fault
from tally_controller.lang.go.time import (
    DAY,
    LOCAL_ZONE,
    MONTHS,
    UTC_ZONE,
    WEEKDAYS,
    Civil,
    Time,
    Zone,
    days_since_epoch,
)

RFC3339 = "2006-01-02T15:04:05Z07:00"
RFC3339_NANO = "2006-01-02T15:04:05.999999999Z07:00"
DEFAULT = "2006-01-02 15:04:05.999999999 -0700 MST"

_LONGEST = 1024
_ELEMENT = re.compile(
    r"(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|2006|002|0[1-6]|15|__2|_2(?!006)|[1-5]|PM|pm"
    r"|[-Z]07(?:0000|:00:00|00|:00)?|[.,](?:0+|9+)(?![0-9]))"
)
# For each numeric element: the field, how it is written, and how it is read.
_NUMBERS = {
    "2006": ("year", "04", "[0-9]{4}"),
    "06": ("short_year", "02", "[0-9]{2}"),
    "01": ("month", "02", "[0-9]{2}"),
    "1": ("month", "", "[0-9]{1,2}"),
    "02": ("day", "02", "[0-9]{2}"),
    "_2": ("day", "2", " ?[0-9]{1,2}"),
    "2": ("day", "", "[0-9]{1,2}"),
    "002": ("year_day", "03", "[0-9]{3}"),
    "__2": ("year_day", "3", " {0,2}[0-9]{1,3}"),
    "15": ("hour", "02", "[0-9]{1,2}"),
    "03": ("short_hour", "02", "[0-9]{2}"),
    "3": ("short_hour", "", "[0-9]{1,2}"),
    "04": ("minute", "02", "[0-9]{2}"),
    "4": ("minute", "", "[0-9]{1,2}"),
    "05": ("second", "02", "[0-9]{2}"),
    "5": ("second", "", "[0-9]{1,2}"),
}
_NAMES = {
    "January": MONTHS,
    "Jan": tuple(name[:3] for name in MONTHS),
    "Monday": WEEKDAYS,
    "Mon": tuple(name[:3] for name in WEEKDAYS),
}
_HIGHEST = {"month": 12, "hour": 23, "short_hour": 12, "minute": 59, "second": 59}
_ABBREVIATION = "UTC|ChST|MeST|GMT(?:[-+][0-9]{1,2})?|[-+][0-9]{1,2}|(?:WITA|[A-Z]{3,4}T|[A-Z]{3})(?![A-Z])"


@lru_cache(maxsize=256)
def _parts(layout: str) -> tuple[str, ...]:
    """Literal text at the even indexes, elements at the odd ones."""
    if len(layout) > _LONGEST:
        raise Fault(f"a time layout is longer than {_LONGEST:,} characters")
    return tuple(_ELEMENT.split(layout))


def format_time(time: Time, layout: str) -> str:
    civil = time.civil()
    return "".join(_write(part, civil) if index % 2 else part for index, part in enumerate(_parts(layout)))


def _write(element: str, civil: Civil) -> str:
    if element in _NUMBERS:
        name, width, _ = _NUMBERS[element]
        short = {"short_year": abs(civil.year) % 100, "short_hour": civil.hour % 12 or 12}
        number = short[name] if name in short else getattr(civil, name)
        return ("-" if number < 0 else "") + format(abs(number), width)
    if element in _NAMES:
        return _NAMES[element][civil.month - 1 if element[0] == "J" else civil.weekday]
    if element in ("PM", "pm"):
        return element if civil.hour >= 12 else {"PM": "AM", "pm": "am"}[element]
    if element == "MST":
        return civil.abbreviation or _write("-0700", civil)
    if element[0] in ".,":
        fraction = f"{element[0]}{civil.nanosecond:09}"[: len(element)]
        return fraction if element[1] == "0" else fraction.rstrip("0").rstrip(".,")
    if element[0] == "Z" and civil.offset == 0:
        return "Z"
    size, separator = abs(civil.offset), ":" if ":" in element else ""
    fields = (size // 3600, size // 60 % 60, size % 60)[: len(element.replace(":", "")) // 2]
    return ("-" if civil.offset < 0 else "+") + separator.join(f"{field:02}" for field in fields)


@lru_cache(maxsize=256)
def _reader(layout: str) -> re.Pattern[str]:
    # Each element is an atomic group, so reading never goes back on what an element took.
    parts, pattern = _parts(layout), ""
    for index, part in enumerate(parts):
        if index % 2 == 0:
            pattern += r"(?: ++|\Z)".join(re.escape(word) for word in re.split(" +", part))
            continue
        element = _element_pattern(part)
        fraction_follows = index + 2 < len(parts) and parts[index + 2][0] in ".,"
        if part in ("05", "5") and not fraction_follows:
            element += "(?:[.,][0-9]+)?"
        pattern += f"((?>{element}))"
    return re.compile(pattern, re.A)


def _element_pattern(element: str) -> str:
    if element in _NUMBERS:
        return _NUMBERS[element][2]
    if element in _NAMES:
        return f"(?i:{'|'.join(_NAMES[element])})"
    if element[0] in ".,":
        return f"[.,][0-9]{{{len(element) - 1}}}" if element[1] == "0" else "(?:[.,][0-9]+)?"
    if element[0] in "-Z":
        offset = "[-+]" + re.sub("[0-9]", "[0-9]", element[1:])
        return f"Z|{offset}" if element[0] == "Z" else offset
    return {"PM": "[AP]M", "pm": "[ap]m", "MST": _ABBREVIATION}[element]


def parse_time(text: str, layout: str, zone: Zone | None = None) -> Time | None:
    """None if `text` does not fit the layout. A text that names no zone is in `zone`, or else in UTC."""
    match = _reader(layout).fullmatch(text)
    if match is None:
        return None
    numbers: dict[str, int] = {}
    words: dict[str, str] = {}
    for element, found in zip(_parts(layout)[1::2], match.groups(), strict=True):
        whole, _, fraction = found.replace(",", ".").partition(".")
        if fraction:
            numbers["nanosecond"] = int(fraction[:9].ljust(9, "0"))
        if element in _NUMBERS:
            numbers[_NUMBERS[element][0]] = int(whole)
        elif element[0] == "J":
            numbers["month"] = _NAMES[element].index(found.capitalize()) + 1
        else:
            words["offset" if element[0] in "-Z" else element.upper()] = found
    wall = _wall_clock(numbers, words.get("PM", "").upper())
    return None if wall is None else _in_zone(wall, words.get("offset", ""), words.get("MST", ""), zone)


def _wall_clock(numbers: dict[str, int], half_of_day: str) -> int | None:
    if any(numbers.get(name, 0) > highest for name, highest in _HIGHEST.items()):
        return None
    year, month, day = numbers.get("year", 0), numbers.get("month", 1), numbers.get("day", 1)
    if "short_year" in numbers:
        year = 1969 + (numbers["short_year"] - 69) % 100
    days = days_since_epoch(year, month, day)
    if month == 0 or day == 0 or days >= days_since_epoch(year, month + 1, 1):
        return None
    if "year_day" in numbers:
        days = days_since_epoch(year, 1, numbers["year_day"])
        civil = Time(days * DAY * SECOND).civil()
        if (year, numbers.get("month", civil.month), numbers.get("day", civil.day)) != civil[:3]:
            return None
    hour = numbers.get("hour", numbers.get("short_hour", 0))
    if half_of_day == "PM" and hour < 12:
        hour += 12
    elif half_of_day == "AM" and hour == 12:
        hour = 0
    seconds = days * DAY + hour * 3600 + numbers.get("minute", 0) * 60 + numbers.get("second", 0)
    return seconds * SECOND + numbers.get("nanosecond", 0)


def _in_zone(wall: int, offset_text: str, abbreviation: str, zone: Zone | None) -> Time | None:
    if offset_text == "Z" or abbreviation == "UTC":
        return Time(wall, UTC_ZONE)
    home = zone or LOCAL_ZONE
    if offset_text:
        digits = offset_text[1:].replace(":", "").ljust(6, "0")
        hours, minutes, seconds = int(digits[:2]), int(digits[2:4]), int(digits[4:])
        if hours > 24 or minutes > 60 or seconds > 60:
            return None
        offset = (hours * 3600 + minutes * 60 + seconds) * (-1 if offset_text[0] == "-" else 1)
        instant = wall - offset * SECOND
        home_abbreviation, home_offset = home.at(instant // SECOND)
        at_home = home_offset == offset and abbreviation in ("", home_abbreviation)
        return Time(instant, home if at_home else Zone(abbreviation, abbreviation, offset))
    if not abbreviation:
        return Time.from_wall(wall, zone or UTC_ZONE)
    for months_away in (0, 6, 3, 9):
        home_abbreviation, home_offset = home.at(wall // SECOND + months_away * 30 * DAY)
        if home_abbreviation == abbreviation:
            return Time(wall - home_offset * SECOND, home)
    # Go does not guess what a foreign abbreviation means: it keeps the name and reads the clock as UTC.
    hours = int(abbreviation[3:] or 0) if abbreviation.startswith("GMT") else 0
    return Time(wall, Zone(abbreviation, abbreviation, hours * 3600))
