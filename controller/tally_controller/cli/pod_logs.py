"""Containers' logs, line by line."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field

from tally_controller.cli import following, picture
from tally_controller.cli.session import Session
from tally_controller.cli.terminal import log_line, say
from tally_controller.explain.nodes import is_within, matching, no_such_node
from tally_controller.kube.api import Cluster, Refused
from tally_controller.kube.lines import split_lines
from tally_ledger.model import Node, NodeType, Pod, Role
from tally_ledger.state import State

_MOST_STREAMS = 100


def lines_of(
    cluster: Cluster,
    namespace: str,
    pod: str,
    container: str,
    *,
    follow: bool = False,
    tail: int | None = None,
) -> AsyncGenerator[bytes, None]:
    return split_lines(cluster.log(namespace, pod, container, follow=follow, tail=tail))


def source_of(state: State, node: Node) -> tuple[Pod | None, str]:
    """The pod and the container that do a node's own work."""
    if node.plan.type is NodeType.CONTAINER:
        return state.nodes[node.plan.parent].pod, node.plan.call
    return node.pod, "main"


@dataclass
class LogPrinter:
    cluster: Cluster
    state: State
    wanted: str | None
    container: str | None
    """With none, each step's main container, or each member of its container set."""
    tail: int | None
    raw: bool
    read: int = 0
    unread: int = 0
    _tops: set[str] = field(default_factory=set)
    _begun: set[int] = field(default_factory=set)
    _streams: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_MOST_STREAMS))

    async def print_all(self) -> None:
        """One pod after another, in the order in which their nodes started."""
        for node in self._newly_started(self.state.nodes.values()):
            await self._print(node, follow=False)
        self._conclude()

    async def follow(self, session: Session) -> None:
        """Each pod's lines as they come, taking up new pods as they start."""
        tasks: set[asyncio.Task[None]] = set()
        nodes: Iterable[Node] = self.state.nodes.values()
        if self.wanted is not None and not (
            matching(self.state, self.wanted) or self.state.workflow.finished
        ):
            say(f"There is no node {self.wanted!r} yet: waiting for it.")
        try:
            async for entries in following.follow(session, self.state):
                nodes = [*nodes, *(entry.node for entry in entries if entry.node)]
                for node in self._newly_started(nodes):
                    if node.finished:
                        await self._print(node, follow=False)
                    else:
                        tasks.add(asyncio.create_task(self._print(node, follow=True)))
                nodes = ()
                for task in [each for each in tasks if each.done()]:
                    tasks.remove(task)
                    task.result()
                chosen_are_done = self._tops and all(top not in self.state.unsettled for top in self._tops)
                if following.is_over(self.state) or chosen_are_done:
                    break
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        self._conclude()

    def _newly_started(self, nodes: Iterable[Node]) -> list[Node]:
        if self.wanted is not None and nodes:
            self._tops = {node.id for node in matching(self.state, self.wanted)}
        found = []
        for node in self._at_work(nodes):
            pod, _ = source_of(self.state, node)
            # One that failed in an init container never started, and that container has a log.
            has_run = pod and (pod.start or (pod.uid and node.finished))
            if has_run and node.seq not in self._begun and self._chosen(node):
                self._begun.add(node.seq)  # unlike its id, this is not used again by a retry
                found.append(node)
        return found

    def _at_work(self, nodes: Iterable[Node]) -> Iterator[Node]:
        """Those that a retry has left, as they now are, with a container set's members in its place."""
        for node in filter(None, (self.state.nodes.get(each.id) for each in nodes)):
            members = self.state.members(node.id) if node.pod else []
            yield from [self.state.nodes[each] for each in members] or [node]

    def _chosen(self, node: Node) -> bool:
        if self.container and node.plan.type is NodeType.CONTAINER:
            # One member stands for the pod: the one that is named, or else the first.
            members = [self.state.nodes[each] for each in self.state.members(node.plan.parent)]
            if next((each for each in members if each.plan.call == self.container), members[0]).id != node.id:
                return False
        if self.wanted is None:
            return node.plan.role is not Role.CLEANUP
        return is_within(self.state, node, self._tops)

    async def _print(self, node: Node, *, follow: bool) -> None:
        pod, own = source_of(self.state, node)
        assert pod is not None
        namespace, container = self.state.workflow.namespace, self.container or own
        label = f"{pod.name}/{container}" if node.plan.type is NodeType.CONTAINER else pod.name
        if self.state.workflow.gone:
            # Its pods went with it, and a later workflow of the same name has pods of the same names.
            return self._missed(label, f"its workflow was deleted{self._archive(node, container)}")
        lines = lines_of(self.cluster, namespace, pod.name, container, follow=follow, tail=self.tail)
        try:
            async with self._streams, aclosing(lines):
                async for line in lines:
                    if self.raw:
                        sys.stdout.buffer.write(line + b"\n")
                        sys.stdout.buffer.flush()
                    else:
                        print(f"{label}: {log_line(line)}", flush=follow)
        except Refused as refused:
            deleted = f"the pod has been deleted{self._archive(node, container)}"
            return self._missed(label, deleted if refused.status == 404 else str(refused))
        self.read += 1

    def _archive(self, node: Node, container: str) -> str:
        step = self.state.nodes.get(node.plan.parent, node) if node.plan.type is NodeType.CONTAINER else node
        log = step.outputs.artifacts.get(f"{container}-logs") if step.outputs else None
        return f", but it was archived as {picture.whereabouts(log)}" if log and not log.deleted else ""

    def _missed(self, pod: str, reason: str) -> None:
        self.unread += 1
        say(f"There is no log of {pod}: {reason}")

    def _conclude(self) -> None:
        if self.wanted is not None and not self._tops:
            raise no_such_node(self.state, self.wanted)
        if not self._begun:
            name = self.state.workflow.name
            say(f"No pod of {self.wanted or name} has started. `tally why {name}` says why.")
