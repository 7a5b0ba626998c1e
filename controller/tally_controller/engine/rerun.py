"""Works out what a retry of a finished workflow keeps, drops and starts again.

It drops the steps that failed and all that follows them. A node that encloses both dropped and kept ones is
reopened: dropped too, and at once started again around the members that stay.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from tally_controller.engine.selector import matcher
from tally_ledger.model import UNSUCCESSFUL, Node, NodeType, Phase, Role
from tally_ledger.state import State
from tally_schema.errors import TallyError
from tally_schema.problems import quote

MOST_NODES = 10_000

_GROUPS = frozenset({NodeType.STEP_GROUP, NodeType.TASK_GROUP})
_CONTAINERS = _GROUPS | {NodeType.STEPS, NodeType.DAG}
_STEPS = frozenset({NodeType.POD, NodeType.HTTP, NodeType.SUSPEND})


class Scheme:
    """Raises `TallyError` if the workflow cannot be retried in this way."""

    def __init__(self, state: State, selector: str, restart_successful: bool) -> None:
        self._state = state
        self.dropped: dict[str, None] = {}
        self.reopened: list[str] = []
        """Each after its members."""
        self.rehooked: list[str] = []
        """Kept, but their hooks run again."""
        self._hooks: defaultdict[str, list[str]] = defaultdict(list)
        for node in state.nodes.values():
            if node.plan.role in (Role.HOOK, Role.EXIT):
                self._hooks[node.plan.parent].append(node.id)
        self._chosen = _chosen(state, selector, restart_successful)
        self._around_chosen: set[str] = set()
        for each in self._chosen:
            while each and each not in self._around_chosen:
                self._around_chosen.add(each)
                each = state.nodes[each].plan.parent  # noqa: PLW2901
        if root := state.nodes.get(state.workflow.name):
            if self._due(root):
                self._visit(root)
            else:
                self._rehook(root)
        if (count := len(self.dropped) + len(self.reopened)) > MOST_NODES:
            raise TallyError(
                f"a retry would take back {count:,} nodes in one commit, and the limit is {MOST_NODES:,}: "
                "use `tally resubmit --memoized`"
            )

    def _due(self, node: Node) -> bool:
        return node.phase in UNSUCCESSFUL or node.id in self._around_chosen

    def _visit(self, node: Node) -> None:
        members = [self._state.nodes[each] for each in self._state.members(node.id)]
        retries_template = (
            node.plan.type is NodeType.RETRY and members and members[-1].plan.type in _CONTAINERS
        )
        if node.id in self._chosen or not (node.plan.type in _CONTAINERS or retries_template):
            return self._drop(node.id)
        if retries_template:
            self._visit(members[-1])
            members = members[-1:]
        else:
            self._visit_members(node, members)
        if all(each.id in self.dropped for each in members):
            return self._drop(node.id)
        self.reopened.append(node.id)
        for hook in self._hooks[node.id]:
            self._drop(hook)

    def _visit_members(self, node: Node, members: list[Node]) -> None:
        due = {each.id for each in members if self._due(each)}
        daemons = {each.id for each in members if self._holds_daemon(each)}
        if node.plan.type is NodeType.DAG:
            due = self._unhandled(node, members, due)
            daemons = daemons if node.message else _needed(members, due, daemons)
        elif node.plan.type is NodeType.STEPS:
            due |= self._unredeemed(members)
        due |= daemons  # they were stopped, and with them went whatever earlier steps had put into them
        upstream: set[str] = set()
        for member in members:
            follows = (
                upstream if node.plan.type is NodeType.STEPS else upstream.intersection(member.plan.after)
            )
            if follows:
                self._drop(member.id)
            elif member.id in due:
                self._visit(member)
            else:
                if any(self._state.nodes[hook].phase in UNSUCCESSFUL for hook in self._hooks[member.id]):
                    self._rehook(member)
                continue
            upstream.add(member.id)

    def _unredeemed(self, groups: list[Node]) -> set[str]:
        """The groups that passed only by `continueOn`, after which no step succeeded."""
        found = set()
        for group in reversed(groups):
            phases = {self._state.nodes[each].phase for each in self._state.members(group.id)}
            if phases & UNSUCCESSFUL:
                found.add(group.id)
            if Phase.SUCCEEDED in phases:
                break
        return found

    def _holds_daemon(self, node: Node) -> bool:
        inside = self._state.members(node.id) if node.plan.type in _GROUPS else ()
        return node.daemoned or any(self._state.nodes[each].daemoned for each in inside)

    def _unhandled(self, dag: Node, tasks: list[Node], due: set[str]) -> set[str]:
        """As in Argo, a failure stands if a later task succeeded, unless nothing else would run."""
        handled = _before(tasks, {task.id for task in tasks if task.phase is Phase.SUCCEEDED})
        left = {each for each in due if each not in handled or each in self._around_chosen}
        return left if left or dag.message else due

    def _rehook(self, node: Node) -> None:
        if node.plan.hooked:
            self.rehooked.append(node.id)
            for hook in self._hooks[node.id]:
                self._drop(hook)

    def _drop(self, node: str) -> None:
        stack = [node]
        while stack:
            if (each := stack.pop()) not in self.dropped:
                self.dropped[each] = None
                stack += (*self._state.members(each), *self._hooks[each])


def _before(tasks: list[Node], later: set[str]) -> set[str]:
    """The tasks on which the later ones depend, directly or not."""
    found: set[str] = set()
    for task in reversed(tasks):
        if task.id in later or task.id in found:
            found.update(task.plan.after)
    return found


def _needed(tasks: list[Node], due: set[str], daemons: set[str]) -> set[str]:
    """The daemons on which a task that runs again depends. What follows them runs again too."""
    needed: set[str] = set()
    while True:
        again = due | needed
        for task in tasks:
            if again.intersection(task.plan.after):
                again.add(task.id)
        if (found := daemons & _before(tasks, again)) == needed:
            return needed
        needed = found


def _chosen(state: State, selector: str, restart_successful: bool) -> set[str]:
    """The nodes that run again whatever their phase. Raises `TallyError` if none may."""
    workflow, matches = state.workflow, matcher(selector)
    if workflow.imported:
        raise TallyError("the workflow was imported from Argo, so it can only be resubmitted")
    if not workflow.finished:
        raise TallyError(f"the workflow is {workflow.phase}, and only one that has finished can be retried")
    if not (restart_successful and selector):
        if workflow.phase is Phase.SUCCEEDED:
            raise TallyError(
                "the workflow succeeded: to run steps of it again, give --restart-successful and "
                "--node-field-selector to `tally retry`"
            )
        return set()
    chosen = {
        node.id for node in state.nodes.values() if node.plan.role is not Role.CLEANUP and matches(node)
    }
    if not chosen:
        raise TallyError(f"no node matches {quote(selector)}")
    return chosen


def preview(state: State, selector: str = "", restart_successful: bool = False) -> list[Node]:
    """The steps that ran, or could not start, and would run again. Those that never got their turn follow."""
    dropped = Scheme(state, selector, restart_successful).dropped
    return [
        node
        for node in state.nodes.values()
        if node.id in dropped
        and (node.plan.type in _STEPS or (node.plan.type is NodeType.SKIPPED and node.phase is Phase.ERROR))
    ]


def with_parameters(spec: Any, parameters: Mapping[str, str]) -> Any:
    """The spec with these arguments in place of its own. One too broken to have any stays as it is."""
    arguments = (spec.get("arguments") or {}) if isinstance(spec, dict) else None
    listed = (arguments.get("parameters") or []) if isinstance(arguments, dict) else None
    if not (parameters and isinstance(listed, list) and all(isinstance(each, dict) for each in listed)):
        return spec
    left, changed = dict(parameters), []
    for each in listed:
        if isinstance(name := each.get("name"), str) and name in left:
            changed.append(
                {key: value for key, value in each.items() if key != "valueFrom"} | {"value": left.pop(name)}
            )
        else:
            changed.append(each)
    changed += [{"name": name, "value": left[name]} for name in left]
    return {**spec, "arguments": {**(arguments or {}), "parameters": changed}}
