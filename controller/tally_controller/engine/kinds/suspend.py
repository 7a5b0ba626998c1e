"""`suspend`: waits for a duration, or for a person."""

from collections.abc import Mapping

from msgspec.structs import replace

from tally_controller.engine.outputs import collect, conclude, declared_outputs
from tally_controller.engine.pacing import halt
from tally_controller.engine.scope import scope_in
from tally_controller.engine.turn import CONTROLLER, Turn, clip
from tally_controller.lang import durations
from tally_ledger import events as ev
from tally_ledger.model import Node, Outputs, Phase, Wait, WaitKind
from tally_schema.errors import TallyError
from tally_schema.manifest import Parameter, Template


def advance(turn: Turn, node: Node) -> None:
    if reason := halt(turn.state, exiting=node.plan.exiting):
        return turn.finish(node, Phase.FAILED, reason)
    suspend = turn.blueprint(node).template.suspend
    duration = scope_in(turn, node).fill(suspend.duration) if suspend else ""
    if not duration:
        return turn.wait(node.id, Wait(kind=WaitKind.PERSON))
    until = node.wait.until if node.wait and node.wait.until else node.started_at + durations.parse(duration)
    if turn.passed(node.id, until):
        return resume(turn, node, Phase.SUCCEEDED, "", {})
    turn.wait(node.id, Wait(kind=WaitKind.TIMER, until=until))


def resume(
    turn: Turn, node: Node, phase: Phase, message: str, supplied: Mapping[str, str], actor: str = CONTROLLER
) -> None:
    """End the node, or with `Running` only keep the outputs and the message.

    Raises `TallyError`, having changed nothing, if they do not fit its template.
    """
    declared, values = fit(turn, node, phase, supplied)
    earlier = node.outputs.parameters if node.outputs else {}
    message = clip(message) or node.message
    if phase is Phase.RUNNING:
        news = {name: value for name, value in supplied.items() if earlier.get(name) != value}
        if news or message != node.message:
            turn.emit(ev.OutputsSupplied(node=node.id, parameters=news, message=message), actor)
        return
    conclude(turn, node, declared, phase, message, Outputs(parameters=values) if values else None, actor)


def fit(
    turn: Turn, node: Node, phase: Phase, supplied: Mapping[str, str]
) -> tuple[list[Parameter], dict[str, str]]:
    """The node's outputs and the values that they would take. Raises `TallyError` where `resume` would."""
    declared = to_supply(turn.blueprint(node).template, declared_outputs(turn, node))
    if unknown := supplied.keys() - {each.name for each in declared}:
        raise TallyError(f"{node.plan.display_name} has no output parameter {min(unknown)!r}")
    earlier = node.outputs.parameters if node.outputs else {}
    values, lacking = collect(declared, lambda each: supplied.get(each.name, earlier.get(each.name)))
    if lacking and phase is Phase.SUCCEEDED:
        raise TallyError(
            f"raw output parameter '{lacking[0]}' has not been set and does not have a default value"
        )
    return declared, values


def to_supply(template: Template, declared: list[Parameter]) -> list[Parameter]:
    """An output with no default takes that of the input with its name."""
    defaults = {each.name: each.default for each in template.inputs.parameters}
    return [
        replace(each, value_from=replace(each.value_from, default=defaults.get(each.name)))
        if each.value_from and each.value_from.default is None
        else each
        for each in declared
    ]
