"""Tells whether a workflow that was loaded is the one that its object knows.

After the database was restored to an earlier point, a loaded workflow could repeat a step, and soon pass the
event that its object names. So before it first creates a pod, its object is compared with what was loaded.
"""

from tally_controller.engine import effects as fx
from tally_controller.engine import inputs, names
from tally_controller.engine.observed import Heading
from tally_controller.kube.api import WORKFLOWS, Cluster
from tally_controller.runtime.actions import Owner, Result


class Voucher:
    def __init__(self) -> None:
        self._loaded_at: int | None = None
        """The last event as it was loaded, until the object has been seen to know of no later one."""
        self._written: set[int] = set()

    def doubt(self, seq: int) -> None:
        self._loaded_at = seq

    async def before(self, cluster: Cluster, owner: Owner, effect: fx.Effect) -> inputs.LedgerBehind | None:
        if self._loaded_at is not None and isinstance(effect, fx.WriteStatus):
            self._written.add(effect.seq)
        if self._loaded_at is None or not isinstance(effect, fx.CreatePod):
            return None
        found = await cluster.get(WORKFLOWS, owner.namespace, owner.name, Heading)
        return self._compare(found, owner) if found else None

    def after(self, result: Result, owner: Owner) -> Result:
        if isinstance(result, inputs.StatusAccepted):  # so nobody wrote since the version that was loaded
            self._loaded_at = None
        if isinstance(result, inputs.WorkflowSeen) and not result.object.metadata.deletion_timestamp:
            return self._compare(result.object, owner) or result
        return result

    def _compare(self, found: Heading, owner: Owner) -> inputs.LedgerBehind | None:
        origin, loaded_at = names.Origin.of(found.metadata.annotations), self._loaded_at
        ours = origin is not None and origin.stream == owner.stream and found.metadata.uid == owner.uid
        if (
            origin
            and ours
            and loaded_at is not None
            and loaded_at < origin.seq
            and origin.seq not in self._written
        ):
            return inputs.LedgerBehind(
                f"The Workflow object was written at event {origin.seq}, "
                f"and the ledger ended at event {loaded_at}"
            )
        self._loaded_at = None
        return None
