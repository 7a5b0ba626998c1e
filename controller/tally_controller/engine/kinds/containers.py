"""The members of a `containerSet`. The pod orders them; their nodes only show what each came to."""

from graphlib import TopologicalSorter
from typing import Any

from tally_controller.engine import endings, names
from tally_controller.engine.observed import PodObject
from tally_controller.engine.turn import KUBERNETES, Turn
from tally_ledger import events as ev
from tally_ledger.model import FINAL, Node, NodePlan, NodeType, Phase, PodEnd


def advance(turn: Turn, node: Node) -> None:
    """Nothing is ever due: a member moves on with what its pod shows."""


def start(turn: Turn, pod: Node, containers: list[dict[str, Any]]) -> None:
    state = turn.state
    needs = {each["name"]: each.get("dependencies", ()) for each in containers}
    for container in TopologicalSorter(needs).static_order():
        name = f"{pod.plan.name}.{container}"
        if name not in state.ids:
            plan = NodePlan(
                id=names.node_id(state.workflow.name, name, state.nodes),
                name=name,
                type=NodeType.CONTAINER,
                display_name=container,
                parent=pod.id,
                boundary=pod.id,
                call=container,
                template=pod.plan.template,
                by_reference=pod.plan.by_reference,
                after=tuple(state.ids[f"{pod.plan.name}.{each}"] for each in needs[container]),
                depth=pod.plan.depth,
                exiting=pod.plan.exiting,
            )
            turn.emit(ev.NodeStarted(plan=plan, phase=Phase.PENDING))


def follow(turn: Turn, pod: Node, seen: PodObject) -> None:
    members = _unfinished(turn, pod)
    outcomes = endings.containers_of(seen) if members else {}
    for member in members:
        outcome = outcomes.get(member.plan.call)
        if outcome is not None and outcome.phase in FINAL:
            turn.finish(member, outcome.phase, outcome.message, actor=KUBERNETES)
        elif outcome is not None and outcome.phase is Phase.RUNNING and member.phase is Phase.PENDING:
            turn.emit(ev.ContainerStarted(node=member.id), KUBERNETES)


def close(turn: Turn, pod: Node, end: PodEnd) -> None:
    """Those whose own ends were never seen share their pod's."""
    for member in _unfinished(turn, pod):
        turn.finish(member, end.phase, end.message)


def _unfinished(turn: Turn, pod: Node) -> list[Node]:
    return [turn.state.nodes[each] for each in turn.state.members(pod.id) if each in turn.state.unsettled]
