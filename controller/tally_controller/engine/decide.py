"""The engine's one entry: inputs in, events out.

Inputs wake the nodes that they concern. A woken node does what is due and wakes its parent or a new child.
Nothing walks the tree, so one change costs the same in a workflow of any size.
"""

from collections.abc import Iterable
from datetime import datetime

import msgspec

from tally_controller.engine import (
    belongings,
    daemons,
    gates,
    hooks,
    intake,
    lifecycle,
    pod_protocol,
    recovery,
)
from tally_controller.engine import inputs as given
from tally_controller.engine.kinds import KINDS, NODE_TYPES
from tally_controller.engine.mail import take_mail
from tally_controller.engine.observed import WorkflowObject
from tally_controller.engine.pacing import Blocked, obstacle
from tally_controller.engine.program import Missing
from tally_controller.engine.run import WORKFLOW, Environment, Run
from tally_controller.engine.turn import KUBERNETES, Draining, Turn, clip
from tally_ledger import events as ev
from tally_ledger import fold
from tally_ledger.commands import Mail
from tally_ledger.model import Phase, Wait, WaitKind
from tally_ledger.store import Answer
from tally_schema.errors import TallyError

BUDGET = 200
"""Nodes advanced in one call. A wide loop expands in slices, between which other work gets its turn."""
WORK_BUDGET = 40_000
"""Steps of tags and expressions after which a call advances no further node: about 50 ms of work."""

_WHILE_PARKED = frozenset({WaitKind.FACT, WaitKind.PARALLELISM, WaitKind.SUSPENDED})


class Decision(msgspec.Struct, frozen=True):
    entries: list[fold.Entry]
    """Already folded into the run's state. If they are not committed, the run must be thrown away."""
    answers: list[Answer]
    more: bool
    """The budget ran out: decide again, with or without inputs."""


def submit(seen: WorkflowObject, now: datetime) -> tuple[Run, fold.Entry]:
    """Open a stream for an object that has none."""
    event = intake.submission(seen)
    state = fold.begin(event)
    actor = intake.claimed_actor(seen.metadata, "creator")
    record = ev.Record(seq=1, at=max(now, event.created_at), actor=actor, cause=None, event=event)
    entry = fold.apply(state, record)
    run = Run(state)
    run.wake(WORKFLOW, record.seq)
    return run, entry


def decide(run: Run, inputs: Iterable[given.Input], now: datetime, environment: Environment) -> Decision:
    if run.state.workflow.imported:
        refusal = "the workflow was imported from Argo, and is history alone"
        return Decision(
            [], [Answer(each.id, refusal) for each in inputs if isinstance(each, Mail)], more=False
        )
    turn = Turn(run, now, environment, NODE_TYPES)
    run.ring(turn.now)
    _take_all(turn, inputs)
    if _held(turn):
        run.agenda.clear()
        return Decision(turn.entries, turn.answers, more=False)
    recovery.mind_loss(turn)
    while run.inherited:
        pod_protocol.contest(turn, run.inherited.pop())
    root = run.state.nodes.get(run.state.workflow.name)
    if turn.entries and root is not None and root.plan.hooked and not root.settled:
        run.agenda.setdefault(root.id, run.state.workflow.seq)  # its hooks may ask about anything
    for _ in range(BUDGET):
        if not run.agenda and not _unpark(run):
            return Decision(turn.entries, turn.answers, more=False)
        node, turn.cause = run.agenda.popitem()
        if recovery.awaits_recovery(run.state):
            recovery.keep_result(turn, node)
        else:
            _advance(turn, node)
        if turn.meter.steps > WORK_BUDGET:
            break
    return Decision(turn.entries, turn.answers, more=True)


def observe(run: Run, inputs: Iterable[given.Input], now: datetime, environment: Environment) -> Decision:
    """Record what happened and start nothing. The controller that next loads the workflow moves it on."""
    turn = Turn(run, now, environment, NODE_TYPES)
    _take_all(turn, inputs)
    return Decision(turn.entries, turn.answers, more=False)


def set_aside(
    run: Run, inputs: Iterable[given.Input], now: datetime, environment: Environment, reason: str
) -> Decision:
    """In place of `decide`, for a workflow on which it failed. What happened is still recorded."""
    turn = Turn(run, now, environment, NODE_TYPES)
    for each in inputs:
        turn.cause = None
        _take(turn, each)
    lifecycle.set_aside(turn, reason)
    return Decision(turn.entries, turn.answers, more=False)


def _held(turn: Turn) -> bool:
    return bool(turn.state.workflow.held) and not turn.state.workflow.gone


def _take_all(turn: Turn, inputs: Iterable[given.Input]) -> None:
    if not _held(turn):
        lifecycle.mind_deadline(turn)
    for each in inputs:
        turn.cause = None
        if not _held(turn) or isinstance(each, given.WorkflowSeen | given.WorkflowMissing | Mail):
            _take(turn, each)
        if isinstance(each, given.WorkflowSeen) and not _held(turn):
            lifecycle.mind_deadline(turn)


def _take(turn: Turn, each: given.Input) -> None:
    current = turn.state.workflow.object.uid  # news of the object from before a recovery is passed over
    match each:
        case given.PodSeen():
            pod_protocol.take_pod(turn, each.pod)
        case given.PodLetGo():
            pod_protocol.take_release(turn, each)
        case given.PodMissing():
            pod_protocol.take_missing(turn, each)
        case given.PodReturned():
            pod_protocol.take_return(turn, each)
        case given.PodRefused():
            pod_protocol.take_refusal(turn, each)
        case given.LogRead():
            pod_protocol.take_log(turn, each)
        case given.StrayGone():
            if each.uid in turn.state.workflow.strays:
                turn.emit(ev.StrayPodRemoved(uid=each.uid))
                turn.run.removed_strays.add(each.uid)
        case given.WorkflowSeen() if each.object.metadata.uid == current:
            intake.take_object(turn, each.object)
        case given.WorkflowMissing() if each.uid in ("", current):
            recovery.take_absence(turn, deletion_seen=each.deletion_seen)
        case given.WorkflowReturned():
            recovery.take_return(turn, each.uid)
        case given.LedgerBehind():
            intake.hold(turn, each.evidence)
        case given.StatusAccepted() if each.object.uid == current:
            if each.published != turn.state.workflow.published:
                turn.emit(ev.StatusWritten(object=each.object, published=each.published))
        case given.FactFetched():
            _take_fact(turn, each)
        case given.ProgressRead():
            pod_protocol.take_progress(turn, each)
        case given.BelongingSeen() | given.BelongingRefused() | given.BelongingGone():
            if reason := belongings.take(turn, each):
                lifecycle.abort(turn, Phase.ERROR, reason)
        case given.WorkflowLetGo():
            intake.take_release(turn)
        case Mail():
            take_mail(turn, each)


def _take_fact(turn: Turn, fetched: given.FactFetched) -> None:
    if (asked := turn.state.facts.get(fetched.subject)) and asked.pending:
        event = ev.FactRecorded(subject=fetched.subject, value=fetched.value, error=clip(fetched.error))
        seq = turn.emit(event, KUBERNETES)
        for node in reversed(turn.run.parked.pop(fetched.subject, {})):
            turn.run.wake(node, seq)


def _unpark(run: Run) -> bool:
    """Wake the node that has waited longest under a limit that has room again."""
    while run.loosened:
        limit, cause = next(iter(run.loosened.items()))
        waiting = run.parked.get(limit)
        if waiting and obstacle(run, limit) is None:
            node = next(iter(waiting))
            del waiting[node]
            run.wake(node, cause)
            return True
        del run.loosened[limit]
        if not waiting:
            run.parked.pop(limit, None)
    return False


def _advance(turn: Turn, node_id: str) -> None:
    try:
        if node_id == WORKFLOW:
            return lifecycle.advance(turn)
        if not turn.state.workflow.under_way:
            return  # all are woken when it is
        _advance_node(turn, node_id)
    except Draining:
        daemons.dismiss(turn, node_id)
    except Missing as missing:
        subject = missing.subject
        if subject not in turn.state.facts:
            turn.emit(ev.FactRequested(subject=subject))
        _park(
            turn,
            node_id,
            subject,
            Wait(kind=WaitKind.FACT, message=clip(f"fetching {subject.kind} {subject.name}")),
        )
    except Blocked as blocked:
        _park(turn, node_id, blocked.limit, blocked.wait)
    else:
        wait = turn.state.nodes[node_id].wait
        if wait is not None and wait.kind in _WHILE_PARKED and node_id not in turn.run.agenda:
            turn.wait(node_id, None)


def _advance_node(turn: Turn, node_id: str) -> None:
    node = turn.state.nodes[node_id]
    try:
        # Hooks come first, so that one that waits for `Running` sees it even if the pod has already ended.
        if node.plan.hooked and not node.closed and not (node.finished and gates.awaits_parent(turn, node)):
            hooks.fire(turn, node)
    finally:
        if not node.finished:
            _advance_unfinished(turn, node_id)


def _advance_unfinished(turn: Turn, node_id: str) -> None:
    node = turn.state.nodes[node_id]
    try:
        (gates.advance if node.gate else KINDS[node.plan.type].advance)(turn, node)
    except TallyError as error:
        node = turn.state.nodes[node_id]
        if node.pod is not None and node.pod.end is None:
            if node.pod.stop is None:
                turn.emit(ev.PodStopRequested(node=node_id, message=clip(str(error))))
        elif not node.finished and not turn.state.awaits_members(node_id):
            turn.finish(node, Phase.ERROR, str(error))


def _park(turn: Turn, node_id: str, on: object, wait: Wait | None) -> None:
    turn.run.parked[on][node_id] = None
    node = turn.state.nodes.get(node_id)
    # A pod that is at work has its own reasons, even while one of its hooks waits.
    if node is not None and wait is not None and (node.pod is None or node.finished):
        turn.wait(node_id, wait)
