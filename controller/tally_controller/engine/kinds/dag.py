"""`dag`: a task starts when all that it depends on has settled. One that settles looks only at its
dependants."""

from collections import deque
from functools import partial

from msgspec.structs import replace

from tally_controller.engine import calls, items, loops
from tally_controller.engine.call_names import filled_name, task_node
from tally_controller.engine.hooks import has_hooks
from tally_controller.engine.kinds.steps import continues
from tally_controller.engine.outputs import succeed
from tally_controller.engine.pacing import FAIL_FAST, broken_hook, no_more_members
from tally_controller.engine.program import Route
from tally_controller.engine.scope import scope_in
from tally_controller.engine.turn import Turn
from tally_controller.lang import depends
from tally_ledger.model import PASSED_OVER, UNSUCCESSFUL, Node, NodePlan, NodeType, Phase
from tally_ledger.state import State
from tally_schema.errors import TallyError
from tally_schema.manifest import DAGTask

_RESULTS = {
    "Succeeded": Phase.SUCCEEDED,
    "Failed": Phase.FAILED,
    "Errored": Phase.ERROR,
    "Skipped": Phase.SKIPPED,
    "Omitted": Phase.OMITTED,
}


class _Frontier:
    """The tasks whose dependencies have all settled, kept up by following the DAG's list of settled
    members."""

    def __init__(self, route: Route) -> None:
        self._dependants = route.dependants
        self._unmet = {name: len(needs) for name, needs in route.dependencies.items()}
        self._seen = 0
        self.ready = deque(name for name, unmet in self._unmet.items() if not unmet)

    def catch_up(self, state: State, dag: str) -> None:
        settled = state.settled(dag)
        for member in settled[self._seen :]:
            for dependant in self._dependants.get(state.nodes[member].plan.call, ()):
                self._unmet[dependant] -= 1
                if not self._unmet[dependant]:
                    self.ready.append(dependant)
        self._seen = len(settled)


def advance(turn: Turn, dag: Node) -> None:
    blueprint, route = turn.blueprint(dag), _route(turn, dag)
    frontier = turn.run.remember(dag.id, "frontier", lambda: _Frontier(route))
    frontier.catch_up(turn.state, dag.id)
    reason = no_more_members(turn, dag)
    while frontier.ready:
        name = frontier.ready[0]
        started = task_node(turn.state, dag, name) is None and _start_task(
            turn, dag, blueprint.tasks[name], bool(reason)
        )
        frontier.ready.popleft()
        if started:
            return
    if turn.state.awaits_members(dag.id):
        return
    if trouble := broken_hook(turn.state, dag.id):
        return turn.finish(dag, Phase.ERROR, trouble)
    if reason == FAIL_FAST:
        return turn.finish(dag, Phase.FAILED, reason)
    complete = len(turn.state.members(dag.id)) == len(route.dependencies)
    phase = _verdict(turn, dag) if complete else Phase.FAILED
    if phase is Phase.SUCCEEDED:
        return succeed(turn, dag)
    turn.finish(dag, phase, "" if complete else reason)


def _route(turn: Turn, dag: Node) -> Route:
    def derive() -> Route:
        blueprint = turn.blueprint(dag)
        assert blueprint.template.dag is not None
        return blueprint.route(scope_in(turn, dag).fill(blueprint.template.dag.target))

    return turn.run.remember(dag.id, "route", derive)


def _start_task(turn: Turn, dag: Node, task: DAGTask, halted: bool) -> bool:
    """Give the task its node. In a halted DAG only one that is omitted gets any."""
    needs = {
        name: node
        for name in _route(turn, dag).dependencies[task.name]
        if (node := task_node(turn.state, dag, name))
    }
    plan = calls.plan_under(turn, dag, f".{filled_name(turn, dag, task.name)}", call=task.name)
    plan = replace(plan, after=tuple(node.id for node in needs.values()), hooked=has_hooks(task))
    scope = scope_in(turn, dag).under({}, plan.name)
    try:
        plan = calls.aimed(turn, plan, task, scope)
        if not _wanted(turn, dag, task, needs):
            calls.pass_over(turn, plan, Phase.OMITTED, "omitted: depends condition not met")
        elif halted:
            return False
        elif not loops.is_loop(task):
            calls.start_call(turn, plan, task, scope)
        elif loops.expand(turn, dag, task, scope):
            calls.begin(turn, replace(plan, type=NodeType.TASK_GROUP))
        else:
            calls.pass_over(turn, plan, Phase.SKIPPED, loops.EMPTY)
    except TallyError as error:
        calls.pass_over(turn, plan, Phase.ERROR, str(error))
    return True


def _wanted(turn: Turn, dag: Node, task: DAGTask, needs: dict[str, Node]) -> bool:
    if task.depends:
        return depends.parse(task.depends).holds(partial(_has_result, turn, dag, needs))
    tasks = turn.blueprint(dag).tasks
    return all(
        node.phase in (Phase.SUCCEEDED, Phase.SKIPPED)
        or _daemoned(node)
        or continues(tasks[name], node.phase)
        for name, node in needs.items()
    )


def _daemoned(node: Node) -> bool:
    return node.daemoned and node.phase not in UNSUCCESSFUL


def _has_result(turn: Turn, dag: Node, needs: dict[str, Node], task: str, result: str) -> bool:
    node = needs[task]
    if result == "Daemoned":
        return _daemoned(node)
    if result in _RESULTS or node.plan.type is not NodeType.TASK_GROUP:
        return node.phase is _RESULTS.get(result)
    members = turn.state.members(node.id)
    phases = turn.run.remember(
        dag.id, ("phases", task), lambda: {turn.state.nodes[each].phase for each in members}
    )
    return {"AnySucceeded": Phase.SUCCEEDED in phases, "AllFailed": phases == {Phase.FAILED}}.get(
        result, False
    )


def _verdict(turn: Turn, dag: Node) -> Phase:
    """From the deciding tasks alone. One that did not run takes on a failure from what it depended on."""
    blueprint = turn.blueprint(dag)
    branches: dict[str, Phase] = {}
    by_task: dict[str, Phase] = {}
    for member in turn.state.members(dag.id):
        node = turn.state.nodes[member]
        phase = node.phase
        if phase in PASSED_OVER:
            phase = next(
                (branches[each] for each in node.plan.after if branches[each] in UNSUCCESSFUL), phase
            )
        branches[member] = by_task[node.plan.call] = phase
    failures = [
        by_task[name]
        for name in _route(turn, dag).deciding
        if by_task[name] in UNSUCCESSFUL and not continues(blueprint.tasks[name], by_task[name])
    ]
    first_counts = blueprint.template.dag is None or blueprint.template.dag.fail_fast is not False
    return failures[0 if first_counts else -1] if failures else Phase.SUCCEEDED


def advance_group(turn: Turn, group: Node) -> None:
    """The items of a looped task."""
    dag = turn.state.nodes[group.plan.boundary]
    task = turn.blueprint(dag).tasks[group.plan.call]
    looped = loops.items_of(turn.run, dag.id, task.name)
    members = turn.state.members(group.id)
    index = loops.next_place(turn.run, group, lambda plan: plan.index or 0)
    reason = no_more_members(turn, dag) if index < len(looped) else ""
    if index < len(looped) and not reason:
        label = items.label(filled_name(turn, dag, task.name), index, looped[index])
        plan = _item_plan(turn, group, dag, task, index, label)
        calls.start_call(
            turn, plan, task, loops.with_item(scope_in(turn, dag), task, looped, index, plan.name)
        )
    elif not turn.state.awaits_members(group.id):
        phases = (turn.state.nodes[member].phase for member in reversed(members))
        otherwise = Phase.FAILED if reason else Phase.SUCCEEDED
        turn.finish(group, next((phase for phase in phases if phase in UNSUCCESSFUL), otherwise), reason)


def _item_plan(turn: Turn, group: Node, dag: Node, task: DAGTask, index: int, label: str) -> NodePlan:
    plan = calls.plan_under(turn, group, f".{label}", call=task.name, index=index, named_after=dag)
    return replace(plan, hooked=has_hooks(task))
