"""What stands between a node's start and its work: a result to reuse, its locks, and its turn."""

from tally_controller.engine import calls, locks, memos
from tally_controller.engine.kinds.pod import NEVER_STARTED
from tally_controller.engine.pacing import halt, require_room
from tally_controller.engine.run import WORKFLOW
from tally_controller.engine.scope import scope_in
from tally_controller.engine.turn import Turn, clip
from tally_controller.lang import durations
from tally_ledger import events as ev
from tally_ledger.model import STEP_PODS, ClaimStage, Gate, Node, NodeType, Phase, Wait, WaitKind
from tally_schema.errors import TallyError

_GROUPS = frozenset({NodeType.STEP_GROUP, NodeType.TASK_GROUP})


def awaits_parent(turn: Turn, node: Node) -> bool:
    """What a retry keeps or reopens must not act until all around it have their locks and their turn."""
    parent = turn.state.nodes.get(node.plan.parent)
    if parent is not None and parent.gate is not None:
        message = clip(f"waiting for {parent.plan.display_name} to start")
        turn.wait(node.id, Wait(kind=WaitKind.QUEUE, message=message))
        return True
    if node.finished and node.wait and node.wait.kind is WaitKind.QUEUE:
        turn.wait(node.id, None)
    return False


def advance(turn: Turn, node: Node) -> None:
    if node.gate is Gate.REOPENED and awaits_parent(turn, node):
        return None
    if halt(turn.state, exiting=node.plan.exiting):  # past the gate it starts nothing, and ends as others do
        turn.release(node.claim)
        return _let_through(turn, node)
    if node.gate is Gate.REOPENED:
        return _take_turn(turn, node)
    try:
        if _held_up(turn, node):
            return
    except TallyError as error:
        return refuse(turn, node, str(error))
    if node.plan.type in STEP_PODS:
        require_room(turn, WORKFLOW)
    _let_through(turn, node)


def refuse(turn: Turn, node: Node, reason: str) -> None:
    """End a node at its gate, with whatever a retry reopened inside it."""
    inside, stack = [], [node.id]
    while stack:
        waiting = [each for each in turn.state.members(stack.pop()) if each in turn.state.unsettled]
        inside += waiting
        stack += waiting
    for each in reversed(inside):
        turn.abandon(turn.state.nodes[each], Phase.ERROR, reason)
    turn.finish(node, Phase.ERROR, reason)


def _take_turn(turn: Turn, node: Node) -> None:
    """A node that starts for the first time has waited for its slot already."""
    plan = node.plan
    if plan.takes_slot:
        require_room(turn, plan.boundary)
    if plan.type not in _GROUPS and calls.guarded(turn, plan, turn.blueprint(node).template):
        return turn.run.wake(node.id, turn.emit(ev.GatePassed(node=node.id, gate=Gate.GUARDED)))
    _let_through(turn, node)


def _held_up(turn: Turn, node: Node) -> bool:
    """The cache is asked before the queue for a lock, and again after: a holder may have filled it."""
    template, scope = turn.blueprint(node).template, scope_in(turn, node)
    wanted = node.claim.locks if node.claim else locks.lock_names(turn, scope.fill(template.synchronization))
    last_look = not wanted or (node.claim is not None and node.claim.stage is ClaimStage.HELD)
    if memos.reuse_precedent(turn, node) or memos.reuse_cached(turn, node, last_look=last_look):
        return True
    if locks.acquired(turn, node, wanted):
        return False
    limit = scope.fill(template.timeout or template.pending_timeout) if node.plan.type in STEP_PODS else ""
    if limit and turn.passed(node.id, node.started_at + durations.parse(limit)):
        turn.finish(node, Phase.FAILED, NEVER_STARTED)
    return True


def _let_through(turn: Turn, node: Node) -> None:
    seq = turn.emit(ev.GatePassed(node=node.id))
    turn.run.wake(node.id, seq)
    for member in reversed(turn.state.members(node.id)):
        if member in turn.state.unsettled:
            turn.run.wake(member, seq)
