"""How each type of node moves on. An `advance` may be called at any time, and does only what is due."""

from collections.abc import Callable

import msgspec

from tally_controller.engine.kinds import artifact_gc, containers, dag, pod, retry, steps, suspend
from tally_controller.engine.turn import Turn
from tally_ledger.model import Node, NodeType


class Kind(msgspec.Struct, frozen=True):
    advance: Callable[[Turn, Node], None]
    templates: tuple[str, ...] = ()
    """The kinds of template that run as this type of node."""


KINDS = {
    NodeType.POD: Kind(pod.advance, ("container", "script", "containerSet", "resource", "data")),
    NodeType.HTTP: Kind(pod.advance, ("http",)),
    NodeType.CONTAINER: Kind(containers.advance),
    NodeType.ARTIFACT_GC: Kind(artifact_gc.advance),
    NodeType.STEPS: Kind(steps.advance, ("steps",)),
    NodeType.STEP_GROUP: Kind(steps.advance_group),
    NodeType.DAG: Kind(dag.advance, ("dag",)),
    NodeType.TASK_GROUP: Kind(dag.advance_group),
    NodeType.RETRY: Kind(retry.advance),
    NodeType.SUSPEND: Kind(suspend.advance, ("suspend",)),
}

NODE_TYPES = {template: node_type for node_type, kind in KINDS.items() for template in kind.templates}
