"""A template that runs as a pod: schedule it, stop it if it must stop, and end with what it left."""

from collections.abc import Callable
from datetime import datetime

from tally_controller.engine import cleanup, daemons, transfers
from tally_controller.engine.kinds import containers
from tally_controller.engine.kinds.scheduling import schedule
from tally_controller.engine.outputs import collect, conclude, declared_outputs
from tally_controller.engine.pacing import OVERDUE, halt
from tally_controller.engine.podspec import InLog, Report, ReportError, read_log, read_report
from tally_controller.engine.scope import scope_in
from tally_controller.engine.turn import Turn
from tally_controller.lang import durations
from tally_ledger import events as ev
from tally_ledger.model import Node, NodeType, Outputs, Phase, Pod, PodEnd, Wait, WaitKind

TIMED_OUT = "Pod was active on the node longer than the specified deadline"
NEVER_STARTED = "timeout"


def advance(turn: Turn, node: Node) -> None:
    pod = node.pod
    if pod is None:
        if reason := _halt(turn, node):
            return turn.finish(node, Phase.FAILED, reason)
        turn.run.wake(node.id, turn.emit(schedule(turn, node)))
        if container_set := turn.blueprint(node).template.container_set:
            containers.start(turn, node, scope_in(turn, node).fill(container_set["containers"]))
    elif pod.end is not None:
        read_results(turn, node, pod.end)
    else:
        supervise(turn, node, lambda: _halt(turn, node) or _out_of_time(turn, node, pod))


def supervise(turn: Turn, node: Node, reason_to_stop: Callable[[], str]) -> None:
    """Of a pod that has not ended."""
    assert node.pod is not None
    if (
        node.wait
        and node.wait.kind is WaitKind.TERMINATING
        and node.wait.until
        and turn.passed(node.id, node.wait.until)
    ):
        message = "pod deleted, and its host never said how it ended"
        end = PodEnd(at=turn.now, phase=Phase.ERROR, message=message, disruption="Deleted")
        turn.run.wake(node.id, turn.emit(ev.PodEnded(node=node.id, end=end)))
    elif node.pod.stop is None and (reason := reason_to_stop()):
        turn.emit(ev.PodStopRequested(node=node.id, message=reason))


def _halt(turn: Turn, node: Node) -> str:
    workflow = turn.state.workflow
    if node.pod and node.pod.daemon and daemons.dismissed(turn.state, node):
        return daemons.DISMISSED
    reason = halt(turn.state, exiting=node.plan.exiting)
    if reason and reason != OVERDUE and not workflow.gone:
        return f"workflow shutdown with strategy:  {workflow.controls.shutdown}"  # Argo has two spaces
    return reason


def _out_of_time(turn: Turn, node: Node, pod: Pod) -> str:
    if pod.deadline and turn.passed(node.id, pod.deadline):
        return TIMED_OUT if pod.start else NEVER_STARTED
    pending = None if pod.start else _pending_deadline(turn, node)
    return NEVER_STARTED if pending and turn.passed(node.id, pending) else ""


def _pending_deadline(turn: Turn, node: Node) -> datetime | None:
    limit = turn.blueprint(node).template.pending_timeout
    return node.started_at + durations.parse(scope_in(turn, node).fill(limit)) if limit else None


def read_results(turn: Turn, node: Node, end: PodEnd, log: bytes | None = None) -> None:
    """Finish the node, unless its outputs are in a log that has yet to be fetched."""
    assert node.pod is not None
    containers.close(turn, node, end)
    report, trouble = None, "the executor left no report of the step's outputs"
    try:
        found = read_report(end.reports) if node.pod.reports else Report()
        if not isinstance(found, InLog):
            report = found
        elif log is None:
            return turn.wait(node.id, Wait(kind=WaitKind.RESULTS))
        else:
            report = read_log(found, log)
    except ReportError as error:
        trouble = str(error)

    declared = declared_outputs(turn, node)
    written = report or Report()
    values, lacking = collect(declared, lambda each: written.parameters.get(each.name))
    phase, message = end.phase, end.message
    if written.failure and node.pod.stop is None and not end.disruption:
        phase, message = Phase.ERROR if phase is Phase.SUCCEEDED else phase, written.failure
    elif phase is Phase.SUCCEEDED and not node.pod.daemon:
        if report is None:
            phase, message = Phase.ERROR, trouble
        elif report.interrupted:
            phase, message = Phase.FAILED, "the step exited 0 only after it was told to terminate"
        elif name := next(iter(lacking or report.unreadable), None):
            why = report.unreadable.get(name, "the step did not write its file, and it has no default")
            phase, message = Phase.ERROR, f"output parameter {name!r}: {why}"
    saved, loaded = transfers.moved(node.pod.transfers, written)
    # As in Argo, a request has none, and nor has a daemon that was stopped.
    codeless = node.plan.type is NodeType.HTTP or (node.pod.daemon and end.phase is Phase.SUCCEEDED)
    exit_code = None if codeless else end.exit_code
    outputs = Outputs(
        parameters=values, result=written.result, exit_code=exit_code, artifacts=saved, loaded=loaded
    )
    conclude(turn, node, declared, phase, message, outputs if outputs != Outputs() else None)
    cleanup.after_pod(turn, turn.state.nodes[node.id])
