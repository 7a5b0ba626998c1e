"""The one fold. It applies events and never decides, so a replay gives the same rows for ever."""

import json
from collections.abc import Iterable
from datetime import datetime

import msgspec
from msgspec.structs import replace

from tally_ledger import events as ev
from tally_ledger.model import (
    STEP_PODS,
    TRANSITIONS,
    Claim,
    ClaimStage,
    Fact,
    FactKind,
    Gone,
    Node,
    Outputs,
    Phase,
    Pod,
    PodStop,
    Subject,
    Workflow,
)
from tally_ledger.state import State


class IllegalEvent(Exception):
    """An event that cannot follow those before it."""


class Entry(msgspec.Struct, frozen=True):
    """A record with the rows that it changed, besides the workflow's own."""

    record: ev.Record
    node: Node | None = None
    facts: tuple[Fact, ...] = ()
    claim: Claim | None = None
    """For the arbiter."""
    memoized: bool = False
    """The node's outputs go into the cache that its memo names."""


def begin(event: ev.Event) -> State:
    """The state to which a stream's first event is applied."""
    if not isinstance(event, ev.WorkflowSubmitted):
        raise IllegalEvent(f"a stream cannot begin with {type(event).__name__}")
    return State(
        Workflow(
            stream=event.object.uid,
            namespace=event.namespace,
            name=event.name,
            shard=event.shard,
            created_at=event.created_at,
            updated_at=event.created_at,
            object=event.object,
            controls=event.controls,
            imported=event.imported,
        )
    )


def replay(records: Iterable[ev.Record]) -> tuple[State, list[Entry]]:
    first, *rest = records
    state = begin(first.event)
    return state, [apply(state, record) for record in (first, *rest)]


def apply(state: State, record: ev.Record) -> Entry:
    event = record.event
    if record.seq != state.workflow.seq + 1:
        raise IllegalEvent(f"event {record.seq} cannot follow event {state.workflow.seq}")
    workflow, node, facts, claim = state.workflow, None, _facts(event), None
    if isinstance(event, ev.NodeStarted):
        if event.plan.id in state.nodes or event.plan.name in state.ids:
            raise IllegalEvent(f"node {event.plan.name!r} started twice")
        node = Node(
            plan=event.plan,
            seq=record.seq,
            phase=event.phase,
            started_at=record.at,
            run=workflow.run,
            gate=event.gate,
        )
    elif isinstance(event, ev.ClaimEvent):
        holder = state.nodes[event.holder] if record.node else None
        claim = _claim(
            holder.claim if holder else workflow.claims.get(event.holder), event, record.seq, workflow
        )
        if holder is not None:
            node = replace(holder, claim=claim, wait=None)
        else:
            claims = workflow.claims | {claim.holder: claim}
            claims = {key: each for key, each in claims.items() if each.stage is not ClaimStage.RELEASED}
            workflow = replace(workflow, claims=claims, wait=None)
    elif not isinstance(event, ev.NodeEvent):
        workflow = _workflow(workflow, event, record.at)
    elif not isinstance(event, ev.LoopExpanded):
        node = _node(state.nodes[event.node], event, record.at, record.seq)
        if isinstance(event, ev.ArtifactsExpired) and event.error:
            workflow = replace(workflow, gc_error=event.error)

    state.workflow = replace(workflow, seq=record.seq, updated_at=record.at)
    if node is not None:
        state.put_node(node)
    for fact in facts:
        state.put_fact(fact)
    if isinstance(event, ev.WorkflowRetried):
        state.reindex()
    succeeded = isinstance(event, ev.NodeFinished) and event.phase is Phase.SUCCEEDED
    succeeded &= node is not None and not node.daemoned  # a later workflow needs a daemon of its own
    return Entry(record, node, facts, claim, bool(succeeded and node and node.memo and not node.memo.hit))


def _moved(old: Phase, new: Phase) -> Phase:
    if new not in TRANSITIONS[old]:
        raise IllegalEvent(f"{old} cannot become {new}")
    return new


def _claim(claim: Claim | None, event: ev.ClaimEvent, seq: int, workflow: Workflow) -> Claim:
    stage = claim.stage if claim else ClaimStage.RELEASED
    if isinstance(event, ev.LocksRequested) and stage is ClaimStage.RELEASED:
        return Claim(
            holder=event.holder,
            ticket=seq,
            stage=ClaimStage.WAITING,
            locks=event.locks,
            priority=event.priority,
            since=workflow.created_at,
            within=event.within,
        )
    if claim and isinstance(event, ev.LocksAcquired) and stage is ClaimStage.WAITING:
        return replace(claim, stage=ClaimStage.HELD)
    if claim and isinstance(event, ev.LocksReleased) and stage is not ClaimStage.RELEASED:
        return replace(claim, stage=ClaimStage.RELEASED)
    raise IllegalEvent(f"{type(event).__name__} for {event.holder}, whose claim is {stage}")


def _workflow(workflow: Workflow, event: ev.Event, at: datetime) -> Workflow:
    match event:
        case ev.WorkflowStarted():
            return replace(
                workflow,
                phase=_moved(workflow.phase, Phase.RUNNING),
                started_at=at,
                entrypoint=event.entrypoint,
                template=event.template,
                added_labels=event.labels,
                added_annotations=tuple(sorted(event.annotations)),
            )
        case ev.WorkflowFinished():
            return replace(
                workflow,
                phase=_moved(workflow.phase, event.phase),
                message=event.message,
                started_at=workflow.started_at or at,
                finished_at=at,
                expires_at=event.expires_at,
                wait=None,
            )
        case ev.WorkflowWaiting():
            return replace(workflow, wait=event.wait)
        case ev.RetryRequested():
            if event.object is not None:  # what belonged to the old one went with it
                workflow = replace(
                    workflow, object=event.object, gone=None, gone_at=None, given_up=False, belongings={}
                )
            controls = replace(
                workflow.controls,
                shutdown="",
                active_deadline_seconds=workflow.controls.active_deadline_seconds or None,
            )
            return replace(workflow, rerun=event.rerun, controls=controls)
        case ev.RetryAbandoned():
            return replace(workflow, rerun=None, ignored_edit=event.reason)
        case ev.WorkflowRetried():
            if not workflow.finished:
                raise IllegalEvent("a workflow that has not finished cannot be retried")
            return replace(
                workflow,
                run=workflow.run + 1,
                phase=Phase.PENDING,
                message="",
                started_at=None,
                finished_at=None,
                overdue=False,
                ignored_edit="",
                published=None,
                expires_at=None,
                rerun=None,
                gc_error="",
            )
        case ev.BelongingPlanned():
            return replace(workflow, belongings=workflow.belongings | {event.belonging.key: event.belonging})
        case ev.BelongingCreated():
            made = replace(workflow.belongings[event.key], uid=event.uid, manifest=None)
            workflow = replace(workflow, belongings=workflow.belongings | {event.key: made})
            return replace(workflow, wait=None) if workflow.under_way else workflow
        case ev.BelongingDiscarded():
            unwanted = replace(workflow.belongings[event.key], discarded=True, manifest=None)
            return replace(workflow, belongings=workflow.belongings | {event.key: unwanted})
        case ev.BelongingRemoved():
            return replace(
                workflow, belongings={k: v for k, v in workflow.belongings.items() if k != event.key}
            )
        case ev.ObjectChanged():
            published = None if event.status_overwritten else workflow.published
            return replace(workflow, object=event.object, published=published)
        case ev.StatusWritten():
            return replace(workflow, object=event.object, published=event.published)
        case ev.ControlsChanged():
            return replace(workflow, controls=event.controls)
        case ev.EditIgnored():
            return replace(workflow, ignored_edit=event.reason)
        case ev.DeadlinePassed():
            return replace(workflow, overdue=True)
        case ev.WorkflowDeleted():
            return replace(workflow, gone=Gone.DELETED, gone_at=at)
        case ev.WorkflowLost():
            return replace(workflow, gone=Gone.LOST, gone_at=at)
        case ev.WorkflowRecovered():
            return replace(workflow, object=event.object, gone=None, gone_at=None, published=None)
        case ev.WorkflowGivenUp():
            return replace(workflow, given_up=True)
        case ev.WorkflowHeld():
            return replace(workflow, held=event.reason)
        case ev.StrayPodFound():
            return replace(workflow, strays={**workflow.strays, event.uid: event.name})
        case ev.StrayPodRemoved():
            return replace(workflow, strays={k: v for k, v in workflow.strays.items() if k != event.uid})
    return workflow


def _node(node: Node, event: ev.NodeEvent, at: datetime, seq: int) -> Node:
    match event:
        case ev.NodeWaiting():
            return replace(node, wait=event.wait)
        case ev.NodeScheduled():
            if node.pod is not None:
                raise IllegalEvent(f"node {node.plan.name!r} was scheduled twice")
            pod = Pod(
                name=event.manifest["metadata"]["name"],
                seq=seq,
                scheduled_at=at,
                manifest=event.manifest,
                image=event.image,
                requests=event.requests,
                reports=event.reports,
                collectable=event.collectable,
                daemon=event.daemon,
                transfers=event.transfers,
                polled=event.polled,
                deadline=event.deadline,
            )
            return replace(node, pod=pod, wait=None)
        case ev.NodeFinished():
            spent = node.pod
            if spent and spent.end and (spent.end.reports or spent.transfers):
                spent = replace(spent, end=replace(spent.end, reports={}), transfers=None)
            return replace(
                node,
                phase=_moved(node.phase, event.phase),
                message=event.message,
                outputs=event.outputs,
                finished_at=at,
                wait=None,
                pod=spent,
            )
        case ev.PodWrittenOff():
            if node.finished:
                raise IllegalEvent(f"node {node.plan.name!r} has finished, and cannot run again")
            return replace(node, pod=None, phase=Phase.PENDING, wait=None, written_off=seq)
        case ev.HooksFinished():
            return replace(node, hooks_finished=True, wait=None)
        case ev.HooksReset():
            return replace(node, hooks_finished=False)
        case ev.NodeSuperseded():
            return replace(node, superseded=True)
        case ev.MemoConsulted():
            return replace(node, memo=event.memo)
        case ev.GatePassed():
            pending = event.gate or node.plan.type in STEP_PODS
            phase = node.phase if pending else _moved(node.phase, Phase.RUNNING)
            return replace(node, gate=event.gate, phase=phase, wait=None)
        case ev.ContainerStarted():
            return replace(node, phase=_moved(node.phase, Phase.RUNNING), wait=None)
        case ev.DaemonReady():
            return replace(node, daemoned=True)
        case ev.ProgressReported():
            return replace(node, progress=(event.done, event.total))
        case ev.OutputsSupplied():
            earlier = node.outputs.parameters if node.outputs else {}
            outputs = Outputs(parameters=earlier | event.parameters)
            return replace(node, outputs=outputs, message=event.message or node.message)
        case ev.ArtifactsExpired() if node.outputs:
            written = node.outputs.artifacts
            expired = {name: replace(written[name], gc=None, deleted=not event.error) for name in event.names}
            return replace(node, outputs=replace(node.outputs, artifacts=written | expired))
    if node.pod is None:
        raise IllegalEvent(f"{type(event).__name__} for node {node.plan.name!r}, which has no pod")
    phase = _moved(node.phase, Phase.RUNNING) if isinstance(event, ev.PodStarted) else node.phase
    wait = None if isinstance(event, ev.PodCreated | ev.PodStarted | ev.PodEnded) else node.wait
    return replace(node, pod=_pod(node.pod, event, at), phase=phase, wait=wait)


def _pod(pod: Pod, event: ev.NodeEvent, at: datetime) -> Pod:
    match event:
        case ev.PodCreateUnanswered():
            return replace(pod, contested=True)
        case ev.PodCreated():
            if pod.uid:
                raise IllegalEvent(f"pod {pod.name} was created twice")
            return replace(pod, uid=event.uid, version=event.version, created_at=at, manifest=None)
        case ev.PodStarted():
            return replace(pod, version=event.version, host=event.host, start=event.start)
        case ev.PodStopRequested():
            return replace(pod, stop=PodStop(at=at, message=event.message))
        case ev.PodEnded():
            # A pod that never existed leaves nothing to release.
            return replace(
                pod, end=event.end, host=event.host or pod.host, manifest=None, released=not pod.uid
            )
        case ev.PodSoughtAgain():
            return replace(pod, end=None, version="")
        case ev.PodDiscarded():
            return replace(pod, delete_at=event.delete_at)
        case ev.PodReleased():
            return replace(pod, released=True, deleted=event.deleted)
    raise IllegalEvent(f"the fold does not know {type(event).__name__}")


def _facts(event: ev.Event) -> tuple[Fact, ...]:
    match event:
        case ev.WorkflowSubmitted():
            return (
                *_texts(FactKind.MANIFEST, {"": event.manifest}),
                *_texts(FactKind.ANNOTATION, event.annotations),
            )
        case ev.WorkflowStarted():
            return (
                *_texts(FactKind.SPEC, {"": event.spec} if event.spec else {}),
                *_texts(FactKind.PARAMETER, event.parameters),
                *_texts(FactKind.ANNOTATION, event.annotations),
            )
        case ev.WorkflowRetried():
            return (
                *_texts(FactKind.MANIFEST, {"": event.manifest} if event.manifest else {}),
                *_texts(FactKind.SPEC, {"": event.spec} if event.spec else {}),
                *_texts(FactKind.PARAMETER, event.parameters),
                *(Fact(subject=subject, retracted=True) for subject in event.retracted),
            )
        case ev.ArtifactPublished():
            text = json.dumps(msgspec.to_builtins(event.artifact), sort_keys=True)
            return _texts(FactKind.ARTIFACT, {event.name: text})
        case ev.OutputPublished():
            return _texts(FactKind.OUTPUT, {event.name: event.value})
        case ev.LoopExpanded():
            return (Fact(subject=loop_subject(event.node, event.call), value=event.items),)
        case ev.FactRequested():
            return (Fact(subject=event.subject),)
        case ev.FactRecorded():
            return (Fact(subject=event.subject, value=event.value, error=event.error),)
    return ()


def loop_subject(node: str, call: str) -> Subject:
    return Subject(kind=FactKind.LOOP, name=call, detail=(node,))


def _texts(kind: FactKind, texts: dict[str, str]) -> tuple[Fact, ...]:
    return tuple(Fact(subject=Subject(kind=kind, name=name), value=text) for name, text in texts.items())
