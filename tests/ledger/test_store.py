"""The Postgres store: fenced group commit, rows that equal the fold, and bytes that come back unchanged."""

import asyncio
import os
import signal
from itertools import pairwise

import pytest
from msgspec.structs import replace

from tally_ledger import fold
from tally_ledger.commands import Resume
from tally_ledger.events import CommandRefused
from tally_ledger.postgres import audit, mailbox
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.reader import read_records
from tally_ledger.postgres.store import PostgresStore
from tally_ledger.shards import SHARDS
from tally_ledger.store import Answer, Conflict, Damaged, Fenced, Rejected, Unavailable
from tally_schema.errors import BadInput, TallyError
from tests.support.databases import new_database
from tests.support.generated import generate
from tests.support.manifests import call, shell, spec, steps
from tests.support.streams import finished_world, leases
from tests.support.waiting import eventually
from tests.support.world import Outcome

PROJECTIONS = ("workflows", "nodes", "node_versions", "facts")


@pytest.fixture
async def epochs(database):
    return (await leases(database).renew())[0]


@pytest.fixture
def store(database):
    return PostgresStore(database)


@pytest.fixture
def save(store, epochs):
    async def save(world, start=0, end=None, answers=()):
        state, entries = fold.replay(entry.record for entry in world.entries[:end])
        await store.append(state, entries[start:], epochs[state.workflow.shard], answers)

    return save


async def fetch(database, query, *arguments):
    async with database.connection() as connection:
        return await connection.fetch(query, *arguments)


async def problems(database):
    return [checked.problem async for checked in audit.verify(database) if checked.problem]


def rows(state):
    return state.workflow, state.nodes, state.facts


async def test_the_rows_equal_the_fold_after_every_commit(store, save):
    world = finished_world()
    for end in range(1, len(world.entries) + 1):
        await save(world, end - 1, end)
        folded = fold.replay(entry.record for entry in world.entries[:end])[0]
        assert rows(await store.load(world.workflow.stream)) == rows(folded)


@pytest.mark.parametrize(
    "text",
    ["nul \0 byte", "\udcff\udcfe not UTF-8", '{"$text": "' + "0" * 64 + '"}', "é" * 100_000, "1e3", ""],
)
async def test_any_output_comes_back_unchanged(database, store, save, text):
    output = {"parameters": [{"name": "out", "valueFrom": {"path": "/out"}, "globalName": "out"}]}
    odd = [{"name": "v", "flexVolume": {"driver": "d", "options": {"$text": "x"}}}]
    world = finished_world(
        spec(shell("main", outputs=output, volumes=odd)), lambda *_: Outcome(parameters={"out": text})
    )
    await save(world)
    loaded = await store.load(world.workflow.stream)
    assert loaded.nodes[world.workflow.name].outputs.parameters == {"out": text}
    async with database.connection() as connection:
        assert await read_records(connection, world.workflow.stream) == [
            each.record for each in world.entries
        ]


async def test_a_large_spec_is_stored_once_per_namespace(database, save):
    large = spec(shell("main"), {**shell("unused"), "annotations": {"padding": "x" * 50_000}})
    for _ in range(3):
        await save(finished_world(large))
    assert len(await fetch(database, "SELECT FROM ledger.blobs WHERE length(body) > 50000")) == 1
    assert len(await fetch(database, "SELECT DISTINCT stream FROM ledger.blob_references")) == 3


async def test_loads_that_arrive_together_find_their_own_streams_though_some_are_cancelled(store, save):
    worlds = [finished_world() for _ in range(8)]
    await asyncio.gather(*map(save, worlds[::2]))
    loads = [
        asyncio.create_task(store.load(world.workflow.stream, created_at=world.workflow.created_at))
        for world in worlds
    ]
    await asyncio.sleep(0)
    loads[0].cancel()  # the one that is asking
    loads[1].cancel()  # the one that would ask for all the others
    found = [state and state.workflow for state in await asyncio.gather(*loads[2:])]
    assert found == [each for world in worlds[2::2] for each in (world.workflow, None)]
    await save(worlds[3])
    assert await store.load(worlds[3].workflow.stream, created_at=worlds[3].workflow.created_at)


async def test_a_load_that_gets_no_answer_does_not_hold_up_those_behind_it_for_ever(database, save):
    world = finished_world()
    await save(world)
    store, workflow = PostgresStore(database, lease_seconds=2), world.workflow
    async with database.transaction() as connection:
        await connection.execute("LOCK TABLE ledger.workflows")
        with pytest.raises(Unavailable, match="did not answer"):
            await store.load(workflow.stream, created_at=workflow.created_at)
        waiting = (
            "SELECT count(*) FROM pg_locks WHERE relation = 'ledger.workflows'::regclass AND NOT granted"
        )
        assert await connection.fetchval(waiting) == 0
    assert await store.load(workflow.stream, created_at=workflow.created_at)


async def test_appends_that_arrive_together_share_a_transaction(database, save):
    worlds = [finished_world() for _ in range(20)]
    await asyncio.gather(*map(save, worlds))
    assert len(await fetch(database, "SELECT DISTINCT xmin::text FROM ledger.events")) == 1


async def test_one_streams_conflict_or_bad_value_fails_no_other(store, save, epochs):
    good, repeated, bad = [finished_world() for _ in range(5)], finished_world(), finished_world()
    await save(repeated)
    unstorable = [replace(each, record=replace(each.record, actor="\0")) for each in bad.entries]
    outcomes = await asyncio.gather(
        save(repeated),
        store.append(bad.state, unstorable, epochs[bad.workflow.shard]),
        *map(save, good),
        return_exceptions=True,
    )
    assert [type(each) for each in outcomes] == [Conflict, Rejected, *[type(None)] * 5]
    assert await store.load(bad.workflow.stream) is None


async def test_an_owner_that_was_replaced_commits_nothing_and_harms_no_other(database, store, save, epochs):
    stale, fresh = finished_world(), finished_world()
    taken, _ = await leases(database).renew()
    assert all(taken[shard] > epochs[shard] for shard in range(SHARDS))
    outcomes = await asyncio.gather(
        save(stale),
        store.append(fresh.state, fresh.entries, taken[fresh.workflow.shard]),
        return_exceptions=True,
    )
    assert [type(each) for each in outcomes] == [Fenced, type(None)]
    assert await store.load(stale.workflow.stream) is None
    await store.save_cursor("pods", "7", epochs)
    assert await store.cursors("pods") == {}


async def test_settling_waits_for_an_append_in_flight(database, store, epochs):
    async with database.transaction() as in_flight:
        await in_flight.execute("SELECT FROM ledger.leases WHERE shard = 3 FOR SHARE")
        loading = asyncio.create_task(store.load("00000000-0000-0000-0000-000000000009", settle=3))
        await eventually(lambda: fetch(database, "SELECT FROM pg_locks WHERE NOT granted"))
        assert not loading.done()
    assert await loading is None


async def test_only_live_workflows_are_loaded_at_a_start(store, save):
    finished, running = finished_world(), finished_world()
    await save(finished)
    await save(running, end=10)
    assert [state.workflow.name for state in await store.load_live(range(SHARDS))] == [running.workflow.name]
    assert await store.load_live([(running.workflow.shard + 1) % SHARDS]) == []


async def test_mail_is_posted_once_and_consumed_with_its_events(database, store, save):
    world = finished_world()
    await save(world, end=5)
    command = Resume(outputs={"a": "\0"})
    first, again = [await mailbox.post(database, world.workflow, command, key="k") for _ in range(2)]
    [(mail, shard)] = await store.mail(range(SHARDS))
    assert (mail.id, mail.command, shard) == (first, command, world.workflow.shard)
    assert again == first

    await save(world, 5, 6, [Answer(first, "no")])
    assert (await store.mail(range(SHARDS)), await mailbox.answer(database, first)) == ([], "no")
    with pytest.raises(Conflict):
        await save(world, 6, 7, [Answer(first)])
    assert (await store.load(world.workflow.stream)).workflow.seq == 6


async def test_mail_that_cannot_be_read_is_refused(database, store, save):
    world = finished_world()
    await save(world, end=1)
    await mailbox.post(database, world.workflow, {"type": "FromTheFuture"}, key="k")
    [(mail, _)] = await store.mail(range(SHARDS))
    [refusal] = world.give(mail).events(CommandRefused)
    assert "FromTheFuture" in refusal.reason


@pytest.mark.parametrize("shards_moved", [False, True])
async def test_the_mail_of_a_damaged_workflow_waits_for_a_rebuild(database, store, save, shards_moved):
    damaged, sound = finished_world(name="damaged"), finished_world()
    for world in (damaged, sound):
        await save(world, end=5)
        await mailbox.post(database, world.workflow, Resume(), key=world.workflow.name)

    async def addressed():
        return [mail.stream for mail, _ in await store.mail(range(SHARDS))]

    await fetch(database, "UPDATE ledger.workflows SET data = data - 'name' WHERE name = 'damaged'")
    with pytest.raises(Damaged, match="tally rebuild"):
        await store.load(damaged.workflow.stream)
    assert await addressed() == [sound.workflow.stream]
    assert [checked.problem async for checked in audit.rebuild(database)] == ["", ""]
    if shards_moved:  # one that is not live is not loaded with its shard
        await fetch(database, "UPDATE ledger.workflows SET live = false")
        await store.load_live(range(SHARDS))
    else:
        await store.load(damaged.workflow.stream)
    assert await addressed() == [damaged.workflow.stream, sound.workflow.stream]


async def test_any_refusal_of_a_read_is_only_unavailable(database, store):
    await fetch(database, "ALTER TABLE ledger.cursors RENAME TO elsewhere")
    with pytest.raises(Unavailable, match="does not exist"):
        await store.cursors("pods")


async def test_projections_that_are_dropped_and_rebuilt_have_the_same_rows(database, store, save, epochs):
    for seed in range(12):
        world = finished_world(
            generate(seed), lambda node, _: Outcome(int(node.seq % 5 == 0), parameters={"out": "\0" * 3})
        )
        cuts = [*range(0, len(world.entries), 7), None if seed % 3 else len(world.entries) - 1]
        for start, end in pairwise(cuts):
            if start != end:
                await save(world, start, end)
    await store.save_cursor("pods", "7", epochs)

    async def dump():
        query = "SELECT to_jsonb(each)::text FROM ledger.{} AS each ORDER BY 1"
        return [await fetch(database, query.format(table)) for table in (*PROJECTIONS, "cursors", "leases")]

    before = await dump()
    assert all(before)
    assert await problems(database) == []
    await fetch(database, f"TRUNCATE {', '.join(f'ledger.{table}' for table in PROJECTIONS)}")
    assert await problems(database) == ["it has events and no rows"] * 12
    assert [checked.problem async for checked in audit.rebuild(database)] == [""] * 12
    assert await dump() == before


@pytest.mark.parametrize(
    ("damage", "found"),
    [
        ("""UPDATE ledger.nodes SET status = status || '{"message": "x"}'""", "differs from the log"),
        ("UPDATE ledger.nodes SET phase = 'Failed'", "the phase of one of its nodes"),
        ("UPDATE ledger.workflows SET live = true", "its workflow row"),
        ("UPDATE ledger.workflows SET data = '{}'", "cannot be read"),
        ("""UPDATE ledger.workflows SET data = data || '{"name": {"$text": "0"}}'""", "No text is stored"),
        ("""UPDATE ledger.workflows SET data = data || '{"name": {"$json": []}}'""", "its reference says"),
        ("DELETE FROM ledger.node_versions WHERE seq = 5", "past versions"),
        ("DELETE FROM ledger.facts", "its facts"),
        ("DELETE FROM ledger.events WHERE seq = 5", "cannot follow"),
        ("UPDATE ledger.events SET data = '{}' WHERE seq = 5", "Event 5 of stream"),
        ("DELETE FROM ledger.events", "rows and no events"),
    ],
)
async def test_verify_finds_damage(database, save, damage, found):
    await save(finished_world(spec(steps(call("a")), shell("work"))))
    await fetch(database, damage)
    [problem] = await problems(database)
    assert found in problem


async def test_a_rebuild_keeps_the_rows_of_a_damaged_log_and_goes_on_to_the_next(database, store, save):
    worlds = sorted((finished_world(), finished_world()), key=lambda world: world.workflow.stream)
    for world in worlds:
        await save(world)
    damaged = worlds[0].workflow.stream
    before = rows(await store.load(damaged))
    await fetch(database, "UPDATE ledger.events SET data = '{}' WHERE seq = 5 AND stream = $1", damaged)
    first, second = [checked.problem async for checked in audit.rebuild(database)]
    assert "its log cannot be replayed" in first
    assert second == ""
    assert rows(await store.load(damaged)) == before


async def test_a_lost_connection_is_unavailable_and_then_mends(database, store):
    with pytest.raises(Unavailable):
        await fetch(database, "SELECT pg_terminate_backend(pg_backend_pid())")
    assert await store.cursors("pods") == {}


async def test_a_callers_own_error_rolls_back_and_is_not_taken_for_a_lost_connection(database):
    backends = []

    async def refuse():
        async with database.transaction() as connection:
            backends.append(await connection.fetchval("SELECT pg_backend_pid()"))
            await connection.execute("DELETE FROM ledger.identity")
            raise BadInput("Not that one.")

    with pytest.raises(BadInput, match=r"^Not that one\.$"):
        await refuse()
    assert await fetch(database, "SELECT FROM ledger.identity")
    assert await fetch(database, "SELECT FROM pg_stat_activity WHERE pid = $1", *backends)


@pytest.mark.parametrize(
    ("version", "remedy"),
    [(None, "has no Tallyflow schema"), ("0000", "run `tally migrate`"), ("9", "upgrade Tallyflow")],
)
async def test_a_schema_of_the_wrong_version_is_refused_in_one_sentence(postgres, version, remedy):
    url = new_database(postgres.url, migrated=version is not None)
    if version is not None:
        async with Database.open(url) as database:
            await fetch(database, "UPDATE ledger.alembic_version SET version_num = $1", version)
    with pytest.raises(TallyError, match=remedy):
        async with Database.open(url):
            pass


async def test_a_replica_loads_nothing_once_a_later_version_has_migrated(database, store, save):
    world = finished_world()
    await save(world, end=3)
    assert len(await store.load_live(range(SHARDS))) == 1
    await fetch(database, "UPDATE ledger.alembic_version SET version_num = '9'")
    for load in (store.load_live(range(SHARDS)), store.load(world.workflow.stream)):
        with pytest.raises(Unavailable, match="upgrade this replica"):
            await load


async def test_a_commit_on_a_connection_that_has_gone_silent_is_given_up(postgres):
    async with Database.open(new_database(postgres.url), size=1) as database:
        epochs, _ = await leases(database).renew()
        store = PostgresStore(database, lease_seconds=2)
        state, entries = fold.replay(entry.record for entry in finished_world().entries[:1])
        [[backend]] = await fetch(database, "SELECT pg_backend_pid()")
        os.kill(backend, signal.SIGSTOP)
        try:
            async with asyncio.timeout(30):  # half the driver's own limit
                with pytest.raises(Unavailable, match="did not answer"):
                    await store.append(state, entries, epochs[state.workflow.shard])
        finally:
            os.kill(backend, signal.SIGCONT)
        await PostgresStore(database).append(state, entries, epochs[state.workflow.shard])
        assert rows(await store.load(state.workflow.stream)) == rows(state)
