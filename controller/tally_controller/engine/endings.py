"""Reads a pod's status: whether it has started, why it waits, and how it ended."""

from datetime import datetime, timedelta

from msgspec import Struct

from tally_controller.engine.observed import ContainerStatus, PodObject, Terminated
from tally_controller.engine.podspec import HELPER, INIT, MAIN
from tally_controller.engine.podspec.cast import Cast
from tally_controller.engine.podspec.report import last_words
from tally_controller.engine.turn import clip
from tally_ledger.model import Phase, PodEnd, PodStart, Wait, WaitKind

DELETED = "pod deleted"
_ON_THE_WAY = frozenset({"", "ContainerCreating", "PodInitializing"})
_STOPPED = (137, 143)
_NEVER_RAN = 64
"""The wrapper's exit code, and Argo's, for a command that it did not start."""
_HOST_SILENCE = timedelta(minutes=1)
"""How long after a deleted pod's grace period we still wait for its host to say how it ended."""
_CLEAN_UP = timedelta(seconds=15)
"""When a deleted pod has stopped, its kubelet deletes it again, which moves the mark to after the exit."""


class ContainerOutcome(Struct, frozen=True):
    phase: Phase
    message: str = ""
    exit_code: int | None = None


def start_of(pod: PodObject) -> PodStart | None:
    """A containerSet has started once all its containers have, so that one that cannot is still explained."""
    cast = Cast.of(pod.metadata.annotations)
    steps = _named(pod, cast.steps)
    states = (each.state.running or each.state.terminated for each in steps)
    # A container that could not start is reported as terminated, with the epoch as its start.
    starts = [each.started_at for each in states if each and each.started_at and each.started_at.year > 1970]
    if len(starts) < len(cast.steps):
        return None
    bound = pod.status.condition("PodScheduled")
    bound_at = bound.last_transition_time if bound else None
    image_id = (_main(pod) or steps[0]).image_id
    return PodStart(at=min(starts), bound_at=bound_at, image_id=image_id, ip=pod.status.pod_ip)


def ready(pod: PodObject) -> bool:
    """Whether a daemon may be used: it has an address, and every container passes its readiness probe."""
    status = pod.status
    serving = status.phase == "Running" and bool(status.pod_ip) and not pod.metadata.deletion_timestamp
    return serving and all(each.ready for each in status.container_statuses)


def containers_of(pod: PodObject) -> dict[str, ContainerOutcome]:
    """How far each member of a containerSet is."""
    members = Cast.of(pod.metadata.annotations).members
    statuses = {each.name: each for each in _named(pod, list(members))}
    succeeded = {name for name, each in statuses.items() if _exit_code(each) == 0}

    def outcome(name: str) -> ContainerOutcome:
        container = statuses.get(name) or ContainerStatus(name=name)
        if name in succeeded:
            return ContainerOutcome(Phase.SUCCEEDED, "", 0)
        if ending := container.state.terminated:
            phase = Phase.ERROR if ending.exit_code == _NEVER_RAN else Phase.FAILED
            return ContainerOutcome(phase, _exit(container, ending), ending.exit_code)
        if pod.status.phase == "Failed":
            return ContainerOutcome(Phase.FAILED, "Pod Failed whilst container running")
        working = container.state.running and succeeded.issuperset(members[name])
        return ContainerOutcome(Phase.RUNNING if working else Phase.PENDING)

    return {name: outcome(name) for name in members}


def wait_of(pod: PodObject) -> Wait | None:
    if pod.metadata.deletion_timestamp:
        return Wait(kind=WaitKind.TERMINATING, until=pod.metadata.deletion_timestamp + _HOST_SILENCE)
    for container in (*pod.status.init_container_statuses, *pod.status.container_statuses):
        waiting = container.state.waiting
        if waiting and waiting.reason not in _ON_THE_WAY:
            return Wait(kind=WaitKind.STARTING, message=_with_detail(waiting.reason, waiting.message))
    bound = pod.status.condition("PodScheduled")
    if bound and bound.status == "False":
        return Wait(kind=WaitKind.SCHEDULING, message=_with_detail(bound.reason, bound.message))
    return None


def end_of(pod: PodObject, now: datetime, *, hurry: bool) -> PodEnd | None:
    """With `hurry`, an end that is certain counts before the kubelet sets the phase."""
    status, cast = pod.status, Cast.of(pod.metadata.annotations)
    disruption, disrupted_at = _disruption(pod)
    final = status.phase in ("Succeeded", "Failed")
    still_up = any(each.state.terminated is None for each in status.container_statuses)
    if not final:
        if pod.metadata.deletion_timestamp and not pod.spec.node_name:
            return PodEnd(at=now, phase=Phase.ERROR, message=DELETED, disruption=disruption)
        if not hurry or disruption or status.reason or not _work_is_over(pod, cast):
            return None
        # While a sidecar, such as an injected proxy, is still up, no phase is coming.
        if not still_up and _verdict(pod, cast, "")[0] is not Phase.SUCCEEDED:
            return None

    workers = _named(pod, [*cast.steps, HELPER] if cast.saves else cast.steps)
    endings = {each.name: each.state.terminated for each in workers if each.state.terminated}
    at = max((each.finished_at for each in endings.values() if each.finished_at), default=now)
    # Times are in whole seconds, so an exit in the second of the disruption may have been caused by it.
    if endings and not status.reason and disrupted_at and at < disrupted_at:
        disruption = ""
    phase, message = _verdict(pod, cast, disruption)
    ending = endings.get(MAIN)
    return PodEnd(
        at=at,
        phase=phase,
        message=clip(message),
        exit_code=ending.exit_code if ending else None,
        reason=status.reason or (ending.reason if ending else ""),
        disruption=disruption,
        lingering=still_up and not final,
        reports={
            each.name: each.state.terminated.message
            for each in (*status.init_container_statuses, *status.container_statuses)
            if each.state.terminated and each.state.terminated.message
        },
    )


def _work_is_over(pod: PodObject, cast: Cast) -> bool:
    steps = _named(pod, cast.steps)
    codes = [code for each in steps if (code := _exit_code(each)) is not None]
    # After a failure, a member of a set that has yet to start is not waited for.
    if any(each.state.running for each in steps) or (len(codes) < len(cast.steps) and not any(codes)):
        return False
    helper = [_exit_code(each) for each in _named(pod, [HELPER])]
    if None in helper:
        return False
    # The helper tells the sidecars to stop, so if it was killed they may never do so.
    return helper not in ([0], [1]) or not any(each.state.running for each in _named(pod, cast.sidecars))


def _disruption(pod: PodObject) -> tuple[str, datetime | None]:
    """What interrupted the pod from outside, and when that began."""
    target, deleted_at = pod.status.condition("DisruptionTarget"), _deleted_at(pod)
    if target and target.status == "True":
        began = min(filter(None, (target.last_transition_time, deleted_at)), default=None)
        return target.reason or "Disrupted", began
    if deleted_at:
        return "Deleted", deleted_at
    return ("Evicted" if pod.status.reason == "Evicted" else ""), None


def _deleted_at(pod: PodObject) -> datetime | None:
    """The earliest time at which the deletion may have been asked for."""
    metadata, status = pod.metadata, pod.status
    if metadata.deletion_timestamp is None:
        return None
    if metadata.deletion_grace_period_seconds:
        return metadata.deletion_timestamp - timedelta(seconds=metadata.deletion_grace_period_seconds)
    # From Kubernetes 1.34 a status says which generation it was written for, and a deletion is a new one.
    if status.phase in ("Succeeded", "Failed") and 0 < status.observed_generation < metadata.generation:
        return metadata.deletion_timestamp + timedelta(seconds=1)
    return metadata.deletion_timestamp - _CLEAN_UP


def _verdict(pod: PodObject, cast: Cast, disruption: str) -> tuple[Phase, str]:
    status = pod.status
    if status.message and status.phase == "Failed":
        return Phase.FAILED, status.message
    if disruption:
        target = status.condition("DisruptionTarget")
        return Phase.ERROR, _with_detail(DELETED, target.message if target else "")
    steps = _named(pod, cast.steps)
    # When one member of a set fails, the others are stopped or never run. The cause comes first.
    steps.sort(key=lambda each: (_exit_code(each) is None, _exit_code(each) in (*_STOPPED, _NEVER_RAN)))
    others = [each for each in status.container_statuses if each.name not in (*cast.steps, HELPER)]
    helper = _named(pod, [HELPER]) if cast.saves else []
    essential = (*cast.steps, _last_init(pod, steps))
    for container in (*status.init_container_statuses, *steps, *helper, *others):
        if (waiting := container.state.waiting) and status.phase == "Failed":
            cause = _with_detail(waiting.reason, waiting.message)
            return Phase.ERROR, f"Pod failed before {container.name} container starts due to {cause}"
        ending = container.state.terminated
        if ending is None or ending.exit_code == 0:
            continue
        if container.name in (INIT, HELPER):
            return Phase.ERROR, _exit(container, ending)
        if container.name in essential or ending.exit_code not in _STOPPED:
            return Phase.FAILED, _exit(container, ending)
    if [_exit_code(each) for each in steps] == [0] * len(cast.steps):
        return Phase.SUCCEEDED, ""
    return Phase.FAILED, f"the pod is {status.phase}, and does not say how its main container ended"


def _last_init(pod: PodObject, steps: list[ContainerStatus]) -> str:
    """The init container that the pod never got past, if any. An earlier one may be a stopped sidecar."""
    if any(each.state.running or each.state.terminated for each in steps):
        return ""
    ended = (each.name for each in reversed(pod.status.init_container_statuses) if each.state.terminated)
    return next(ended, "")


def _exit(container: ContainerStatus, ending: Terminated) -> str:
    summary = f"{container.name}: {ending.reason} (exit code {ending.exit_code})"
    return _with_detail(summary, last_words(ending.message))


def _exit_code(container: ContainerStatus) -> int | None:
    return container.state.terminated.exit_code if container.state.terminated else None


def _named(pod: PodObject, names: list[str]) -> list[ContainerStatus]:
    return [each for each in pod.status.container_statuses if each.name in names]


def _main(pod: PodObject) -> ContainerStatus | None:
    return next(iter(_named(pod, [MAIN])), None)


def _with_detail(summary: str, detail: str) -> str:
    return clip(f"{summary}: {detail}" if detail else summary)
