"""A workflow's state as Argo would show it, with every node in `status.nodes`."""

from collections import Counter, defaultdict
from typing import Any

import msgspec

from tally_controller.engine import status, usage
from tally_controller.engine.variables import template_name, timestamp
from tally_ledger.model import Artifact, ClaimStage, FactKind, Node, NodeType, Outputs, Role
from tally_ledger.recollections import from_text
from tally_ledger.state import State
from tally_schema.manifest import API_VERSION


def argo_workflow(state: State) -> dict[str, Any]:
    workflow = state.workflow
    graph = _Graph(state)
    shown = status.summary(state)
    if graph.nodes:
        shown["nodes"] = {node.id: _node(node, graph) for node in graph.nodes}
    published = {name: from_text(text, Artifact) for name, text in state.texts(FactKind.ARTIFACT).items()}
    if outputs := _outputs(Outputs(parameters=state.texts(FactKind.OUTPUT), artifacts=published)):
        shown["outputs"] = outputs
    spec = msgspec.json.decode(state.texts(FactKind.MANIFEST)[""])
    if stored := next(iter(state.texts(FactKind.STORED_SPEC).values()), ""):
        spec = msgspec.json.decode(stored) | (spec or {})
    if isinstance(spec, dict):
        controls = {"suspend": workflow.controls.suspend, "shutdown": workflow.controls.shutdown}
        spec = {field: value for field, value in spec.items() if field not in controls}
        spec |= {field: value for field, value in controls.items() if value}
    if workflow.template and workflow.entrypoint:
        shown["storedWorkflowTemplateSpec"] = msgspec.json.decode(state.spec)
    if workflow.held:
        shown["message"] = f"Held: {workflow.held}"
    return {
        "apiVersion": API_VERSION,
        "kind": "Workflow",
        "metadata": {
            "name": workflow.name,
            "namespace": workflow.namespace,
            "uid": workflow.object.uid,
            "resourceVersion": workflow.object.resource_version,
            "creationTimestamp": timestamp(workflow.created_at),
            "labels": status.labels(workflow),
            "annotations": state.texts(FactKind.ANNOTATION),
        },
        "spec": spec,
        "status": shown,
    }


class _Graph:
    """Argo's `children` means "runs next", not "is contained in". The ledger keeps containment; this adds
    the rest."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._hooks: defaultdict[str, list[str]] = defaultdict(list)
        self._outbound: dict[str, list[str]] = {}
        self.children: defaultdict[str, list[str]] = defaultdict(list)
        self.progress: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0])
        self.used: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.nodes = [node for node in state.nodes.values() if node.plan.role is not Role.CLEANUP]
        self.estimates = {
            state.workflow.name + name: seconds for name, seconds in usage.estimates(state).items()
        }
        for node in self.nodes:
            if node.plan.role in (Role.HOOK, Role.EXIT):
                self._hooks[node.plan.parent].append(node.id)
        for node in self.nodes:
            for earlier in dict.fromkeys(self._follows(node)):
                self.children[earlier].append(node.id)
        # A name extends its parent's, so this goes from the leaves up, in whatever order a retry left them.
        for node in sorted(self.nodes, key=lambda node: -len(node.plan.name)):
            counts, above = self.progress[node.id], self.progress[node.plan.parent]
            done, total = node.share
            counts[:] = counts[0] + done, counts[1] + total
            above[:] = above[0] + counts[0], above[1] + counts[1]
            self.used[node.id].update(usage.of_pod(node))
            self.used[node.plan.parent].update(self.used[node.id])

    def _follows(self, node: Node) -> list[str]:
        plan = node.plan
        if plan.after:
            return [leaf for each in plan.after for leaf in self.outbound(each)]
        if plan.type is NodeType.STEP_GROUP and plan.index:
            previous = self._state.members(plan.parent)[plan.index - 1]
            return self._leaves(self._state.members(previous)) or [previous]
        is_workflow_exit = plan.role is Role.EXIT and plan.parent == self._state.workflow.name
        return [plan.parent] if plan.parent and not is_workflow_exit else []

    def outbound(self, node_id: str) -> list[str]:
        """The nodes that whatever comes after this one hangs from."""
        if node_id not in self._outbound:
            node, members = self._state.nodes[node_id], self._state.members(node_id)
            match node.plan.type:
                case NodeType.RETRY:
                    found = [*members, *self._hooks[node_id]][-1:] or [node_id]
                case NodeType.TASK_GROUP:
                    found = self._leaves(members) or [node_id]
                case NodeType.STEPS | NodeType.DAG if not (node.memo and node.memo.hit):
                    found = self._leaves(self.recorded_outbound(node))
                case NodeType.POD if members:  # a container set
                    followed = {earlier for each in members for earlier in self._state.nodes[each].plan.after}
                    found = [each for each in members if each not in followed]
                case _:
                    found = [node_id]
            self._outbound[node_id] = found
        return self._outbound[node_id]

    def recorded_outbound(self, node: Node) -> list[str]:
        members = self._state.members(node.id)
        if not node.finished or not members or node.plan.type not in (NodeType.STEPS, NodeType.DAG):
            return []
        if node.plan.type is NodeType.STEPS:
            return self._leaves(self._state.members(members[-1]))
        tasks = [self._state.nodes[member].plan for member in members]
        followed = {earlier for task in tasks for earlier in task.after}
        return self._leaves(
            [task.id for task in sorted(tasks, key=lambda task: task.call) if task.id not in followed]
        )

    def _leaves(self, nodes: list[str]) -> list[str]:
        return [leaf for each in nodes for leaf in self.outbound(each)]


def _node(node: Node, graph: _Graph) -> dict[str, Any]:
    plan, address = node.plan, node.plan.template
    done, total = graph.progress[node.id]
    flags = {"hooked": plan.role in (Role.HOOK, Role.EXIT), "retried": plan.role is Role.ATTEMPT}
    loaded = node.outputs.loaded if node.outputs and node.pod else {}
    running_daemon = node.daemoned and not node.finished
    claim = node.claim
    fields: dict[str, Any] = {
        "id": node.id,
        "name": status.text(plan.name),
        "displayName": status.text(plan.display_name),
        "type": str(plan.type),
        "phase": str(node.phase),
        "boundaryID": plan.boundary,
        "message": node.message or (node.wait.message if node.wait else ""),
        "startedAt": timestamp(node.started_at),
        "progress": f"{done}/{total}" if total else "",
        "inputs": _outputs(Outputs(parameters=plan.inputs, artifacts=plan.artifacts | loaded)),
        "outputs": node.outputs and _outputs(node.outputs),
        "children": graph.children.get(node.id),
        "outboundNodes": graph.recorded_outbound(node),
        "hostNodeName": node.pod and node.pod.host,
        "daemoned": running_daemon,
        "podIP": running_daemon and node.pod and node.pod.start and node.pod.start.ip,
        "memoizationStatus": node.memo
        and {"hit": node.memo.hit, "key": node.memo.key, "cacheName": node.memo.cache},
        "synchronizationStatus": claim and claim.stage is ClaimStage.WAITING and {"waiting": claim.locks[0]},
        "estimatedDuration": graph.estimates.get(plan.name),
        "resourcesDuration": node.finished and dict(graph.used[node.id]),
        "nodeFlag": {name: True for name, is_set in flags.items() if is_set},
    }
    if address is not None and plan.by_reference:
        scope, _, name = address.source.partition("/")
        cluster = {"clusterScope": True} if scope == "cluster" else {}
        fields["templateRef"] = {"name": name, "template": address.name, **cluster}
    else:
        fields["templateName"] = template_name(node)
    finished_at = timestamp(node.finished_at) if node.finished_at else None
    return {name: value for name, value in fields.items() if value} | {"finishedAt": finished_at}


def _outputs(outputs: Outputs) -> dict[str, Any]:
    fields = {
        "parameters": _parameters(outputs.parameters) or None,
        "artifacts": _artifacts(outputs.artifacts) or None,
        "result": None if outputs.result is None else status.text(outputs.result),
        "exitCode": None if outputs.exit_code is None else str(outputs.exit_code),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _artifacts(artifacts: dict[str, Artifact]) -> list[dict[str, Any]]:
    return [
        {"name": name, **each.location} | ({"deleted": True} if each.deleted else {})
        for name, each in sorted(artifacts.items())
    ]


def _parameters(values: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": status.text(values[name])} for name in sorted(values)]
