"""The arbiter's loop and its reading of ConfigMaps, on virtual time."""

import asyncio
from types import SimpleNamespace

import pytest

from tally_controller.kube.api import CONFIG_MAPS, Refused, Unanswered
from tally_controller.runtime.arbiter import arbitrate
from tests.simulation import clock
from tests.simulation.cluster import MemoryCluster
from tests.simulation.ledger import MemoryLeases, MemoryStore
from tests.support.claimants import Contest

POOL = "ns/ConfigMap/limits/pool"


class Stage(MemoryCluster):
    """An arbiter at work, and the cluster that it reads. `trouble` is awaited before each read."""

    async def open(self):
        store = MemoryStore()
        self.contest = Contest(store, store.queues, (await MemoryLeases(store, "only", 60).renew())[0])
        self.reads, self.changed = 0, asyncio.Event()
        services = SimpleNamespace(
            cluster=self, claims_changed=self.changed, mail_posted=asyncio.Event(), environment=self.contest
        )
        self.arbiter = asyncio.create_task(arbitrate(store.queues, services))
        return self

    async def trouble(self):
        pass

    async def get(self, *arguments):
        self.reads += 1
        await self.trouble()
        return await super().get(*arguments)

    def configure(self, data):
        old = self.find(CONFIG_MAPS, "ns", "limits")
        self.write(
            CONFIG_MAPS, old, data and {"metadata": {"namespace": "ns", "name": "limits"}, "data": data}
        )

    async def ask(self, name, lock=POOL):
        claimant = await self.contest.workflow(name).ask(lock)
        self.changed.set()
        return claimant

    async def granted_within(self, seconds):
        await asyncio.sleep(seconds)
        assert not self.arbiter.done()
        return await self.contest.deliver()


def staged(story):
    async def play():
        await story(await Stage().open())

    clock.run(play())


def test_a_release_is_answered_at_once_and_an_edit_within_seconds():
    async def story(stage):
        stage.configure({"pool": "1"})
        first, *_ = [await stage.ask(name) for name in "abc"]
        assert await stage.granted_within(0.01) == ["a"]
        await first.release()
        stage.changed.set()
        assert await stage.granted_within(0.01) == ["b"]
        stage.configure({"pool": "2"})
        assert await stage.granted_within(3.1) == ["c"]

        reads = stage.reads
        stage.configure({"pool": "9"})
        await asyncio.sleep(60)
        assert stage.reads == reads, "nobody waits"

    staged(story)


def test_a_limit_from_long_ago_grants_nothing():
    async def story(stage):
        stage.configure({"pool": "2"})
        await stage.ask("a")
        assert await stage.granted_within(6) == ["a"]
        stage.configure({"pool": "1"})
        await stage.ask("b")
        assert await stage.granted_within(10) == []

    staged(story)


def test_a_read_that_hangs_or_fails_holds_up_only_its_own_lock():
    async def story(stage):
        async def hang():
            await asyncio.sleep(30)
            stage.trouble = fail
            raise Unanswered("timed out")

        async def fail():
            del stage.trouble
            raise Refused(503, "try again later")

        stage.configure({"pool": "1"})
        stage.trouble = hang
        await stage.ask("patient")
        await stage.ask("other", "ns/Mutex/m")
        assert await stage.granted_within(0.01) == ["other"]
        assert (await stage.granted_within(40), stage.contest.denials) == (["patient"], {})

    staged(story)


def test_a_config_map_that_is_replaced_denies_nobody():
    async def story(stage):
        await stage.ask("early")
        await asyncio.sleep(0.5)
        stage.configure({"pool": "1"})
        assert await stage.granted_within(1) == ["early"]

    staged(story)


@pytest.mark.parametrize(
    ("lock", "data", "cause"),
    [
        (POOL, None, '"limits" in namespace "ns" does not exist'),
        (POOL, {"other": "1"}, 'does not have the key "pool"'),
        *((POOL, {"pool": bad}, "must have a whole number") for bad in ("hunter2", "-1", "", "9" * 10)),
        ("ns/ConfigMap/../pool", None, "not a valid name"),
    ],
)
def test_a_limit_that_cannot_be_had_is_denied_with_the_cause(lock, data, cause):
    async def story(stage):
        if data:
            stage.configure(data)
        await stage.ask("one", lock)
        assert await stage.granted_within(2) == []
        assert cause in stage.contest.denials["one"]
        assert "hunter2" not in stage.contest.denials["one"]

    staged(story)
