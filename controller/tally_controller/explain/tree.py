"""A workflow as the rows of a tree. Within a limit, what failed and what is at work come first."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import msgspec

from tally_ledger.model import Node, NodeType, Phase, Role
from tally_ledger.state import State


class Others(msgspec.Struct, frozen=True):
    """The members of one node for which there was no room."""

    phases: dict[Phase, int]


class Row(msgspec.Struct, frozen=True):
    guide: str
    """The lines that lead to it."""
    subject: Node | Others


def rows(state: State, limit: int | None = None) -> list[Row]:
    root = state.nodes.get(state.workflow.name)
    if root is None:
        return []
    everything = limit is None or len(state.nodes) <= limit
    shown = state.nodes.values() if everything else _chosen(state, root, limit or 0)
    return list(_Drawing(state, shown).walk(root, "", ""))


def _chosen(state: State, root: Node, limit: int) -> list[Node]:
    chosen, room = {root.id: root}, limit - 2
    failed = islice(state.unsuccessful, limit // 3)
    for candidate in chain(failed, islice(state.unsettled, limit), islice(_top_down(state, root), limit)):
        lineage = []
        node = state.nodes[candidate]
        if node.plan.role is Role.CLEANUP:  # it is no part of the tree
            continue
        while node.id not in chosen:
            lineage.append(node)
            node = state.nodes[node.plan.parent]
        # One that has members may need a second row, for those that are left out.
        cost = sum(1 + bool(state.members(each.id)) for each in lineage)
        if cost <= room:
            room -= cost
            chosen.update((each.id, each) for each in lineage)
    return sorted(chosen.values(), key=lambda node: node.seq)


def _top_down(state: State, root: Node) -> Iterator[str]:
    parents = deque([root.id])
    while parents:
        for member in state.members(parents.popleft()):
            parents.append(member)
            yield member


class _Drawing:
    def __init__(self, state: State, shown: Iterable[Node]) -> None:
        self._state = state
        self._children: defaultdict[str, list[Node]] = defaultdict(list)
        for node in shown:
            self._children[node.plan.parent].append(node)

    def walk(self, subject: Node | Others, guide: str, indent: str) -> Iterator[Row]:
        yield Row(guide, subject)
        children = self._below(subject) if isinstance(subject, Node) else []
        for place, child in enumerate(children, 1):
            fork, rail = ("└─", "  ") if place == len(children) else ("├─", "│ ")
            # A step group has no name worth a row: its steps hang from one branch, unless it has news.
            is_group = isinstance(child, Node) and child.plan.type is NodeType.STEP_GROUP and not child.wait
            if isinstance(child, Node) and is_group and (steps := self._below(child)):
                yield from self._side_by_side(steps, indent + fork, indent + rail)
            else:
                yield from self.walk(child, indent + fork, indent + rail)

    def _side_by_side(self, steps: list[Node | Others], guide: str, indent: str) -> Iterator[Row]:
        for place, step in enumerate(steps, 1):
            last = place == len(steps)
            first, later = ("──", "└─") if last else ("┬─", "├─")
            lead = guide + first if place == 1 else indent + later
            yield from self.walk(step, lead, indent + ("  " if last else "│ "))

    def _below(self, node: Node) -> list[Node | Others]:
        shown = self._children.get(node.id, [])
        ids = {each.id for each in shown}
        nodes = self._state.nodes
        hidden = Counter(nodes[each].phase for each in self._state.members(node.id) if each not in ids)
        return [*shown, Others(dict(hidden))] if hidden else [*shown]
