"""Which past ticks a backfill covers."""

from datetime import datetime
from itertools import islice
from math import ceil

from tally_controller.cron.objects import CronObject
from tally_schema.errors import BadInput

MOST_BACKFILLED = 10_000


def span(start: datetime, end: datetime, now: datetime) -> tuple[int, int]:
    """The first and the last second of the range. Both ends count, and the future does not."""
    if start.timestamp() < 0:
        raise BadInput("--start cannot be before 1970.")
    if start > end:
        raise BadInput("--start is later than --end.")
    if start > now:
        raise BadInput("--start is in the future, and a backfill runs past ticks alone.")
    return ceil(start.timestamp()), int(min(end, now).timestamp())


def ticks_in(cron: CronObject, first: int, last: int) -> list[int]:
    """By the schedules that it has now. Raises `BadInput`."""
    ticks = list(islice(cron.define().timetable.between(first - 1, last), MOST_BACKFILLED + 1))
    if len(ticks) > MOST_BACKFILLED:
        raise BadInput(f"That range has more than {MOST_BACKFILLED:,} ticks: backfill it in parts.")
    return ticks
