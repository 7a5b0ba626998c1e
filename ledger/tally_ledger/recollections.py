"""What one workflow may learn from earlier ones in its namespace: the texts of the `RECALLED` facts."""

import json
from datetime import datetime
from typing import TypeVar

import msgspec

from tally_ledger.model import Node, NodeType, Outputs, Phase, Role
from tally_ledger.state import State

T = TypeVar("T")

REUSABLE = frozenset({NodeType.POD, NodeType.HTTP, NodeType.SUSPEND})


class Result(msgspec.Struct, frozen=True):
    """Of a node that succeeded."""

    at: datetime
    node: str
    outputs: Outputs | None


def result_of(node: Node) -> Result:
    assert node.finished_at is not None
    return Result(node.finished_at, node.id, node.outputs)


def precedent(state: State) -> dict[str, Result]:
    """What a memoized resubmit need not run again, by what follows the workflow's name in a node's."""
    results = {}
    for node in state.nodes.values():
        plan = node.plan
        # A Retry node with no attempts had its own result from an earlier workflow.
        reusable = plan.type in REUSABLE or (plan.type is NodeType.RETRY and not state.members(node.id))
        if reusable and node.phase is Phase.SUCCEEDED and not (node.daemoned or plan.exiting):
            called = state.nodes[plan.parent].plan if plan.role is Role.ATTEMPT else plan
            results[called.name.removeprefix(state.workflow.name)] = result_of(node)
    return results


def to_text(value: object) -> str:
    """Through `json`, which unlike msgspec carries the bytes of a result that is not UTF-8."""
    return json.dumps(msgspec.to_builtins(value))


def from_text(text: str, kind: type[T]) -> T:
    return msgspec.convert(json.loads(text), kind)
