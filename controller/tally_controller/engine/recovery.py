"""A workflow whose object is missing, with no deletion seen. It stands still until it is recovered or given
up."""

from contextlib import suppress
from datetime import timedelta

from tally_controller.engine import belongings
from tally_controller.engine.kinds.pod import read_results
from tally_controller.engine.run import WORKFLOW
from tally_controller.engine.turn import KUBERNETES, Turn
from tally_ledger import events as ev
from tally_ledger.commands import Recover
from tally_ledger.model import Gone, Node, ObjectVersion, WaitKind
from tally_ledger.state import State
from tally_schema.errors import TallyError

RECOVERABLE_FOR = timedelta(hours=24)
VANISHED = "Vanished"


def awaits_recovery(state: State) -> bool:
    return state.workflow.gone is Gone.LOST and not (state.workflow.given_up or state.workflow.finished)


def vanished(node: Node) -> bool:
    """Its pod is gone with no result on record."""
    return bool(node.pod and node.pod.end and node.pod.end.disruption == VANISHED and not node.finished)


def take_absence(turn: Turn, *, deletion_seen: bool) -> None:
    gone = turn.state.workflow.gone
    if gone is Gone.DELETED:
        return
    # A loss of etcd takes the pods with it. Only a deletion has the garbage collector come for them, and we
    # may have seen that first, and let it end the workflow.
    state = turn.state
    witnesses = (*state.unreleased, *(state.unsuccessful if state.workflow.finished else ()))
    if deletion_seen or any(_being_collected(state.nodes[node]) for node in witnesses):
        turn.run.wake_all(turn.emit(ev.WorkflowDeleted(), KUBERNETES))
    elif gone is None:
        turn.run.wake_all(turn.emit(ev.WorkflowLost(), KUBERNETES))
        _leave_queues(turn)


def _leave_queues(turn: Turn) -> None:
    """What is not at work must not hold a lock for as long as it can be recovered. It asks again if it is."""
    state = turn.state
    for node in [state.nodes[each] for each in state.unsettled]:
        if node.gate is not None:
            turn.release(node.claim)
    for _, claim in sorted(state.workflow.claims.items()) if state.workflow.started_at is None else ():
        turn.release(claim)


def _being_collected(node: Node) -> bool:
    ended = node.pod.end if node.pod else None
    return bool(
        (ended and ended.disruption == "Deleted") or (node.wait and node.wait.kind is WaitKind.TERMINATING)
    )


def mind_loss(turn: Turn) -> None:
    lost_at = turn.state.workflow.gone_at
    if awaits_recovery(turn.state) and lost_at and turn.passed(WORKFLOW, lost_at + RECOVERABLE_FOR):
        turn.run.wake_all(turn.emit(ev.WorkflowGivenUp()))


def keep_result(turn: Turn, node_id: str) -> None:
    """All that a lost workflow does: a pod that did end gets its result recorded, and so is released."""
    node = turn.state.nodes.get(node_id)
    if node and node.pod and node.pod.end and not node.finished and not vanished(node):
        read_results(turn, node, node.pod.end)


def recover(turn: Turn, command: Recover, actor: str) -> None:
    """Bind the stream to the object that was made for it. Raises `TallyError` if that cannot be."""
    state = turn.state
    if not awaits_recovery(state):
        raise TallyError("the workflow is not awaiting recovery")
    if state.workflow.under_way and any(
        each.resource == belongings.CLAIMS for each in state.workflow.belongings.values()
    ):
        turn.run.wake_all(turn.emit(ev.WorkflowGivenUp(), actor))  # rather than keep its locks for a day
        raise TallyError(
            "its volume claims went with its object, and later steps would find them empty: resubmit it"
        )
    _bind(turn, command.uid, actor)
    if state.workflow.started_at and not state.workflow.under_way:
        belongings.plan(turn)  # for their new owner
    for node in [state.nodes[each] for each in state.unsettled] if command.rerun else ():
        if vanished(node):
            turn.emit(ev.PodWrittenOff(node=node.id), actor)
    turn.run.wake_all(turn.cause)


def can_return(state: State, uid: str) -> bool:
    """Whether the workflow would take back this object of its own. One that is being wound up ends first."""
    workflow = state.workflow
    parted = workflow.gone is not None or uid != workflow.object.uid
    return awaits_recovery(state) or (parted and workflow.finished and not state.live)


def take_return(turn: Turn, uid: str) -> None:
    """A lost workflow carries on. One that has ended shows how, and its `ttlStrategy` applies again."""
    if not can_return(turn.state, uid):
        return
    if turn.state.workflow.finished or uid == turn.state.workflow.object.uid:
        _bind(turn, uid, KUBERNETES)
        for node in [turn.state.nodes[each] for each in turn.state.unsettled]:
            if vanished(node) and node.pod and node.pod.uid:  # it may be back too, and still at work
                turn.emit(ev.PodSoughtAgain(node=node.id), KUBERNETES)
        turn.run.wake_all(turn.cause)
    else:
        with suppress(TallyError):  # it is then given up, and takes the object back once it has ended
            recover(turn, Recover(uid=uid), KUBERNETES)


def _bind(turn: Turn, uid: str, actor: str) -> None:
    # No version of the object is known, so the first write meets a conflict and takes the object in.
    version = ObjectVersion(uid=uid, resource_version="1", size=turn.state.workflow.object.size)
    turn.cause = turn.emit(ev.WorkflowRecovered(object=version), actor)
