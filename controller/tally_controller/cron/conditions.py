"""`when` and `stopStrategy`, and the `cronworkflow.*` variables that they see. Both raise LangError."""

from datetime import datetime

from tally_controller.cron.objects import CronObject
from tally_controller.lang import expr, tags, when
from tally_controller.lang.context import Context
from tally_controller.lang.durations import SECOND
from tally_controller.lang.go.time import Time
from tally_controller.lang.gotext import to_json
from tally_ledger.ticks import CronState


def wanted(condition: str, cron: CronObject, state: CronState, now: datetime) -> bool:
    if not condition:
        return True
    return when.evaluate(tags.substitute(condition, _context(cron, state, now), strict=lambda name: True))


def should_stop(expression: str, cron: CronObject, state: CronState, now: datetime) -> bool:
    return bool(expression) and expr.condition(expression, _context(cron, state, now))


def _context(cron: CronObject, state: CronState, now: datetime) -> Context:
    own = cron.metadata
    values: dict[str, object] = {
        "name": own.name,
        "namespace": own.namespace,
        "succeeded": state.succeeded,
        "failed": state.failed,
        "lastScheduledTime": None if state.last_run is None else Time(state.last_run * SECOND),
    }
    for group, members in (("labels", own.labels), ("annotations", own.annotations)):
        values |= {f"{group}.{key}": value for key, value in members.items()}
        values |= {group: members, f"{group}.json": to_json(members)}
    variables = {f"cronworkflow.{name}": value for name, value in values.items()}
    return Context(variables, now, f"{own.uid}/{now.isoformat()}")
