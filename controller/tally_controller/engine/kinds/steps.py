"""`steps`: groups run one after another, and the steps of a group side by side."""

from bisect import bisect_right
from itertools import accumulate

from msgspec.structs import replace

from tally_controller.engine import calls, items, loops
from tally_controller.engine.call_names import filled_name
from tally_controller.engine.hooks import has_hooks
from tally_controller.engine.kinds.pod import NEVER_STARTED
from tally_controller.engine.outputs import succeed
from tally_controller.engine.pacing import FAIL_FAST, broken_hook, no_more_members
from tally_controller.engine.scope import scope_in, siblings
from tally_controller.engine.turn import Turn
from tally_controller.lang import when
from tally_ledger.model import UNSUCCESSFUL, Node, NodeType, Phase
from tally_schema.errors import TallyError
from tally_schema.manifest import Call, WorkflowStep


def advance(turn: Turn, node: Node) -> None:
    started = turn.state.members(node.id)
    if started:
        last = turn.state.nodes[started[-1]]
        if not last.settled:
            return
        if last.phase in UNSUCCESSFUL:
            return turn.finish(node, Phase.FAILED, last.message)
        _gather_results(turn, node, len(started) - 1)
    index = len(started)
    if index == len(turn.blueprint(node).template.steps or ()):
        return succeed(turn, node)
    if reason := no_more_members(turn, node):
        return turn.finish(node, Phase.FAILED, reason)
    calls.begin(
        turn, replace(calls.plan_under(turn, node, f"[{index}]", index=index), type=NodeType.STEP_GROUP)
    )


def _gather_results(turn: Turn, node: Node, group: int) -> None:
    """At once, as in Argo: results that are not JSON are an Error of the steps, not of their reader."""
    blueprint = turn.blueprint(node)
    for step in (blueprint.template.steps or [])[group]:
        if step.name in blueprint.results_wanted:
            siblings(turn, node).get(f"steps.{step.name}.outputs.result")


def advance_group(turn: Turn, group: Node) -> None:
    boundary = turn.state.nodes[group.plan.boundary]
    steps = (turn.blueprint(boundary).template.steps or [])[group.plan.index or 0]
    # Each step has a place in the group, or one for each item, and members start in that order.
    offsets = turn.run.remember(group.id, "offsets", lambda: _offsets(turn, group, boundary, steps))
    first = turn.run.remember(
        group.id, "first", lambda: {step.name: at for step, at in zip(steps, offsets, strict=False)}
    )
    free = loops.next_place(turn.run, group, lambda plan: first[plan.call] + (plan.index or 0))
    members = turn.state.members(group.id)
    broken = bool(members) and _could_not_start(turn.state.nodes[members[-1]])
    reason = no_more_members(turn, boundary)
    if free < offsets[-1] and not (broken or reason):
        place = bisect_right(offsets, free) - 1
        _start_step(turn, group, boundary, steps[place], free - offsets[place])
    elif not turn.state.awaits_members(group.id):
        cut_short = reason if reason == FAIL_FAST or free < offsets[-1] else ""
        turn.finish(group, *_verdict(turn, group, boundary, cut_short))


def _offsets(turn: Turn, group: Node, boundary: Node, steps: list[WorkflowStep]) -> list[int]:
    """Where each step's nodes begin among the group's members. As in Argo, one bad reference starts none."""
    scope = scope_in(turn, boundary)
    for step in () if turn.state.members(group.id) else steps:
        try:
            if not loops.is_loop(step) and when.evaluate(scope.require(step.when)):
                calls.resolve_arguments(step.arguments.parameters, scope)
        except TallyError as error:
            raise TallyError(f"failed to resolve references: {error}") from None
    sizes = [
        len(loops.expand(turn, boundary, step, scope)) or 1 if loops.is_loop(step) else 1 for step in steps
    ]
    return list(accumulate(sizes, initial=0))


def _start_step(turn: Turn, group: Node, boundary: Node, step: WorkflowStep, index: int) -> None:
    scope, name = scope_in(turn, boundary), filled_name(turn, boundary, step.name)
    looped = loops.items_of(turn.run, boundary.id, step.name) if loops.is_loop(step) else None
    if looped:
        label = items.label(name, index, looped[index])
        plan = calls.plan_under(turn, group, f".{label}", call=step.name, index=index)
        scope = loops.with_item(scope, step, looped, index)
    else:
        plan = calls.plan_under(turn, group, f".{name}", call=step.name)
    if looped is not None and not looped:
        return calls.pass_over(turn, calls.aimed(turn, plan, step, scope), Phase.SKIPPED, loops.EMPTY)
    calls.start_call(turn, replace(plan, hooked=has_hooks(step)), step, scope.under({}, plan.name))


def _could_not_start(node: Node) -> bool:
    return node.plan.type is NodeType.SKIPPED and node.phase is Phase.ERROR


def _verdict(turn: Turn, group: Node, boundary: Node, cut_short: str) -> tuple[Phase, str]:
    steps = turn.blueprint(boundary).calls
    members = [turn.state.nodes[member] for member in turn.state.members(group.id)]
    if members and _could_not_start(last := members[-1]):
        return _blame(last)
    if trouble := broken_hook(turn.state, boundary.id):
        return Phase.ERROR, trouble
    if cut_short == FAIL_FAST:
        return Phase.FAILED, cut_short
    for member in members:
        if member.phase in UNSUCCESSFUL and not continues(steps[member.plan.call], member.phase):
            return _blame(member)
    return (Phase.FAILED, cut_short) if cut_short else (Phase.SUCCEEDED, "")


def _blame(member: Node) -> tuple[Phase, str]:
    """An Error in a member's own template is the group's too. One from a pod or a task is a failure."""
    ran = member.plan.type is NodeType.RETRY or bool(member.pod and member.pod.uid)
    if member.phase is Phase.ERROR and member.message and not ran:
        cause = f"child {member.plan.name} error: {member.message}"
        return Phase.ERROR, f"step group deemed errored due to {cause}"
    if member.pod and member.message == NEVER_STARTED:
        return Phase.FAILED, NEVER_STARTED
    return Phase.FAILED, f"child '{member.id}' failed"


def continues(call: Call, phase: Phase) -> bool:
    """Whether `continueOn` covers the phase."""
    rule = call.continue_on
    return rule is not None and bool(
        rule.error if phase is Phase.ERROR else phase is Phase.FAILED and rule.failed
    )
