"""All that can happen to a workflow from outside. Each may arrive twice, or late, without harm."""

import msgspec

from tally_controller.engine.observed import PodObject, WorkflowObject
from tally_ledger.commands import Mail
from tally_ledger.model import ObjectVersion, Publication, Subject


class WorkflowSeen(msgspec.Struct, frozen=True):
    object: WorkflowObject


class WorkflowMissing(msgspec.Struct, frozen=True):
    deletion_seen: bool
    uid: str = ""
    """Of the object that was looked for, if not simply the workflow's current one."""


class WorkflowReturned(msgspec.Struct, frozen=True):
    """A GET found one of the workflow's own objects after it was on record as gone: etcd was restored."""

    uid: str


class LedgerBehind(msgspec.Struct, frozen=True):
    """Events that were committed are no longer in the ledger."""

    evidence: str


class StatusAccepted(msgspec.Struct, frozen=True):
    object: ObjectVersion
    published: Publication


class PodSeen(msgspec.Struct, frozen=True):
    pod: PodObject


class PodMissing(msgspec.Struct, frozen=True):
    """A GET found no such pod. `uid` is empty if none had been recorded."""

    node: str
    uid: str
    missing_owner: str = ""
    """The UID of the Workflow object, if that is not there either."""


class PodReturned(msgspec.Struct, frozen=True):
    """A GET found our finalizer on a pod after its release was on record: etcd was restored."""

    name: str
    uid: str


class PodRefused(msgspec.Struct, frozen=True):
    """A create failed. Unless the refusal is `final`, it will be tried again."""

    node: str
    message: str
    final: bool
    may_land: bool = False


class PodLetGo(msgspec.Struct, frozen=True):
    node: str
    deleted: bool
    uid: str = ""
    """Of the pod, where a retry may have given the node another."""


class StrayGone(msgspec.Struct, frozen=True):
    uid: str


class LogRead(msgspec.Struct, frozen=True):
    node: str
    log: bytes


class FactFetched(msgspec.Struct, frozen=True):
    subject: Subject
    value: str | None = None
    error: str = ""


class ProgressRead(msgspec.Struct, frozen=True):
    node: str
    log: bytes


class BelongingSeen(msgspec.Struct, frozen=True):
    key: str
    uid: str


class BelongingRefused(msgspec.Struct, frozen=True):
    key: str
    message: str
    final: bool


class BelongingGone(msgspec.Struct, frozen=True):
    key: str


class WorkflowLetGo(msgspec.Struct, frozen=True):
    """Our finalizer is off the object."""


Input = (
    WorkflowSeen
    | WorkflowMissing
    | WorkflowReturned
    | LedgerBehind
    | StatusAccepted
    | PodSeen
    | PodMissing
    | PodReturned
    | PodRefused
    | PodLetGo
    | StrayGone
    | LogRead
    | FactFetched
    | ProgressRead
    | BelongingSeen
    | BelongingRefused
    | BelongingGone
    | WorkflowLetGo
    | Mail
)
