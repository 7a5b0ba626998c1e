"""Restores of etcd, each in one fixed order and with no other fault."""

import asyncio

from tally_controller.kube.api import WORKFLOWS
from tally_ledger.model import ARTIFACT_FINALIZER
from tests.simulation.replica import Replica
from tests.simulation.scenario import Scenario
from tests.support.manifests import shell, spec

SWEEPS = 100
"""Seconds in which several sweeps pass."""


class Script(Scenario):
    """Pods run until `let_go`."""

    def __init__(self, script):
        super().__init__(1, crash_at=-1)
        self._script, self._end = script, self.node._end
        self.node._end = lambda pod, exit_code: exit_code is not None and self._end(pod, exit_code)

    async def _story(self):
        replica = Replica(self, "r0")
        await self._script(self)
        self.checkers.at_rest()
        replica.kill()

    async def submit(self, name, template, **metadata):
        body = {"kind": "Workflow", "metadata": {"name": name, **metadata}, "spec": spec(template)}
        self.cluster.insert(WORKFLOWS, "a", body)
        await asyncio.sleep(5)

    async def let_go(self):
        self.node._end = self._end
        for pod in self.cluster.pods():
            self._end(pod, None)
        await asyncio.sleep(SWEEPS)

    async def lose_and_restore(self, backup):
        self.checkers.tampered.update(pod["metadata"]["uid"] for pod in self.cluster.pods())
        self.cluster.lose_everything(keep_counting=True)
        await asyncio.sleep(SWEEPS)
        assert all(rows.workflow.gone for rows in self.store.streams.values())
        self.cluster.restore(backup, keep_counting=True)
        await asyncio.sleep(SWEEPS)


def test_a_pod_that_is_back_with_its_workflow_keeps_its_lock_and_gives_its_result():
    async def script(story):
        guarded = shell("work", synchronization={"mutexes": [{"name": "m"}]})
        await story.submit("first", guarded)
        await story.submit("second", guarded)
        await story.lose_and_restore(story.cluster.backup())
        assert [pod["metadata"]["name"] for pod in story.cluster.pods()] == ["first"]
        story.checkers.tampered.clear()
        await story.let_go()
        assert len(story.node.undisturbed) == 2

    Script(script).run()


def test_a_pod_that_is_not_back_with_its_workflow_ends_in_error():
    async def script(story):
        await story.submit("first", shell("work"))
        version, objects = story.cluster.backup()
        await story.lose_and_restore((version, {WORKFLOWS: objects[WORKFLOWS]}))
        (status,) = (each["status"] for each in story.cluster.workflows())
        assert (status["phase"], status["message"]) == ("Error", "pod deleted")

    Script(script).run()


def test_a_workflow_that_is_back_in_the_middle_of_its_deletion_loses_our_finalizer_again():
    async def script(story):
        await story.submit(
            "first", shell("work"), finalizers=[ARTIFACT_FINALIZER], labels={ARTIFACT_FINALIZER: "true"}
        )
        await story.let_go()
        story.cluster.remove(WORKFLOWS, *story.cluster.workflows())
        backup = story.cluster.backup()
        await asyncio.sleep(SWEEPS)
        assert not story.cluster.workflows()
        story.cluster.restore(backup, keep_counting=True)
        assert story.cluster.workflows()
        await asyncio.sleep(SWEEPS)
        assert not story.cluster.workflows()

    Script(script).run()
