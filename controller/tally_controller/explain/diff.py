"""What differed between two runs. Nodes are paired by their names under the workflow's."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any

import msgspec

from tally_controller.explain.nodes import path_of
from tally_controller.explain.words import named_values, span
from tally_ledger.model import FactKind, Node, NodeType, Outputs
from tally_ledger.state import State

WORKFLOW = "(workflow)"
_NOTICEABLE = timedelta(seconds=1)
_NOTICEABLE_SHARE = 0.2


class Difference(msgspec.Struct, frozen=True):
    section: str
    subject: str
    a: str | None
    b: str | None
    """None where a run has no such thing."""


def diff(a: State, b: State) -> list[Difference]:
    ours, theirs = _nodes(a), _nodes(b)
    shared = [path for path in ours if path in theirs]

    def of_shared(read: Callable[[Node], Mapping[str, str]]) -> list[dict[str, str]]:
        return [
            {f"{path} {name}": value for path in shared for name, value in read(nodes[path]).items()}
            for nodes in (ours, theirs)
        ]

    return [
        *_compare("spec", _spec(a), _spec(b)),
        *_compare("inputs", _globals(a, FactKind.PARAMETER), _globals(b, FactKind.PARAMETER)),
        # The root's inputs are the workflow's parameters again.
        *_compare("inputs", *of_shared(lambda node: node.plan.inputs if node.plan.parent else {})),
        *_compare("images", _images(a), _images(b), both=True),
        *_compare("outcomes", _outcomes(a, ours), _outcomes(b, theirs)),
        *_compare("outputs", _globals(a, FactKind.OUTPUT), _globals(b, FactKind.OUTPUT)),
        *_compare("outputs", *of_shared(lambda node: named_values(node.outputs or Outputs()))),
        *_slower_or_faster(_durations(a, ours), _durations(b, theirs)),
    ]


def _compare(
    section: str, a: Mapping[str, str], b: Mapping[str, str], *, both: bool = False
) -> Iterator[Difference]:
    for subject in {**a, **b}:
        if a.get(subject) != b.get(subject) and (not both or (subject in a and subject in b)):
            yield Difference(section, subject, a.get(subject), b.get(subject))


def _nodes(state: State) -> dict[str, Node]:
    nodes = (node for node in state.nodes.values() if node.plan.type is not NodeType.STEP_GROUP)
    return {path_of(state, node) or "(entrypoint)": node for node in nodes}


def _spec(state: State) -> dict[str, str]:
    """The spec that ran and the templates that it froze, leaf by leaf. Its arguments count as inputs."""
    spec = json.loads(state.spec)
    if state.texts(FactKind.PARAMETER) and "arguments" in spec:
        spec["arguments"].pop("parameters", None)
        spec = {key: value for key, value in spec.items() if value or key != "arguments"}
    leaves = dict(_leaves("spec", spec))
    for source, text in state.texts(FactKind.TEMPLATE).items():
        if source != state.workflow.template:  # which is already part of the spec
            leaves.update(_leaves(source, json.loads(text)))
    return leaves


def _leaves(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(f"{path}.{key}", item)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        # By name where there are names, so that one insertion does not shift all that follows.
        names = [item.get("name") if isinstance(item, dict) else None for item in value]
        named = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
        for key, item in zip(names if named else range(len(value)), value, strict=True):
            yield from _leaves(f"{path}[{key}]", item)
    else:
        yield path, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _globals(state: State, kind: FactKind) -> dict[str, str]:
    return {f"{WORKFLOW} {name}": value for name, value in state.texts(kind).items()}


def _images(state: State) -> dict[str, str]:
    """By template. The digest shows a tag that moved between the runs."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for node in state.nodes.values():
        if node.pod and node.plan.template:
            template = ".".join((node.plan.template.name, *node.plan.template.inline))
            found[template].add(node.pod.image)
            if node.pod.start and node.pod.start.image_id:
                found[f"{template} digest"].add(node.pod.start.image_id.rpartition("@")[2])
    return {subject: ", ".join(sorted(images)) for subject, images in found.items()}


def _outcomes(state: State, nodes: dict[str, Node]) -> dict[str, str]:
    def outcome(node: Node) -> str:
        # A parent's message names its children by id, which no two runs share.
        is_leaf = not state.members(node.id)
        return f"{node.phase}: {node.message}" if node.message and is_leaf else str(node.phase)

    return {WORKFLOW: str(state.workflow.phase)} | {path: outcome(node) for path, node in nodes.items()}


def _durations(state: State, nodes: dict[str, Node]) -> dict[str, timedelta]:
    workflow = state.workflow
    found = {
        path: node.finished_at - node.started_at
        for path, node in nodes.items()
        if node.finished_at and node.plan.type in (NodeType.POD, NodeType.SUSPEND)
    }
    if workflow.started_at and workflow.finished_at:
        return {WORKFLOW: workflow.finished_at - workflow.started_at} | found
    return found


def _slower_or_faster(a: dict[str, timedelta], b: dict[str, timedelta]) -> Iterator[Difference]:
    """The largest changes first, leaving out those within the noise of starting a pod."""
    changes = {path: abs(a[path] - b[path]) for path in a if path in b}
    for path in sorted(changes, key=changes.__getitem__, reverse=True):
        if changes[path] >= max(_NOTICEABLE, min(a[path], b[path]) * _NOTICEABLE_SHARE):
            yield Difference("durations", path, span(a[path]), span(b[path]))
