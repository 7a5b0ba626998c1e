"""Lifecycle hooks and exit handlers. The workflow's own are simply those of its root node."""

from msgspec.structs import replace

from tally_controller.engine import artifacts, calls
from tally_controller.engine.fill import Scope
from tally_controller.engine.pacing import no_more_nodes, require_room
from tally_controller.engine.scope import caller_scope, global_scope, siblings
from tally_controller.engine.turn import Turn
from tally_controller.engine.variables import node_variables
from tally_controller.lang import expr
from tally_controller.lang.errors import Unresolved
from tally_ledger import events as ev
from tally_ledger.model import PASSED_OVER, FactKind, Node, NodeType, Phase, Role
from tally_schema.errors import TallyError
from tally_schema.manifest import Arguments, Call, LifecycleHook, Parameter, WorkflowSpec

EXIT = "exit"


def has_hooks(holder: Call | WorkflowSpec) -> bool:
    return bool(holder.hooks or holder.on_exit)


def workflow_arguments(turn: Turn) -> list[Parameter]:
    return [Parameter(name=name, value=value) for name, value in turn.state.texts(FactKind.PARAMETER).items()]


def workflow_artifacts(turn: Turn) -> artifacts.Given:
    return artifacts.resolve(turn.state, turn.run.program.spec.arguments.artifacts, global_scope(turn))


def fire(turn: Turn, node: Node) -> None:
    """Start the hooks whose conditions now hold. Once the node and all of them have ended, it settles."""
    holder = _holder(turn, node)
    running = False
    # The items of a looped task have only its exit hook; the others belong to the loop as a whole.
    if not node.plan.parent or turn.state.nodes[node.plan.parent].plan.type is not NodeType.TASK_GROUP:
        for name, hook in holder.hooks.items():
            if name != EXIT:
                running |= _running(turn, node, f".hooks.{name}", Role.HOOK, name, hook)
    if running or not node.finished:
        return
    on_exit = LifecycleHook(template=holder.on_exit) if holder.on_exit else holder.hooks.get(EXIT)
    if on_exit is not None and not (on_exit.arguments.parameters or on_exit.arguments.artifacts):
        inherited = Arguments(
            parameters=workflow_arguments(turn), artifacts=turn.run.program.spec.arguments.artifacts
        )
        on_exit = replace(on_exit, arguments=inherited)
    if on_exit is not None and not node.plan.parent:
        on_exit = replace(on_exit, expression="")  # as in Argo, the workflow's exit handler always runs
    if (
        on_exit
        and node.phase not in PASSED_OVER
        and _running(turn, node, exit_suffix(turn, node), Role.EXIT, EXIT, on_exit)
    ):
        return
    turn.settle(node, turn.emit(ev.HooksFinished(node=node.id)))


def exit_suffix(turn: Turn, node: Node) -> str:
    """What names a finished node's exit handler. Argo's name for it may be taken by a task `onExit`."""
    namesake = turn.state.named(f"{node.plan.name}.onExit")
    return ".onExit" if namesake is None or namesake.plan.role is Role.EXIT else f".hooks.{EXIT}"


def _holder(turn: Turn, node: Node) -> Call | WorkflowSpec:
    if not node.plan.boundary:
        return turn.run.program.spec
    return turn.blueprint(turn.state.nodes[node.plan.boundary]).calls[node.plan.call]


def _running(turn: Turn, node: Node, suffix: str, role: Role, name: str, hook: LifecycleHook) -> bool:
    """Start the hook if it is due, and say whether it has yet to end."""
    started = turn.state.named(node.plan.name + suffix)
    if started is not None:
        return not started.settled
    if no_more_nodes(turn.state, exiting=role is Role.EXIT or node.plan.exiting):
        return False
    plan = calls.plan_under(turn, node, suffix, role=role, call=name)
    try:
        scope = _scope(turn, node)
        if hook.expression and not _holds(hook, node, scope):
            return False
        require_room(turn, plan.boundary)
        plan = calls.aimed(turn, plan, hook, scope)
        calls.check_aim(turn, plan, hook)
        scope = scope.under(_unwritten(turn, node))
        arguments = calls.arguments_of(turn, hook.arguments, scope, strict=False)
    except TallyError as error:
        calls.pass_over(turn, plan, Phase.ERROR, str(error))
    else:
        calls.start_template(turn, plan, *arguments)
    return not turn.state.nodes[plan.id].settled


def _holds(hook: LifecycleHook, node: Node, scope: Scope) -> bool:
    try:
        return expr.condition(scope.fill(hook.expression), scope.context)
    except Unresolved:
        if node.phase is Phase.SUCCEEDED:
            raise
        return False  # it asks about an output that is not there yet, or that a failure left unwritten


def _unwritten(turn: Turn, node: Node) -> dict[str, str]:
    """To its own hooks, the outputs that a failed pod did not write are empty, so that they can still run."""
    if not node.plan.boundary or node.outputs is None:
        return {}
    declared = (each.name for each in turn.blueprint(node).template.outputs.parameters)
    prefix = f"{_prefix(turn, node)}.outputs.parameters"
    return {f"{prefix}.{name}": "" for name in declared if name not in node.outputs.parameters}


def _prefix(turn: Turn, node: Node) -> str:
    return siblings(turn, turn.state.nodes[node.plan.boundary]).prefix + node.plan.call


def _scope(turn: Turn, node: Node) -> Scope:
    scope = caller_scope(turn, node.plan)
    if not node.plan.boundary:
        return scope
    prefix = _prefix(turn, node)
    return scope.under(
        {f"{prefix}.{field}": value for field, value in node_variables(turn.run, node).items()}
    )
