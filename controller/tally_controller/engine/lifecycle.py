"""The workflow as a whole: admit it, start its root, and end it when the root has settled."""

from tally_controller.engine import belongings, calls, caps, cleanup, locks, reopening
from tally_controller.engine.admission import admit, readmit
from tally_controller.engine.deadlines import workflow_deadline
from tally_controller.engine.hooks import exit_suffix, has_hooks, workflow_arguments, workflow_artifacts
from tally_controller.engine.kinds import artifact_gc
from tally_controller.engine.pacing import OVERDUE, broken_hook, halt, require_room, suspended
from tally_controller.engine.restrictions import Restricted
from tally_controller.engine.run import WORKFLOW
from tally_controller.engine.turn import Turn, clip
from tally_controller.lang.tags import has_tags
from tally_ledger import events as ev
from tally_ledger.model import UNSUCCESSFUL, Address, Gone, Node, NodePlan, NodeType, Phase
from tally_schema.errors import TallyError


def advance(turn: Turn) -> None:
    state, workflow = turn.state, turn.state.workflow
    if workflow.finished:
        return _tidy(turn)
    root = state.nodes.get(workflow.name)
    waiting = workflow.queued or (workflow.started_at is not None and not workflow.under_way)
    # `Stop` spares the exit handler, but not one that would have to queue or wait first.
    if (root is None or not workflow.under_way) and (reason := halt(state, exiting=not waiting)):
        return abort(turn, _halted_phase(turn), reason)
    if workflow.started_at is None:
        return _start(turn)
    if not workflow.under_way:
        return
    if root is None:
        _start_root(turn)
    elif root.settled and not suspended(state) and not state.daemons.get(WORKFLOW):
        _finish(turn, *_verdict(turn, root))


def abort(turn: Turn, phase: Phase, message: str) -> None:
    """End a workflow before any of its nodes has moved. It has some only if a retry reopened them."""
    for node in [turn.state.nodes[each] for each in reversed(turn.state.unsettled)]:
        turn.abandon(node, phase, message)
    _conclude(turn, phase, message)


def mind_deadline(turn: Turn) -> None:
    """Before any input is taken, so that what ended after the deadline is seen to have done so."""
    workflow = turn.state.workflow
    if workflow.finished or workflow.overdue:
        return
    deadline = workflow_deadline(turn.run)
    if deadline is not None and turn.passed(WORKFLOW, deadline):
        turn.run.wake_all(turn.emit(ev.DeadlinePassed()))


def set_aside(turn: Turn, reason: str) -> None:
    """End a workflow that cannot be decided, without consulting its spec. Its pods are stopped and let go."""
    state = turn.state
    nodes = [state.nodes[each] for each in reversed(state.unsettled)]
    at_work = [node for node in nodes if node.pod and not node.pod.end]
    for node in at_work:
        if node.pod and not node.pod.stop:
            turn.emit(ev.PodStopRequested(node=node.id, message=clip(reason)))
    for node in nodes:
        # Locks are kept until every pod has stopped, and daemons are no reason to wait beyond that.
        if not (at_work and (node.claim or state.daemons.get(node.id) or (node.pod and not node.pod.end))):
            turn.abandon(state.nodes[node.id], Phase.ERROR, reason)
    if not state.workflow.finished:
        turn.emit(ev.WorkflowFinished(phase=Phase.ERROR, message=clip(reason)))
    if not at_work:
        _let_go(turn)
        artifact_gc.give_up(turn, reason)
        if state.workflow.rerun is not None:
            turn.emit(ev.RetryAbandoned(reason=clip(reason)))
    turn.run.agenda.clear()
    turn.run.loosened.clear()


def _start(turn: Turn) -> None:
    try:
        admitted = readmit(turn) if turn.state.workflow.entrypoint else admit(turn)
        wanted = locks.lock_names(turn, admitted.locks)
    except Restricted as error:
        return abort(turn, Phase.ERROR, str(error))
    except TallyError as error:
        return abort(turn, Phase.FAILED, f"invalid spec: {error}")
    if not locks.admitted(turn, wanted, admitted.priority):
        if halt(turn.state, exiting=False):
            turn.again(WORKFLOW)
        return
    turn.run.wake_all(turn.emit(admitted.started))
    try:
        belongings.plan(turn)
    except TallyError as error:
        return abort(turn, Phase.ERROR, str(error))
    mind_deadline(turn)


def _start_root(turn: Turn) -> None:
    require_room(turn, WORKFLOW)
    workflow = turn.state.workflow
    plan = NodePlan(
        id=workflow.name,
        name=workflow.name,
        type=NodeType.SKIPPED,
        display_name=workflow.name,
        template=Address(name=workflow.entrypoint),
        hooked=has_hooks(turn.run.program.spec),
    )
    try:
        if has_tags(turn.run.program.spec.entrypoint):
            turn.run.program.check(Address(name=workflow.entrypoint))
        given = workflow_artifacts(turn)
    except TallyError as error:
        return calls.pass_over(turn, plan, Phase.ERROR, str(error))
    calls.start_template(turn, plan, workflow_arguments(turn), given)


def _verdict(turn: Turn, root: Node) -> tuple[Phase, str]:
    if reason := _cut_short_by_a_cap(turn, root):
        return Phase.ERROR, reason
    if root.phase in UNSUCCESSFUL:
        reason = halt(turn.state, exiting=False)
        return (
            (root.phase, root.message)
            if reason in ("", OVERDUE)
            else (_halted_phase(turn, root.phase), reason)
        )
    handler = turn.state.named(root.plan.name + exit_suffix(turn, root))
    if handler is not None and handler.phase in UNSUCCESSFUL:
        return handler.phase, handler.message
    reason = broken_hook(turn.state, WORKFLOW)
    return Phase.ERROR if reason else Phase.SUCCEEDED, reason


def _cut_short_by_a_cap(turn: Turn, root: Node) -> str:
    """What is cut short ends Failed. Where the depth limit left nothing but Errors, the verdict is Argo's."""
    state = turn.state
    reason = caps.exceeded(state, exiting=False)
    if reason != caps.TOO_DEEP or root.phase is not Phase.ERROR:
        return reason
    return reason if any(state.nodes[each].phase is Phase.FAILED for each in state.unsuccessful) else ""


def _halted_phase(turn: Turn, otherwise: Phase = Phase.FAILED) -> Phase:
    gone = turn.state.workflow.gone
    return otherwise if gone is None else Phase.ERROR if gone is Gone.LOST else Phase.FAILED


def _finish(turn: Turn, phase: Phase, message: str) -> None:
    if cleanup.after_workflow(turn, phase):
        return turn.again(WORKFLOW)
    _conclude(turn, phase, message)


def _conclude(turn: Turn, phase: Phase, message: str) -> None:
    expires_at = cleanup.expiry(turn, phase)
    turn.cause = turn.emit(ev.WorkflowFinished(phase=phase, message=clip(message), expires_at=expires_at))
    turn.run.forget(WORKFLOW)
    _tidy(turn)


def _tidy(turn: Turn) -> None:
    state = turn.state
    if state.unsettled:
        return
    _let_go(turn)
    if state.expired:
        artifact_gc.start(turn)
    elif state.workflow.rerun is not None and not state.tidying:
        reopening.begin(turn, state.workflow.rerun)


def _let_go(turn: Turn) -> None:
    for _, claim in sorted(turn.state.workflow.claims.items()):
        turn.release(claim)
    belongings.discard(turn)
