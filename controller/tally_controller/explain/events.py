"""One readable sentence for each event."""

from tally_controller.explain.words import assignments, lock_names, named_values, shortened, some, waiting
from tally_ledger import events as ev
from tally_ledger.model import ADMISSION, Controls, Outputs, PodEnd, Rerun, Subject, Wait


def describe(event: ev.Event) -> str:
    """Says nothing of which node it concerns. An event with no more to tell gives its docstring."""
    told = _of_workflow(event) or _of_claim(event) or _of_node(event)
    summary = (type(event).__doc__ or type(event).__name__).splitlines()[0].rstrip(".")
    return told or summary[0].lower() + summary[1:]


def _of_workflow(event: ev.Event) -> str:
    match event:
        case ev.WorkflowSubmitted():
            return f"submitted as {event.namespace}/{event.name}"
        case ev.WorkflowStarted():
            return _with(f"started at {event.entrypoint}", assignments(event.parameters), " with ")
        case ev.WorkflowFinished():
            return _with(event.phase, event.message)
        case ev.WorkflowWaiting(wait=wait):
            return _waits(wait)
        case ev.RetryRequested():
            return _with("a retry was asked for", _rerun(event.rerun))
        case ev.RetryAbandoned():
            return f"the retry cannot begin: {event.reason}"
        case ev.WorkflowRetried():
            return _with("a new run began", assignments(event.parameters), " with ")
        case ev.OperationAttested():
            return f"{event.operation} was asked for"
        case ev.BelongingPlanned():
            return f"{event.belonging.key} is to be created"
        case ev.BelongingCreated():
            return f"{event.key} exists"
        case ev.BelongingDiscarded():
            return f"{event.key} is to be deleted"
        case ev.BelongingRemoved():
            return f"{event.key} is gone"
        case ev.ArtifactPublished():
            return f"global artifact {event.name} was set"
        case ev.ControlsChanged():
            return _controls(event.controls)
        case ev.EditIgnored():
            return f"an edit was ignored: {event.reason}"
        case ev.WorkflowHeld():
            return f"held: {event.reason}"
        case ev.StatusWritten():
            return f"the object now shows {event.published.phase}, {event.published.progress}"
        case ev.FactRequested():
            return f"fetching {_subject(event.subject)}"
        case ev.FactRecorded():
            return _with(
                f"{'cannot fetch' if event.error else 'fetched'} {_subject(event.subject)}", event.error
            )
        case ev.OutputPublished():
            return f"global output {event.name}={shortened(event.value)}"
        case ev.CommandRefused():
            return f"{event.command} was refused: {event.reason}"
        case ev.StrayPodFound():
            return f"pod {event.name} appeared after its attempt had closed, and is being deleted"
    return ""


def _of_claim(event: ev.Event) -> str:
    admission = isinstance(event, ev.ClaimEvent) and event.holder == ADMISSION
    match event:
        case ev.LocksRequested():
            asked = "asks to be admitted" if admission else f"asks for {lock_names(event.locks)}"
            return asked + (f", with priority {event.priority}" if event.priority else "")
        case ev.LocksAcquired():
            return "admitted" if admission else "holds its locks"
        case ev.LocksReleased():
            return "gives up its place" if admission else "gives up its claim on the locks"
    return ""


def _of_node(event: ev.Event) -> str:
    match event:
        case ev.NodeStarted(plan=plan):
            template = f" from template {plan.template.name}" if plan.template else ""
            return _with(f"{plan.type} node{template}", assignments(plan.inputs), " with ")
        case ev.NodeWaiting(wait=wait):
            return _waits(wait)
        case ev.MemoConsulted(memo=memo):
            return f"cache {memo.cache} {'has' if memo.hit else 'lacks'} the key {shortened(memo.key)}"
        case ev.GatePassed():
            return "goes to work"
        case ev.ContainerStarted():
            return "its container started"
        case ev.DaemonReady():
            return "is ready, and runs on as a daemon"
        case ev.ProgressReported():
            return f"reports {event.done}/{event.total}"
        case ev.OutputsSupplied():
            return _with(f"was given {assignments(event.parameters) or 'a message'}", event.message)
        case ev.NodeSuperseded():
            return "superseded by a retry"
        case ev.HooksReset():
            return "its hooks are to run again"
        case ev.ArtifactsExpired():
            fate = "could not be deleted" if event.error else "deleted"
            return _with(f"artifacts {some(event.names)} {fate}", event.error)
        case ev.LoopExpanded():
            return f"{event.call} loops over {shortened(event.items)}"
        case ev.NodeScheduled():
            return f"pod {event.manifest['metadata']['name']} is to run {event.image}"
        case ev.PodCreated():
            return "its pod exists"
        case ev.PodStarted():
            return f"running on {event.host}"
        case ev.PodStopRequested():
            return f"its pod is to be stopped: {event.message}"
        case ev.PodEnded():
            return _ending(event.end)
        case ev.PodDiscarded():
            return "podGC is to delete its pod"
        case ev.PodReleased():
            return "its pod was deleted" if event.deleted else "its pod was released"
        case ev.NodeFinished():
            return _with(_with(event.phase, event.message), _outputs(event.outputs), "; ")
        case ev.HooksFinished():
            return "its hooks are done"
    return ""


def _waits(wait: Wait | None) -> str:
    return f"waits ({wait.kind}): {waiting(wait)}" if wait else "waits no longer"


def _rerun(rerun: Rerun) -> str:
    scope = f"{'restarting' if rerun.restart_successful else 'selecting'} {rerun.selector}"
    return ", ".join(filter(None, (rerun.selector and scope, assignments(rerun.parameters))))


def _ending(end: PodEnd) -> str:
    how = "its pod ended" if end.exit_code is None else f"exited with code {end.exit_code}"
    notes = [
        note for note in dict.fromkeys((end.reason, end.disruption)) if note not in ("", "Completed", "Error")
    ]
    return _with(
        f"{how} ({', '.join(notes)})" if notes else how, end.message if end.exit_code is None else ""
    )


def _outputs(outputs: Outputs | None) -> str:
    if outputs is None:
        return ""
    artifacts = f"artifacts {some(list(outputs.artifacts))}" if outputs.artifacts else ""
    return "; ".join(filter(None, (assignments(named_values(outputs)), artifacts)))


def _controls(controls: Controls) -> str:
    limits = {"parallelism": controls.parallelism, "activeDeadlineSeconds": controls.active_deadline_seconds}
    parts = [f"shutdown: {controls.shutdown}"] if controls.shutdown else []
    parts += ["suspended" if controls.suspend else "not suspended"] if controls.suspend or not parts else []
    return ", ".join(parts + [f"{name}: {limit}" for name, limit in limits.items() if limit is not None])


def _subject(subject: Subject) -> str:
    return f"{subject.kind} {subject.name}"


def _with(summary: str, detail: str, joint: str = ": ") -> str:
    return f"{summary}{joint}{detail}" if detail else str(summary)
