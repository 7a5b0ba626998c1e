"""Whether a CronWorkflow can run, as far as that can be told without reading any other object."""

import msgspec
from msgspec.structs import replace

from tally_controller.cron.definition import Definition
from tally_controller.cron.objects import CronObject
from tally_controller.engine.merge import merge_specs
from tally_controller.engine.turn import clip
from tally_controller.engine.validate import validate, validate_reference
from tally_schema.manifest import decode_spec
from tally_schema.problems import Invalid, Problem
from tally_schema.settings import Settings


class Review(msgspec.Struct, frozen=True):
    definition: Definition | None
    """None if its own fields are at fault. With a fault in `workflowSpec` alone, it still has ticks."""
    error: str = ""


def review(cron: CronObject, settings: Settings) -> Review:
    try:
        definition = cron.define()
    except Invalid as error:
        return Review(None, clip(str(error)))
    problems = [
        replace(problem, path=("spec", "workflowSpec", *problem.path[1:]))
        for problem in _faults(definition.spec.workflow_spec, settings)
    ]
    return Review(definition, clip(str(Invalid(problems))))


def _faults(raw: object, settings: Settings) -> list[Problem]:
    try:
        spec = decode_spec(raw)
        if problems := validate_reference(spec):
            return problems
        if defaults := settings.workflow_defaults.get("spec"):
            spec = decode_spec(merge_specs(defaults, msgspec.to_builtins(spec)))
    except Invalid as error:
        return error.problems
    return validate(spec, lambda name, cluster_scope: None, submitted=spec.workflow_template_ref is None)
