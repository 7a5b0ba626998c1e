"""Finds the nodes that a person means."""

from collections.abc import Container

from tally_ledger.model import Node
from tally_ledger.state import State
from tally_schema.errors import BadInput
from tally_schema.problems import did_you_mean


def matching(state: State, wanted: str) -> list[Node]:
    """By id or full name; failing that by pod, display name or step."""
    if exact := state.nodes.get(wanted) or state.named(wanted):
        return [exact]
    nodes = state.nodes.values()
    shown = [n for n in nodes if wanted == n.plan.display_name or (n.pod and wanted == n.pod.name)]
    return shown or [node for node in nodes if wanted and wanted == node.plan.call]


def no_such_node(state: State, wanted: str) -> BadInput:
    name = state.workflow.name
    known = [node.plan.display_name for node, _ in zip(state.nodes.values(), range(1000), strict=False)]
    hint = did_you_mean(wanted, known) or f"; `tally get {name}` shows its nodes"
    return BadInput(f"{name} has no node {wanted!r}{hint}")


def is_within(state: State, node: Node, tops: Container[str]) -> bool:
    """Whether the node is one of these, or is beneath one."""
    while node.id not in tops:
        if not node.plan.parent:
            return False
        node = state.nodes[node.plan.parent]
    return True


def path_of(state: State, node: Node) -> str:
    """Its full name without the workflow's, which is the same in every run of one manifest."""
    return node.plan.name.removeprefix(state.workflow.name).removeprefix(".")
