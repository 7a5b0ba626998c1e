"""The rows that the log folds into: one workflow, its nodes, and the facts that it has fixed."""

from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec


class Value(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Immutable, and stored without the fields that hold their defaults."""


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    ERROR = "Error"
    SKIPPED = "Skipped"
    OMITTED = "Omitted"


UNSUCCESSFUL = frozenset({Phase.FAILED, Phase.ERROR})
PASSED_OVER = frozenset({Phase.SKIPPED, Phase.OMITTED})
FINAL = UNSUCCESSFUL | PASSED_OVER | {Phase.SUCCEEDED}

TRANSITIONS: dict[Phase, frozenset[Phase]] = {
    Phase.PENDING: FINAL | {Phase.RUNNING},
    Phase.RUNNING: FINAL - PASSED_OVER,
    **dict.fromkeys(FINAL, frozenset()),
}


class NodeType(StrEnum):
    POD = "Pod"
    STEPS = "Steps"
    STEP_GROUP = "StepGroup"
    DAG = "DAG"
    TASK_GROUP = "TaskGroup"
    RETRY = "Retry"
    SUSPEND = "Suspend"
    SKIPPED = "Skipped"
    CONTAINER = "Container"
    HTTP = "HTTP"
    PLUGIN = "Plugin"
    """Only in workflows imported from Argo."""
    ARTIFACT_GC = "ArtifactGC"
    """Ours alone: a pod that deletes artifacts once the workflow has ended. Argo's view leaves it out."""


WORK = frozenset({NodeType.POD, NodeType.SUSPEND, NodeType.CONTAINER, NodeType.HTTP, NodeType.PLUGIN})
"""The nodes that progress counts."""
STEP_PODS = frozenset({NodeType.POD, NodeType.HTTP})
"""The nodes whose template runs as a pod."""
_TAKING_A_SLOT = STEP_PODS | {NodeType.STEPS, NodeType.DAG}


class Role(StrEnum):
    """What a node is to its parent."""

    MEMBER = "member"
    ATTEMPT = "attempt"
    HOOK = "hook"
    EXIT = "exit"
    CLEANUP = "cleanup"


class Address(Value, frozen=True, kw_only=True):
    """Where a template is written."""

    name: str
    source: str = ""
    """Empty for the workflow's own spec, else `namespaced/NAME` or `cluster/NAME`."""
    inline: tuple[str, ...] = ()
    """The steps or tasks to follow from the named template down to an inline one."""


class Expiry(StrEnum):
    """When an artifact is deleted."""

    COMPLETION = "OnWorkflowCompletion"
    DELETION = "OnWorkflowDeletion"


class Artifact(Value, frozen=True, kw_only=True):
    location: dict[str, Any]
    """As Argo spells it, such as `{"s3": {"bucket": ..., "key": ...}}`. It only names its Secrets."""
    size: int | None = None
    digest: str = ""
    folder: bool = False
    """It was written as objects beneath its key, and not as one object at it."""
    gc: Expiry | None = None
    """Set only on the node that wrote it, until it is deleted or that is given up."""
    deleted: bool = False


class NodePlan(Value, frozen=True, kw_only=True):
    """What is fixed when a node starts. Other nodes are named by id."""

    id: str
    name: str
    type: NodeType
    display_name: str
    parent: str = ""
    """The node that waits for this one. Empty for the root."""
    boundary: str = ""
    """The Steps or DAG node whose template calls this one."""
    role: Role = Role.MEMBER
    call: str = ""
    """The name of the step, task or hook."""
    index: int | None = None
    """Its place among loop items, attempts or step groups."""
    template: Address | None = None
    by_reference: bool = False
    inputs: dict[str, str] = {}
    verbatim: tuple[str, ...] = ()
    """The inputs that look as if they held tags, but came from a step's output and so stay text."""
    artifacts: dict[str, Artifact] = {}
    """Its input artifacts."""
    after: tuple[str, ...] = ()
    """The tasks that it depended on."""
    depth: int = 0
    slot: bool | None = None
    """Whether it counts against its boundary's `parallelism`, where its type does not say. A Retry node with
    locks takes the slot for its attempts: a slot is always taken before a lock, or the two could deadlock."""
    hooked: bool = False
    """Whatever follows it also waits for its hooks."""
    exiting: bool = False
    """Part of an exit handler, which a deadline and `Stop` spare."""

    @property
    def takes_slot(self) -> bool:
        return self.type in _TAKING_A_SLOT if self.slot is None else self.slot


class Outputs(Value, frozen=True, kw_only=True):
    parameters: dict[str, str] = {}
    result: str | None = None
    exit_code: int | None = None
    artifacts: dict[str, Artifact] = {}
    loaded: dict[str, Artifact] = {}
    """The input artifacts, as the pod read them."""


class WaitKind(StrEnum):
    FACT = "fact"
    PARALLELISM = "parallelism"
    SUSPENDED = "suspended"
    PERSON = "person"
    TIMER = "timer"
    BACKOFF = "backoff"
    ADMISSION = "admission"
    SCHEDULING = "scheduling"
    STARTING = "starting"
    TERMINATING = "terminating"
    RESULTS = "results"
    LOCK = "lock"
    QUEUE = "queue"
    BELONGING = "belonging"
    DAEMONS = "daemons"


class Wait(Value, frozen=True, kw_only=True):
    """Why a node stands still, when that is neither its children nor a pod at work."""

    kind: WaitKind
    message: str = ""
    until: datetime | None = None


ADMISSION = "#admission"
WHOLE_WORKFLOW = "#workflow"
"""The holders of the workflow's own claims. Any other holder is a node's id."""


class ClaimStage(StrEnum):
    WAITING = "waiting"
    HELD = "held"
    RELEASED = "released"


class Claim(Value, frozen=True, kw_only=True):
    """A request for locks, which are granted all or none."""

    holder: str
    ticket: int
    """The event that made the request."""
    stage: ClaimStage
    locks: tuple[str, ...]
    priority: int
    since: datetime
    """Its age in a queue is its workflow's."""
    within: tuple[str, ...]
    """The holders in the same workflow that cannot release before this one does."""


class Gate(StrEnum):
    """Why a node that has started may not do anything yet."""

    GUARDED = "guarded"
    """Its template takes locks or is memoized."""
    REOPENED = "reopened"
    """A retry started it again, around the members that it keeps."""


class Memo(Value, frozen=True, kw_only=True):
    cache: str
    key: str
    hit: bool = False


class PodStart(Value, frozen=True, kw_only=True):
    """How a pod came to run. The times are the cluster's, in whole seconds."""

    at: datetime
    bound_at: datetime | None = None
    image_id: str = ""
    ip: str = ""


class PodEnd(Value, frozen=True, kw_only=True):
    """How a pod ended, before its outputs are read."""

    at: datetime
    phase: Phase
    message: str = ""
    exit_code: int | None = None
    reason: str = ""
    """Kubernetes' word for it, such as `OOMKilled` or `Evicted`."""
    disruption: str = ""
    """What interrupted it from outside: a deletion, an eviction, a preemption or the loss of its host."""
    lingering: bool = False
    """A sidecar was still running, and is stopped as the pod is released."""
    reports: dict[str, str] = {}
    """The executor's termination messages by container, kept until the node has finished."""


class PodStop(Value, frozen=True, kw_only=True):
    at: datetime
    message: str


class Transfers(Value, frozen=True, kw_only=True):
    """Where a pod was told to read and write its artifacts."""

    inputs: dict[str, Artifact] = {}
    outputs: dict[str, Artifact] = {}
    logs: Artifact | None = None
    """The folder for its containers' logs."""


class Pod(Value, frozen=True, kw_only=True):
    name: str
    seq: int = 0
    """The event that scheduled it, which the pod itself names too."""
    scheduled_at: datetime
    manifest: dict[str, Any] | None = None
    """What to create, kept until the pod exists."""
    image: str = ""
    requests: dict[str, str] = {}
    reports: bool = False
    """It runs under the executor, which reports its outputs."""
    collectable: bool = False
    """`podGC` applies to it."""
    daemon: bool = False
    transfers: Transfers | None = None
    """Kept until the node has finished."""
    polled: bool = False
    """It reports its own progress, which is read from its log."""
    deadline: datetime | None = None
    contested: bool = False
    """More than one create may have gone out, so one may land after the pod has come and gone."""
    uid: str = ""
    created_at: datetime | None = None
    version: str = ""
    """The resourceVersion that the latest event was drawn from."""
    host: str = ""
    start: PodStart | None = None
    stop: PodStop | None = None
    end: PodEnd | None = None
    released: bool = False
    delete_at: datetime | None = None
    deleted: bool = False


class Node(Value, frozen=True, kw_only=True):
    plan: NodePlan
    seq: int
    """The event that started it."""
    phase: Phase
    started_at: datetime
    finished_at: datetime | None = None
    message: str = ""
    wait: Wait | None = None
    outputs: Outputs | None = None
    pod: Pod | None = None
    written_off: int = 0
    """The event that wrote off its earlier pod, if one did."""
    hooks_finished: bool = False
    run: int = 1
    superseded: bool = False
    """A retry took it out of the workflow. Its row stays, as history."""
    gate: Gate | None = None
    claim: Claim | None = None
    memo: Memo | None = None
    daemoned: bool = False
    """It became ready, and runs on until the steps or DAG around it end."""
    progress: tuple[int, int] | None = None
    """As the step itself reports it."""

    @property
    def id(self) -> str:
        return self.plan.id

    @property
    def finished(self) -> bool:
        return self.finished_at is not None

    @property
    def closed(self) -> bool:
        """Finished, and so are its hooks."""
        return self.finished_at is not None and (self.hooks_finished or not self.plan.hooked)

    @property
    def settled(self) -> bool:
        """What follows it may start."""
        return self.daemoned or self.closed

    @property
    def share(self) -> tuple[int, int]:
        """What it adds to the workflow's progress."""
        if self.plan.type not in WORK:
            return 0, 0
        done, total = self.progress or (0, 1)
        return total if self.phase is Phase.SUCCEEDED else done, total


class FactKind(StrEnum):
    MANIFEST = "manifest"
    SPEC = "spec"
    PARAMETER = "parameter"
    ANNOTATION = "annotation"
    OUTPUT = "output"
    LOOP = "loop"
    TEMPLATE = "template"
    CONFIG_MAP = "configmap"
    IMAGE = "image"
    ARTIFACT = "artifact"
    REPOSITORY = "repository"
    MEMO = "memo"
    PRECEDENT = "precedent"
    ESTIMATE = "estimate"
    STORED_SPEC = "stored-spec"


RECALLED = frozenset({FactKind.MEMO, FactKind.PRECEDENT, FactKind.ESTIMATE, FactKind.STORED_SPEC})
"""The facts that come from the store rather than the cluster."""


class Subject(Value, frozen=True, kw_only=True):
    """What a fact is about."""

    kind: FactKind
    name: str = ""
    detail: tuple[str, ...] = ()


class Fact(Value, frozen=True, kw_only=True):
    """A text that decisions rest on. With neither a value nor an error, it is being fetched."""

    subject: Subject
    value: str | None = None
    error: str = ""
    retracted: bool = False
    """A retry asks for it again, if it needs it."""

    @property
    def pending(self) -> bool:
        return self.value is None and not self.error and not self.retracted


class Controls(Value, frozen=True, kw_only=True):
    """The fields of the object's spec that may change while it runs."""

    suspend: bool = False
    shutdown: str = ""
    parallelism: int | None = None
    active_deadline_seconds: int | None = None


class ObjectVersion(Value, frozen=True, kw_only=True):
    """The Workflow object as we last took it in."""

    uid: str
    resource_version: str
    labels: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    annotated: bool = False
    size: int = 0


class Publication(Value, frozen=True, kw_only=True):
    """What our last write put on the object."""

    at: datetime
    phase: Phase
    progress: str
    digest: str
    """Of all that must be written at once when it changes."""


class Gone(StrEnum):
    DELETED = "deleted"
    LOST = "lost"


ARTIFACT_FINALIZER = "tallyflow.dev/artifacts"
"""On a Workflow only while it has artifacts that must go when it does."""


class Belonging(Value, frozen=True, kw_only=True):
    """An object other than a pod that is made for the workflow: a volume claim or a disruption budget."""

    resource: str
    name: str
    manifest: dict[str, Any] | None = None
    """What to create, kept until it exists."""
    kept_on_failure: bool = False
    """For a retry to carry on with."""
    uid: str = ""
    discarded: bool = False

    @property
    def key(self) -> str:
        return f"{self.resource}/{self.name}"


class Rerun(Value, frozen=True, kw_only=True):
    """What a retry is to run again, beyond what failed, and with which parameters."""

    selector: str = ""
    restart_successful: bool = False
    parameters: dict[str, str] = {}


class Workflow(Value, frozen=True, kw_only=True):
    stream: str
    namespace: str
    name: str
    shard: int
    created_at: datetime
    object: ObjectVersion
    seq: int = 0
    updated_at: datetime
    run: int = 1
    phase: Phase = Phase.PENDING
    message: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    entrypoint: str = ""
    template: str = ""
    """The source that `workflowTemplateRef` names."""
    added_labels: dict[str, str] = {}
    added_annotations: tuple[str, ...] = ()
    controls: Controls = Controls()
    overdue: bool = False
    gone: Gone | None = None
    gone_at: datetime | None = None
    given_up: bool = False
    """It was lost, and nobody recovered it in time."""
    held: str = ""
    imported: bool = False
    """It ran under Argo. It is history alone: its object and pods are not ours to touch."""
    ignored_edit: str = ""
    published: Publication | None = None
    expires_at: datetime | None = None
    strays: dict[str, str] = {}
    """Pods that appeared for a closed attempt and are still to be removed: name by UID."""
    wait: Wait | None = None
    """Why none of its nodes may move yet."""
    claims: dict[str, Claim] = {}
    """Its own, by holder, until they are released."""
    belongings: dict[str, Belonging] = {}
    rerun: Rerun | None = None
    """A retry that waits for the last run's clean-up."""
    gc_error: str = ""
    """Why artifacts that should have been deleted were not."""

    @property
    def queued(self) -> bool:
        return any(claim.stage is ClaimStage.WAITING for claim in self.claims.values())

    @property
    def under_way(self) -> bool:
        """It has started and has all that its steps need, or it is over."""
        furnished = not any(each.manifest for each in self.belongings.values())
        return self.finished or (self.started_at is not None and furnished)

    @property
    def finished(self) -> bool:
        return self.finished_at is not None

    @property
    def shown_finished(self) -> bool:
        """Our write of its final phase is on record, so the object is owed nothing more."""
        return self.finished and self.published is not None and self.published.phase is self.phase
