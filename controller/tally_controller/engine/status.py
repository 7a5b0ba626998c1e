"""The few hundred bytes that stay on the Workflow object, and when they are worth a write."""

import hashlib
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import msgspec

from tally_controller.engine import names, usage
from tally_controller.engine.kinds.suspend import to_supply
from tally_controller.engine.run import Environment, Run
from tally_controller.engine.variables import template_name, timestamp
from tally_ledger.model import (
    ARTIFACT_FINALIZER,
    Expiry,
    FactKind,
    Node,
    Outputs,
    Phase,
    Publication,
    Workflow,
)
from tally_ledger.state import State
from tally_schema.manifest import Parameter

MOST_SUSPEND_NODES = 20
MOST_OUTPUT_BYTES = 4096
MOST_MESSAGE_CHARACTERS = 700
PROGRESS_SECONDS = 30
PROGRESS_BYTES_PER_SECOND = 100
"""Every write stores the whole object again, so a large one shows its progress less often."""
_COALESCE = timedelta(seconds=1)

Patch = list[dict[str, Any]]


def summary(state: State) -> dict[str, Any]:
    """The status without its outputs and nodes. Some clients index `finishedAt`, so it is null, not
    absent."""
    workflow = state.workflow
    status: dict[str, Any] = {
        "phase": str(workflow.phase),
        "startedAt": timestamp(workflow.started_at) if workflow.started_at else None,
        "finishedAt": timestamp(workflow.finished_at) if workflow.finished_at else None,
        "progress": state.progress,
    }
    if message := workflow.message or (workflow.wait.message if workflow.wait else ""):
        status["message"] = message
    if estimate := usage.estimates(state).get(""):
        status["estimatedDuration"] = estimate
    if workflow.finished and (used := usage.total(state.nodes.values())):
        status["resourcesDuration"] = used
    conditions = [{"type": "Completed", "status": "True"}] if workflow.finished else []
    if workflow.ignored_edit:
        conditions.append(
            {"type": "SpecWarning", "status": "True", "message": f"Edit ignored: {workflow.ignored_edit}"}
        )
    if workflow.gc_error:
        conditions.append(
            {
                "type": "ArtifactGCError",
                "status": "True",
                "message": workflow.gc_error[:MOST_MESSAGE_CHARACTERS],
            }
        )
    return status | ({"conditions": conditions} if conditions else {})


def labels(workflow: Workflow) -> dict[str, str]:
    ours = {names.PHASE: str(workflow.phase), names.COMPLETED: "true" if workflow.finished else "false"}
    return workflow.object.labels | workflow.added_labels | ours


def text(value: str) -> str:
    """As JSON can carry it."""
    return value.encode(errors="surrogateescape").decode(errors="replace") if not value.isascii() else value


def pending_write(run: Run, environment: Environment) -> tuple[Patch, Publication, datetime | None] | None:
    """The JSON patch that the object needs, what it publishes, and the time before which it must wait."""
    state, workflow = run.state, run.state.workflow
    if workflow.phase is Phase.PENDING and not workflow.queued:
        return None
    nodes = list(islice(state.suspended, MOST_SUSPEND_NODES))
    urgent = (
        workflow.ignored_edit,
        workflow.gc_error,
        workflow.wait.message if workflow.wait else "",
        bool(state.expiring[Expiry.DELETION]),
        [(each, sorted((state.nodes[each].outputs or Outputs()).parameters.items())) for each in nodes],
    )
    digest = hashlib.blake2b(ascii(urgent).encode(), digest_size=8).hexdigest()
    # Most requests for a lock are granted at once, and are not worth a write.
    last, due = workflow.published, workflow.updated_at + _COALESCE if workflow.queued else None
    if last is not None and last.phase is workflow.phase:
        if last.digest != digest:
            due = last.at + _COALESCE
        elif last.progress != state.progress:
            due = last.at + timedelta(
                seconds=max(PROGRESS_SECONDS, workflow.object.size / PROGRESS_BYTES_PER_SECOND)
            )
        else:
            return None

    status = summary(state)
    if len(status.get("message", "")) > MOST_MESSAGE_CHARACTERS:
        status["message"] = status["message"][:MOST_MESSAGE_CHARACTERS] + "... (`tally get` has the rest)"
    outputs = state.texts(FactKind.OUTPUT)
    if outputs and sum(len(name) + len(value) + 24 for name, value in outputs.items()) <= MOST_OUTPUT_BYTES:
        status["outputs"] = {
            "parameters": [{"name": name, "value": text(outputs[name])} for name in sorted(outputs)]
        }
    if nodes:
        status["nodes"] = {each: _suspend_node(run, state.nodes[each]) for each in nodes}
    publication = Publication(
        at=workflow.updated_at, phase=workflow.phase, progress=state.progress, digest=digest
    )
    return _patch(state, status, environment), publication, due


def _patch(state: State, status: dict[str, Any], environment: Environment) -> Patch:
    """Not a merge patch, which can neither write a null nor drop the nodes that it does not name."""
    workflow = state.workflow
    known = state.texts(FactKind.ANNOTATION)
    annotations = {name: known[name] for name in workflow.added_annotations} | {
        f"{names.ARGO}pod-name-format": "v2",
        names.ORIGIN: str(names.Origin(environment.ledger_id, workflow.stream, workflow.run, workflow.seq)),
    }
    if workflow.object.uid != workflow.stream:
        annotations[names.BOUND] = workflow.object.uid
    values: dict[str, object] = {
        "/metadata/uid": workflow.object.uid,
        "/metadata/resourceVersion": workflow.object.resource_version,
        "/metadata/labels": labels(workflow),
        "/status": status,
    }
    if state.expiring[Expiry.DELETION]:  # the label lets a sweep find a deletion that no watch showed
        values["/metadata/labels"] = labels(workflow) | {ARTIFACT_FINALIZER: "true"}
        values["/metadata/finalizers"] = list(
            dict.fromkeys((*workflow.object.finalizers, ARTIFACT_FINALIZER))
        )
    if workflow.object.annotated:
        values |= {
            f"/metadata/annotations/{name.replace('/', '~1')}": value for name, value in annotations.items()
        }
    else:
        values["/metadata/annotations"] = annotations
    return [{"op": "add", "path": path, "value": value} for path, value in values.items()]


def _suspend_node(run: Run, node: Node) -> dict[str, Any]:
    """What `argo resume` and `argo node set` need in order to choose a node and fill in its outputs."""
    assert node.plan.template is not None
    template = run.program.blueprint(node.plan.template).template
    small = {name: text(value) for name, value in node.plan.inputs.items() if len(value) <= 256}
    supplied = node.outputs.parameters if node.outputs else {}
    outputs = [
        Parameter(name=each.name, value=text(supplied[each.name])) if each.name in supplied else each
        for each in to_supply(template, template.outputs.parameters)
    ]
    return {
        "id": node.id,
        "name": text(node.plan.name),
        "displayName": text(node.plan.display_name),
        "type": "Suspend",
        "templateName": template_name(node),
        "phase": str(node.phase),
        "startedAt": timestamp(node.started_at),
        "inputs": {"parameters": [{"name": name, "value": value} for name, value in sorted(small.items())]},
        "outputs": {"parameters": msgspec.to_builtins(outputs)},
    }
