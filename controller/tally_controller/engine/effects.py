"""What the cluster is owed, read off committed state. So a restart finds the unfinished effects again."""

from collections.abc import Hashable, Iterator
from datetime import datetime, timedelta
from typing import Any

import msgspec

from tally_controller.engine.run import Environment, Run
from tally_controller.engine.status import pending_write
from tally_ledger.events import WorkflowDeleted, WorkflowHeld, WorkflowLost
from tally_ledger.fold import Entry
from tally_ledger.model import (
    ARTIFACT_FINALIZER,
    Belonging,
    Gone,
    Node,
    NodeType,
    Publication,
    Subject,
    WaitKind,
)
from tally_ledger.state import State

PROGRESS_POLL = timedelta(seconds=15)
_COMMIT_SECONDS = 1
"""A create may go out between the decision that records the pod and its commit."""


class Effect(msgspec.Struct, frozen=True, kw_only=True):
    """Safe to repeat."""

    not_before: datetime | None = None


class PodEffect(Effect, frozen=True, kw_only=True):
    node: str
    name: str
    uid: str = ""


class CreatePod(PodEffect, frozen=True, kw_only=True):
    manifest: dict[str, Any]
    written_off: int = 0
    """A pod of this name that was scheduled before this event is an attempt that no longer counts."""
    contested: bool
    shape: tuple[str, ...]
    """What it asks of a quota."""


class FindPod(PodEffect, frozen=True, kw_only=True):
    """Is it there? Asked of one that is no longer wanted, since a create may have gone out."""


class StopPod(PodEffect, frozen=True, kw_only=True):
    pass


class ReadLog(PodEffect, frozen=True, kw_only=True):
    pass


class ReadProgress(PodEffect, frozen=True, kw_only=True):
    pass


class ReleasePod(PodEffect, frozen=True, kw_only=True):
    delete: bool
    stop: bool = False


class DeletePod(PodEffect, frozen=True, kw_only=True):
    """One that was released earlier."""


class RemoveStray(Effect, frozen=True, kw_only=True):
    name: str
    uid: str


class FetchFact(Effect, frozen=True, kw_only=True):
    subject: Subject


class WriteStatus(Effect, frozen=True, kw_only=True):
    patch: list[dict[str, Any]]
    version: str
    """The resourceVersion that the patch applies to."""
    seq: int
    """The event that it names."""
    publication: Publication


class DeleteWorkflow(Effect, frozen=True, kw_only=True):
    pass


class ReleaseWorkflow(Effect, frozen=True, kw_only=True):
    """It is being deleted, and its artifacts have gone."""


class CreateBelonging(Effect, frozen=True, kw_only=True):
    belonging: Belonging


class RemoveBelonging(Effect, frozen=True, kw_only=True):
    belonging: Belonging


class Owned(msgspec.Struct, frozen=True):
    key: str


class Stray(msgspec.Struct, frozen=True):
    uid: str


OBJECT = ("object",)
"""Each effect has a target: this, a node's id, a fact's subject, a `Stray` or an `Owned`. A target has one at
a time."""


def all_targets(state: State) -> Iterator[Hashable]:
    yield OBJECT
    yield from (
        node.id for node in state.nodes.values() if node.pod and (not node.pod.released or node.pod.delete_at)
    )
    yield from (subject for subject, fact in state.facts.items() if fact.pending)
    yield from map(Stray, state.workflow.strays)
    yield from map(Owned, state.workflow.belongings)


def touched_targets(state: State, entries: list[Entry]) -> Iterator[Hashable]:
    """Those whose effect these entries may have changed."""
    yield OBJECT
    for entry in entries:
        if entry.node is not None and (entry.node.pod or entry.node.written_off):
            yield entry.node.id
        elif isinstance(entry.record.event, WorkflowLost | WorkflowHeld | WorkflowDeleted):
            yield from all_targets(state)
        yield from (fact.subject for fact in entry.facts if fact.pending)
    yield from map(Stray, state.workflow.strays)
    yield from map(Owned, state.workflow.belongings)


def effect_on(run: Run, target: Hashable, environment: Environment) -> Effect | None:
    state, workflow = run.state, run.state.workflow
    if workflow.imported or (workflow.held and not workflow.gone):
        return None
    match target:
        case str():
            return _pod_effect(run, state.nodes[target], environment) if target in state.nodes else None
        case Subject():
            wanted = target in state.facts and state.facts[target].pending and not workflow.finished
            return FetchFact(subject=target) if wanted else None
        case Owned():
            owned = workflow.belongings.get(target.key)
            if owned is not None and owned.discarded:
                return RemoveBelonging(belonging=owned)
            return (
                CreateBelonging(belonging=owned)
                if owned and owned.manifest and not (workflow.gone or workflow.finished)
                else None
            )
        case Stray():
            name = workflow.strays.get(target.uid)
            return RemoveStray(name=name, uid=target.uid) if name else None
    if workflow.gone is Gone.DELETED and ARTIFACT_FINALIZER in workflow.object.finalizers:
        return ReleaseWorkflow() if workflow.finished and not state.tidying else None
    if workflow.gone or workflow.rerun:
        return None
    if write := pending_write(run, environment):
        patch, publication, due = write
        return WriteStatus(
            patch=patch,
            version=workflow.object.resource_version,
            seq=workflow.seq,
            publication=publication,
            not_before=due,
        )
    return DeleteWorkflow(not_before=workflow.expires_at) if workflow.expires_at else None


def _pod_effect(run: Run, node: Node, environment: Environment) -> Effect | None:
    pod = node.pod
    if pod is None:
        return None
    which: dict[str, Any] = {"node": node.id, "name": pod.name, "uid": pod.uid}
    if pod.manifest is not None:
        if pod.stop or (run.state.workflow.gone and node.plan.type is not NodeType.ARTIFACT_GC):
            return FindPod(**which)
        shape = (pod.manifest["spec"].get("priorityClassName", ""), *map(str, sorted(pod.requests.items())))
        return CreatePod(
            manifest=pod.manifest, contested=pod.contested, written_off=node.written_off, shape=shape, **which
        )
    if pod.end is None:
        if pod.polled and pod.start and not pod.stop:
            return ReadProgress(not_before=run.polled.get(node.id, pod.start.at) + PROGRESS_POLL, **which)
        return StopPod(**which) if pod.stop else None
    if node.finished_at is None:
        return ReadLog(**which) if node.wait and node.wait.kind is WaitKind.RESULTS else None
    if not pod.released:
        delete = pod.delete_at is not None and pod.delete_at <= node.finished_at
        # While a create can still land, the pod must keep its name taken.
        doubt = timedelta(seconds=environment.request_seconds + _COMMIT_SECONDS)
        not_before = pod.created_at + doubt if pod.contested and pod.created_at else None
        return ReleasePod(delete=delete, stop=pod.end.lingering, not_before=not_before, **which)
    return DeletePod(not_before=pod.delete_at, **which) if pod.delete_at and not pod.deleted else None
