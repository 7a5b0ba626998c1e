"""The events. Each records a fact or a decision; a class's name and fields are a stored format."""

from datetime import datetime
from typing import Any

import msgspec

from tally_ledger.model import (
    ADMISSION,
    WHOLE_WORKFLOW,
    Artifact,
    Belonging,
    Controls,
    Gate,
    Memo,
    NodePlan,
    ObjectVersion,
    Outputs,
    Phase,
    PodEnd,
    PodStart,
    Publication,
    Rerun,
    Subject,
    Transfers,
    Wait,
)


class Event(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True):
    pass


class WorkflowSubmitted(Event, frozen=True, kw_only=True):
    """A Workflow object was seen for the first time. Its UID names the stream."""

    namespace: str
    name: str
    shard: int
    created_at: datetime
    object: ObjectVersion
    annotations: dict[str, str] = {}
    manifest: str
    controls: Controls = Controls()
    imported: bool = False


class WorkflowStarted(Event, frozen=True, kw_only=True):
    """The spec passed validation. It is given here if defaults or a template changed it."""

    entrypoint: str
    spec: str = ""
    template: str = ""
    parameters: dict[str, str] = {}
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class WorkflowFinished(Event, frozen=True, kw_only=True):
    """The workflow reached its final phase."""

    phase: Phase
    message: str = ""
    expires_at: datetime | None = None


class WorkflowWaiting(Event, frozen=True, kw_only=True):
    """The reason why the workflow as a whole stands still changed, or ended."""

    wait: Wait | None = None


class RetryRequested(Event, frozen=True, kw_only=True):
    """Someone asked for a finished workflow to run again. If its object was gone, this is the new one."""

    rerun: Rerun
    object: ObjectVersion | None = None


class RetryAbandoned(Event, frozen=True, kw_only=True):
    """A retry that was asked for cannot begin after all."""

    reason: str


class WorkflowRetried(Event, frozen=True, kw_only=True):
    """A new run began, without the superseded nodes. The specs are given if parameters changed them."""

    parameters: dict[str, str] = {}
    manifest: str = ""
    spec: str = ""
    retracted: tuple[Subject, ...] = ()


class OperationAttested(Event, frozen=True, kw_only=True):
    """The authenticated actor of an operation that was carried out on the object."""

    operation: str


class ClaimEvent(Event, frozen=True, kw_only=True):
    holder: str


class LocksRequested(ClaimEvent, frozen=True, kw_only=True):
    """A node, or the workflow, joined the queue for some locks or for admission."""

    locks: tuple[str, ...]
    priority: int = 0
    within: tuple[str, ...] = ()


class LocksAcquired(ClaimEvent, frozen=True, kw_only=True):
    """The arbiter granted them all."""


class LocksReleased(ClaimEvent, frozen=True, kw_only=True):
    """They were given back, or the request was withdrawn."""


class BelongingPlanned(Event, frozen=True, kw_only=True):
    """The intent to create a volume claim or a disruption budget."""

    belonging: Belonging


class BelongingCreated(Event, frozen=True, kw_only=True):
    """It exists."""

    key: str
    uid: str


class BelongingDiscarded(Event, frozen=True, kw_only=True):
    """The decision to delete it."""

    key: str


class BelongingRemoved(Event, frozen=True, kw_only=True):
    """It was deleted, or never existed."""

    key: str


class ObjectChanged(Event, frozen=True, kw_only=True):
    """Someone else wrote to the Workflow object."""

    object: ObjectVersion
    status_overwritten: bool = False


class ControlsChanged(Event, frozen=True, kw_only=True):
    """The workflow was suspended, resumed, stopped or terminated, or given new limits."""

    controls: Controls


class EditIgnored(Event, frozen=True, kw_only=True):
    """The object was edited in a way that a started workflow cannot follow."""

    reason: str


class DeadlinePassed(Event, frozen=True, kw_only=True):
    """The workflow's `activeDeadlineSeconds` ran out."""


class WorkflowDeleted(Event, frozen=True, kw_only=True):
    """The Workflow object was deleted."""


class WorkflowLost(Event, frozen=True, kw_only=True):
    """The Workflow object is missing, and no deletion was seen."""


class WorkflowRecovered(Event, frozen=True, kw_only=True):
    """The workflow was bound to a new object, or to one that a restore of etcd brought back."""

    object: ObjectVersion


class WorkflowGivenUp(Event, frozen=True, kw_only=True):
    """A lost workflow was not recovered in time."""


class WorkflowHeld(Event, frozen=True, kw_only=True):
    """The cluster knows of events that the ledger lacks, so nothing more is done."""

    reason: str


class StatusWritten(Event, frozen=True, kw_only=True):
    """We wrote the minimal status to the Workflow object."""

    object: ObjectVersion
    published: Publication


class FactRequested(Event, frozen=True, kw_only=True):
    """A decision needs something from outside, such as a template, a ConfigMap key or a memo entry."""

    subject: Subject


class FactRecorded(Event, frozen=True, kw_only=True):
    """The answer to a request, frozen for the rest of the workflow."""

    subject: Subject
    value: str | None = None
    error: str = ""


class OutputPublished(Event, frozen=True, kw_only=True):
    """A global output parameter was set."""

    name: str
    value: str


class ArtifactPublished(Event, frozen=True, kw_only=True):
    """A global output artifact was set."""

    name: str
    artifact: Artifact


class CommandRefused(Event, frozen=True, kw_only=True):
    """A command from the mailbox could not be carried out."""

    command: str
    reason: str


class StrayPodFound(Event, frozen=True, kw_only=True):
    """A late create or a restore of etcd made a pod for a closed attempt. It is being deleted."""

    name: str
    uid: str


class StrayPodRemoved(Event, frozen=True, kw_only=True):
    """A stray pod was deleted."""

    uid: str


class NodeStarted(Event, frozen=True, kw_only=True):
    """A node came into being, with its inputs resolved."""

    plan: NodePlan
    phase: Phase
    gate: Gate | None = None


class NodeEvent(Event, frozen=True, kw_only=True):
    node: str


class NodeWaiting(NodeEvent, frozen=True, kw_only=True):
    """The reason why a node stands still changed, or ended."""

    wait: Wait | None = None


class MemoConsulted(NodeEvent, frozen=True, kw_only=True):
    """The cache was asked for the node's outputs. After a miss, a success is stored in it."""

    memo: Memo


class GatePassed(NodeEvent, frozen=True, kw_only=True):
    """The node has its locks and its turn, and goes to work, or on to the next gate."""

    gate: Gate | None = None


class LoopExpanded(NodeEvent, frozen=True, kw_only=True):
    """A loop's items were fixed: a JSON list, or the bounds of a sequence."""

    call: str
    items: str


class NodeScheduled(NodeEvent, frozen=True, kw_only=True):
    """The intent to create exactly this pod."""

    manifest: dict[str, Any]
    image: str = ""
    requests: dict[str, str] = {}
    reports: bool = False
    collectable: bool = False
    daemon: bool = False
    transfers: Transfers | None = None
    polled: bool = False
    deadline: datetime | None = None


class PodCreateUnanswered(NodeEvent, frozen=True, kw_only=True):
    """A create timed out, or an earlier controller may have sent one. It can still land."""


class PodCreated(NodeEvent, frozen=True, kw_only=True):
    """The pod exists. From here on it is never created again."""

    uid: str
    version: str


class PodStarted(NodeEvent, frozen=True, kw_only=True):
    """The main container started."""

    version: str
    host: str
    start: PodStart


class ContainerStarted(NodeEvent, frozen=True, kw_only=True):
    """A member of a container set started."""


class DaemonReady(NodeEvent, frozen=True, kw_only=True):
    """A daemon became ready, so what follows it may start."""


class ProgressReported(NodeEvent, frozen=True, kw_only=True):
    """A step said how far it has come."""

    done: int
    total: int


class OutputsSupplied(NodeEvent, frozen=True, kw_only=True):
    """A person set outputs or the message of a suspend step, and left it waiting."""

    parameters: dict[str, str]
    message: str = ""


class PodStopRequested(NodeEvent, frozen=True, kw_only=True):
    """The decision to stop the pod, and why."""

    message: str


class PodEnded(NodeEvent, frozen=True, kw_only=True):
    """The pod's containers ended, or the pod is gone, or it could not be created."""

    end: PodEnd
    host: str = ""


class PodWrittenOff(NodeEvent, frozen=True, kw_only=True):
    """The pod vanished with the cluster's state, and an operator asked for its step to run again."""


class PodSoughtAgain(NodeEvent, frozen=True, kw_only=True):
    """The pod vanished with its Workflow, which a restore has brought back. Its end no longer counts."""


class PodDiscarded(NodeEvent, frozen=True, kw_only=True):
    """The decision, by `podGC`, to delete the pod at a given time."""

    delete_at: datetime


class PodReleased(NodeEvent, frozen=True, kw_only=True):
    """Our finalizer is off the pod, and it has been deleted if so marked."""

    deleted: bool = False


class NodeFinished(NodeEvent, frozen=True, kw_only=True):
    """A node reached its final phase."""

    phase: Phase
    message: str = ""
    outputs: Outputs | None = None


class HooksFinished(NodeEvent, frozen=True, kw_only=True):
    """A finished node's hooks have all ended or will never fire."""


class HooksReset(NodeEvent, frozen=True, kw_only=True):
    """A retry keeps the node, and runs its hooks again."""


class NodeSuperseded(NodeEvent, frozen=True, kw_only=True):
    """A retry takes the node out of the workflow."""


class ArtifactsExpired(NodeEvent, frozen=True, kw_only=True):
    """Artifacts that the node wrote were deleted, or with an error, that was given up."""

    names: tuple[str, ...]
    error: str = ""


EVENT_TYPES: dict[str, type[Event]] = {
    kind.__name__: kind
    for kind in (*Event.__subclasses__(), *ClaimEvent.__subclasses__(), *NodeEvent.__subclasses__())
    if kind not in (ClaimEvent, NodeEvent)
}


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """An event in its place in a stream."""

    seq: int
    at: datetime
    actor: str
    cause: int | None
    """The event that led to this one. None for what came from outside."""
    event: Event

    @property
    def node(self) -> str | None:
        if isinstance(self.event, NodeEvent):
            return self.event.node
        if isinstance(self.event, ClaimEvent):
            return None if self.event.holder in (ADMISSION, WHOLE_WORKFLOW) else self.event.holder
        return self.event.plan.id if isinstance(self.event, NodeStarted) else None
