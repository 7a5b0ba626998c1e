"""From Argo's nodes to plans: the inverse of `engine.view`.

Argo's `children` means "runs next", and a plan says what contains a node. Containment is spelled in the
names, once `boundaryID` says where to cut them. Only a task's dependencies need `children`.
"""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

import msgspec
from msgspec.structs import replace

from tally_controller.importing.argo import Node
from tally_ledger.model import Address, NodePlan, NodeType, Role
from tally_schema.errors import BadInput

_ATTEMPT = re.compile(r"(.*)\(([0-9]{1,9})\)", re.DOTALL)
_GROUP = re.compile(r"(.*)\[([0-9]{1,9})\]", re.DOTALL)
_HOOK = re.compile(r"(.*)\.(?:onExit|hooks\.([^()]+))", re.DOTALL)
_MEMBER = re.compile(r"(\[[0-9]+\])?\.([^(]+)(?:\(([0-9]{1,9}):.*)?", re.DOTALL)
"""What follows the boundary's name: a step group, the call, and a loop item."""

_HANDLERS = (Role.HOOK, Role.EXIT)
_DEEPEST = 1000


class _Place(msgspec.Struct, frozen=True):
    parent: str = ""
    role: Role = Role.MEMBER
    call: str = ""
    index: int | None = None


def plans_of(workflow: str, nodes: dict[str, Node]) -> dict[str, NodePlan]:
    """By id, each after its parent."""
    tree = _Tree(workflow, nodes)
    try:
        order = list(TopologicalSorter({k: [v.parent] for k, v in tree.places.items()}).static_order())
    except CycleError as error:
        raise BadInput(f"node {error.args[1][0]} is inside itself") from None
    plans: dict[str, NodePlan] = {}
    for node_id in filter(None, order):
        plans[node_id] = tree.plan(nodes[node_id], plans.get(tree.places[node_id].parent))
    return plans


class _Tree:
    def __init__(self, workflow: str, nodes: dict[str, Node]) -> None:
        self._nodes = nodes
        self._named = {node.name: node for node in nodes.values()}
        if len(self._named) < len(nodes):
            raise BadInput("two of its nodes have the same name")
        if nodes and (workflow not in nodes or "" in nodes):
            raise BadInput(f"its nodes have no root with the id {workflow}, or one has no id")
        self._root = workflow
        self._earlier: defaultdict[str, list[str]] = defaultdict(list)
        for node in nodes.values():
            for child in node.children:
                self._earlier[child].append(node.id)
        self.places = {node.id: self._place(node) for node in nodes.values()}
        self._hooked = {place.parent for place in self.places.values() if place.role in _HANDLERS}

    def plan(self, node: Node, outer: NodePlan | None) -> NodePlan:
        place = self.places[node.id]
        plan = NodePlan(
            id=node.id,
            name=node.name,
            type=node.type,
            display_name=node.display_name or node.name,
            parent=place.parent,
            boundary=node.boundary if node.boundary in self._nodes else "",
            role=place.role,
            call=place.call,
            index=place.index,
            template=_address(node),
            by_reference=node.template_ref is not None,
            inputs=node.inputs.texts(),
            hooked=node.id in self._hooked,
        )
        if outer is None:
            return plan
        inside = place.role is Role.MEMBER and outer.type in (NodeType.STEPS, NodeType.DAG)
        has_dependencies = place.role is Role.MEMBER and outer.type in (NodeType.DAG, NodeType.POD)
        return replace(
            plan,
            call=outer.call if place.role is Role.ATTEMPT else place.call,
            after=self._dependencies(node.id, outer.id) if has_dependencies else (),
            depth=outer.depth + (inside or place.role in _HANDLERS),
            exiting=outer.exiting or place.role is Role.EXIT,
        )

    def _place(self, node: Node) -> _Place:
        if node.id == self._root:
            return _Place()
        return self._beside_namesake(node) or self._in_boundary(node) or self._stray(node)

    def _beside_namesake(self, node: Node) -> _Place | None:
        """An attempt, a step group or a hook is named after its parent."""
        for pattern in (_ATTEMPT, _GROUP, _HOOK):
            match = pattern.fullmatch(node.name)
            if not match or not (outer := self._named.get(match[1])):
                continue
            if pattern is _ATTEMPT and outer.type is NodeType.RETRY:
                return _Place(outer.id, Role.ATTEMPT, index=int(match[2]))
            if pattern is _GROUP and node.type is NodeType.STEP_GROUP:
                return _Place(outer.id, index=int(match[2]))
            # A step or a task may itself be called onExit.
            if pattern is _HOOK and outer.id != node.boundary and outer.type is not NodeType.STEP_GROUP:
                return _Place(outer.id, Role.HOOK if match[2] else Role.EXIT, match[2] or "exit")
        return None

    def _in_boundary(self, node: Node) -> _Place | None:
        """A step, a task, an item of either, or a container of a set."""
        boundary = self._nodes.get(node.boundary)
        if boundary is None or not node.name.startswith(boundary.name):
            return None
        if not (match := _MEMBER.fullmatch(node.name, len(boundary.name))):
            return None
        group, call, item = match.groups()
        outer = self._named.get(boundary.name + (group or (f".{call}" if item else "")), boundary)
        return _Place(outer.id, call=call, index=int(item) if item else None)

    def _stray(self, node: Node) -> _Place:
        """Older versions named a step's exit handler after its display name. It hangs where Argo drew it."""
        parent = next(iter(self._earlier[node.id]), node.boundary)
        parent = parent if parent in self._nodes else self._root
        return _Place(parent, Role.EXIT, "exit") if node.name.endswith(".onExit") else _Place(parent)

    def _dependencies(self, task: str, dag: str) -> tuple[str, ...]:
        """A task runs next after the last nodes inside each task that it depends on."""
        found: dict[str, None] = {}
        for earlier in self._earlier[task]:
            sibling = earlier
            for _ in range(_DEEPEST):
                if sibling in ("", dag) or self.places[sibling].parent == dag:
                    break
                sibling = self.places[sibling].parent
            else:
                raise BadInput(f"its nodes nest more than {_DEEPEST} deep")
            if sibling not in ("", dag, task):
                found[sibling] = None
        return tuple(found)


def _address(node: Node) -> Address | None:
    if node.template_ref is not None:
        return Address(name=node.template_ref.template, source=node.template_ref.source)
    if not node.template_name:
        return None
    shared = node.template_scope.startswith(("namespaced/", "cluster/"))
    return Address(name=node.template_name, source=node.template_scope if shared else "")
