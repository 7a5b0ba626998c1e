"""Starts nodes: from a step, task or hook to a node with its template found and its inputs bound."""

import msgspec
from msgspec.structs import replace

from tally_controller.engine import artifacts, caps, interruptions, names
from tally_controller.engine.fill import Scope
from tally_controller.engine.pacing import require_room
from tally_controller.engine.program import fact, source_of
from tally_controller.engine.scope import global_scope, input_variables, local_variables
from tally_controller.engine.turn import Turn
from tally_controller.lang import tags, when
from tally_controller.lang.errors import Unresolved
from tally_ledger import events as ev
from tally_ledger.model import (
    STEP_PODS,
    Address,
    FactKind,
    Gate,
    Node,
    NodePlan,
    NodeType,
    Phase,
    Role,
    Subject,
)
from tally_schema.errors import TallyError
from tally_schema.manifest import (
    Arguments,
    Call,
    LifecycleHook,
    Parameter,
    RetryStrategy,
    Template,
    ValueFrom,
)

DISPLAY_NAME = f"{names.ARGO}display-name"
FORBIDDEN = "not allowed to read it: "
"""Starts the error of a ConfigMap that may well hold the key, which no default may then hide."""


class Verbatim(Parameter, frozen=True, kw_only=True):
    """An argument whose value is never read for tags again."""


def plan_under(
    turn: Turn,
    parent: Node,
    suffix: str,
    *,
    role: Role = Role.MEMBER,
    call: str = "",
    index: int | None = None,
    named_after: Node | None = None,
) -> NodePlan:
    """The plan of a node that does nothing yet. Its name is `suffix` after its parent's, or another's."""
    outer = parent.plan
    inside = outer.type in (NodeType.STEPS, NodeType.DAG) and role is Role.MEMBER
    boundary = outer.id if inside else outer.boundary
    name = (named_after or parent).plan.name + suffix
    turn.meter.steps += len(name) / 8  # for hashing it
    shown = name.removeprefix(turn.state.nodes[boundary].plan.name) if boundary else name
    return NodePlan(
        id=names.node_id(turn.state.workflow.name, name, turn.state.nodes),
        name=name,
        type=NodeType.SKIPPED,
        display_name=shown.partition(".")[2] or shown if boundary else shown,
        parent=outer.id,
        boundary=boundary,
        role=role,
        call=call,
        index=index,
        depth=outer.depth + (inside or role is not Role.MEMBER) - (role is Role.ATTEMPT),
        exiting=outer.exiting or role is Role.EXIT,
    )


def aimed(turn: Turn, plan: NodePlan, call: Call | LifecycleHook, scope: Scope) -> NodePlan:
    """The plan with the address of the template that the call names."""
    here = turn.state.nodes[plan.boundary].plan.template if plan.boundary else None
    if call.template_ref is not None:
        reference = scope.fill(call.template_ref)
        address = Address(name=reference.template, source=source_of(reference))
        return replace(plan, template=address, by_reference=True)
    if here is not None and isinstance(call, Call) and call.inline is not None:
        return replace(plan, template=replace(here, inline=(*here.inline, call.name)))
    return replace(plan, template=Address(name=scope.fill(call.template), source=here.source if here else ""))


def check_aim(turn: Turn, plan: NodePlan, call: Call | LifecycleHook) -> None:
    """Raises `Invalid` if the call names, through a tag, a template that cannot run."""
    reference = call.template_ref
    written = (reference.name, reference.template) if reference else (call.template,)
    if plan.template and not plan.template.inline and any(map(tags.has_tags, written)):
        turn.run.program.check(plan.template)


def begin(turn: Turn, plan: NodePlan, gate: Gate | None = None) -> None:
    """Record the node. Its parent comes back after it, for whatever is next."""
    phase = Phase.PENDING if gate or plan.type in STEP_PODS or plan.role is Role.CLEANUP else Phase.RUNNING
    seq = turn.emit(ev.NodeStarted(plan=plan, phase=phase, gate=gate))
    turn.again(plan.parent)
    turn.run.wake(plan.id, seq)


def pass_over(turn: Turn, plan: NodePlan, phase: Phase, message: str) -> None:
    """Record a node that ends without running: skipped, omitted, or impossible to start."""
    turn.emit(ev.NodeStarted(plan=plan, phase=Phase.PENDING))
    turn.finish(turn.state.nodes[plan.id], phase, message)
    turn.again(plan.parent)


def start_call(turn: Turn, plan: NodePlan, call: Call, scope: Scope) -> None:
    """Start a step, a task or one item of either."""
    require_room(turn, plan.boundary)
    try:
        plan = aimed(turn, plan, call, scope)
        condition = scope.require(call.when)
        if not when.evaluate(condition, turn.meter):
            return pass_over(turn, plan, Phase.SKIPPED, f"when '{condition}' evaluated false")
        check_aim(turn, plan, call)
        arguments = arguments_of(turn, call.arguments, scope)
    except TallyError as error:
        return pass_over(turn, plan, Phase.ERROR, str(error))
    start_template(turn, plan, *arguments)


def arguments_of(
    turn: Turn, written: Arguments, scope: Scope, *, strict: bool = True
) -> tuple[list[Parameter], artifacts.Given]:
    parameters = resolve_arguments(written.parameters, scope, strict=strict)
    return parameters, artifacts.resolve(turn.state, written.artifacts, scope)


def resolve_arguments(arguments: list[Parameter], scope: Scope, *, strict: bool = True) -> list[Parameter]:
    """Leaves out one that is exactly a skipped step's absent output, so that the input's default applies.

    Unless `strict`, a reference to something that a step or task does not have stays as it is written.
    """
    resolved = []
    size = 0
    for argument in arguments:
        try:
            filled = scope.require(argument)
        except Unresolved as error:
            if error.absent and (argument.value or "").strip("{ }") == error.name:
                continue
            if strict or error.absent:
                raise
            filled = scope.fill(argument)
        caps.check_inputs(size := size + len(filled.value or ""))
        resolved.append(Verbatim(name=filled.name, value=filled.value) if scope.met_data else filled)
    return resolved


def start_template(turn: Turn, plan: NodePlan, arguments: list[Parameter], given: artifacts.Given) -> None:
    """Start a node for the plan's template, or a Retry node if it has a retry strategy."""
    assert plan.template is not None
    try:
        if plan.depth >= caps.DEEPEST:
            raise TallyError(caps.TOO_DEEP)
        template = turn.run.program.blueprint(plan.template).template
        retried = plan.role is not Role.ATTEMPT and (
            retry_strategy(turn, template) is not None or interruptions.budget(turn.run, template) > 0
        )
        typed = replace(plan, type=NodeType.RETRY if retried else _node_type(turn, template))
        if retried and _takes_locks(template):
            typed = replace(typed, slot=True)
        typed = bound(turn, typed, arguments, given)
    except TallyError as error:
        return pass_over(turn, plan, Phase.ERROR, str(error))
    begin(turn, typed, Gate.GUARDED if guarded(turn, typed, template) else None)


def bound(turn: Turn, plan: NodePlan, arguments: list[Parameter], given: artifacts.Given) -> NodePlan:
    """The plan with its template's inputs."""
    assert plan.template is not None
    template = turn.run.program.blueprint(plan.template).template
    scope = global_scope(turn, plan.name).under(local_variables(turn, plan))
    plan = _cross_filled(_with_inputs(turn, plan, template, arguments, scope), scope)
    shown = template.annotations.get(DISPLAY_NAME) if plan.role is not Role.ATTEMPT else None
    if not (shown or template.inputs.artifacts):
        return plan
    data = [f"inputs.parameters.{name}" for name in plan.verbatim]
    inside = scope.under(input_variables(template, plan.inputs), data=data)
    return replace(
        plan,
        display_name=inside.fill(shown) if shown else plan.display_name,
        artifacts=artifacts.bind(template, given, inside),
    )


def guarded(turn: Turn, plan: NodePlan, template: Template) -> bool:
    """A Retry node takes the locks and the memo for all its attempts."""
    resubmitted = names.MEMOIZED_FROM in turn.state.texts(FactKind.ANNOTATION)
    return plan.role is not Role.ATTEMPT and bool(_takes_locks(template) or template.memoize or resubmitted)


def _takes_locks(template: Template) -> bool:
    locks = template.synchronization
    return bool(locks and (locks.mutexes or locks.semaphores))


def _with_inputs(
    turn: Turn, plan: NodePlan, template: Template, arguments: list[Parameter], scope: Scope
) -> NodePlan:
    given = {argument.name: argument for argument in arguments}
    inputs, verbatim, size = {}, [], 0
    for each in template.inputs.parameters:
        argument, own = given.get(each.name), scope.under({})
        inputs[each.name] = _bound(turn, plan, each, argument, own)
        caps.check_inputs(size := size + len(inputs[each.name]))
        verbatim += [each.name] * (own.met_data or isinstance(argument, Verbatim))
    return replace(plan, inputs=inputs, verbatim=tuple(verbatim))


def _cross_filled(plan: NodePlan, scope: Scope) -> NodePlan:
    """An input may name another. One that takes in what a step wrote is verbatim from then on."""
    inputs, verbatim = dict(plan.inputs), list(plan.verbatim)
    for name, value in plan.inputs.items():
        if "{{" in value and name not in verbatim:
            others = {f"inputs.parameters.{other}": text for other, text in inputs.items() if other != name}
            inner = scope.under(others, data=[f"inputs.parameters.{other}" for other in verbatim])
            inputs[name] = inner.refill(value)
            caps.check_inputs(sum(map(len, inputs.values())))
            verbatim += [name] * inner.met_data
    return replace(plan, inputs=inputs, verbatim=tuple(verbatim))


def retry_strategy(turn: Turn, template: Template) -> RetryStrategy | None:
    return template.retry_strategy or turn.run.program.spec.retry_strategy


def _node_type(turn: Turn, template: Template) -> NodeType:
    # Validation cannot see a template whose name is only known at run time.
    if template.kind not in turn.node_types:
        raise TallyError(
            f"template {template.name!r} is of a kind that is not supported: {template.kind or 'none'}"
        )
    return turn.node_types[template.kind]


def _bound(turn: Turn, plan: NodePlan, declared: Parameter, argument: Parameter | None, scope: Scope) -> str:
    if argument is not None and argument.value is not None:
        return argument.value if isinstance(argument, Verbatim) else scope.refill(argument.value)
    source = (argument or declared).value_from
    if source is not None and source.config_map_key_ref is not None:
        try:
            return config_map_value(turn, scope.fill(source), asker=f"{plan.parent}/{plan.call}")
        except TallyError as error:
            raise TallyError(
                f"unable to retrieve inputs.parameters.{declared.name} from ConfigMap: {error}"
            ) from None
    own = declared.default if declared.value is None else declared.value
    if own is None:
        raise TallyError(
            f"inputs.parameters.{declared.name} was not supplied, or its argument is the output of a step "
            "that was skipped or omitted and has no default"
        )
    return scope.fill(own)


def config_map_value(turn: Turn, source: ValueFrom, *, asker: str) -> str:
    """Read once for each call that asks, so that a step sees what an earlier one wrote."""
    reference = msgspec.convert(source.config_map_key_ref, _ConfigMapKey)
    try:
        return fact(
            turn.state, Subject(kind=FactKind.CONFIG_MAP, name=reference.name, detail=(reference.key, asker))
        )
    except TallyError as error:
        if source.default is None or str(error).startswith(FORBIDDEN):
            raise
        return source.default


class _ConfigMapKey(msgspec.Struct):
    name: str = ""
    key: str = ""
