"""Takes in the Workflow object. A command is a difference from the version on record."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from tally_controller.engine import names, reopening
from tally_controller.engine.kinds import suspend
from tally_controller.engine.observed import Metadata, WorkflowObject
from tally_controller.engine.recovery import take_absence
from tally_controller.engine.rerun import with_parameters
from tally_controller.engine.run import WORKFLOW
from tally_controller.engine.turn import KUBERNETES, Turn, clip
from tally_ledger import events as ev
from tally_ledger.model import ARTIFACT_FINALIZER, Controls, FactKind, ObjectVersion, Phase, Rerun
from tally_ledger.shards import shard_of
from tally_schema.errors import TallyError
from tally_schema.manifest import WorkflowSpec, decode_spec
from tally_schema.problems import Invalid

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
ENDINGS = (Phase.SUCCEEDED, Phase.FAILED, Phase.ERROR)


def belongs_elsewhere(seen: WorkflowObject) -> bool:
    """Of an object with no stream: it has run before, under Argo or on a ledger that we do not have."""
    return bool(_mapping(seen.status).get("phase"))


def submission(seen: WorkflowObject) -> ev.WorkflowSubmitted:
    metadata = seen.metadata
    assert metadata.creation_timestamp is not None
    manifest = msgspec.json.encode(seen.spec).decode()
    return ev.WorkflowSubmitted(
        namespace=metadata.namespace,
        name=metadata.name,
        shard=shard_of(metadata.namespace, metadata.name),
        created_at=metadata.creation_timestamp,
        object=version_of(metadata, len(manifest) + sum(map(len, metadata.annotations.values()))),
        annotations=_own_annotations(seen),
        manifest=manifest,
        controls=_controls(seen.spec),
    )


def _own_annotations(seen: WorkflowObject) -> dict[str, str]:
    annotations = {
        key: value
        for key, value in seen.metadata.annotations.items()
        if key not in (LAST_APPLIED, names.BOUND)
    }
    origin = names.Origin.of(annotations)
    if annotations.pop(names.ORIGIN, None) is not None:
        # `argo resubmit` copied them all, and only the status says whether it is memoized.
        annotations.pop(names.MEMOIZED_FROM, None)
        if origin is not None and _reset_by_argo(seen):
            annotations[names.MEMOIZED_FROM] = origin.stream
    return annotations


def _reset_by_argo(seen: WorkflowObject) -> bool:
    """`argo retry` and `argo resubmit --memoized` leave a condition that we never write."""
    conditions = _mapping(seen.status).get("conditions")
    listed = map(_mapping, conditions if isinstance(conditions, list) else ())
    return any((each.get("type"), each.get("status")) == ("Completed", "False") for each in listed)


def version_of(metadata: Metadata, size: int) -> ObjectVersion:
    return ObjectVersion(
        uid=metadata.uid,
        resource_version=metadata.resource_version,
        labels=metadata.labels,
        finalizers=tuple(metadata.finalizers),
        annotated=bool(metadata.annotations),
        size=size,
    )


def claimed_actor(metadata: Metadata, label: str) -> str:
    """Whoever writes the object can write its labels, so a name from one is only a claim."""
    name = metadata.labels.get(names.ARGO + label)
    return f"claimed:{name}" if name else KUBERNETES


def take_object(turn: Turn, seen: WorkflowObject) -> None:
    workflow, metadata = turn.state.workflow, seen.metadata
    if metadata.deletion_timestamp:
        if ARTIFACT_FINALIZER in metadata.finalizers and ARTIFACT_FINALIZER not in workflow.object.finalizers:
            turn.emit(ev.ObjectChanged(object=version_of(metadata, workflow.object.size)), KUBERNETES)
        return take_absence(turn, deletion_seen=True)
    if workflow.gone:
        return
    known = workflow.object
    if (metadata.resource_version, metadata.labels) == (
        known.resource_version,
        known.labels,
    ) or workflow.held:
        return
    origin = names.Origin.of(metadata.annotations)
    if origin and origin.stream == workflow.stream and ahead(turn, origin, "The Workflow object"):
        return
    actor = claimed_actor(metadata, "actor")
    status = _mapping(seen.status)
    overwritten = workflow.published is not None and status.get("phase") != workflow.published.phase
    version = version_of(metadata, workflow.object.size)
    turn.cause = turn.emit(ev.ObjectChanged(object=version, status_overwritten=overwritten), actor)
    if workflow.finished and workflow.rerun is None:
        if (controls := _controls(seen.spec)) != workflow.controls:  # for a retry
            turn.emit(ev.ControlsChanged(controls=controls), actor)
        if not (_reset_by_argo(seen) and origin and origin.run == workflow.run):
            # Until the final phase is on record as shown, this may be our own write, whose answer was lost.
            # Without the label it is no edit either, but an older version that a restore brought back.
            if overwritten and workflow.shown_finished and metadata.labels.get(names.COMPLETED) == "true":
                _ignore(turn, "the status of a finished workflow cannot be changed; retry it instead")
            return
        try:
            reopening.request(turn, Rerun(parameters=_changed_arguments(turn, seen)), actor)
        except TallyError as error:
            return _ignore(turn, str(error))
        workflow = turn.state.workflow
    controls = _controls(seen.spec)
    # A shutdown cannot be taken back, but Stop can become Terminate, which sorts after it.
    controls = replace(controls, shutdown=max(controls.shutdown, workflow.controls.shutdown))
    if controls != workflow.controls:
        seq = turn.emit(ev.ControlsChanged(controls=controls), actor)
        turn.run.wake_all(seq)
    submitted = msgspec.json.decode(turn.state.texts(FactKind.MANIFEST)[""])
    if workflow.rerun is not None:
        submitted = with_parameters(submitted, workflow.rerun.parameters)
    if _without_controls(seen.spec) != _without_controls(submitted):
        _ignore(turn, "only suspend, shutdown, parallelism and activeDeadlineSeconds can be changed")
    elif field := _removed_limit(_controls(submitted), workflow.controls, controls):
        _ignore(turn, f"{field} can be changed, but not removed: the submitted value applies")
    _take_resumed_nodes(turn, _mapping(status.get("nodes")), actor)


def take_release(turn: Turn) -> None:
    known = turn.state.workflow.object
    if ARTIFACT_FINALIZER in known.finalizers:
        others = tuple(each for each in known.finalizers if each != ARTIFACT_FINALIZER)
        turn.emit(ev.ObjectChanged(object=replace(known, finalizers=others)))


def _changed_arguments(turn: Turn, seen: WorkflowObject) -> dict[str, str]:
    """What `argo retry -p` gave."""
    old, new = (
        {each.name: each.value for each in spec.arguments.parameters}
        if (spec := _without_controls(raw))
        else {}
        for raw in (msgspec.json.decode(turn.state.texts(FactKind.MANIFEST)[""]), seen.spec)
    )
    return {name: value for name, value in new.items() if value is not None and value != old.get(name)}


def ahead(turn: Turn, origin: names.Origin, what: str) -> bool:
    """Hold the workflow if an object of its own was written after the last event that the ledger has."""
    workflow = turn.state.workflow
    if workflow.gone or (origin.ledger == turn.environment.ledger_id and origin.seq <= workflow.seq):
        return False
    ledger = turn.environment.ledger_id
    hold(
        turn,
        f"{what} was written at event {origin.seq} of ledger {origin.ledger}, "
        f"and ledger {ledger} ends at event {workflow.seq}",
    )
    return True


def hold(turn: Turn, evidence: str) -> None:
    reason = f"{evidence}: the database has gone backwards or is another one"
    if not turn.state.workflow.held:
        turn.emit(ev.WorkflowHeld(reason=clip(reason)))


def _take_resumed_nodes(turn: Turn, nodes: dict[str, Any], actor: str) -> None:
    """`argo resume` and `argo node set` edit the Suspend nodes in the status."""
    for node_id, edited in nodes.items():
        phase = _mapping(edited).get("phase")
        if node_id not in turn.state.suspended or phase not in (*ENDINGS, Phase.RUNNING):
            continue
        node = turn.state.nodes[node_id]
        given = _mapping(edited.get("outputs")).get("parameters")
        parameters = map(_mapping, given if isinstance(given, list) else ())
        supplied = {str(each.get("name")): str(each["value"]) for each in parameters if "value" in each}
        try:
            suspend.resume(turn, node, Phase(phase), str(edited.get("message", "")), supplied, actor)
        except TallyError as error:
            turn.finish(node, Phase.ERROR, str(error))


def _ignore(turn: Turn, reason: str) -> None:
    if turn.state.workflow.ignored_edit != reason:
        turn.emit(ev.EditIgnored(reason=reason))
        turn.run.wake(WORKFLOW, turn.cause)


def _controls(raw: object) -> Controls:
    """A field of the wrong type counts as unset here. Validation names it."""
    spec = _mapping(raw)
    parallelism, deadline, shutdown = (
        spec.get("parallelism"),
        spec.get("activeDeadlineSeconds"),
        spec.get("shutdown"),
    )
    return Controls(
        suspend=spec.get("suspend") is True,
        shutdown=shutdown if shutdown in ("Stop", "Terminate") else "",
        parallelism=parallelism if type(parallelism) is int and parallelism > 0 else None,
        active_deadline_seconds=deadline if type(deadline) is int else None,
    )


def _removed_limit(submitted: Controls, before: Controls, after: Controls) -> str:
    """A limit that is unset falls back on the spec that runs, which still has the submitted one."""
    if submitted.parallelism and before.parallelism and after.parallelism is None:
        return "parallelism"
    deadline = submitted.active_deadline_seconds and before.active_deadline_seconds
    return "activeDeadlineSeconds" if deadline and after.active_deadline_seconds is None else ""


def _without_controls(raw: object) -> WorkflowSpec | None:
    """Decoded, since a client that writes the whole object back also respells it."""
    with suppress(Invalid):
        spec = decode_spec(raw)
        in_order = replace(
            spec.arguments, parameters=sorted(spec.arguments.parameters, key=lambda each: each.name)
        )
        return replace(
            spec,
            arguments=in_order,
            suspend=None,
            shutdown="",
            parallelism=None,
            active_deadline_seconds=None,
        )
    return None


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
