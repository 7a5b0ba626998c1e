"""Built-ins that make times, durations and zones."""

from tally_controller.lang.durations import parse_nanoseconds
from tally_controller.lang.errors import Fault, shorten
from tally_controller.lang.expr.function import Function
from tally_controller.lang.expr.run import Run
from tally_controller.lang.go.layouts import RFC3339, format_time, parse_time
from tally_controller.lang.go.time import Duration, Time, Zone, load_zone

_USUAL_LAYOUTS = (
    "2006-01-02",
    "15:04:05",
    "2006-01-02 15:04:05",
    RFC3339,
    "02 Jan 06 15:04 MST",
    "Monday, 02-Jan-06 15:04:05 MST",
    "Mon, 02 Jan 2006 15:04:05 MST",
)
# A layout is compiled before it reads anything, and a zone may have to be loaded.
_STEPS_PER_LAYOUT_CHARACTER = 16
_STEPS_PER_ZONE = 50


def read_time(run: Run, text: str, layout: str, zone: Zone | None) -> Time | None:
    run.budget.spend(_STEPS_PER_LAYOUT_CHARACTER * len(layout))
    return parse_time(text, layout, zone)


def write_time(run: Run, time: Time, layout: str) -> str:
    run.budget.spend(10 + len(layout))
    return format_time(time, layout)


def find_zone(run: Run, name: str) -> Zone | None:
    run.budget.spend(_STEPS_PER_ZONE)
    return load_zone(name)


def _timezone(run: Run, name: str) -> Zone:
    if (zone := find_zone(run, name)) is None:
        raise Fault(f"unknown time zone {shorten(name)}")
    return zone


def date(run: Run, text: str, layout: str | None = None, zone_name: str | None = None) -> Time:
    if layout is not None:
        zone = None if zone_name is None else _timezone(run, zone_name)
        if time := read_time(run, text, layout, zone):
            return time
        raise Fault(f"{shorten(text)!r} does not fit the layout {shorten(layout)!r}")
    run.budget.spend(20)
    for usual in _USUAL_LAYOUTS:
        if time := parse_time(text, usual):
            return time
    raise Fault(f"invalid date {shorten(text)!r}; give its layout as a second argument")


FUNCTIONS = {
    "now": Function("run zone?", lambda run, zone=None: Time(run.now.nanoseconds, zone or run.now.zone)),
    "date": Function("run string string? string?", date),
    "duration": Function("string", lambda text: Duration(parse_nanoseconds(text)), slow=True),
    "timezone": Function("run string", _timezone),
}
