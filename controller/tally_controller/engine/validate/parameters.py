"""Checks arguments, inputs and outputs."""

from collections.abc import Set
from itertools import islice

from msgspec.structs import replace

from tally_controller.engine.validate import artifacts, names
from tally_controller.engine.validate.catalogue import Target
from tally_controller.engine.validate.findings import Site
from tally_controller.engine.validate.scopes import Scope
from tally_controller.engine.validate.texts import check_expression, check_tags
from tally_controller.lang.tags import has_tags
from tally_schema.manifest import Arguments, Inputs, Outputs, Parameter, ValueFrom
from tally_schema.problems import bare, quote

_LISTED = 10

# Where each kind of template can take an output from. Argo has no such rule for the other kinds.
_OUTPUT_SOURCES = {
    "container": ("path",),
    "script": ("path",),
    "containerSet": ("path",),
    "steps": ("parameter", "expression"),
    "dag": ("parameter", "expression"),
    "resource": ("jsonPath", "jqFilter"),
}


def check_declarations(holder: Arguments | Inputs | Outputs, at: Site) -> None:
    if holder.artifacts:
        artifacts.check_declared(holder.artifacts, at("artifacts"), written=isinstance(holder, Outputs))
    if holder.parameters:
        named = ((each.name, at("parameters", index)) for index, each in enumerate(holder.parameters))
        names.check_unique(named, names.PARAMETER)


def check_inputs(inputs: Inputs, scope: Scope, at: Site, *, binding: bool) -> None:
    """A caller's argument replaces all of an input but its default, so Argo checks the tags of that alone."""
    check_declarations(inputs, at)
    check_tags(inputs.artifacts, scope, at("artifacts"), binding=False)
    for index, parameter in enumerate(inputs.parameters):
        check_tags(replace(parameter, default=None), scope, at("parameters", index), binding=False)
        check_tags(parameter.default, scope, at("parameters", index, "default"), binding=binding)
        if parameter.value_from:
            _check_config_map(parameter.value_from, at("parameters", index, "valueFrom"))


def check_arguments(
    arguments: Arguments, scope: Scope | None, at: Site, *, values_come_later: bool = False
) -> None:
    """`scope` is None for the workflow's own."""
    check_declarations(arguments, at)
    artifacts.check_arguments(arguments.artifacts, scope, at("artifacts"))
    for index, parameter in enumerate(arguments.parameters):
        field = at("parameters", index)
        if parameter.value_from:
            _check_argument_source(parameter.value_from, field("valueFrom"))
            if scope and parameter.value_from.event and parameter.value is None:
                field("valueFrom", "event").fail("is only for the arguments of a WorkflowEventBinding")
        if not (values_come_later or has_value(parameter)):
            unused = " (an argument's default is never used)" if parameter.default is not None else ""
            field.refuse(f"parameter {quote(parameter.name)} needs a value or a valueFrom{unused}")
        _check_enum(parameter, field)


def has_value(argument: Parameter) -> bool:
    return argument.value is not None or argument.value_from is not None


def left_to_supply(argument: Parameter) -> bool:
    source = argument.value_from
    if argument.value is not None or source is None:
        return False
    return (source.supplied is not None or bool(source.event)) and source.config_map_key_ref is None


def unsupplied(target: Target, supplied: Set[str]) -> str:
    """Says which of the target's inputs would have no value, or gives ""."""
    missing = list(islice((name for name in target.required if name not in supplied), _LISTED + 1))
    if not missing:
        return ""
    template = f"template {quote(target.written.name)}" if target.written.name else "the inline template"
    inputs = _listed([f"inputs.{bare(name)}" for name in missing])
    return f"{inputs} of {template} {'was' if len(missing) == 1 else 'were'} not supplied"


def check_outputs(outputs: Outputs, kind: str, scope: Scope, at: Site) -> None:
    check_declarations(outputs, at)
    for field, value in (("result", outputs.result), ("exitCode", outputs.exit_code)):
        if value:
            at(field).warn("has no effect: it is filled in when the step ends")
    for index, parameter in enumerate(outputs.parameters):
        field_at = at("parameters", index)
        if parameter.global_name:
            names.PARAMETER.check(parameter.global_name, field_at("globalName"))
        if (parameter.value is None) == (parameter.value_from is None):
            field_at.refuse(f"output {quote(parameter.name)} needs exactly one of value and valueFrom")
        elif parameter.value_from:
            _check_output_source(parameter.value_from, kind, field_at("valueFrom"))
            check_expression(parameter.value_from.expression, scope, field_at("valueFrom", "expression"))


def _sources(source: ValueFrom) -> list[str]:
    present = {
        "path": source.path,
        "parameter": source.parameter,
        "expression": source.expression,
        "jsonPath": source.json_path,
        "jqFilter": source.jq_filter,
        "supplied": source.supplied is not None,
    }
    return [name for name, value in present.items() if value]


def _check_output_source(source: ValueFrom, kind: str, at: Site) -> None:
    found, allowed = _sources(source), _OUTPUT_SOURCES.get(kind)
    if len(found) > 1:
        at.refuse(f"sets {' and '.join(found)}; keep one")
    elif not found or (allowed and found[0] not in allowed):
        at.refuse(f"in this kind of template, an output needs {' or '.join(allowed or ['supplied'])}")


def _check_argument_source(source: ValueFrom, at: Site) -> None:
    found = _sources(source)
    foreign = [name for name in found if name not in ("supplied", "jqFilter")]
    if foreign:
        at(foreign[0]).refuse("is only for outputs; give an argument a value, which may hold {{tags}}")
    elif source.config_map_key_ref is None and not source.event and "supplied" not in found:
        at.refuse("an argument's valueFrom needs configMapKeyRef or supplied")
    _check_config_map(source, at)


def _check_config_map(source: ValueFrom, at: Site) -> None:
    if source.config_map_key_ref is not None and source.default is None:
        for field in ("name", "key"):
            if not source.config_map_key_ref.get(field):
                at("configMapKeyRef", field).fail("is required")


def _check_enum(parameter: Parameter, at: Site) -> None:
    allowed, value = parameter.enum, parameter.value
    if allowed == []:
        at("enum").refuse("needs at least one value")
    elif allowed and value is not None and value not in allowed and not any(map(has_tags, [value, *allowed])):
        choices = _listed([quote(each) for each in allowed[: _LISTED + 1]])
        at("value").refuse(f"{quote(value)} is not in the enum of {quote(parameter.name)}: {choices}")


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_LISTED]) + (", ..." if len(items) > _LISTED else "")
