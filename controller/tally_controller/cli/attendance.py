"""Stays with a submitted workflow until it ends, and then says what went wrong, if anything did."""

import asyncio
import sys
from collections import deque
from contextlib import aclosing, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TextIO

from tally_controller.cli import picture
from tally_controller.cli.following import follow, is_over, picked_up
from tally_controller.cli.pod_logs import lines_of, source_of
from tally_controller.cli.progress import progress
from tally_controller.cli.session import Session
from tally_controller.cli.terminal import log_line, say, show, show_data, styled
from tally_controller.cli.venues import Venue
from tally_controller.engine.observed import Heading
from tally_controller.engine.view import argo_workflow
from tally_controller.explain.words import blames_a_child, counted, shortened
from tally_controller.kube.api import WORKFLOWS, Cluster, Refused, Unanswered
from tally_ledger.fold import Entry
from tally_ledger.model import FactKind, Node, Phase, Role, WaitKind
from tally_ledger.state import State

_OFFLINE = "the sandbox is offline"
_OWN_DEADLINE_GRACE = timedelta(seconds=60)
_PUBLICATION_SECONDS = 5
_FAILURES_SHOWN = 5
_LOG_LINES = 10
_LOG_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class Attendance:
    venue: Venue
    session: Session
    cluster: Cluster
    output: str | None
    """With one, the result goes to standard output and all else to standard error."""
    watch: bool = True

    async def attend(self, name: str, uid: str) -> int:
        """Gives the command's exit code."""
        return await self.stay_with(await picked_up(self.session, name, uid))

    async def stay_with(self, state: State) -> int:
        """Tells only what happens after this state."""
        stream = sys.stderr if self.output else sys.stdout
        with progress(state, stream) if self.watch else nullcontext(lambda _: None) as display:
            vigil = _Vigil(self, state)
            async for entries in follow(self.session, state, patient=not self.venue.temporary):
                display(entries)
                if is_over(state):
                    break
                await vigil.notice(entries)
        await self._published(state)
        if not self.watch:
            show([picture.headline(state, datetime.now(UTC))], stream)
        outputs = state.texts(FactKind.OUTPUT)
        show((f"Output {name}={shortened(value, 200)}" for name, value in outputs.items()), stream)
        if state.workflow.phase is not Phase.SUCCEEDED:
            await self._report_failure(state, stream)
            if images := vigil.missing_images():
                say(f"The sandbox is offline and does not have {', '.join(images)}: {self.venue.way_online}.")
        show(picture.simulation_notice(state), sys.stderr)
        if self.output == "name":
            show([state.workflow.name])
        elif self.output:
            show_data(argo_workflow(state), self.output)
        return 0 if state.workflow.phase is Phase.SUCCEEDED else 1

    async def _published(self, state: State) -> None:
        """So that kubectl, in a script's next line, sees the same phase."""
        if self.venue.temporary or not state.workflow.finished:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_PUBLICATION_SECONDS):
                async for _ in follow(self.session, state):
                    workflow = state.workflow
                    if workflow.gone or (workflow.published and workflow.published.phase is workflow.phase):
                        return

    async def _report_failure(self, state: State, stream: TextIO) -> None:
        workflow, failed = state.workflow, _failed_steps(state)
        if workflow.held:
            show(["", styled(f"The workflow is held: {workflow.held}", "red")], stream)
        elif not workflow.finished and workflow.gone:
            show(["", styled("The Workflow object is missing: see `tally recover`.", "red")], stream)
        # A message that names a child by its id, or repeats a step's, adds nothing to what follows.
        message = "" if blames_a_child(workflow.message) else workflow.message
        if message and all(node.message != message for node in failed):
            show(["", styled(message, "red")], stream)
        for node in failed[:_FAILURES_SHOWN]:
            mark = picture.MARKS[node.phase][0]
            show(["", styled(f"{mark} {node.plan.display_name}: {node.message}", "red")], stream)
            show([f"  │ {line}" for line in await self._tail(state, node)], stream)
        if (rest := len(failed) - _FAILURES_SHOWN) > 0:
            show(["", f"… and {counted(rest, 'more failed step')}"], stream)

    async def _tail(self, state: State, node: Node) -> list[str]:
        namespace, (pod, container) = state.workflow.namespace, source_of(state, node)
        if pod is None or pod.start is None:
            return []
        last: deque[bytes] = deque(maxlen=_LOG_LINES)
        try:
            async with (
                asyncio.timeout(_LOG_SECONDS),
                aclosing(lines_of(self.cluster, namespace, pod.name, container, tail=_LOG_LINES)) as lines,
            ):
                async for line in lines:
                    last.append(line)
        except (Refused, Unanswered, TimeoutError) as error:
            return [f"(its log cannot be read: {str(error) or 'no answer'})"]
        return [shortened(log_line(line), 500) for line in last]


class _Vigil:
    """Looks out for the waits that would never end if nobody spoke up."""

    def __init__(self, attendance: Attendance, state: State) -> None:
        self._attendance, self._state = attendance, state
        self._imageless: dict[str, datetime] = {}
        """Since when, by node."""
        self._terminated = self._told = False

    async def notice(self, entries: list[Entry]) -> None:
        for node, at in ((each.node, each.record.at) for each in entries if each.node):
            if node.wait and node.wait.kind is WaitKind.STARTING and _OFFLINE in node.wait.message:
                self._imageless.setdefault(node.id, at)
            elif node.superseded:
                self._imageless.pop(node.id, None)
        workflow = self._state.workflow
        waits = (self._state.nodes[each].wait for each in self._state.suspended)
        if not self._told and (
            workflow.controls.suspend or any(wait and wait.kind is WaitKind.PERSON for wait in waits)
        ):
            self._told = True
            command = f"tally resume -n {workflow.namespace} {workflow.name}"
            say(f"It is suspended. To go on, in another shell: {self._attendance.venue.way_in}{command}")
        if (
            self._attendance.venue.way_online
            and not self._terminated
            and any(map(self._hopeless, self._imageless))
        ):
            self._terminated = True
            patch = {"metadata": {"uid": workflow.object.uid}, "spec": {"shutdown": "Terminate"}}
            await self._attendance.cluster.patch(WORKFLOWS, workflow.namespace, workflow.name, patch, Heading)

    def missing_images(self) -> list[str]:
        """Those that could not be pulled, and those whose entrypoint could not be looked up."""
        if not self._attendance.venue.way_online:
            return []
        pods = (self._state.nodes[each].pod for each in self._imageless if each in self._state.nodes)
        facts = self._state.facts.values()
        unknown = {fact.subject.name for fact in facts if fact.subject.kind is FactKind.IMAGE and fact.error}
        return sorted({pod.image for pod in pods if pod and not pod.start} | unknown)

    def _hopeless(self, node_id: str) -> bool:
        node, state = self._state.nodes[node_id], self._state
        if node.finished or node.pod is None or node.pod.start:
            return False
        # A manifest that limits the wait itself gets a little time to show what it does next.
        limited = node.pod.deadline or state.workflow.controls.active_deadline_seconds
        if limited or '"pendingTimeout"' in state.spec:
            return datetime.now(UTC) - self._imageless[node_id] > _OWN_DEADLINE_GRACE
        return True


def _failed_steps(state: State) -> list[Node]:
    """Those with a failure of their own, the earliest first. Of a step's attempts, only the last counts."""

    def counts(node: Node) -> bool:
        if node.plan.role is Role.ATTEMPT:
            return state.members(node.plan.parent)[-1] == node.id
        return node.plan.role is not Role.CLEANUP

    failed = (state.nodes[each] for each in state.unsuccessful)
    return [
        node
        for node in failed
        if counts(node) and not any(each in state.unsuccessful for each in state.members(node.id))
    ]
