"""One call of `decide`: the events that it has emitted so far, already folded into the state."""

from collections.abc import Mapping
from datetime import datetime

from tally_controller.engine.program import Blueprint
from tally_controller.engine.run import Environment, Run
from tally_controller.lang.limits import Meter
from tally_ledger import events as ev
from tally_ledger import fold
from tally_ledger.model import Claim, ClaimStage, Node, NodeType, Outputs, Phase, Wait
from tally_ledger.store import Answer

CONTROLLER = "controller"
KUBERNETES = "kubernetes"

MESSAGE_LIMIT = 2000


class Draining(Exception):
    """A Steps or DAG node would end, and its daemons must stop first. It is advanced again when they have."""


class Turn:
    def __init__(
        self, run: Run, now: datetime, environment: Environment, node_types: Mapping[str, NodeType]
    ) -> None:
        self.run = run
        self.state = run.state
        # A stream's times never go back, even across replicas whose clocks differ.
        self.now = max(now, run.state.workflow.updated_at)
        self.environment = environment
        self.node_types = node_types
        self.entries: list[fold.Entry] = []
        self.answers: list[Answer] = []
        self.cause: int | None = None
        self.meter = Meter()

    def emit(self, event: ev.Event, actor: str = CONTROLLER) -> int:
        seq = self.state.workflow.seq + 1
        record = ev.Record(seq=seq, at=self.now, actor=actor, cause=self.cause, event=event)
        self.entries.append(fold.apply(self.state, record))
        return seq

    def blueprint(self, node: Node) -> Blueprint:
        assert node.plan.template is not None
        return self.run.program.blueprint(node.plan.template)

    def wait(self, node: str, wait: Wait | None, actor: str = CONTROLLER) -> None:
        """Record why a node stands still, unless that is on record."""
        if self.state.nodes[node].wait != wait:
            self.emit(ev.NodeWaiting(node=node, wait=wait), actor)

    def passed(self, node: str, at: datetime) -> bool:
        """Whether the time has come. If not, the node is woken when it does."""
        if at > self.now:
            self.run.wake_at(node, at)
        return at <= self.now

    def again(self, node: str) -> None:
        """The node has more to do."""
        self.run.wake(node, self.cause)

    def finish(
        self,
        node: Node,
        phase: Phase,
        message: str = "",
        outputs: Outputs | None = None,
        actor: str = CONTROLLER,
    ) -> None:
        if self.state.daemons.get(node.id):
            raise Draining
        seq = self.emit(
            ev.NodeFinished(node=node.id, phase=phase, message=clip(message), outputs=outputs), actor
        )
        self.release(self.state.nodes[node.id].claim)
        self.run.loosened[node.plan.boundary] = self.run.loosened[""] = seq
        if node.plan.hooked:
            self.run.wake(node.id, seq)
        else:
            self.settle(node, seq)

    def settle(self, node: Node, seq: int) -> None:
        self.run.forget(node.id)
        if node.daemoned:
            self.run.wake(node.plan.boundary, seq)
        self.run.wake(node.plan.parent, seq)

    def release(self, claim: Claim | None) -> None:
        """Give its locks back, or leave the queue for them."""
        if claim is not None and claim.stage is not ClaimStage.RELEASED:
            self.emit(ev.LocksReleased(holder=claim.holder))

    def abandon(self, node: Node, phase: Phase, message: str) -> None:
        """Close a node that has nothing at work, without running its hooks."""
        for daemon in list(self.state.daemons.get(node.id, ())):
            self.abandon(self.state.nodes[daemon], phase, message)
        if not self.state.nodes[node.id].finished:
            self.finish(node, phase, message)
        if not self.state.nodes[node.id].closed:
            self.settle(node, self.emit(ev.HooksFinished(node=node.id)))


def clip(message: str) -> str:
    """A message as it can be stored and shown: bounded, and valid Unicode with no NUL."""
    if len(message) > MESSAGE_LIMIT:
        message = message[: MESSAGE_LIMIT - 3] + "..."
    return message.encode(errors="replace").decode().replace("\0", "\ufffd")


def gist(message: str) -> str:
    """A quota's refusal says how much is in use, and a change in that is not worth an event."""
    return "".join(character for character in message if not character.isdigit())
