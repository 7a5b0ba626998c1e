"""Takes in what the cluster says about pods. Each step is recorded once, however often it is seen."""

import re

from msgspec.structs import replace

from tally_controller.engine import daemons, endings, names, recovery
from tally_controller.engine.deadlines import workflow_deadline
from tally_controller.engine.inputs import (
    LogRead,
    PodLetGo,
    PodMissing,
    PodRefused,
    PodReturned,
    ProgressRead,
)
from tally_controller.engine.intake import ahead, hold
from tally_controller.engine.kinds import containers
from tally_controller.engine.kinds.pod import TIMED_OUT, read_results
from tally_controller.engine.observed import PodObject
from tally_controller.engine.pacing import OVERDUE
from tally_controller.engine.podspec import POD_FINALIZER, read_progress
from tally_controller.engine.run import WORKFLOW, Run
from tally_controller.engine.turn import KUBERNETES, Turn, clip, gist
from tally_ledger import events as ev
from tally_ledger.model import Node, Phase, Pod, PodEnd, PodStop, Wait, WaitKind

_PROGRESS = re.compile(r"([0-9]{1,6})/([0-9]{1,6})")


def take_pod(turn: Turn, seen: PodObject) -> None:
    metadata, workflow = seen.metadata, turn.state.workflow
    origin = names.Origin.of(metadata.annotations)
    if (
        origin is None
        or metadata.namespace != workflow.namespace
        or ahead(turn, origin, f"Pod {metadata.name}")
    ):
        return
    node = turn.state.nodes.get(metadata.annotations.get(names.NODE_ID, ""))
    pod = node.pod if node else None
    if node is None or pod is None or pod.seq != origin.seq:
        if workflow.gone or origin.run < workflow.run or (node is not None and origin.seq < node.written_off):
            _stray(turn, seen)  # only we can take its finalizer off
        else:
            hold(turn, f"Pod {metadata.name} names event {origin.seq}, which did not schedule it")
    elif pod.name != metadata.name:
        return
    elif pod.uid == metadata.uid or pod.manifest is not None:
        if pod.end is None:
            _follow(turn, node, seen)
        if workflow.gone and metadata.deletion_timestamp:
            recovery.take_absence(turn, deletion_seen=False)
    else:
        _stray(turn, seen)


def _follow(turn: Turn, node: Node, seen: PodObject) -> None:
    assert node.pod is not None
    pod, version, host = node.pod, seen.metadata.resource_version, seen.spec.node_name
    if not pod.uid:
        turn.cause = turn.emit(
            ev.PodCreated(node=node.id, uid=seen.metadata.uid, version=version), KUBERNETES
        )
        turn.run.loosened[WORKFLOW] = turn.cause
    if pod.start is None and (start := endings.start_of(seen)):
        turn.cause = turn.emit(
            ev.PodStarted(node=node.id, version=version, host=host, start=start), KUBERNETES
        )
        turn.run.wake(node.id, turn.cause)
    containers.follow(turn, node, seen)
    _take_progress(turn, node.id, seen.metadata.annotations.get(names.PROGRESS, ""))
    stop = _stop(turn, node, pod)
    if end := endings.end_of(seen, turn.now, hurry=stop is None):
        return _end(turn, node, end if pod.reports else replace(end, reports={}), host)
    if pod.daemon and not node.daemoned and stop is None and endings.ready(seen):
        daemons.mark_ready(turn, node, KUBERNETES)
    wait = endings.wait_of(seen)
    # An observation with nothing to say may be an old one, and the reason on record is then the better.
    if wait is not None and (wait.kind is WaitKind.TERMINATING or pod.start is None):
        turn.wait(node.id, wait, KUBERNETES)
        turn.run.wake(node.id, turn.state.workflow.seq)


def _stop(turn: Turn, node: Node, pod: Pod) -> PodStop | None:
    """The earliest reason to stop the pod: one on record, or a deadline that passed while nobody watched."""
    stops = [pod.stop] if pod.stop else []
    if pod.deadline and pod.deadline <= turn.now and not pod.stop:
        stops.append(PodStop(at=pod.deadline, message=TIMED_OUT))
    if turn.state.workflow.overdue and not node.plan.exiting and (deadline := workflow_deadline(turn.run)):
        stops.append(PodStop(at=deadline, message=OVERDUE))
    return min(stops, key=lambda stop: stop.at, default=None)


def _end(turn: Turn, node: Node, end: PodEnd, host: str = "") -> None:
    assert node.pod is not None
    stop = _stop(turn, node, node.pod)
    if stop is not None and end.at >= stop.at.replace(microsecond=0):
        dismissed = stop.message == daemons.DISMISSED
        phase, message = (Phase.SUCCEEDED, "") if dismissed else (Phase.FAILED, stop.message)
        end = replace(end, phase=phase, message=message, disruption="")
    elif node.pod.daemon and end.phase is Phase.SUCCEEDED:
        end = replace(end, phase=Phase.FAILED, message="the daemon exited while it was still needed")
    seq = turn.emit(ev.PodEnded(node=node.id, end=end, host=host), KUBERNETES)
    turn.run.wake(node.id, seq)


def _stray(turn: Turn, seen: PodObject) -> None:
    metadata = seen.metadata
    known = metadata.uid in turn.state.workflow.strays or metadata.uid in turn.run.removed_strays
    if POD_FINALIZER in metadata.finalizers and not known:
        turn.emit(ev.StrayPodFound(name=metadata.name, uid=metadata.uid), KUBERNETES)


def done_with(run: Run, node_id: str, uid: str) -> bool:
    """Whether our finalizer is known to have been taken off this pod."""
    pod = run.state.nodes[node_id].pod if node_id in run.state.nodes else None
    return uid in run.removed_strays or (pod is not None and pod.uid == uid and pod.released)


def take_return(turn: Turn, returned: PodReturned) -> None:
    """Its result is on record, and its host may be running it again."""
    if returned.uid not in turn.state.workflow.strays:
        turn.emit(ev.StrayPodFound(name=returned.name, uid=returned.uid), KUBERNETES)


def take_missing(turn: Turn, missing: PodMissing) -> None:
    if missing.missing_owner == turn.state.workflow.object.uid:
        recovery.take_absence(turn, deletion_seen=False)
    node = turn.state.nodes.get(missing.node)  # a retry may have dropped it
    if node and node.pod and node.pod.end is None and node.pod.uid == missing.uid:
        end = PodEnd(at=turn.now, phase=Phase.ERROR, message=endings.DELETED, disruption=recovery.VANISHED)
        _end(turn, node, end)


def take_refusal(turn: Turn, refused: PodRefused) -> None:
    node = turn.state.nodes.get(refused.node)
    if node is None or node.pod is None or node.pod.uid or node.pod.end:
        return
    if refused.may_land:
        contest(turn, node.id)
    message = clip(refused.message)
    if refused.final:
        _end(turn, node, PodEnd(at=turn.now, phase=Phase.ERROR, message=message))
    elif node.wait is None or gist(node.wait.message) != gist(message):
        turn.wait(node.id, Wait(kind=WaitKind.ADMISSION, message=message), KUBERNETES)


def contest(turn: Turn, node: str) -> None:
    """Committed before a second create goes out, so that whoever releases the pod knows to wait."""
    pod = turn.state.nodes[node].pod
    if pod is not None and pod.manifest is not None and not pod.contested:
        turn.emit(ev.PodCreateUnanswered(node=node))


def take_progress(turn: Turn, read: ProgressRead) -> None:
    node = turn.state.nodes.get(read.node)
    if node is not None and not node.finished:
        turn.run.polled[node.id] = turn.now
        _take_progress(turn, node.id, read_progress(read.log))


def _take_progress(turn: Turn, node: str, text: str) -> None:
    """It only goes forward, since the annotation on the pod stays at its first value."""
    if found := _PROGRESS.fullmatch(text):
        done, total = map(int, found.groups())
        known = turn.state.nodes[node].progress
        if done <= total > 0 and (known is None or done * known[1] > known[0] * total):
            turn.emit(ev.ProgressReported(node=node, done=done, total=total), KUBERNETES)


def take_release(turn: Turn, let_go: PodLetGo) -> None:
    node = turn.state.nodes.get(let_go.node)
    pod = node.pod if node else None
    if pod and let_go.uid in ("", pod.uid) and (not pod.released or let_go.deleted > pod.deleted):
        turn.emit(ev.PodReleased(node=let_go.node, deleted=let_go.deleted))
        if turn.state.workflow.rerun is not None:
            turn.again(WORKFLOW)


def take_log(turn: Turn, read: LogRead) -> None:
    node = turn.state.nodes.get(read.node)
    if node and node.pod and node.pod.end and not node.finished:
        read_results(turn, node, node.pod.end, read.log)
