"""Cron schedules in Argo's dialect, that of robfig/cron v3. Times are whole seconds since 1970.

A schedule is due whenever the clocks of its zone show a time that it names. So a time that daylight saving
leaves out is never due, and one that it repeats is due twice.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from tally_controller.lang.durations import SECOND, parse_nanoseconds
from tally_controller.lang.errors import LangError, shorten
from tally_controller.lang.go.time import DAY, MONTHS, UTC_ZONE, WEEKDAYS, Zone, load_zone

LONGEST = 1000

_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_ZONE_PREFIX = re.compile(r"(?:CRON_)?TZ=([^ ]*)(.*)", re.DOTALL)
_TERM = re.compile(r"(?:(?P<any>[*?])(?:-[^/]*)?|(?P<low>[^-/]+)(?:-(?P<high>[^-/]+))?)(?:/(?P<step>[^/]+))?")
_NUMBER = re.compile(r"\+?0*([0-9]{1,18})")
_FIRST_DAY = date(1970, 1, 1)
_LONGEST_GAP = timedelta(days=8 * 366)
"""Between two leap days. A calendar that names no day in so long names none at all."""


class _Field(NamedTuple):
    title: str
    low: int
    high: int
    names: tuple[str, ...] = ()


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, tuple(name[:3].lower() for name in MONTHS)),
    _Field("day of the week", 0, 6, tuple(name[:3].lower() for name in WEEKDAYS)),
)


@dataclass(frozen=True, slots=True)
class Interval:
    """`@every`. It counts from a fixed origin, so that all replicas, and a backfill, agree on its ticks."""

    seconds: int
    origin: int

    def after(self, moment: int) -> int:
        return moment + self.seconds - (moment - self.origin) % self.seconds


@dataclass(frozen=True, slots=True)
class Calendar:
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    either_day: bool
    """Both kinds of day are restricted, and then one that matches is enough."""
    zone: Zone

    def after(self, moment: int) -> int | None:
        """Holds the zone's offset fixed for a day at most, and starts again from where it changes."""
        start = moment + 1
        while True:
            offset = self._offset(start)
            if (wall := self._first_reading(start + offset)) is None:
                return None
            due = wall - offset
            end = min(due, start + DAY)
            if self._offset(end) != offset:
                start += bisect_left(range(start, end), True, key=lambda at: self._offset(at) != offset)
            elif end == due:
                return due
            else:
                start = max(end, due - 2 * DAY)

    def _offset(self, moment: int) -> int:
        return self.zone.at(moment)[1]

    def _first_reading(self, wall: int) -> int | None:
        """The first time that it names, at or after `wall`, on a clock that is never reset."""
        days, minute = divmod(-(-wall // 60), 24 * 60)
        today = _FIRST_DAY + timedelta(days=days)
        for day in self._days_from(today):
            earliest = divmod(minute if day == today else 0, 60)
            for hour in self.hours[bisect_left(self.hours, earliest[0]) :]:
                place = bisect_left(self.minutes, earliest[1]) if hour == earliest[0] else 0
                if place < len(self.minutes):
                    return (day - _FIRST_DAY).days * DAY + hour * 3600 + self.minutes[place] * 60
        return None

    def _days_from(self, day: date) -> Iterator[date]:
        last = day + _LONGEST_GAP
        while day < last:
            if day.month not in self.months:
                day = (day.replace(day=28) + timedelta(days=4)).replace(day=1)
                continue
            matches = day.day in self.days, day.isoweekday() % 7 in self.weekdays
            if any(matches) if self.either_day else all(matches):
                yield day
            day += timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Timetable:
    """Several schedules as one. A time that two of them name is one tick."""

    schedules: tuple[Calendar | Interval, ...]

    def after(self, moment: int) -> int | None:
        return min((due for each in self.schedules if (due := each.after(moment)) is not None), default=None)

    def between(self, after: int, until: int) -> Iterator[int]:
        """The ticks later than `after` and no later than `until`."""
        upcoming = [(each.after(after), each) for each in self.schedules]
        while upcoming := [(due, each) for due, each in upcoming if due is not None and due <= until]:
            first = min(due for due, _ in upcoming if due is not None)
            yield first
            upcoming = [(each.after(first) if due == first else due, each) for due, each in upcoming]

    def last(self, after: int, until: int) -> int | None:
        """The last of `between`, found by halving."""

        def exhausted(moment: int) -> bool:
            return next(self.between(moment, until), None) is None

        found = after + bisect_left(range(after, until), True, key=exhausted)
        return found if found > after else None


def parse(text: str, zone: Zone = UTC_ZONE, origin: int = 0) -> Calendar | Interval:
    """A `CRON_TZ=` or `TZ=` in front takes the place of `zone`. Raises LangError."""
    if len(text) > LONGEST:
        raise LangError(f"it is longer than {LONGEST} characters")
    if prefixed := _ZONE_PREFIX.match(text):
        zone, text = zone_named(prefixed[1]), prefixed[2].strip()
    if text.startswith("@every "):
        return Interval(max(1, parse_nanoseconds(text.removeprefix("@every ")) // SECOND), origin)
    if text.startswith("@") and text not in _DESCRIPTORS:
        raise LangError(f"{shorten(text)!r} is not one of {', '.join(_DESCRIPTORS)} or @every DURATION")
    words = _DESCRIPTORS.get(text, text).split()
    if len(words) != len(_FIELDS):
        titles = ", ".join(field.title for field in _FIELDS)
        raise LangError(f"expected exactly 5 fields ({titles}), found {len(words)}")
    (minutes, _), (hours, _), (days, any_day), (months, _), (weekdays, any_weekday) = map(
        _values, words, _FIELDS
    )
    either_day = not (any_day or any_weekday)
    return Calendar(tuple(sorted(minutes)), tuple(sorted(hours)), days, months, weekdays, either_day, zone)


def zone_named(name: str) -> Zone:
    if zone := load_zone(name):
        return zone
    raise LangError(f"unknown time zone {shorten(name)!r}: use an IANA name, such as Europe/Paris")


def _values(word: str, field: _Field) -> tuple[frozenset[int], bool]:
    """What a field names, and whether it does so by a plain `*` or `?`."""
    values: set[int] = set()
    unrestricted = False
    for text in filter(None, word.split(",")):
        if (term := _TERM.fullmatch(text)) is None:
            raise LangError(
                f"the {field.title} {text!r} is not of the form *, N or N-M, with or without /STEP"
            )
        step = _number(term["step"] or "1")
        if not step:
            raise LangError(f"the step of the {field.title} {text!r} must be a positive number")
        low, high = field.low, field.high
        if not term["any"]:
            low = _value(term["low"], field)
            high = _value(term["high"], field) if term["high"] else high if term["step"] else low
        if low > high:
            raise LangError(f"the {field.title} {text!r} ends before it begins")
        values.update(range(low, high + 1, step))
        unrestricted |= bool(term["any"]) and step == 1
    if not values:
        raise LangError(f"the {field.title} {word!r} names nothing")
    return frozenset(values), unrestricted


def _value(text: str, field: _Field) -> int:
    value = field.low + field.names.index(text.lower()) if text.lower() in field.names else _number(text)
    if value is None or not field.low <= value <= field.high:
        names = f" or {field.names[0]} to {field.names[-1]}" if field.names else ""
        raise LangError(f"the {field.title} must be {field.low} to {field.high}{names}, not {text!r}")
    return value


def _number(text: str) -> int | None:
    return int(digits[1]) if (digits := _NUMBER.fullmatch(text)) else None
