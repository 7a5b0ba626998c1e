"""Sprig's dates. Without `must`, bad input gives a fallback and no error."""

from tally_controller.lang.durations import HOUR, MINUTE, SECOND, format_nanoseconds, parse_nanoseconds
from tally_controller.lang.errors import LangError
from tally_controller.lang.expr.function import Function
from tally_controller.lang.expr.functions.dates import date, find_zone, read_time, write_time
from tally_controller.lang.expr.functions.methods import round_duration
from tally_controller.lang.expr.operators import between
from tally_controller.lang.expr.run import Run
from tally_controller.lang.go.numbers import parse_int, wrap
from tally_controller.lang.go.time import LOCAL_ZONE, UTC_ZONE, YEAR_ONE, Time

_DAY = 24 * HOUR
_UNITS = {"y": 365 * _DAY, "mo": 30 * _DAY, "d": _DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_HTML_LAYOUT = "2006-01-02"


def _moment(run: Run, value: object) -> Time:
    """A time, or seconds since 1970. Anything else, even text that holds a date, means now."""
    if isinstance(value, Time):
        return value
    return Time(value * SECOND) if type(value) is int else run.now


def _format(run: Run, layout: str, value: object, zone_name: str = "Local") -> str:
    return write_time(
        run, Time(_moment(run, value).nanoseconds, find_zone(run, zone_name) or UTC_ZONE), layout
    )


def _nanoseconds_or_zero(text: str) -> int:
    try:
        return parse_nanoseconds(text)
    except LangError:
        return 0


def _duration(seconds: object) -> str:
    count = parse_int(seconds) if isinstance(seconds, str) else seconds
    return format_nanoseconds(wrap(count * SECOND) if type(count) is int else 0)


def _largest_unit(run: Run, value: object) -> str:
    if isinstance(value, Time):
        size = abs(between(value, run.now))
    else:
        size = abs(
            _nanoseconds_or_zero(value) if isinstance(value, str) else value if type(value) is int else 0
        )
    return next((f"{size // unit}{name}" for name, unit in _UNITS.items() if size > unit), "0s")


def _ago(run: Run, value: object) -> str:
    return str(round_duration(between(_moment(run, value), run.now), SECOND))


def _to_date(run: Run, layout: str, text: str) -> Time:
    return read_time(run, text, layout, LOCAL_ZONE) or Time(YEAR_ONE, UTC_ZONE)


_IN_ZONE = Function("run string any string", _format)
_MODIFY = Function(
    "string time",
    lambda text, time: Time(time.nanoseconds + _nanoseconds_or_zero(text), time.zone),
    slow=True,
)
_MUST_MODIFY = Function(
    "string time", lambda text, time: Time(time.nanoseconds + parse_nanoseconds(text), time.zone), slow=True
)

FUNCTIONS = {
    "now": Function("run", lambda run: run.now),
    "ago": Function("run any", _ago),
    "date": Function("run string any", _format),
    "dateInZone": _IN_ZONE,
    "date_in_zone": _IN_ZONE,
    "htmlDate": Function("run any", lambda run, value: _format(run, _HTML_LAYOUT, value)),
    "htmlDateInZone": Function(
        "run any string", lambda run, value, zone: _format(run, _HTML_LAYOUT, value, zone)
    ),
    "dateModify": _MODIFY,
    "date_modify": _MODIFY,
    "mustDateModify": _MUST_MODIFY,
    "must_date_modify": _MUST_MODIFY,
    "duration": Function("any", _duration),
    "durationRound": Function("run any", _largest_unit, slow=True),
    "toDate": Function("run string string", _to_date),
    "mustToDate": Function("run string string", lambda run, layout, text: date(run, text, layout, "Local")),
    "unixEpoch": Function("time", lambda time: str(time.unix)),
}
