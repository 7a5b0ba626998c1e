"""Which variables a template sees."""

import msgspec

from tally_controller.engine import interruptions, items, loops, names
from tally_controller.engine.fill import Scope, Variables
from tally_controller.engine.turn import Turn
from tally_controller.engine.variables import Globals, Siblings, handle
from tally_ledger.model import STEP_PODS, Node, NodePlan, NodeType, Role
from tally_schema.manifest import Template

_BOUNDARIES = frozenset({NodeType.STEPS, NodeType.DAG})


def global_scope(turn: Turn, seed: str = "") -> Scope:
    return Scope((Globals(turn.run, turn.now),), turn.now, f"{turn.state.workflow.stream}/{seed}", turn.meter)


def scope_in(turn: Turn, node: Node) -> Scope:
    """Inside the template that a node runs."""
    plan = node.plan
    assert plan.template is not None
    scope = global_scope(turn, plan.name)
    if plan.boundary:
        boundary = turn.state.nodes[plan.boundary]
        if plan.template.inline:
            scope = caller_scope(turn, plan)
        elif plan.type in STEP_PODS:
            scope = scope.under(siblings(turn, boundary))  # `spec.volumes` may name a step's output
    if plan.type in _BOUNDARIES:
        scope = scope.under(siblings(turn, node))
    data = (
        ["inputs.parameters", *(f"inputs.parameters.{name}" for name in plan.verbatim)]
        if plan.verbatim
        else []
    )
    return scope.under(turn.run.remember(node.id, "own", lambda: _own(turn, node)), plan.name, data)


def caller_scope(turn: Turn, plan: NodePlan) -> Scope:
    """Around the step or task that started a node."""
    if not plan.boundary:
        return global_scope(turn)
    scope = scope_in(turn, turn.state.nodes[plan.boundary])
    plan = called(turn, plan)
    if plan.role is not Role.MEMBER or plan.index is None:
        return scope
    call = turn.blueprint(turn.state.nodes[plan.boundary]).calls[plan.call]
    return loops.with_item(scope, call, loops.items_of(turn.run, plan.boundary, plan.call), plan.index)


def called(turn: Turn, plan: NodePlan) -> NodePlan:
    """The node that a call started: for an attempt, its Retry node."""
    return turn.state.nodes[plan.parent].plan if plan.role is Role.ATTEMPT else plan


def siblings(turn: Turn, boundary: Node) -> Siblings:
    return turn.run.remember(boundary.id, "siblings", lambda: Siblings(turn.run, boundary))


def local_variables(turn: Turn, plan: NodePlan) -> dict[str, str]:
    """What a node knows about itself, before its inputs."""
    own = called(turn, plan)
    boundary = turn.state.nodes.get(plan.boundary)
    found = {"node.name": own.name}
    if boundary is None or own.role is not Role.MEMBER:
        found["steps.name"] = ""
    else:
        label = own.name.removeprefix(boundary.plan.name).partition(".")[2]
        found["tasks.name" if boundary.plan.type is NodeType.DAG else "steps.name"] = label
    if plan.type in STEP_PODS and plan.template is not None:
        template = "" if plan.template.inline else plan.template.name
        found["pod.name"] = names.pod_name(turn.state.workflow.name, plan.id, template)
    if plan.role is Role.ATTEMPT and plan.index is not None:
        attempts = turn.state.members(plan.parent)
        last = turn.state.nodes[attempts[plan.index - 1]] if plan.index else None
        template_run = turn.blueprint(turn.state.nodes[plan.parent]).template
        spared = interruptions.spared(turn.run, template_run, attempts[: plan.index])
        found |= retry_variables(plan.index - spared, last, no_exit_code="0")
    return found


def retry_variables(retries: int, last: Node | None, *, no_exit_code: str) -> dict[str, str]:
    exit_code = last.outputs.exit_code if last and last.outputs else None
    lasted = last.finished_at - last.started_at if last and last.finished_at else None
    return {
        "retries": str(retries),
        "lastRetry.exitCode": no_exit_code if exit_code is None else str(exit_code),
        "lastRetry.status": str(last.phase) if last else "",
        "lastRetry.duration": str(int(lasted.total_seconds())) if lasted else "0",
        "lastRetry.message": last.message if last else "",
    }


def input_variables(template: Template, inputs: dict[str, str]) -> dict[str, str]:
    declared = [msgspec.structs.replace(each, value=inputs[each.name]) for each in template.inputs.parameters]
    found = {f"inputs.parameters.{name}": value for name, value in inputs.items()}
    for each in template.outputs.parameters:
        if each.value_from and each.value_from.path:
            found[f"outputs.parameters.{each.name}.path"] = each.value_from.path
    for side, artifacts in (("inputs", template.inputs.artifacts), ("outputs", template.outputs.artifacts)):
        if template.steps is None and template.dag is None:
            found |= {
                f"{side}.artifacts.{each['name']}.path": each["path"] for each in artifacts if "path" in each
            }
    return found | {"inputs.parameters": items.to_json([_as_go(each) for each in declared] or None)}


def _own(turn: Turn, node: Node) -> Variables:
    found = local_variables(turn, node.plan) | input_variables(
        turn.blueprint(node).template, node.plan.inputs
    )
    if node.plan.type in _BOUNDARIES:
        found |= {f"inputs.artifacts.{name}": handle("inputs", node.id, name) for name in node.plan.artifacts}
    return found


def _as_go(parameter: msgspec.Struct) -> dict[str, object]:
    """With the fields in the order in which Argo writes them."""
    fields = msgspec.to_builtins(parameter)
    order = ("name", "default", "value", "valueFrom", "globalName", "enum", "description")
    return {name: fields[name] for name in order if name in fields}
