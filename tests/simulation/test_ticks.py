"""Each tick gets one workflow, wherever a replica dies. A failure prints its seed."""

import asyncio
from collections import Counter

import pytest
from structlog.testing import capture_logs

from tally_controller.cron import decide
from tally_controller.cron.objects import CRON_LABEL
from tally_controller.kube.api import CRON_WORKFLOWS, WORKFLOWS, Refused
from tally_controller.runtime import cron, cron_brood
from tally_ledger.ticks import Key
from tests.simulation import clock
from tests.simulation.checkers import Violation
from tests.simulation.ticks import CronReplica, CronScenario, MemoryTicks

SEEDS = 25


def test_the_invariants_hold():
    happened = sum((CronScenario(seed).run().happened for seed in range(SEEDS)), Counter())
    assert happened.keys() >= {
        "crash",
        "commit unanswered",
        "request unanswered",
        "backfill",
        "ran",
        "skipped",
        "missed",
    }


def test_a_crash_at_every_commit_and_request_in_turn():
    point = 0
    while (scenario := CronScenario(3, crash_at=point).run()).happened["crash"]:
        assert scenario.happened["ran"]
        point += 1
    assert point > 20


def trust_the_cluster_alone(patch):
    original = MemoryTicks.sightings

    async def sightings(*arguments):
        return [seen for seen in await original(*arguments) if not seen.gone]

    patch.setattr(MemoryTicks, "sightings", sightings)


def send_again_without_waiting(patch):
    patch.setattr(cron_brood, "_LANDING_MARGIN", -10)


def overlook_what_is_yet_to_be_created(patch):
    original = decide.active
    patch.setattr(decide, "active", lambda state: [child for child in original(state) if child.uid])


@pytest.mark.parametrize(
    ("plant", "invariant", "first"),
    [
        (trust_the_cluster_alone, "a tick ran twice", 0),
        (send_again_without_waiting, "a tick ran twice", 125),  # few seeds show it, and none before these
        (overlook_what_is_yet_to_be_created, "overlap under Forbid", 0),
    ],
)
def test_a_planted_bug_is_found(plant, invariant, first, monkeypatch):
    plant(monkeypatch)
    for seed in range(first, first + 300):
        try:
            CronScenario(seed).run()
        except Violation as violation:
            if violation.invariant == invariant:
                return
    pytest.fail("no seed found it")


class Calm(CronScenario):
    """One replica, no faults, and a story that the test tells."""

    def __init__(self):
        super().__init__(0, crash_at=-1)
        self.cluster.on_change = lambda *change: None

    def tell(self, story):
        async def told():
            replica = CronReplica(self, "only")
            await story()
            assert not replica.task.done()
            replica.kill()

        clock.run(told())

    def add(self, namespace, **fields):
        spec = {"schedules": ["@every 10s"], "workflowSpec": ENDLESS, **fields}
        body = {"kind": "CronWorkflow", "metadata": {"name": "job"}, "spec": spec}
        return self.cluster.insert(CRON_WORKFLOWS, namespace, body)

    def outcomes(self, namespace):
        return [str(tick.outcome) for _, tick in sorted(self.ticks.rows[Key(namespace, "job")].items())]


ENDLESS = {"entrypoint": "main", "templates": [{"name": "main", "suspend": {}}]}


@pytest.mark.parametrize("status", [403, 404])
def test_a_missing_crd_or_permission_is_reported_once_and_waited_for(status, monkeypatch):
    calm = Calm()
    listing = calm.cluster.list

    async def barred(selection, *arguments):
        if selection.resource == CRON_WORKFLOWS and asyncio.get_running_loop().time() < 45:
            raise Refused(status, "no")
        return await listing(selection, *arguments)

    async def story():
        await asyncio.sleep(50)
        calm.add("a")
        await asyncio.sleep(15)

    calm.cluster.list = barred
    monkeypatch.setattr(cron, "log", cron.structlog.get_logger())
    with capture_logs() as lines:
        calm.tell(story)
    assert sum("CronWorkflows cannot be read" in line["event"] for line in lines) == 1
    assert calm.outcomes("a") == ["ran"]


def test_a_slow_namespace_slows_only_itself():
    calm = Calm()
    create = calm.cluster.create

    async def slow(resource, namespace, *arguments):
        await asyncio.sleep(1000 * (namespace == "slow"))
        return await create(resource, namespace, *arguments)

    async def story():
        calm.add("slow")
        calm.add("quick")
        await asyncio.sleep(35)

    calm.cluster.create = slow
    calm.tell(story)
    assert (calm.outcomes("slow"), calm.outcomes("quick")) == (["starting"], ["ran"] * 3)


@pytest.mark.parametrize(("owned", "outcome"), [(True, "skipped"), (False, "ran")])
def test_a_workflow_submitted_from_it_is_active_and_one_with_its_label_alone_is_not(owned, outcome):
    calm = Calm()

    async def story():
        owner = {"uid": calm.add("a", concurrencyPolicy="Forbid")["metadata"]["uid"]}
        metadata = {"name": "by-hand", "labels": {CRON_LABEL: "job"}, "ownerReferences": [owner] * owned}
        calm.cluster.insert(WORKFLOWS, "a", {"kind": "Workflow", "metadata": metadata, "spec": ENDLESS})
        await asyncio.sleep(15)

    calm.tell(story)
    assert calm.outcomes("a") == [outcome]


def test_a_new_object_with_the_same_name_starts_afresh():
    calm = Calm()

    async def story():
        old = calm.add("a", concurrencyPolicy="Forbid")
        await asyncio.sleep(25)
        await calm.cluster.delete(CRON_WORKFLOWS, "a", "job", old["metadata"]["uid"])
        calm.add("a", concurrencyPolicy="Forbid")
        await asyncio.sleep(15)

    calm.tell(story)
    assert calm.outcomes("a") == ["ran", "skipped", "ran"]
