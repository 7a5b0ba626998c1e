"""Puts the starts and ends of imported nodes in one order, in which time never goes back.

Argo's times are whole seconds, so many are equal. Among equals, the graph says what came first.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from enum import IntEnum
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from tally_controller.importing.argo import Node
from tally_ledger.model import NodePlan, NodeType, Role
from tally_schema.errors import BadInput


class Stage(IntEnum):
    START = 0
    END = 1
    SETTLE = 2
    """The node and its hooks have all ended."""


Mark = tuple[str, Stage]
Edge = tuple[Mark, Mark]


def timeline(
    nodes: dict[str, Node], plans: dict[str, NodePlan], started: datetime, finished: datetime
) -> list[tuple[datetime, str, Stage]]:
    """A node that lacks a time takes its parent's start, or the workflow's end."""
    times: dict[Mark, datetime] = {}
    for plan in plans.values():
        node = nodes[plan.id]
        start = times[plan.id, Stage.START] = node.started_at or times.get(
            (plan.parent, Stage.START), started
        )
        end = times[plan.id, Stage.END] = max(start, node.finished_at or finished)
        times[plan.id, Stage.SETTLE] = end
    for plan in reversed(plans.values()):
        if plan.role in (Role.HOOK, Role.EXIT):
            settle = plan.parent, Stage.SETTLE
            times[settle] = max(times[settle], times[plan.id, Stage.SETTLE])

    required = list(_required(plans))
    likely = [(first, then) for first, then in _likely(nodes, plans) if times[first] <= times[then]]
    order = _sorted(times, required + likely) or _sorted(times, required)
    if order is None:
        raise BadInput("its tasks depend on each other in a circle")
    # `argo retry` starts the nodes above a failed one anew, later than what they still contain.
    following = defaultdict(list)
    for first, then in required:
        following[first].append(then)
    for mark in reversed(order):
        times[mark] = min(times[each] for each in (mark, *following[mark]))
    return [(times[mark], *mark) for mark in sorted(order, key=times.__getitem__)]


def _required(plans: dict[str, NodePlan]) -> Iterator[Edge]:
    """What the fold and the view rely on."""
    series = defaultdict(list)
    for plan in plans.values():
        yield from pairwise((plan.id, stage) for stage in Stage)
        for earlier in filter(None, (plan.parent, *plan.after)):
            yield (earlier, Stage.START), (plan.id, Stage.START)
        if plan.role is Role.ATTEMPT or plan.type is NodeType.STEP_GROUP:
            series[plan.parent].append(plan)
    for members in series.values():
        yield from pairwise((each.id, Stage.START) for each in sorted(members, key=lambda x: x.index or 0))


def _likely(nodes: dict[str, Node], plans: dict[str, NodePlan]) -> Iterator[Edge]:
    """What makes the log read as a run does, where the times allow it."""
    for plan in plans.values():
        children = [each for each in nodes[plan.id].children if each in plans]
        yield from pairwise((each, Stage.START) for each in children)
        for earlier in plan.after:
            yield (earlier, Stage.SETTLE), (plan.id, Stage.START)
        if plan.role is Role.EXIT:
            yield (plan.parent, Stage.END), (plan.id, Stage.START)
        if plan.parent:
            waits = Stage.END if plan.role in (Role.MEMBER, Role.ATTEMPT) else Stage.SETTLE
            yield (plan.id, Stage.SETTLE), (plan.parent, waits)


def _sorted(marks: Iterable[Mark], edges: Iterable[Edge]) -> list[Mark] | None:
    sorter: TopologicalSorter[Mark] = TopologicalSorter(dict.fromkeys(marks, ()))
    for first, then in edges:
        sorter.add(then, first)
    try:
        return list(sorter.static_order())
    except CycleError:
        return None
