"""What a replica cannot load must not hold up what it has."""

import asyncio

from tally_controller.kube.api import WORKFLOWS
from tally_ledger.store import Damaged, Unavailable, Unloaded
from tests.simulation.replica import Replica
from tests.simulation.scenario import Scenario
from tests.support.manifests import shell, spec


class Script(Scenario):
    def __init__(self, script):
        super().__init__(1, crash_at=-1)
        self._script = script

    async def _story(self):
        await self._script(self)
        for replica in self._replicas:
            replica.kill()

    async def join(self):
        self._replicas.append(Replica(self, f"r{len(self._replicas)}"))
        await asyncio.sleep(10)
        return self._replicas[-1]

    def submit(self, name):
        body = {"kind": "Workflow", "metadata": {"name": name}, "spec": spec(shell("work"))}
        self.cluster.insert(WORKFLOWS, "a", body)


def test_a_replica_that_hands_shards_over_and_cannot_load_others_still_watches_its_own():
    async def script(story):
        first, second, kept = [await story.join() for _ in range(3)]

        async def refuse(shards):
            raise Unavailable("the schema is newer")

        story.store.load_live = refuse
        first.terminate()
        second.terminate()
        await asyncio.sleep(10)
        await story.join()
        loaded = kept.controller.fleet.epochs.keys()
        assert 0 < len(loaded) < sum(owner.name == kept.name for owner in story.store.owners)

        for index in range(40):
            story.submit(f"wf{index}")
        await asyncio.sleep(100)
        assert story.store.streams
        assert all(rows.workflow.finished for rows in story.store.streams.values())

    Script(script).run()


def test_a_damaged_workflow_does_not_delay_a_shutdown():
    async def script(story):
        damage, tries = Damaged("stream", "a test"), []

        async def load_live(shards):
            return [Unloaded(0, damage)]

        async def load(stream, **_):
            tries.append(stream)
            raise damage

        story.store.load_live, story.store.load = load_live, load
        replica = await story.join()
        assert len(tries) > 1
        replica.terminate()
        await asyncio.wait([replica.task], timeout=1)
        assert replica.task.done()

    Script(script).run()
