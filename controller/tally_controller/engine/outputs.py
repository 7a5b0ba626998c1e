"""Ends a node with the outputs that its template declares."""

from collections.abc import Callable

from msgspec.structs import replace

from tally_controller.engine import artifacts
from tally_controller.engine.fill import Scope
from tally_controller.engine.scope import scope_in
from tally_controller.engine.turn import CONTROLLER, Turn
from tally_controller.lang import expr, gotext
from tally_controller.lang.errors import LangError, Unresolved
from tally_ledger import events as ev
from tally_ledger.model import Node, Outputs, Phase
from tally_schema.errors import TallyError
from tally_schema.manifest import Parameter, ValueFrom


def declared_outputs(turn: Turn, node: Node) -> list[Parameter]:
    declared = turn.blueprint(node).template.outputs.parameters
    return scope_in(turn, node).fill(declared) if declared else []


def collect(
    declared: list[Parameter], found: Callable[[Parameter], str | None]
) -> tuple[dict[str, str], list[str]]:
    """The value of each output: found, written in the template, or its default. And those that have none."""
    values, lacking = {}, []
    for each in declared:
        options = (found(each), each.value, each.value_from.default if each.value_from else None)
        value = next((option for option in options if option is not None), None)
        if value is None:
            lacking.append(each.name)
        else:
            values[each.name] = value
    return values, lacking


def conclude(
    turn: Turn,
    node: Node,
    declared: list[Parameter],
    phase: Phase,
    message: str,
    outputs: Outputs | None,
    actor: str = CONTROLLER,
) -> None:
    published = [
        (scope_in(turn, node).fill(each["globalName"]), outputs.artifacts[each["name"]])
        for each in turn.blueprint(node).template.outputs.artifacts
        if each.get("globalName") and outputs and each["name"] in outputs.artifacts
    ]
    turn.finish(node, phase, message, outputs, actor)
    for each in declared:
        if each.global_name and outputs and each.name in outputs.parameters:
            turn.emit(ev.OutputPublished(name=each.global_name, value=outputs.parameters[each.name]))
    for name, artifact in published:
        turn.emit(ev.ArtifactPublished(name=name, artifact=replace(artifact, gc=None)))


def succeed(turn: Turn, boundary: Node) -> None:
    """End a Steps or DAG node, whose outputs come from its steps or tasks."""
    template = turn.blueprint(boundary).template
    declared = template.outputs.parameters
    if not (declared or template.outputs.artifacts):
        return turn.finish(boundary, Phase.SUCCEEDED)
    scope = scope_in(turn, boundary)
    values = {each.name: _from_siblings(each, scope) for each in declared}
    exported = [Parameter(name=each.name, global_name=scope.fill(each.global_name)) for each in declared]
    outputs = Outputs(parameters=values, artifacts=artifacts.exported(turn.state, template, scope))
    conclude(turn, boundary, exported, Phase.SUCCEEDED, "", outputs)


def _from_siblings(declared: Parameter, scope: Scope) -> str:
    source = declared.value_from or ValueFrom(parameter=declared.value or "")
    try:
        if not source.expression:
            return scope.require(source.parameter)
        value = expr.evaluate(scope.fill(source.expression), scope.context)
        if value is None:
            raise Unresolved(source.expression)
        return gotext.scalar(value)  # as Go prints it: unlike in a tag, a list is `[1 a]`
    except LangError as error:
        if source.default is None:
            raise TallyError(f"output parameter {declared.name!r}: {error}") from None
        return scope.fill(source.default)
