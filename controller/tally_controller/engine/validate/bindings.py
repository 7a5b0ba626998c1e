"""Checks a WorkflowEventBinding."""

from typing import Any

from tally_controller.engine.validate import names
from tally_controller.engine.validate.findings import Site
from tally_controller.lang import expr
from tally_controller.lang.errors import LangError
from tally_schema.manifest.decoding import normalise
from tally_schema.problems import Invalid, quote

_VARIABLES = ("payload", "metadata", "namespace", "discriminator")


def check_binding(body: dict[str, Any], at: Site) -> None:
    try:
        binding = normalise(body, "WorkflowEventBinding", ())
    except Invalid as error:
        return at.findings.problems.extend(error.problems)
    metadata, spec = binding.get("metadata", {}), binding.get("spec", {})
    if name := metadata.get("name"):
        names.OBJECT.check(name, at("metadata", "name"))  # it becomes a label of its workflows
    elif not metadata.get("generateName"):
        at("metadata").refuse("needs a name or a generateName")
    _check_expression(spec.get("event", {}).get("selector", ""), at("spec", "event", "selector"))
    if "submit" in spec:
        _check_submit(spec["submit"], at("spec", "submit"))
    else:
        at("spec").warn("has no submit, so an event that matches does nothing")


def _check_submit(submit: dict[str, Any], at: Site) -> None:
    if not submit.get("workflowTemplateRef", {}).get("name"):
        at("workflowTemplateRef", "name").refuse("is required")
    arguments = submit.get("arguments", {})
    if arguments.get("artifacts"):
        at("arguments", "artifacts").refuse("an event can give parameters alone; put these in the template")
    listed = [
        (each, at("arguments", "parameters", index))
        for index, each in enumerate(arguments.get("parameters", ()))
    ]
    names.check_unique(((each.get("name", ""), site) for each, site in listed), names.PARAMETER)
    for parameter, site in listed:
        _check_expression(parameter.get("valueFrom", {}).get("event", ""), site("valueFrom", "event"))
    for field, value in submit.get("metadata", {}).items():
        if field in ("name", "generateName") and value:
            _check_expression(value, at("metadata", field))
        elif field in ("labels", "annotations"):
            for key, source in value.items():
                names.LABEL_KEY.check(key, at("metadata", field, key))
                _check_expression(source, at("metadata", field, key))
        elif value:
            at("metadata", field).warn("has no effect: only names, labels and annotations are passed on")


def _check_expression(source: str, at: Site) -> None:
    if not source:
        return at.refuse("is required: an expression over the event, such as payload.kind")
    try:
        roots = {each.name.partition(".")[0]: None for each in expr.references(source)}
    except LangError as error:
        return at.refuse(str(error))
    for root in roots:
        if root not in _VARIABLES:
            at.refuse(
                f"unknown variable {quote(root)}: an event has {', '.join(_VARIABLES)}, and text needs quotes"
            )
