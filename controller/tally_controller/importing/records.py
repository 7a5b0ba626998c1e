"""A finished Argo workflow as the events that a run of it here would have left."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
from msgspec.structs import replace

from tally_controller.engine import intake, names, observed
from tally_controller.engine.turn import clip
from tally_controller.importing import argo
from tally_controller.importing.timeline import Stage, timeline
from tally_controller.importing.tree import plans_of
from tally_ledger import events as ev
from tally_ledger.model import FINAL, PASSED_OVER, NodePlan, NodeType, Outputs, Phase, PodEnd
from tally_schema.errors import BadInput

ACTOR = "import"

_YEARS = range(2015, 2200)


def records_of(workflow: argo.Workflow, nodes: dict[str, argo.Node]) -> list[ev.Record]:
    metadata, status = workflow.metadata, workflow.status
    started = status.started_at or metadata.creation_timestamp
    finished = max(started, status.finished_at or started)
    plans = plans_of(metadata.name, nodes)
    _check_step_groups(plans)
    marks = timeline(nodes, plans, started, finished)
    started = min(started, marks[0][0]) if marks else started

    events: list[tuple[datetime, ev.Event]] = [
        (min(metadata.creation_timestamp, started), _submitted(workflow)),
        (started, _started(workflow)),
    ]
    for at, node_id, stage in marks:
        events += ((at, event) for event in _node_events(metadata, nodes[node_id], plans[node_id], stage, at))
    events += ((finished, ev.OutputPublished(name=k, value=v)) for k, v in status.outputs.texts().items())
    events.append((finished, ev.WorkflowFinished(phase=status.phase, message=clip(status.message))))
    events.sort(key=lambda pair: pair[0])  # a host's clock may put a pod's end after the workflow's

    for at in (metadata.creation_timestamp, events[0][0], events[-1][0]):
        if at.year not in _YEARS:
            raise BadInput(f"it holds the time {at.isoformat()}, at which no workflow ran")
    return [
        ev.Record(seq=seq, at=at, actor=ACTOR, cause=None, event=event)
        for seq, (at, event) in enumerate(events, 1)
    ]


def _check_step_groups(plans: dict[str, NodePlan]) -> None:
    """The view finds a step group's predecessor by its number."""
    groups = {(plan.parent, plan.index) for plan in plans.values() if plan.type is NodeType.STEP_GROUP}
    for parent, index in groups:
        if index and (parent, index - 1) not in groups:
            raise BadInput(f"node {parent} has step group {index} and lacks the one before it")


def _submitted(workflow: argo.Workflow) -> ev.WorkflowSubmitted:
    metadata = msgspec.convert(msgspec.to_builtins(workflow.metadata), observed.Metadata)
    seen = observed.WorkflowObject(metadata=metadata, spec=workflow.spec)
    return replace(intake.submission(seen), imported=True)


def _started(workflow: argo.Workflow) -> ev.WorkflowStarted:
    stored = workflow.status.stored_workflow_template_spec
    own, joined = _spec(workflow.spec), _spec(stored or {})
    return ev.WorkflowStarted(
        entrypoint=own.entrypoint or joined.entrypoint,
        spec=msgspec.json.encode(stored).decode() if stored else "",
        template=own.workflow_template_ref.source if own.workflow_template_ref else "",
        parameters=joined.arguments.texts() | own.arguments.texts(),
    )


def _spec(raw: object) -> argo.Spec:
    try:
        return msgspec.convert(raw, argo.Spec)
    except msgspec.ValidationError:
        return argo.Spec()  # a workflow that failed for its malformed spec is history too


def _node_events(
    metadata: argo.Metadata, node: argo.Node, plan: NodePlan, stage: Stage, at: datetime
) -> Iterator[ev.Event]:
    ran = node.phase not in PASSED_OVER
    has_pod = ran and node.type is NodeType.POD and not node.memoization_status.hit
    if stage is Stage.START:
        yield ev.NodeStarted(plan=plan, phase=Phase.RUNNING if ran else Phase.PENDING)
        if has_pod:
            yield ev.NodeScheduled(node=node.id, manifest={"metadata": {"name": _pod_name(metadata, plan)}})
    elif stage is Stage.END:
        phase, message = node.phase, clip(node.message)
        if phase not in FINAL:
            phase, message = Phase.ERROR, f"still {phase} when the workflow finished under Argo"
        code = int(node.outputs.exit_code) if node.outputs.exit_code else None
        if has_pod:
            # Argo does not keep the pod's UID. With none on record, there is no pod for us to release.
            end = PodEnd(at=at, phase=phase, message=message, exit_code=code)
            yield ev.PodEnded(node=node.id, end=end, host=node.host_node_name)
        outputs = Outputs(parameters=node.outputs.texts(), result=node.outputs.result, exit_code=code)
        yield ev.NodeFinished(
            node=node.id, phase=phase, message=message, outputs=outputs if outputs != Outputs() else None
        )
    elif plan.hooked:
        yield ev.HooksFinished(node=node.id)


def _pod_name(metadata: argo.Metadata, plan: NodePlan) -> str:
    if metadata.annotations.get(f"{names.ARGO}pod-name-format") == "v1":
        return plan.id
    return names.pod_name(metadata.name, plan.id, plan.template.name if plan.template else "")
