"""A daemon counts as settled once it is ready, and is stopped when the steps or DAG around it end."""

from tally_controller.engine.turn import CONTROLLER, Turn
from tally_ledger import events as ev
from tally_ledger.model import Node, Role, Wait, WaitKind
from tally_ledger.state import State

DISMISSED = "the steps or DAG around the daemon have ended"


def mark_ready(turn: Turn, node: Node, actor: str = CONTROLLER) -> None:
    seq = turn.emit(ev.DaemonReady(node=node.id), actor)
    turn.run.loosened[node.plan.boundary] = turn.run.loosened[""] = seq
    turn.run.wake(node.id, seq)
    turn.run.wake(node.plan.parent, seq)


def dismiss(turn: Turn, boundary: str) -> None:
    wait = Wait(kind=WaitKind.DAEMONS, message="stopping its daemons")
    if turn.state.nodes[boundary].wait != wait:
        turn.wait(boundary, wait)
        for daemon in turn.state.daemons[boundary]:
            turn.run.wake(daemon, turn.state.workflow.seq)


def dismissed(state: State, node: Node) -> bool:
    """Of a daemon or of its Retry node."""
    if not (node.daemoned or (node.plan.role is Role.ATTEMPT and state.nodes[node.plan.parent].daemoned)):
        return False
    boundary = state.nodes.get(node.plan.boundary)
    return boundary is None or (boundary.wait is not None and boundary.wait.kind is WaitKind.DAEMONS)
