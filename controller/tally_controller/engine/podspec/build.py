"""Builds a step's pod: first what the manifest asks for, then its patches, and last the executor."""

from tally_controller.engine import names
from tally_controller.engine.podspec import agents
from tally_controller.engine.podspec.cast import Cast
from tally_controller.engine.podspec.containers import (
    SCRIPT_ANNOTATION,
    cast_of,
    script_source,
    user_containers,
)
from tally_controller.engine.podspec.executor import add_executor, needs_executor
from tally_controller.engine.podspec.limits import sendable
from tally_controller.engine.podspec.patches import apply_patches
from tally_controller.engine.podspec.placement import pod_fields
from tally_controller.engine.podspec.plan import MAIN, Document, PodPlan, owner_reference
from tally_controller.engine.podspec.volumes import add_mounted_volumes, own_volumes, require_volumes

POD_FINALIZER = "tallyflow.dev/result"
DAEMON_ANNOTATION = "tallyflow.dev/daemon"


def build_pod(plan: PodPlan) -> Document:
    """The whole v1 Pod, sharing nothing with the plan. Raises `PodSpecError` if there can be none."""
    template = plan.template
    # An agent says why it failed through the wrapper, so it has one even when it has no outputs.
    if is_agent := any(each is not None for each in (template.resource, template.http, template.data)):
        plan = agents.lower(plan)
    spec = {"restartPolicy": "Never", **user_containers(plan), **pod_fields(plan), **own_volumes(plan)}
    add_mounted_volumes(spec, plan)
    spec, executor_patches = apply_patches(spec, plan)
    require_volumes(spec, plan)
    cast = cast_of(plan, spec)
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": _metadata(plan, cast), "spec": spec}
    if is_agent or needs_executor(plan, spec, cast):
        add_executor(pod, plan, cast, executor_patches)
    elif _may_share_processes(spec):
        # Linux drops a signal sent to a namespace's first process unless it has a handler, so `sleep` or a
        # script would sit out its whole grace period at every stop. This makes the pause process the first.
        spec.setdefault("shareProcessNamespace", True)
    return sendable(pod)


def _may_share_processes(spec: Document) -> bool:
    alone = len(spec["containers"]) == 1 and not any(
        each.get("restartPolicy") == "Always" for each in spec.get("initContainers", ())
    )
    return alone and not spec.get("hostPID") and spec.get("os", {}).get("name") != "windows"


def _metadata(plan: PodPlan, cast: Cast) -> Document:
    labels: dict[str, str] = {}
    annotations = {"kubectl.kubernetes.io/default-container": MAIN if MAIN in cast.steps else cast.steps[0]}
    if plan.spec.pod_metadata is not None:
        shared = plan.fill(plan.spec.pod_metadata)
        labels |= shared.labels
        annotations |= shared.annotations
    labels |= plan.template.metadata.labels
    annotations |= plan.template.metadata.annotations

    labels |= names.pod_labels(plan.workflow_name, plan.settings.instance_id)
    annotations |= {f"{names.ARGO}node-name": plan.node_name, names.NODE_ID: plan.node_id}
    annotations |= cast.annotations()
    if plan.template.daemon:
        annotations[DAEMON_ANNOTATION] = "true"
    if source := script_source(plan):
        annotations[SCRIPT_ANNOTATION] = source
    return {
        "name": plan.name,
        "namespace": plan.namespace,
        "labels": labels | plan.labels,
        "annotations": annotations | plan.annotations,
        "ownerReferences": [owner_reference(plan)],
        "finalizers": [POD_FINALIZER],
    }
