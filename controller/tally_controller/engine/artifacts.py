"""Passes artifacts between templates. Only their locations move here; pods move the bytes."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from tally_controller.engine import locations
from tally_controller.engine.fill import Scope
from tally_controller.engine.variables import artifact_behind
from tally_controller.lang import expr
from tally_controller.lang.errors import Unresolved
from tally_ledger.model import Artifact
from tally_ledger.state import State
from tally_schema.errors import TallyError
from tally_schema.manifest import Template

Document = dict[str, Any]
Given = Mapping[str, Artifact | str]
"""By name: the artifact, or why there is none."""


def resolve(state: State, written: list[Document], scope: Scope) -> Given:
    """The artifacts among a call's arguments, or among the outputs of a steps or DAG template."""
    return {each["name"]: _resolved(state, each, scope) for each in written}


def bind(template: Template, given: Given, scope: Scope) -> dict[str, Artifact]:
    """A template's input artifacts: the argument, or else the location that the input has itself."""
    bound = {}
    for declared in template.inputs.artifacts:
        name = declared["name"]
        found = given.get(name, "")
        if isinstance(found, str) and (own := locations.location_in(declared)):
            found = _narrowed(Artifact(location=scope.fill(own)), declared, scope)
        if isinstance(found, Artifact):
            bound[name] = found
        elif not declared.get("optional"):
            raise TallyError(f"inputs.artifacts.{name} was not supplied{found and ': '}{found}")
    return bound


def exported(state: State, template: Template, scope: Scope) -> dict[str, Artifact]:
    found = resolve(state, template.outputs.artifacts, scope)
    for declared in template.outputs.artifacts:
        if isinstance(reason := found[declared["name"]], str) and not declared.get("optional"):
            raise TallyError(f"output artifact {declared['name']!r}: {reason}")
    return {name: each for name, each in found.items() if isinstance(each, Artifact)}


def _resolved(state: State, written: Document, scope: Scope) -> Artifact | str:
    reference = written.get("fromExpression") or written.get("from")
    if not reference:
        own = locations.location_in(written)
        return (
            _narrowed(Artifact(location=scope.require(own)), written, scope) if own else "it has no location"
        )
    try:
        filled = scope.fill(reference)
        handle = expr.evaluate(filled, scope.context) if written.get("fromExpression") else filled
    except Unresolved:
        handle = None
    found = artifact_behind(state, handle)
    if found is None:
        return f"{reference} is no artifact: its step did not run, or did not write it"
    if found.deleted:
        return (
            f"artifactGC has deleted {reference}: retry with --restart-successful for the step that wrote it"
        )
    return _narrowed(replace(found, gc=None), written, scope)


def _narrowed(artifact: Artifact, written: Document, scope: Scope) -> Artifact:
    if not written.get("subPath"):
        return artifact
    return Artifact(location=locations.inside(artifact.location, scope.require(written["subPath"])))
