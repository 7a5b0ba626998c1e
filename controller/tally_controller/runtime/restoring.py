"""After etcd was lost or restored: finds the unfinished workflows that it lacks, and gives them objects
again."""

import msgspec

from tally_controller.engine.observed import Heading
from tally_controller.engine.recovery import vanished
from tally_controller.kube.api import PODS, WORKFLOWS, Cluster
from tally_controller.operations.remaking import RECOVERS, remade
from tally_ledger.commands import Recover
from tally_ledger.model import Gone, Node
from tally_ledger.state import State
from tally_schema.errors import TallyError


class Loss(msgspec.Struct, frozen=True):
    state: State
    interrupted: list[Node]
    """The steps whose pods are missing too, with no result on record."""
    stand_in: Heading | None
    """What now has the workflow's name."""


async def loss_of(cluster: Cluster, state: State) -> Loss | None:
    workflow = state.workflow
    if workflow.finished or workflow.given_up or workflow.gone is Gone.DELETED:
        return None
    found = await cluster.get(WORKFLOWS, workflow.namespace, workflow.name, Heading)
    if found is not None and found.metadata.uid in (workflow.object.uid, workflow.stream):
        return None  # if a restore has brought it back, the next sweep binds it again
    interrupted = []
    for node in (state.nodes[each] for each in state.unsettled):
        if node.pod is not None and node.pod.end is None:
            pod = await cluster.get(PODS, workflow.namespace, node.pod.name, Heading)
            interrupted += [node] if pod is None or node.pod.uid not in ("", pod.metadata.uid) else []
        elif vanished(node):
            interrupted.append(node)
    return Loss(state, interrupted, found)


async def recreate(cluster: Cluster, loss: Loss, *, rerun: bool) -> Recover:
    """Make the object, unless an earlier try did, and give the command that binds the stream to it."""
    workflow = loss.state.workflow
    made = loss.stand_in or await cluster.create(WORKFLOWS, workflow.namespace, remade(loss.state), Heading)
    if made.metadata.annotations.get(RECOVERS) != workflow.stream:
        raise TallyError("another Workflow has taken its name")
    missing = {node.id: node.pod.uid for node in loss.interrupted if node.pod}
    return Recover(uid=made.metadata.uid, missing_pods=missing, rerun=rerun)
