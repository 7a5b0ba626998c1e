"""A workflow's rows in memory, with the indexes that keep each decision's cost constant."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime

from tally_ledger.model import (
    ARTIFACT_FINALIZER,
    STEP_PODS,
    UNSUCCESSFUL,
    Expiry,
    Fact,
    FactKind,
    Gate,
    Gone,
    Node,
    NodeType,
    Phase,
    Role,
    Subject,
    Workflow,
)

_AWAITED = frozenset({Role.MEMBER, Role.ATTEMPT})


class State:
    """Only `workflow`, `nodes` and `facts` are stored. The rest is derived from them, row by row."""

    def __init__(self, workflow: Workflow, nodes: Iterable[Node] = (), facts: Iterable[Fact] = ()) -> None:
        self.workflow = workflow
        self._index(nodes, facts)

    def reindex(self) -> None:
        """The indexes only grow, so they are derived again when a retry takes nodes away."""
        self._index(self.nodes.values(), self.facts.values())

    def _index(self, nodes: Iterable[Node], facts: Iterable[Fact]) -> None:
        self.nodes: dict[str, Node] = {}
        self.facts: dict[Subject, Fact] = {}

        self.ids: dict[str, str] = {}
        """Node id by full name."""
        self._members: defaultdict[str, list[str]] = defaultdict(list)
        self._settled: defaultdict[str, list[str]] = defaultdict(list)
        self._texts: defaultdict[FactKind, dict[str, str]] = defaultdict(dict)
        self._deletions: list[tuple[datetime, str]] = []
        # Dicts with no values serve as sets that keep their order, so that decisions repeat exactly.
        self.unsettled: dict[str, None] = {}
        """The nodes that are not closed: daemons too, though nothing waits for them."""
        self.daemons: defaultdict[str, dict[str, None]] = defaultdict(dict)
        """By boundary: those that became ready and are not closed."""
        self.expiring: dict[Expiry, dict[str, None]] = {each: {} for each in Expiry}
        """The nodes that wrote artifacts which are still to be deleted."""
        self.unsuccessful: dict[str, None] = {}
        self.suspended: dict[str, None] = {}
        self.unreleased: dict[str, None] = {}
        self.active: Counter[str] = Counter()
        """By boundary: the nodes that count against its template's `parallelism`."""
        self.failures: Counter[str] = Counter()
        """By boundary: the steps or tasks that failed for good."""
        self.broken_hooks: dict[str, str] = {}
        """By boundary: the first hook of its steps or tasks that could not start."""
        self.deepest_error = {False: 0, True: 0}
        """The depth of the deepest node that could not start, outside exit handlers and inside them."""
        self.characters = 0
        """Of the nodes' names, inputs and outputs, and of the loops' items."""
        self.active_pods = 0
        self.uncreated_pods = 0
        self.done = 0
        self.total = 0

        for node in sorted(nodes, key=lambda node: node.seq):
            if not node.superseded:
                self.put_node(node)
        for fact in facts:
            if not fact.retracted:
                self.put_fact(fact)

    def named(self, name: str) -> Node | None:
        node_id = self.ids.get(name)
        return None if node_id is None else self.nodes[node_id]

    def members(self, parent: str) -> list[str]:
        """A node's steps, tasks, items or attempts, in the order in which they started."""
        return self._members.get(parent, [])

    def settled(self, parent: str) -> list[str]:
        """The members that have settled. It only grows, so a reader can keep its place in it."""
        return self._settled.get(parent, [])

    def awaits_members(self, parent: str) -> bool:
        return len(self.settled(parent)) < len(self.members(parent))

    def texts(self, kind: FactKind) -> dict[str, str]:
        """The parameters, annotations or outputs, by name."""
        return self._texts.get(kind, {})

    @property
    def spec(self) -> str:
        """The JSON of the spec that runs."""
        return self.texts(FactKind.SPEC).get("") or self.texts(FactKind.MANIFEST)[""]

    @property
    def progress(self) -> str:
        return f"{self.done}/{self.total}"

    @property
    def live(self) -> bool:
        """Whether there is work left that a restart must pick up at once."""
        workflow = self.workflow
        if workflow.imported:
            return False
        if not workflow.finished:  # a queued one is woken by the arbiter's mail
            return not (workflow.queued and workflow.published and not workflow.gone)
        if self.tidying or workflow.strays or workflow.rerun:
            return True
        if workflow.gone is Gone.DELETED:
            return ARTIFACT_FINALIZER in workflow.object.finalizers
        return not (workflow.gone or workflow.shown_finished)

    @property
    def expired(self) -> list[Expiry]:
        """The kinds of artifact that are due to be deleted, and of which there are any."""
        due = {Expiry.COMPLETION: True, Expiry.DELETION: self.workflow.gone is Gone.DELETED}
        return [each for each in Expiry if self.workflow.finished and due[each] and self.expiring[each]]

    @property
    def tidying(self) -> bool:
        """Whether a finished workflow still has pods, objects or artifacts to clear away."""
        discarded = any(each.discarded for each in self.workflow.belongings.values())
        return bool(self.unsettled or self.unreleased or discarded or self.expired)

    @property
    def wake_at(self) -> datetime | None:
        """When the next pod, or the object itself, is due to be deleted."""
        while self._deletions and (pod := self.nodes[self._deletions[0][1]].pod) and pod.deleted:
            heapq.heappop(self._deletions)
        times = [self._deletions[0][0]] if self._deletions else []
        if self.workflow.expires_at and not self.workflow.gone:
            times.append(self.workflow.expires_at)
        return min(times, default=None)

    def put_fact(self, fact: Fact) -> None:
        if fact.subject.kind is FactKind.LOOP and fact.subject not in self.facts:
            self.characters += len(fact.value or "")
        self.facts[fact.subject] = fact
        if fact.value is not None and not fact.subject.detail:
            self._texts[fact.subject.kind][fact.subject.name] = fact.value

    def put_node(self, node: Node) -> None:
        plan = node.plan
        old = self.nodes.get(plan.id)
        self.nodes[plan.id] = node
        if old is None:
            self.ids[plan.name] = plan.id
            self.characters += len(plan.name) + sum(map(len, plan.inputs.values()))
            if plan.role in _AWAITED:
                self._members[plan.parent].append(plan.id)
        else:
            self._count(old, -1)
        self._count(node, +1)
        if node.finished and not (old and old.finished):
            self._note_end(node)

        if node.settled and plan.role in _AWAITED and not (old and old.settled):
            self._settled[plan.parent].append(plan.id)
        pod = node.pod
        if pod and pod.delete_at and not (old and old.pod and old.pod.delete_at):
            heapq.heappush(self._deletions, (pod.delete_at, plan.id))
        _keep(self.unsettled, plan.id, not node.closed)
        if node.daemoned:
            _keep(self.daemons[plan.boundary], plan.id, not node.closed)
        if pod and node.outputs and node.outputs.artifacts:
            for expiry, writers in self.expiring.items():
                _keep(writers, plan.id, any(each.gc is expiry for each in node.outputs.artifacts.values()))
        _keep(self.unsuccessful, plan.id, node.phase in UNSUCCESSFUL)
        _keep(self.suspended, plan.id, plan.type is NodeType.SUSPEND and not (node.finished or node.gate))
        _keep(self.unreleased, plan.id, pod is not None and not pod.released)

    def _note_end(self, node: Node) -> None:
        plan = node.plan
        if node.outputs:
            self.characters += len(node.outputs.result or "") + sum(
                map(len, node.outputs.parameters.values())
            )
        if plan.type is NodeType.SKIPPED and node.phase is Phase.ERROR:
            self.deepest_error[plan.exiting] = max(self.deepest_error[plan.exiting], plan.depth)
            if plan.role not in _AWAITED:
                self.broken_hooks.setdefault(plan.boundary, plan.id)

    def _count(self, node: Node, sign: int) -> None:
        plan = node.plan
        done, total = node.share
        self.done += sign * done
        self.total += sign * total
        if node.finished:
            if node.phase in UNSUCCESSFUL and plan.role is Role.MEMBER:
                self.failures[plan.boundary] += sign
        elif not node.daemoned and node.gate is not Gate.REOPENED:
            self.active[plan.boundary] += sign * plan.takes_slot
            # One that waits for a lock must not keep the lock's holder from its pods.
            if plan.type in STEP_PODS and node.gate is None:
                self.active_pods += sign
                self.uncreated_pods += sign * (node.pod is None or not node.pod.uid)


def _keep(index: dict[str, None], key: str, belongs: bool) -> None:
    if belongs:
        index[key] = None
    else:
        index.pop(key, None)
