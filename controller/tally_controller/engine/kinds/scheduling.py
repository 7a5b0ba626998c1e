"""Fixes all that a node's pod is made from, in one event."""

import math
from datetime import datetime
from typing import Any

import msgspec

from tally_controller.engine import cleanup, interruptions, metrics, names, trace_ids, transfers
from tally_controller.engine.deadlines import workflow_deadline
from tally_controller.engine.kinds import retry
from tally_controller.engine.podspec import MAIN, PodPlan, build_pod, reports_progress, uses_executor
from tally_controller.engine.program import fact
from tally_controller.engine.scope import called, scope_in
from tally_controller.engine.turn import Turn
from tally_controller.engine.variables import template_name
from tally_controller.lang import durations
from tally_ledger import events as ev
from tally_ledger.model import FactKind, Node, Role, Subject, Transfers
from tally_schema.settings import Entrypoint

_HOST_LABEL = "kubernetes.io/hostname"


def schedule(turn: Turn, node: Node) -> ev.NodeScheduled:
    workflow, plan = turn.state.workflow, node.plan
    scope = scope_in(turn, node)
    template, moves = transfers.arrange(turn, node, scope.complete(turn.blueprint(node).template), scope)
    boundary = turn.blueprint(turn.state.nodes[plan.boundary]) if plan.boundary else None
    retried = _retry_node(turn, node)
    strategy = retry.strategy_of(turn, retried) if retried else None

    own_deadline = _earliest(
        node.started_at + durations.parse(template.timeout) if template.timeout else None,
        retry.deadline(turn, retried, strategy)
        if retried and strategy and plan.role is Role.ATTEMPT and plan.index
        else None,
    )
    deadline = _earliest(own_deadline, None if plan.exiting else workflow_deadline(turn.run))
    is_member = called(turn, plan).role is Role.MEMBER
    trace = trace_ids.TraceIds(workflow, turn.state.texts(FactKind.ANNOTATION).get(trace_ids.ANNOTATION, ""))
    manifest = build_pod(
        PodPlan(
            name=names.pod_name(workflow.name, plan.id, template_name(node)),
            namespace=workflow.namespace,
            workflow_name=workflow.name,
            workflow_uid=workflow.object.uid,
            node_id=plan.id,
            node_name=plan.name,
            labels={names.SHARD: str(workflow.shard)}
            | ({f"{names.ARGO}on-exit": "true"} if plan.exiting else {}),
            annotations={names.ORIGIN: str(next_origin(turn))},
            spec=turn.run.program.spec,
            template=template,
            boundary=boundary.template if boundary else None,
            fill=scope.fill,
            logs=moves.logs.location if moves.logs else None,
            capture_result=metrics.wants_result(template)
            or (boundary is not None and template.memoize is not None)  # a later workflow may want it
            or (boundary is not None and is_member and plan.call in boundary.results_wanted),
            deadline=deadline,
            env={trace_ids.VARIABLE: trace.traceparent(plan.id)},
            settings=turn.environment.settings,
            entrypoint_of=lambda image, secrets: _entrypoint(turn, image, secrets),
        )
    )
    spec = manifest["spec"]
    if interruptions.budget(turn.run, turn.blueprint(node).template):
        interruptions.mark_evictable(manifest["metadata"]["annotations"])
    if deadline is not None:
        # Our timer comes first. This is for when no controller is running.
        left = max(1, math.ceil((deadline - turn.now).total_seconds())) + 1
        spec["activeDeadlineSeconds"] = min(left, spec.get("activeDeadlineSeconds", left), 2**31 - 1)
    if retried and strategy and strategy.affinity and strategy.affinity.node_anti_affinity is not None:
        # Once for each attempt: it walks the earlier ones, and each may be a wide loop.
        key = ("failed hosts", len(turn.state.settled(retried.id)))
        _avoid_hosts(spec, turn.run.remember(retried.id, key, lambda: _failed_hosts(turn, retried)))
    main = next((each for each in spec["containers"] if each["name"] == MAIN), spec["containers"][0])
    resources = main.get("resources", {})
    return ev.NodeScheduled(
        node=plan.id,
        manifest=manifest,
        image=main.get("image", ""),
        requests={
            name: str(amount)
            for name, amount in (resources.get("limits", {}) | resources.get("requests", {})).items()
        },
        reports=uses_executor(manifest),
        collectable=cleanup.collectable(turn, manifest["metadata"]["labels"]),
        daemon=bool(template.daemon),
        transfers=moves if moves != Transfers() else None,
        polled=reports_progress(template),
        deadline=own_deadline,
    )


def next_origin(turn: Turn) -> names.Origin:
    """Of a pod that the very next event schedules."""
    workflow = turn.state.workflow
    return names.Origin(turn.environment.ledger_id, workflow.stream, workflow.run, workflow.seq + 1)


def _earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)


def _entrypoint(turn: Turn, image: str, secrets: tuple[str, ...]) -> Entrypoint:
    text = fact(turn.state, Subject(kind=FactKind.IMAGE, name=image, detail=secrets))
    return msgspec.json.decode(text, type=Entrypoint)


def _retry_node(turn: Turn, node: Node) -> Node | None:
    """The Retry node of which this pod, or the steps or DAG around it, is an attempt."""
    for each in (node, turn.state.nodes.get(node.plan.boundary)):
        if each is not None and each.plan.role is Role.ATTEMPT:
            return turn.state.nodes[each.plan.parent]
    return None


def _failed_hosts(turn: Turn, retried: Node) -> list[str]:
    hosts = set()
    stack = list(turn.state.settled(retried.id))
    while stack:
        node = turn.state.nodes[stack.pop()]
        if node.id in turn.state.unsuccessful:
            stack += turn.state.members(node.id)
            if node.pod and node.pod.host:
                hosts.add(node.pod.host)
    return sorted(hosts)


def _avoid_hosts(spec: dict[str, Any], hosts: list[str]) -> None:
    if not hosts:
        return
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    required = affinity.setdefault("requiredDuringSchedulingIgnoredDuringExecution", {})
    required["nodeSelectorTerms"] = required.get("nodeSelectorTerms") or [{}]
    rule = {"key": _HOST_LABEL, "operator": "NotIn", "values": hosts}
    for term in required["nodeSelectorTerms"]:
        term["matchExpressions"] = [*(term.get("matchExpressions") or ()), rule]
