"""How a CronWorkflow stands, as the command line and the page show it."""

from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec

from tally_controller.cron.definition import CronSpec, read_spec
from tally_controller.cron.objects import CronObject, moment
from tally_schema.errors import BadInput


class Standing(msgspec.Struct, frozen=True):
    state: Literal["Active", "Suspended", "Stopped", "Invalid"]
    spec: CronSpec
    problems: dict[str, str]
    """Each message, by the type of its condition."""
    next_run: datetime | None = None


def standing(cron: CronObject, now: datetime) -> Standing:
    """The spec is checked here too, since a controller may not have seen it yet."""
    status, spec = cron.shown, CronSpec()
    problems = {str(each.get("type")): str(each.get("message")) for each in status.conditions or ()}
    with suppress(BadInput):
        spec = read_spec(cron.spec)
    try:
        upcoming = cron.define().timetable.after(int(now.timestamp()))
    except BadInput as error:
        problems["SpecError"] = str(error)
    if "SpecError" in problems:
        return Standing("Invalid", spec, problems)
    if status.phase == "Stopped":
        return Standing("Stopped", spec, problems)
    if spec.suspend:
        return Standing("Suspended", spec, problems)
    return Standing("Active", spec, problems, moment(upcoming) if upcoming else None)
