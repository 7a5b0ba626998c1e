"""A CronWorkflow's own fields, read and checked. What is inside `workflowSpec` is the engine's to check."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from tally_controller.lang import cron, expr, tags, when
from tally_controller.lang.errors import LangError
from tally_controller.lang.go.time import UTC_ZONE
from tally_schema.manifest import Part
from tally_schema.manifest.decoding import normalise
from tally_schema.problems import FieldPath, Invalid, Problem, did_you_mean, quote

CATCH_UP = "tallyflow.dev/catch-up"
LONGEST_NAME = 52
"""A workflow's name may have 63 characters, and a tick adds 11."""
MOST_SCHEDULES = 100
MOST_AT_ONCE = 100

_POLICIES = ("Allow", "Forbid", "Replace")
_VARIABLES = ("name", "namespace", "labels", "annotations", "lastScheduledTime", "succeeded", "failed")
_SHAPES = {
    "schedule": "string",
    "schedules": "[string]",
    "timezone": "string",
    "suspend": "boolean",
    "concurrencyPolicy": "string",
    "startingDeadlineSeconds": "integer",
    "successfulJobsHistoryLimit": "integer",
    "failedJobsHistoryLimit": "integer",
    "when": "string",
    "stopStrategy": "{string}",
    "workflowMetadata": "ObjectMeta",
    "workflowSpec": "",
}


class CronSpec(Part, frozen=True, kw_only=True):
    schedule: str = ""
    """Argo 3's spelling."""
    schedules: list[str] = []
    timezone: str = ""
    suspend: bool = False
    concurrency_policy: str = ""
    starting_deadline_seconds: int = 0
    successful_jobs_history_limit: int = -1
    failed_jobs_history_limit: int = -1
    when: str = ""
    stop_strategy: dict[str, str] | None = None
    workflow_metadata: dict[str, Any] = {}
    workflow_spec: Any = None

    @property
    def written_schedules(self) -> list[str]:
        return self.schedules or [self.schedule]

    @property
    def fingerprint(self) -> str:
        """The schedules with their zone, as Argo spells them in `last-used-schedule`."""
        prefix = f"CRON_TZ={self.timezone} " if self.timezone else ""
        return ",".join(prefix + each for each in self.written_schedules)

    @property
    def stop_expression(self) -> str:
        return (self.stop_strategy or {}).get("expression", "")

    @property
    def exclusive(self) -> bool:
        return self.concurrency_policy in ("Forbid", "Replace")


class Definition(msgspec.Struct, frozen=True):
    spec: CronSpec
    timetable: cron.Timetable
    catch_up: int
    """How many missed ticks may run at once. With 0 they stay missed."""


def check(body: Mapping[str, Any]) -> list[Problem]:
    """The faults in a whole CronWorkflow document, apart from those inside its `workflowSpec`."""
    metadata = found if isinstance(found := body.get("metadata"), dict) else {}
    annotations = found if isinstance(found := metadata.get("annotations"), dict) else {}
    try:
        define(str(metadata.get("name", "")), annotations, body.get("spec"))
    except Invalid as error:
        return error.problems
    return []


def define(name: str, annotations: Mapping[str, object], raw: object, created: int = 0) -> Definition:
    """`@every` counts from `created`. Raises `Invalid`."""
    spec = read_spec(raw)
    problems = [*_check_settings(spec), *_check_conditions(spec)]
    if len(name) > LONGEST_NAME:
        message = f"must not be more than {LONGEST_NAME} characters long (currently {len(name)})"
        problems.append(Problem(("metadata", "name"), message))
    timetable = _timetable(spec, created, problems)
    catch_up = _catch_up(annotations.get(CATCH_UP, "false"), problems)
    if problems:
        raise Invalid(problems)
    return Definition(spec, timetable, catch_up)


def read_spec(raw: object) -> CronSpec:
    """Checks names and types alone. Raises `Invalid`."""
    if not isinstance(raw, dict):
        raise Invalid([Problem(("spec",), "must be a mapping, with schedules and a workflowSpec")])
    fields, problems = {}, []
    for key, value in raw.items():
        if key not in _SHAPES:
            hint = did_you_mean(str(key), _SHAPES)
            problems.append(Problem(("spec", str(key)), f"unknown field {quote(key)}{hint}"))
        elif value is not None:
            try:
                fields[key] = normalise(value, _SHAPES[key], ("spec", key)) if _SHAPES[key] else value
            except Invalid as error:
                problems += error.problems
    if problems:
        raise Invalid(problems)
    return msgspec.convert(fields, CronSpec)


def _check_settings(spec: CronSpec) -> Iterator[Problem]:
    if spec.concurrency_policy not in ("", *_POLICIES):
        message = f"must be Allow, Forbid or Replace, not {quote(spec.concurrency_policy)}"
        yield Problem(("spec", "concurrencyPolicy"), message)
    if spec.starting_deadline_seconds < 0:
        yield Problem(("spec", "startingDeadlineSeconds"), "must not be negative")
    if spec.workflow_spec is None:
        yield Problem(("spec", "workflowSpec"), "is required")
    if spec.stop_strategy is not None and (len(spec.stop_strategy) != 1 or not spec.stop_expression):
        yield Problem(("spec", "stopStrategy"), 'must have an "expression", and no other field')


def _check_conditions(spec: CronSpec) -> Iterator[Problem]:
    conditions = (
        (("spec", "when"), spec.when, tags.references),
        (("spec", "stopStrategy", "expression"), spec.stop_expression, expr.references),
    )
    for path, text, references in conditions:
        try:
            for reference in references(text) if text else ():
                root, second, *_ = *reference.name.split("."), "name"
                if not reference.optional and (root != "cronworkflow" or second not in _VARIABLES):
                    known = ", ".join(_VARIABLES)
                    yield Problem(path, f"unknown variable {quote(reference.name)}; cronworkflow has {known}")
            if references is tags.references and not tags.has_tags(text):
                when.check(text)
        except LangError as error:
            yield Problem(path, str(error))


def _timetable(spec: CronSpec, created: int, problems: list[Problem]) -> cron.Timetable:
    zone, schedules = UTC_ZONE, []
    try:
        zone = cron.zone_named(spec.timezone)
    except LangError as error:
        problems.append(Problem(("spec", "timezone"), error.message))
    if spec.schedule and spec.schedules:
        problems.append(Problem(("spec", "schedule"), "cannot be used together with schedules"))
    elif not spec.schedule and not 0 < len(spec.schedules) <= MOST_SCHEDULES:
        problems.append(Problem(("spec", "schedules"), f"must have from 1 to {MOST_SCHEDULES} schedules"))
    else:
        for index, text in enumerate(spec.written_schedules):
            path: FieldPath = ("spec", "schedule") if spec.schedule else ("spec", "schedules", index)
            try:
                schedules.append(cron.parse(text.strip(), zone, created))
            except LangError as error:
                problems.append(Problem(path, f"{quote(text)} is malformed: {error.message}"))
            if spec.timezone and text.lstrip().startswith(("TZ=", "CRON_TZ=")):
                problems.append(Problem(path, "names a time zone, and so does spec.timezone: keep one"))
    return cron.Timetable(tuple(schedules))


def _catch_up(value: object, problems: list[Problem]) -> int:
    choices = {"false": 0, "true": 1} | {str(number): number for number in range(1, MOST_AT_ONCE + 1)}
    if isinstance(value, str) and value in choices:
        return choices[value]
    message = f'must be "true", "false", or how many may run at once, from "1" to "{MOST_AT_ONCE}"'
    problems.append(Problem(("metadata", "annotations", CATCH_UP), message))
    return 0
