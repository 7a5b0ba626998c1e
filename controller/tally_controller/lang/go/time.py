"""Instants to the nanosecond, in any year, with Go's rules for zones."""

import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tally_controller.lang.durations import SECOND, format_nanoseconds

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
DAY = 86_400
YEAR_ONE = -62_135_596_800 * SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The calendar repeats every 400 years, which lets `date` serve years that it cannot hold.
_CYCLE_DAYS = 146_097
_ZONE_NAME = re.compile(r"[A-Z][\w+-]{0,30}(?:/[\w+-]{1,30}){0,2}", re.A)


class Duration(int):
    """Nanoseconds."""

    def __str__(self) -> str:
        return format_nanoseconds(int(self))


class Month(int):
    def __str__(self) -> str:
        return MONTHS[self - 1]


class Weekday(int):
    def __str__(self) -> str:
        return WEEKDAYS[self]


@dataclass(frozen=True, slots=True)
class Zone:
    """A place with `rules`, or else a fixed offset in seconds."""

    name: str
    abbreviation: str = ""
    offset: int = 0
    rules: ZoneInfo | None = None

    def at(self, unix: int) -> tuple[str, int]:
        """The abbreviation and offset in force at that second."""
        if self.rules is None:
            return self.abbreviation, self.offset
        local = self.local(unix)
        return local.tzname() or "", (local.utcoffset() or timedelta()) // timedelta(seconds=1)

    def local(self, unix: int) -> datetime:
        within_range = min(max(unix, -(6 * 10**10)), 25 * 10**10)
        return (_EPOCH + timedelta(seconds=within_range)).astimezone(self.rules or UTC)

    def __str__(self) -> str:
        return self.name


UTC_ZONE = Zone("UTC", "UTC")
# Replicas must agree, so the machine's own zone plays no part.
LOCAL_ZONE = Zone("Local", "UTC")


def load_zone(name: str) -> Zone | None:
    if name in ("", "UTC", "Local"):
        return LOCAL_ZONE if name == "Local" else UTC_ZONE
    try:
        return Zone(name, rules=ZoneInfo(name)) if _ZONE_NAME.fullmatch(name) else None
    except (ZoneInfoNotFoundError, OSError, ValueError):
        return None


class Civil(NamedTuple):
    """An instant as a clock and a calendar in its zone show it."""

    year: int
    month: int
    day: int
    hour: int
    minute: int
    second: int
    nanosecond: int
    weekday: int
    year_day: int
    abbreviation: str
    offset: int


@dataclass(frozen=True, slots=True, order=True)
class Time:
    """Nanoseconds since 1970. The zone changes how it reads, not which instant it is."""

    nanoseconds: int
    zone: Zone = field(default=LOCAL_ZONE, compare=False)

    @classmethod
    def from_datetime(cls, moment: datetime) -> Self:
        """A naive `moment` is taken to be in UTC."""
        aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return cls((aware - _EPOCH) // timedelta(microseconds=1) * 1000)

    @classmethod
    def from_wall(cls, wall: int, zone: Zone) -> Self:
        """The instant at which clocks in `zone` show `wall`, given as nanoseconds since 1970."""
        seconds = wall // SECOND
        _, guess = zone.at(seconds)
        _, offset = zone.at(seconds - guess)
        return cls(wall - offset * SECOND, zone)

    @property
    def unix(self) -> int:
        return self.nanoseconds // SECOND

    def civil(self) -> Civil:
        abbreviation, offset = self.zone.at(self.unix)
        days, second = divmod(self.unix + offset, DAY)
        cycles, days = divmod(days, _CYCLE_DAYS)
        day = date.fromordinal(_EPOCH.toordinal() + days)
        return Civil(
            year=day.year + 400 * cycles,
            month=day.month,
            day=day.day,
            hour=second // 3600,
            minute=second // 60 % 60,
            second=second % 60,
            nanosecond=self.nanoseconds % SECOND,
            weekday=day.isoweekday() % 7,
            year_day=day.toordinal() - date(day.year, 1, 1).toordinal() + 1,
            abbreviation=abbreviation,
            offset=offset,
        )


def days_since_epoch(year: int, month: int, day: int) -> int:
    """Months and days beyond their range carry over, so 32 October is 1 November."""
    carried, month_index = divmod(month - 1, 12)
    cycles, year_in_cycle = divmod(year + carried - 2000, 400)
    first = date(2000 + year_in_cycle, month_index + 1, 1)
    return first.toordinal() - _EPOCH.toordinal() + cycles * _CYCLE_DAYS + day - 1
