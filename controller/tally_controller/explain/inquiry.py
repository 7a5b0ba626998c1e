"""What an explanation is made of, and the evidence that it draws on."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

import msgspec

from tally_controller.engine.run import Run
from tally_controller.explain.words import span
from tally_ledger import events as ev
from tally_ledger.fold import replay
from tally_ledger.model import Controls, Node, Wait
from tally_schema.manifest import Call

MOST_BRANCHES = 3
"""Of the nodes that share the blame, how many are followed further."""
_ENOUGH = 30
"""Once so many nodes have been explained, only one branch is followed at each fork."""


class Cause(msgspec.Struct, frozen=True, omit_defaults=True):
    """A statement, and those that account for it. One with none is a deciding fact."""

    text: str
    because: list["Cause"] = []
    advice: str = ""
    node: str = ""
    ticket: int = 0
    """Of the claim that it waits on. The causes of that lie outside this workflow's log."""
    workflow: str = ""
    """The stream that it and its causes are about, where that changes."""


class Inquiry:
    def __init__(self, records: Sequence[ev.Record], now: datetime) -> None:
        self.records = records
        self.now = now
        self.state, _ = replay(records)
        self._run = Run(self.state)
        self._followed: set[str] = set()

    def follow(self, nodes: Sequence[Node], explain: Callable[["Inquiry", Node], Cause]) -> list[Cause]:
        """Explain the first few, and each only once however many paths lead to it."""
        causes = []
        for node in nodes[: MOST_BRANCHES if len(self._followed) < _ENOUGH else 1]:
            seen = node.id in self._followed
            self._followed.add(node.id)
            repeated = Cause(f"{node.plan.display_name} is {node.phase}, as above", node=node.id)
            causes.append(repeated if seen else explain(self, node))
        rest = len(nodes) - len(causes)
        return [*causes, Cause(f"and {rest:,} more")] if rest else causes

    def members(self, node: Node) -> list[Node]:
        return [self.state.nodes[each] for each in self.state.members(node.id)]

    def calls_in(self, boundary: Node) -> Mapping[str, Call]:
        """Its steps or tasks. None are known of an imported workflow, whose spec we never had to accept."""
        if boundary.plan.template is None or self.state.workflow.imported:
            return {}
        return self._run.program.blueprint(boundary.plan.template).calls

    def call_of(self, node: Node) -> Call | None:
        """The step or task, as the manifest has it."""
        boundary = self.state.nodes.get(node.plan.boundary)
        return self.calls_in(boundary).get(node.plan.call) if boundary else None

    def last_wait(self, node: Node) -> Wait | None:
        """A node's row forgets why it waited once it has ended. The log does not."""
        events = (record.event for record in reversed(self.records[node.seq :]))
        waits = (each.wait for each in events if isinstance(each, ev.NodeWaiting) and each.node == node.id)
        return next(filter(None, waits), None)

    def who_set(self, control: Callable[[Controls], object]) -> str:
        """When one of the controls took its present value, and by whose hand."""
        present, origin = control(self.state.workflow.controls), self.records[0]
        for record in reversed(self.records):
            if isinstance(record.event, ev.ControlsChanged | ev.WorkflowSubmitted):
                if control(record.event.controls) != present:
                    break
                origin = record
        by = "" if origin.actor == "kubernetes" else f" by {origin.actor}"
        return f"{self.ago(origin.at)}{by} (event {origin.seq})"

    def command(self, verb: str, *arguments: str) -> str:
        """One on this workflow, ready to paste."""
        workflow = self.state.workflow
        where = () if workflow.namespace == "default" else ("-n", workflow.namespace)
        return f"`{shlex.join(('tally', verb, *where, workflow.name, *arguments))}`"

    def ago(self, at: datetime) -> str:
        return f"{span(self.now - at)} ago"
