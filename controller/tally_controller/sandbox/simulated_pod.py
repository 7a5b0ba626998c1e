"""What a kubelet would report of a pod. Pure: time is an argument."""

import math
from datetime import UTC, datetime
from typing import Any

import msgspec

from tally_controller.sandbox.simulated_report import empty_report

SECONDS = "sandbox.tallyflow.dev/seconds"
EXIT_CODE = "sandbox.tallyflow.dev/exit-code"
HOLD = "sandbox.tallyflow.dev/hold"

_DAEMON = "tallyflow.dev/daemon"
_TERMINATED_BY_SIGTERM = 143
_CANNOT_START = 128
_ADDRESS = "10.88.0.2"


class Metadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""
    annotations: dict[str, str] = {}
    deletion_timestamp: str | None = None
    deletion_grace_period_seconds: int | None = None


class Container(msgspec.Struct, rename="camel"):
    name: str
    image: str = ""
    command: list[str] = []
    restart_policy: str | None = None


class Spec(msgspec.Struct, rename="camel"):
    containers: list[Container] | None = None
    init_containers: list[Container] = []
    node_name: str | None = None
    node_selector: dict[str, str] = {}
    scheduling_gates: list[Any] = []
    restart_policy: str = "Always"
    active_deadline_seconds: int | None = None


class Status(msgspec.Struct, rename="camel"):
    phase: str = "Pending"
    start_time: datetime | None = None


class Pod(msgspec.Struct):
    metadata: Metadata
    spec: Spec = msgspec.field(default_factory=Spec)
    status: Status = msgspec.field(default_factory=Status)

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")


class Ending(msgspec.Struct, frozen=True):
    at: float
    exit_code: int
    """Of the container `main`, or else of the first. The others exit 0 unless the pod is `interrupted`."""
    interrupted: bool = False
    past_deadline: bool = False
    message: str | None = None


def ending(pod: Pod, started: float, now: float) -> Ending:
    """When and how a running pod ends, as things stand. `at` is infinite if nothing will end it."""
    endings = [_own_ending(pod, started, now)]
    if (deadline := pod.spec.active_deadline_seconds) is not None:
        endings.append(
            Ending(started + deadline, _TERMINATED_BY_SIGTERM, interrupted=True, past_deadline=True)
        )
    if pod.metadata.deletion_timestamp:
        endings.append(Ending(now, _TERMINATED_BY_SIGTERM, interrupted=True))
    return min(endings, key=lambda candidate: candidate.at)


def _own_ending(pod: Pod, started: float, now: float) -> Ending:
    annotations = pod.metadata.annotations
    try:
        seconds, exit_code = float(annotations.get(SECONDS, 0)), int(annotations.get(EXIT_CODE, 0))
    except ValueError:
        seconds, exit_code = math.nan, 0
    if not (seconds >= 0 and 0 <= exit_code <= 255):
        message = f"{SECONDS} must be a number from 0 up, and {EXIT_CODE} a whole number from 0 to 255"
        return Ending(now, _CANNOT_START, message=message)
    serves = annotations.get(_DAEMON) == "true" and SECONDS not in annotations
    endless = serves or annotations.get(HOLD) == "true" or pod.spec.restart_policy == "Always"
    return Ending(math.inf if endless else started + seconds, exit_code)


def running_status(pod: Pod, started: float) -> dict[str, Any]:
    running = {"running": {"startedAt": _timestamp(started)}}
    return {
        "phase": "Running",
        "startTime": _timestamp(started),
        "podIP": _ADDRESS,
        "conditions": _conditions(started, ready=True),
        "initContainerStatuses": [
            _container_status(pod, init, running if init.restart_policy else _exited(0, started, started))
            for init in pod.spec.init_containers
        ],
        "containerStatuses": [_container_status(pod, each, running) for each in pod.spec.containers or []],
    }


def final_status(pod: Pod, started: float, end: Ending, now: float) -> dict[str, Any]:
    containers = pod.spec.containers or []
    main = next((each for each in containers if each.name == "main"), containers[0])
    commands = [main.command, *(each.command for each in containers if each is not main)]
    reporter = main if main.name == "main" else containers[-1]  # In a set without one, the executor's helper.
    messages = {reporter.name: empty_report(commands, interrupted=end.interrupted)}
    messages |= {main.name: end.message} if end.message else {}

    def state_of(container: Container) -> dict[str, Any]:
        code = end.exit_code if container is main or end.interrupted else 0
        return _exited(code, started, now, messages.get(container.name))

    status: dict[str, Any] = {
        "phase": "Failed" if end.exit_code else "Succeeded",
        "conditions": _conditions(now, ready=False),
        "initContainerStatuses": [
            _container_status(pod, init, _exited(0, started, now if init.restart_policy else started))
            for init in pod.spec.init_containers
        ],
        "containerStatuses": [_container_status(pod, each, state_of(each)) for each in containers],
    }
    if end.past_deadline:
        status["reason"] = "DeadlineExceeded"
        status["message"] = "Pod was active on the node longer than the specified deadline"
    return status


def unschedulable_status() -> dict[str, Any]:
    message = "0/1 nodes are available: the simulated node does not match the pod's node selector."
    return {
        "conditions": [
            {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        ]
    }


def _conditions(at: float, *, ready: bool) -> list[dict[str, str]]:
    state = {"status": "True"} if ready else {"status": "False", "reason": "PodCompleted"}
    changed = [{"type": kind, **state} for kind in ("Ready", "ContainersReady")]
    if ready:
        changed.append({"type": "Initialized", "status": "True"})
    return [{**condition, "lastTransitionTime": _timestamp(at)} for condition in changed]


def _container_status(pod: Pod, container: Container, state: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": container.name,
        "image": container.image,
        "imageID": "",
        "containerID": f"simulated://{pod.metadata.uid}-{container.name}",
        "ready": "running" in state,
        "started": "running" in state,
        "restartCount": 0,
        "state": state,
    }


def _exited(code: int, started: float, finished: float, message: str | None = None) -> dict[str, Any]:
    return {
        "terminated": {
            "exitCode": code,
            "reason": "Error" if code else "Completed",
            "message": message,
            "startedAt": _timestamp(started),
            "finishedAt": _timestamp(finished),
        }
    }


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
