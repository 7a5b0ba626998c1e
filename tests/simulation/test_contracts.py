"""What the runtime relies on, checked on the real store and API server and on their stand-ins alike."""

import asyncio
from contextlib import aclosing

import pytest

from tally_controller.engine.observed import Heading, PodObject, WorkflowObject
from tally_controller.kube.api import PODS, WORKFLOWS, Refused, Selection
from tally_controller.kube.client import Client
from tally_ledger import fold
from tally_ledger.commands import Resume
from tally_ledger.postgres import mailbox
from tally_ledger.postgres.store import PostgresStore
from tally_ledger.shards import SHARDS
from tally_ledger.store import Answer, Conflict, Fenced
from tests.simulation.cluster import MemoryCluster
from tests.simulation.ledger import MemoryLeases, MemoryStore
from tests.support.manifests import fan_out
from tests.support.streams import finished_world, leases
from tests.support.world import World

HELD = "example.com/held"


class Ledger:
    def __init__(self, database):
        self._database = database
        self.store = PostgresStore(database) if database else MemoryStore()

    def replica(self, name):
        return leases(self._database, name) if self._database else MemoryLeases(self.store, name, 60)

    async def post(self, workflow):
        if self._database:
            return await mailbox.post(self._database, workflow, Resume(), key="key")
        return self.store.post(workflow, Resume())

    async def append(self, world, epochs, start, end, answers=()):
        state, entries = fold.replay(entry.record for entry in world.entries[:end])
        await self.store.append(state, entries[start:], epochs[state.workflow.shard], answers)
        return state


@pytest.fixture(params=["postgres", "memory"])
def ledger(request, database):
    return Ledger(database if request.param == "postgres" else None)


async def test_a_stream_grows_only_from_its_end(ledger):
    (epochs, _), world = await ledger.replica("a").renew(), finished_world()
    state = await ledger.append(world, epochs, 0, 6)
    for start in (5, 7):
        with pytest.raises(Conflict):
            await ledger.append(world, epochs, start, 9)
    loaded = await ledger.store.load(world.workflow.stream, settle=state.workflow.shard)
    assert (loaded.workflow, loaded.nodes, loaded.facts) == (state.workflow, state.nodes, state.facts)
    assert len(await ledger.store.load_live(range(SHARDS))) == 1


async def test_a_successor_fences_its_predecessor(ledger):
    (old, _), (new, _) = await ledger.replica("a").renew(), await ledger.replica("a").renew()
    with pytest.raises(Fenced):
        await ledger.append(finished_world(), old, 0, 1)
    await ledger.store.save_cursor("pods", "2", {0: new[0]})
    await ledger.store.save_cursor("pods", "1", old)
    assert await ledger.store.cursors("pods") == {0: "2"}


async def test_shards_move_only_when_given_up(ledger):
    first, second = ledger.replica("a"), ledger.replica("b")
    await first.renew()
    assert await second.renew() == ({}, 32)
    await first.release(range(32, 64))
    assert sorted((await second.renew())[0]) == list(range(32, 64))
    await second.leave()
    assert len((await first.renew())[0]) == SHARDS


async def test_mail_is_consumed_once(ledger):
    (epochs, _), world = await ledger.replica("a").renew(), finished_world()
    number = await ledger.post((await ledger.append(world, epochs, 0, 1)).workflow)
    assert [mail.id for mail, _ in await ledger.store.mail(range(SHARDS))] == [number]
    await ledger.append(world, epochs, 1, 2, [Answer(number)])
    assert await ledger.store.mail(range(SHARDS)) == []
    with pytest.raises(Conflict):
        await ledger.append(world, epochs, 2, 3, [Answer(number)])


async def test_a_dormant_workflow_falls_due(ledger):
    epochs, _ = await ledger.replica("a").renew()
    world = World(fan_out(1, ttlStrategy={"secondsAfterCompletion": 600})).advance(60)
    workflow = (await ledger.append(world, epochs, 0, None)).workflow
    assert await ledger.store.due(range(SHARDS), world.now) == []
    assert await ledger.store.due(range(SHARDS), workflow.expires_at) == [(workflow.stream, workflow.shard)]


@pytest.fixture(params=["real", "memory"])
async def place(request, simulated):
    """A cluster, and a namespace in it."""
    if request.param == "memory":
        yield MemoryCluster(), "test"
    else:
        async with Client.open(kubeconfig=str(simulated.sandbox.kubeconfig)) as client:
            yield client, simulated.namespace


def pod(name="one", **labels):
    """One that no node takes, so that nothing but the test changes it."""
    spec = {"containers": [{"name": "main", "image": "busybox"}], "nodeName": "nowhere"}
    metadata = {"name": name, "labels": labels, "finalizers": [HELD]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


async def test_a_name_is_taken_while_a_finalizer_holds(place):
    cluster, namespace = place
    uid = (await cluster.create(PODS, namespace, pod(), PodObject)).metadata.uid
    await cluster.delete(PODS, namespace, "one", "00000000-0000-0000-0000-00000000ffff")
    assert (await cluster.get(PODS, namespace, "one", Heading)).metadata.deletion_timestamp is None
    await cluster.delete(PODS, namespace, "one", uid)
    assert (await cluster.get(PODS, namespace, "one", Heading)).metadata.deletion_timestamp
    with pytest.raises(Refused) as refusal:
        await cluster.create(PODS, namespace, pod(), PodObject)
    assert refusal.value.reason == "AlreadyExists"

    release = {"$deleteFromPrimitiveList/finalizers": [HELD]}
    with pytest.raises(Refused, match=r"(?i)uid"):
        await cluster.patch(PODS, namespace, "one", {"metadata": release | {"uid": "another"}}, Heading)
    released = await cluster.patch(PODS, namespace, "one", {"metadata": release | {"uid": uid}}, Heading)
    assert released.metadata.finalizers == []
    assert await cluster.patch(PODS, namespace, "none", {"metadata": release}, Heading) is None


async def test_an_object_that_leaves_a_selector_looks_deleted(place):
    cluster, namespace = place
    selection = Selection(PODS, namespace, "shard in (1,2),done=false,!other")
    position = (await cluster.list(selection, Heading)).position
    await cluster.create(PODS, namespace, pod("outside", shard="3", done="false"), Heading)
    await cluster.create(PODS, namespace, pod(shard="2", done="false"), Heading)
    assert [each.metadata.name for each in (await cluster.list(selection, Heading)).items] == ["one"]
    await cluster.patch(PODS, namespace, "one", {"metadata": {"labels": {"done": "true"}}}, Heading)
    seen = []
    async with asyncio.timeout(60), aclosing(cluster.watch(selection, PodObject, position)) as changes:
        async for change in changes:
            seen.append((change.type, change.object.metadata.name, change.object.metadata.labels["done"]))
            if change.type == "DELETED":
                break
    assert (seen[0], seen[-1]) == (("ADDED", "one", "false"), ("DELETED", "one", "false"))
    assert await cluster.get(PODS, namespace, "one", Heading) is not None


async def test_a_status_write_applies_to_one_version_and_keeps_a_null(place):
    cluster, namespace = place
    body = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": "w"}, "spec": {}}
    version = (await cluster.create(WORKFLOWS, namespace, body, Heading)).metadata.resource_version

    async def write(**values):
        values = {"/metadata/resourceVersion": version, "/status": {"finishedAt": None}} | values
        patch = [{"op": "add", "path": path, "value": value} for path, value in values.items()]
        return await cluster.patch(WORKFLOWS, namespace, "w", patch, WorkflowObject)

    with pytest.raises(Refused) as no_parent:
        await write(**{"/metadata/annotations/a": "b"})
    assert (await write()).status == {"finishedAt": None}
    with pytest.raises(Refused) as stale:
        await write()
    assert (no_parent.value.status, stale.value.status) == (422, 409)
