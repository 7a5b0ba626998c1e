"""The methods of Go's times and durations, as in `now().Add(duration("1h")).Format("15:04")`."""

from tally_controller.lang.durations import HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND
from tally_controller.lang.expr.function import Function
from tally_controller.lang.expr.functions.dates import write_time
from tally_controller.lang.expr.operators import between
from tally_controller.lang.go.numbers import MAX_INT, MIN_INT, quotient, remainder, wrap
from tally_controller.lang.go.time import (
    DAY,
    LOCAL_ZONE,
    UTC_ZONE,
    YEAR_ONE,
    Duration,
    Month,
    Time,
    Weekday,
    Zone,
    days_since_epoch,
)
from tally_controller.lang.gotext import scalar


def round_duration(duration: int, unit: int) -> Duration:
    """Halves go away from zero."""
    if unit <= 0:
        return Duration(duration)
    size = (2 * abs(duration) + unit) // (2 * unit) * unit
    return Duration(max(-size, MIN_INT) if duration < 0 else min(size, MAX_INT))


def _truncate_duration(duration: int, unit: int) -> Duration:
    return Duration(duration - remainder(duration, unit) if unit > 0 else duration)


def _truncate(time: Time, unit: int, lead: int = 0) -> Time:
    if unit <= 0:
        return time
    moved = time.nanoseconds + lead
    return Time(moved - (moved - YEAR_ONE) % unit, time.zone)


def _add_date(time: Time, years: int, months: int, days: int) -> Time:
    civil = time.civil()
    day = days_since_epoch(civil.year + years, civil.month + months, civil.day + days)
    time_of_day = (time.nanoseconds + civil.offset * SECOND) % (DAY * SECOND)
    return Time.from_wall(day * DAY * SECOND + time_of_day, time.zone)


def _field(name: str, kind: type[int] = int) -> Function:
    return Function("", lambda time: kind(getattr(time.civil(), name)))


def _since_epoch(unit: int) -> Function:
    return Function("", lambda time: wrap(time.nanoseconds // unit))


def _whole(unit: int) -> Function:
    return Function("", lambda duration: quotient(duration, unit))


def _fractional(unit: int) -> Function:
    return Function("", lambda duration: quotient(duration, unit) + remainder(duration, unit) / unit)


_PRINTABLE = {"String": Function("", scalar)}
_TIME = {
    "Year": _field("year"),
    "Month": _field("month", Month),
    "Day": _field("day"),
    "Hour": _field("hour"),
    "Minute": _field("minute"),
    "Second": _field("second"),
    "Nanosecond": _field("nanosecond"),
    "Weekday": _field("weekday", Weekday),
    "YearDay": _field("year_day"),
    "Unix": _since_epoch(SECOND),
    "UnixMilli": _since_epoch(MILLISECOND),
    "UnixMicro": _since_epoch(MICROSECOND),
    "UnixNano": _since_epoch(1),
    "Format": Function("run string", write_time),
    "Add": Function("duration", lambda time, duration: Time(time.nanoseconds + duration, time.zone)),
    "AddDate": Function("int int int", _add_date),
    "Sub": Function("time", lambda time, earlier: between(earlier, time)),
    "Truncate": Function("duration", _truncate),
    "Round": Function("duration", lambda time, unit: _truncate(time, unit, unit // 2)),
    "Before": Function("time", lambda time, other: time < other),
    "After": Function("time", lambda time, other: time > other),
    "Equal": Function("time", lambda time, other: time == other),
    "Compare": Function("time", lambda time, other: (time > other) - (time < other)),
    "IsZero": Function("", lambda time: time.nanoseconds == YEAR_ONE),
    "IsDST": Function("", lambda time: bool(time.zone.local(time.unix).dst())),
    "In": Function("zone", lambda time, zone: Time(time.nanoseconds, zone)),
    "UTC": Function("", lambda time: Time(time.nanoseconds, UTC_ZONE)),
    "Local": Function("", lambda time: Time(time.nanoseconds, LOCAL_ZONE)),
    "Location": Function("", lambda time: time.zone),
}
_DURATION = {
    "Hours": _fractional(HOUR),
    "Minutes": _fractional(MINUTE),
    "Seconds": _fractional(SECOND),
    "Milliseconds": _whole(MILLISECOND),
    "Microseconds": _whole(MICROSECOND),
    "Nanoseconds": _whole(1),
    "Abs": Function("", lambda duration: Duration(min(abs(duration), MAX_INT))),
    "Round": Function("duration", round_duration),
    "Truncate": Function("duration", _truncate_duration),
}

METHODS: dict[type, dict[str, Function]] = {
    Time: _TIME | _PRINTABLE,
    Duration: _DURATION | _PRINTABLE,
    Month: _PRINTABLE,
    Weekday: _PRINTABLE,
    Zone: _PRINTABLE,
}
