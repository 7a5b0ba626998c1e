"""The `workflow.*`, `steps.*` and `tasks.*` variables. Each is worked out when it is asked for."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial

import msgspec

from tally_controller.engine import items, loops, names
from tally_controller.engine.run import WORKFLOW, Run
from tally_controller.lang import gotext
from tally_controller.lang.context import Searchable
from tally_controller.lang.tags import has_tags
from tally_ledger.fold import loop_subject
from tally_ledger.model import PASSED_OVER, Artifact, FactKind, Node, NodeType, Outputs, Phase
from tally_ledger.recollections import from_text
from tally_ledger.state import State
from tally_schema.errors import TallyError
from tally_schema.manifest import WorkflowSpec

_OUTPUTS = "workflow.outputs.parameters."
_ARTIFACTS = "workflow.outputs.artifacts."
_GATHERED = ("outputs.result", "outputs.parameters")
_Fields = dict[str, str | Callable[[], str] | None]


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def handle(side: str, node: str, name: str) -> str:
    """The value of an artifact's variable: a text, which an expression can pass on, that leads back to it."""
    return f"artifact:{side}:{node}:{name}"


def artifact_behind(state: State, value: object) -> Artifact | None:
    match value.strip().split(":", 3) if isinstance(value, str) else None:
        case ["artifact", "global", _, name] if name in state.texts(FactKind.ARTIFACT):
            return from_text(state.texts(FactKind.ARTIFACT)[name], Artifact)
        case ["artifact", "inputs", node, name] if node in state.nodes:
            return state.nodes[node].plan.artifacts.get(name)
        case ["artifact", "outputs", node, name] if node in state.nodes:
            return (state.nodes[node].outputs or Outputs()).artifacts.get(name)
    return None


def constants(
    state: State,
    spec: WorkflowSpec,
    parameters: Mapping[str, str],
    labels: Mapping[str, str],
    annotations: Mapping[str, str],
) -> dict[str, str]:
    """The workflow's variables that do not change while it runs."""
    workflow = state.workflow
    created = workflow.created_at
    fixed = {
        "name": workflow.name,
        "namespace": workflow.namespace,
        "uid": workflow.object.uid,
        "mainEntrypoint": workflow.entrypoint or spec.entrypoint,
        "serviceAccountName": spec.service_account_name,
        "creationTimestamp": timestamp(created),
        **{
            f"creationTimestamp.{letter}": gotext.strftime(letter, created)
            for letter in gotext.STRFTIME_LETTERS
        },
        "creationTimestamp.RFC3339": timestamp(created),
        "creationTimestamp.s": str(int(created.timestamp())),
    }
    if spec.priority is not None:
        fixed["priority"] = str(spec.priority)
    if scheduled := annotations.get(names.SCHEDULED_TIME):
        fixed["scheduledTime"] = scheduled
    for group, values, whole in (
        ("parameters", parameters, items.to_json(msgspec.to_builtins(spec.arguments.parameters) or None)),
        ("labels", labels, gotext.to_json(dict(labels) or None)),
        ("annotations", annotations, gotext.to_json(dict(annotations) or None)),
    ):
        fixed |= {group: whole, f"{group}.json": whole}
        fixed |= {f"{group}.{name}": value for name, value in values.items()}
    return {f"workflow.{name}": value for name, value in fixed.items()}


class Globals(Mapping[str, object]):
    def __init__(self, run: Run, now: datetime) -> None:
        self._run = run
        self._state = run.state
        self._now = now

    def _constants(self) -> dict[str, str]:
        def derive() -> dict[str, str]:
            state = self._state
            labels = state.workflow.object.labels | state.workflow.added_labels
            parameters, annotations = state.texts(FactKind.PARAMETER), state.texts(FactKind.ANNOTATION)
            return constants(state, self._run.program.spec, parameters, labels, annotations)

        return self._run.remember(WORKFLOW, "constants", derive)

    def __getitem__(self, name: str) -> str:
        if not name.startswith("workflow."):
            raise KeyError(name)
        if name.startswith(_OUTPUTS):
            return self._state.texts(FactKind.OUTPUT)[name.removeprefix(_OUTPUTS)]
        if name.startswith(_ARTIFACTS) and name.removeprefix(_ARTIFACTS) in self._state.texts(
            FactKind.ARTIFACT
        ):
            return handle("global", "", name.removeprefix(_ARTIFACTS))
        match name:
            case "workflow.status":
                root = self._state.nodes.get(self._state.workflow.name)
                return str(root.phase if root and root.finished else Phase.RUNNING)
            case "workflow.duration":
                return f"{(self._now - (self._state.workflow.started_at or self._now)).total_seconds():f}"
            case "workflow.failures":
                return gotext.to_json(gotext.to_json(self._failures() or None), escape_html=False)
        return self._constants()[name]

    def _failures(self) -> list[object]:
        workflow = self._state.workflow.name
        failures: list[object] = []
        for node in map(self._state.nodes.__getitem__, self._state.unsuccessful):
            template = template_name(node)
            failure = {
                "displayName": node.plan.display_name,
                "message": node.message,
                "templateName": template,
                "phase": str(node.phase),
                "podName": names.pod_name(workflow, node.id, template),
                "finishedAt": timestamp(node.finished_at or self._now),
            }
            failures.append(failure)
        return failures

    def __iter__(self) -> Iterator[str]:
        yield from self._constants()
        yield from ("workflow.status", "workflow.duration", "workflow.failures")
        yield from (_OUTPUTS + name for name in self._state.texts(FactKind.OUTPUT))
        yield from (_ARTIFACTS + name for name in self._state.texts(FactKind.ARTIFACT))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def template_name(node: Node) -> str:
    address = node.plan.template
    return "" if address is None or address.inline else address.name


def node_variables(run: Run, node: Node) -> dict[str, str | None]:
    """What others see of a node. Of a retried one they see the last attempt."""
    if node.plan.type is NodeType.RETRY and (attempts := run.state.members(node.id)):
        last = run.state.nodes[attempts[-1]]
        return node_variables(run, last) | ({} if node.finished else {"status": str(node.phase)})
    found: dict[str, str | None] = {
        "id": node.id,
        "status": str(node.phase),
        "startedAt": timestamp(node.started_at),
    }
    if node.finished_at:
        found["finishedAt"] = timestamp(node.finished_at)
    if node.pod and node.pod.host:
        found["hostNodeName"] = node.pod.host
    if node.pod and node.pod.start and node.pod.start.ip:
        found["ip"] = node.pod.start.ip
    if outputs := node.outputs:
        found |= {f"outputs.parameters.{name}": value for name, value in outputs.parameters.items()}
        found |= {f"outputs.artifacts.{name}": handle("outputs", node.id, name) for name in outputs.artifacts}
        if outputs.result is not None:
            found["outputs.result"] = outputs.result
        if outputs.exit_code is not None:
            found["exitCode"] = str(outputs.exit_code)
    elif node.phase in PASSED_OVER:
        found["outputs.result"] = None
        found |= {f"outputs.parameters.{name}": default for name, default in _declared(run, node).items()}
    return found


def _declared(run: Run, node: Node) -> dict[str, str | None]:
    """The outputs that a node's template declares, with their defaults."""
    address = node.plan.template
    if address is None or has_tags(address.source):
        return {}
    try:
        declared = run.program.blueprint(address).template.outputs.parameters
    except TallyError:
        return {}  # a call that never ran may name, through a tag, a template that does not exist
    return {each.name: each.value_from.default if each.value_from else None for each in declared}


class Siblings(Searchable):
    """The steps or tasks of one Steps or DAG node, as they see each other."""

    def __init__(self, run: Run, boundary: Node) -> None:
        assert boundary.plan.template is not None
        self._run = run
        self._boundary = boundary
        self._blueprint = run.program.blueprint(boundary.plan.template)
        self.prefix = "tasks." if boundary.plan.type is NodeType.DAG else "steps."
        self._settled: dict[str, _Fields] = {}

    def __getitem__(self, name: str) -> str | None:
        if not name.startswith(self.prefix):
            raise KeyError(name)
        call, _, field = name.removeprefix(self.prefix).partition(".")
        fields = self._fields(call)
        value = fields[field]
        if callable(value):
            value = fields[field] = value()
        return value

    def __iter__(self) -> Iterator[str]:
        return self.candidates("")

    def candidates(self, prefix: str) -> Iterator[str]:
        if not (prefix.startswith(self.prefix) or self.prefix.startswith(prefix)):
            return
        named, dot, _ = prefix[len(self.prefix) :].partition(".")
        for call in [named] if dot else self._blueprint.calls:
            yield from (f"{self.prefix}{call}.{field}" for field in self._fields(call))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _fields(self, call: str) -> _Fields:
        if call in self._settled or call not in self._blueprint.calls:
            return self._settled.get(call, {})
        state, outer = self._run.state, self._boundary.plan.name
        if call in self._blueprint.group_of:
            group = f"{outer}[{self._blueprint.group_of[call]}]"
            node = state.named(f"{group}.{call}") or state.named(group)
        else:
            node = state.named(f"{outer}.{call}")
        if node is None or not node.settled:
            return {}
        fields: _Fields = dict(node_variables(self._run, node))
        if loop_subject(self._boundary.id, call) in state.facts:
            self._gather(fields, node, call)
        if node.closed:  # a daemon may yet fail, or be retried at another address
            self._settled[call] = fields
        return fields

    def _gather(self, fields: _Fields, holder: Node, call: str) -> None:
        nodes = self._run.state.nodes
        members = [
            node for member in self._run.state.members(holder.id) if (node := nodes[member]).plan.call == call
        ]
        members.sort(key=lambda node: node.plan.index or 0)  # a retry runs some of them later
        outputs = [node.outputs for node in members if node.outputs and node.phase is Phase.SUCCEEDED]
        declared = _declared(self._run, members[0] if members else holder)
        for field in (*_GATHERED, *(f"outputs.parameters.{name}" for name in declared)):
            if fields.get(field) is None:
                fields[field] = partial(loops.gathered, outputs, field)
