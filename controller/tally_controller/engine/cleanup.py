"""`podGC` and `ttlStrategy`: when pods, and the Workflow object, are to be deleted."""

from collections import deque
from datetime import datetime
from typing import Any

import msgspec

from tally_controller.engine.deadlines import after
from tally_controller.engine.merge import merge_specs
from tally_controller.engine.run import WORKFLOW
from tally_controller.engine.scope import global_scope
from tally_controller.engine.turn import Turn
from tally_controller.lang import durations
from tally_ledger import events as ev
from tally_ledger.model import Node, Phase
from tally_schema.errors import TallyError
from tally_schema.manifest import PodGC, WorkflowSpec, decode_spec


def collectable(turn: Turn, labels: dict[str, str]) -> bool:
    policy = _policy(turn)
    return bool(policy.strategy) and _matches(policy.label_selector or {}, labels)


def after_pod(turn: Turn, node: Node) -> None:
    if node.pod and node.pod.collectable:
        strategy = _policy(turn).strategy
        if strategy == "OnPodCompletion" or (strategy == "OnPodSuccess" and node.phase is Phase.SUCCEEDED):
            _discard(turn, node)


def after_workflow(turn: Turn, phase: Phase) -> bool:
    """Discard one more pod that was kept until the end. False when there is none, so the workflow may
    finish."""
    strategy = _policy(turn).strategy
    if strategy != "OnWorkflowCompletion" and (
        strategy != "OnWorkflowSuccess" or phase is not Phase.SUCCEEDED
    ):
        return False
    left = turn.run.remember(WORKFLOW, "to discard", lambda: deque(turn.state.nodes))
    while left:
        if _discard(turn, turn.state.nodes[left.popleft()]):
            return True
    return False


def expiry(turn: Turn, phase: Phase) -> datetime | None:
    ttl = (turn.run.program.spec if turn.state.workflow.started_at else _unadmitted(turn)).ttl_strategy
    if ttl is None:
        return None
    seconds = ttl.seconds_after_success if phase is Phase.SUCCEEDED else ttl.seconds_after_failure
    if seconds is None:
        seconds = ttl.seconds_after_completion
    return None if seconds is None else after(turn.now, seconds)


def _unadmitted(turn: Turn) -> WorkflowSpec:
    """The `ttlStrategy` alone of a workflow that never started, since the rest may be unreadable."""
    layers = turn.environment.settings.workflow_defaults.get("spec"), msgspec.json.decode(turn.state.spec)
    try:
        own = [
            decode_spec({"ttlStrategy": each.get("ttlStrategy")}) for each in layers if isinstance(each, dict)
        ]
        return decode_spec(merge_specs({}, *map(msgspec.to_builtins, own)))
    except TallyError:
        return WorkflowSpec()


def _policy(turn: Turn) -> PodGC:
    def derive() -> PodGC:
        try:
            policy = global_scope(turn).fill(turn.run.program.spec.pod_gc or PodGC())
            durations.parse(policy.delete_delay_duration or "0")
        except TallyError:
            return PodGC()  # it passed admission, so it rests on what has changed since: keep the pods
        return policy

    return turn.run.remember(WORKFLOW, "podGC", derive)


def _discard(turn: Turn, node: Node) -> bool:
    pod = node.pod
    if pod is None or not pod.collectable or not pod.uid or pod.delete_at:
        return False
    delay = durations.parse(_policy(turn).delete_delay_duration or "0")
    turn.emit(ev.PodDiscarded(node=node.id, delete_at=max(turn.now, turn.now + delay)))
    return True


def _matches(selector: dict[str, Any], labels: dict[str, str]) -> bool:
    """A Kubernetes label selector."""

    def holds(term: dict[str, Any]) -> bool:
        value = labels.get(term.get("key", ""))
        listed = value in term.get("values", ())
        answers = {
            "In": listed,
            "NotIn": not listed,
            "Exists": value is not None,
            "DoesNotExist": value is None,
        }
        return answers.get(term.get("operator", ""), False)

    wanted = selector.get("matchLabels", {})
    return wanted.items() <= labels.items() and all(map(holds, selector.get("matchExpressions", ())))
