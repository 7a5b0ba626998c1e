"""A story in which etcd is restored, so that what had ended or gone is back under its old UID."""

import asyncio

from tally_controller.engine.names import BOUND
from tally_controller.operations.remaking import RECOVERS
from tests.simulation.scenario import STORM_SECONDS, Scenario


def _unbound(workflow):
    annotations = workflow["metadata"].get("annotations", {})
    return RECOVERS in annotations and BOUND not in annotations


class Restoration(Scenario):
    _backup = None

    async def _story(self):
        loop = asyncio.get_running_loop()
        taken, restored = sorted(self.chance.uniform(0, STORM_SECONDS) for _ in range(2))
        loop.call_later(taken, self._back_up)
        if self.chance.random() < 0.3:
            loop.call_later(self.chance.uniform(taken, restored), self._etcd_is_lost)
        loop.call_later(restored, self._restore)
        await super()._story()

    def _spec(self):
        spec = super()._spec()
        if self.chance.random() < 0.3:
            spec["ttlStrategy"] = {"secondsAfterCompletion": self.chance.randint(0, 3)}
        return spec

    def _back_up(self):
        if any(map(_unbound, self.cluster.workflows())):  # a limit that docs/guarantees.md states
            return
        self._backup = self.cluster.backup()

    def _restore(self):
        if self._backup is None:
            return
        replaced = self.cluster.pods()
        self.cluster.restore(self._backup, keep_counting=self.chance.random() < 0.5)
        self.checkers.tampered.update(pod["metadata"]["uid"] for pod in replaced + self.cluster.pods())
        self.node.take_stock()
