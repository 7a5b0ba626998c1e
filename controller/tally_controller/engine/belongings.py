"""`volumeClaimTemplates` and `podDisruptionBudget`: made before the first step, removed after the last."""

from typing import Any

from msgspec.structs import replace

from tally_controller.engine import names
from tally_controller.engine.inputs import BelongingGone, BelongingRefused, BelongingSeen
from tally_controller.engine.run import WORKFLOW
from tally_controller.engine.scope import global_scope
from tally_controller.engine.turn import KUBERNETES, Turn, clip, gist
from tally_ledger import events as ev
from tally_ledger.model import Belonging, Phase, Wait, WaitKind, Workflow

CLAIMS = "persistentvolumeclaims"
BUDGETS = "poddisruptionbudgets"

Document = dict[str, Any]


def plan(turn: Turn) -> None:
    """Even what a failed run kept, since someone may have deleted it. Creating finds it if it is there."""
    workflow, spec, scope = turn.state.workflow, turn.run.program.spec, global_scope(turn)
    wanted = []
    keep = scope.fill((spec.volume_claim_gc or {}).get("strategy")) != "OnWorkflowCompletion"
    for template in scope.fill(spec.volume_claim_templates):
        given = template.get("metadata", {})
        name = f"{workflow.name}-{given.get('name', '')}"
        manifest = _manifest(workflow, "v1", "PersistentVolumeClaim", name, template.get("spec", {}), given)
        wanted.append(Belonging(resource=CLAIMS, name=name, manifest=manifest, kept_on_failure=keep))
    if spec.pod_disruption_budget is not None:
        budget = {"selector": {"matchLabels": {names.WORKFLOW: workflow.name}}} | scope.fill(
            spec.pod_disruption_budget
        )
        manifest = _manifest(workflow, "policy/v1", "PodDisruptionBudget", workflow.name, budget, {})
        wanted.append(Belonging(resource=BUDGETS, name=workflow.name, manifest=manifest))
    for each in wanted:
        kept = workflow.belongings.get(each.key)
        turn.emit(ev.BelongingPlanned(belonging=replace(each, uid=kept.uid) if kept else each))


def _manifest(
    workflow: Workflow, version: str, kind: str, name: str, spec: Document, given: Document
) -> Document:
    metadata = {
        "name": name,
        "labels": given.get("labels", {}) | {names.WORKFLOW: workflow.name},
        "annotations": given.get("annotations", {}),
        "ownerReferences": [names.owner_reference("Workflow", workflow.name, workflow.object.uid)],
    }
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def discard(turn: Turn) -> None:
    """Once the workflow has finished and its pods have stopped."""
    workflow = turn.state.workflow
    for key, each in sorted(workflow.belongings.items()):
        kept = each.kept_on_failure and each.uid and workflow.phase is not Phase.SUCCEEDED
        if not (kept or each.discarded):
            turn.emit(ev.BelongingDiscarded(key=key))


def take(turn: Turn, news: BelongingSeen | BelongingRefused | BelongingGone) -> str:
    """Gives the reason, if the workflow can never have what it needs."""
    workflow = turn.state.workflow
    known = workflow.belongings.get(news.key)
    if known is None:
        return ""
    if isinstance(news, BelongingGone):
        if known.discarded:
            turn.run.wake(WORKFLOW, turn.emit(ev.BelongingRemoved(key=news.key)))
    elif known.manifest is None or workflow.finished:
        return ""
    elif isinstance(news, BelongingSeen):
        turn.run.wake_all(turn.emit(ev.BelongingCreated(key=news.key, uid=news.uid), KUBERNETES))
    elif news.final:
        return f"{news.key} could not be created: {news.message}"
    elif workflow.wait is None or gist(workflow.wait.message) != gist(clip(news.message)):
        wait = Wait(kind=WaitKind.BELONGING, message=clip(news.message))
        turn.emit(ev.WorkflowWaiting(wait=wait), KUBERNETES)
    return ""
