"""`history` for retried workflows, queues, artifacts, and nodes that are not plain pods."""

import pytest

from tally_controller.cli.forget import _copies
from tally_controller.engine.inputs import WorkflowMissing
from tally_ledger import fold
from tally_ledger.commands import Attest, Mail
from tally_ledger.postgres import audit, retention
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.forget import forget
from tally_schema.errors import TallyError
from tally_schema.settings import Settings
from tests.support.databases import blocking, new_database
from tests.support.history import Play, Writer, ask, login, verified
from tests.support.manifests import shell, spec
from tests.support.reruns import (
    STORE,
    Thorough,
    assorted,
    at,
    awaiting_retry,
    mutex,
    reading,
    retried,
    writing,
)
from tests.support.world import Outcome

DAY = 86400


def unanswered(workflow, **options):
    play = Play(workflow, **options)
    play._perform = lambda _: []
    return play.give()


def fetching():
    sources = {
        "web": {"http": {"url": "https://ada:hunter2@example.com/a@b.csv?token=hunter2"}},
        "code": {"git": {"repo": "https://hunter2@example.com/r.git"}},
        "text": {"raw": {"data": "hunter2" * 1000}},
    }
    play = Thorough(spec(reading("read", **sources)), name="fetching").advance()
    return play.give(
        Mail(id=1, stream=play.uid, actor="user:ada via login:x", command=Attest(operation="submit"))
    )


async def populate(url):
    plays = [
        retried(name="retried"),
        awaiting_retry(name="requeued"),
        assorted(name="assorted").advance(),
        assorted(name="midway").advance(5),
        assorted(name="tidying").advance(35),
        Play(name="unadmitted", settings=Settings(parallelism=1)).advance(),
        Play(spec(shell("a", synchronization=mutex("m"))), name="locked").advance(),
        unanswered(spec(shell("a"), podDisruptionBudget={"minAvailable": 1}), name="unfurnished"),
        fetching(),
    ]
    async with Database.open(url) as database:
        await Writer(database).save(*plays)
        assert len(await verified(database)) == len(plays)
    return (
        await login(url, "read", ["default"]),
        await login(url, "read", ["other"]),
        {play.workflow.name: play for play in plays},
    )


@pytest.fixture(scope="module")
def history(postgres, route):
    return blocking(populate(route(new_database(postgres.url))))


async def test_the_failed_run_stays_beside_the_one_that_replaced_it(history):
    reader, _, plays = history
    query = "SELECT phase, run, started_at, duration_seconds FROM history.workflows WHERE name = 'retried'"
    assert await ask(reader, query) == [("Succeeded", 2, at(107), 22)]
    query = """SELECT step, run, superseded, phase FROM history.{}
               WHERE workflow_uid = $1 AND pod_name > '' ORDER BY started_at"""
    for view in ("nodes", "attempts"):
        assert await ask(reader, query.format(view), plays["retried"].uid) == [
            ("fetch", 1, False, "Succeeded"),
            ("test", 1, True, "Failed"),
            ("test", 2, False, "Succeeded"),
            ("ship", 2, False, "Succeeded"),
        ]


@pytest.mark.parametrize("name", ["retried", "assorted"])
async def test_the_nodes_as_of_any_event_are_the_folds(history, name):
    reader, _, plays = history
    latest, expected = {}, []
    for entry in fold.replay(each.record for each in plays[name].entries)[1]:
        if node := entry.node:
            latest[node.seq] = node.seq, node.id, node.run, node.superseded, node.phase, node.finished_at
        expected += [(entry.record.seq, *row) for row in latest.values()]
    query = """SELECT n, seq, id, run, superseded, phase, finished_at
               FROM generate_series(1, $2) AS n, history.nodes_as_of($1, n) ORDER BY 1, 2"""
    assert await ask(reader, query, plays[name].uid, plays[name].workflow.seq) == expected


async def test_the_fleet_has_a_workflow_during_each_run_and_not_between_them(history):
    query = """SELECT phase, run, started_at, pods_running, pods_finished
               FROM unnest($1::timestamptz[]) AS t, history.fleet_at(t) WHERE name = 'retried' ORDER BY t"""
    assert await ask(history[0], query, [at(each) for each in (1, 20, 50, 101, 110, 130)]) == [
        ("Pending", 1, None, 0, 0),
        ("Running", 1, at(5), 1, 1),
        ("Pending", 2, None, 0, 1),
        ("Running", 2, at(107), 1, 1),
    ]


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("retried", [(".test", 12), (".ship", 10)]),
        ("assorted", [("[0].db", 0), ("[1].cached", 0), ("[2].set", 10), ("[3].ask", 10), ("[4].write", 10)]),
    ],
)
async def test_the_critical_path_is_the_latest_runs_and_holds_only_steps(history, name, path):
    reader, _, plays = history
    found = await ask(reader, "SELECT name, duration_seconds FROM history.critical_path($1)", plays[name].uid)
    assert found == [(name + suffix, seconds) for suffix, seconds in path]


async def test_each_pod_of_a_step_is_an_attempt_and_a_memo_hit_is_none(history):
    query = "SELECT step FROM history.attempts WHERE workflow_name = 'assorted' ORDER BY started_at, step"
    assert await ask(history[0], query) == [("db",), ("set",), ("ask",), ("write",)]
    query = """SELECT step, daemon, memo_hit FROM history.nodes
               WHERE workflow_name = 'assorted' AND (daemon OR memo_hit)"""
    assert sorted(await ask(history[0], query)) == [("cached", False, True), ("db", True, False)]


async def test_queues_locks_belongings_and_clean_up_are_waits(history):
    query = "SELECT workflow_name, kind, since FROM history.waits WHERE node_id IS NULL ORDER BY 1"
    assert await ask(history[0], query) == [
        ("requeued", "lock", at(100)),
        ("unadmitted", "queue", at(0)),
        ("unfurnished", "belonging", at(0)),
    ]
    query = """SELECT split_part(node_name, '(', 1) COLLATE "C", kind FROM history.waits
               WHERE kind <> 'nodes' AND node_id IS NOT NULL ORDER BY 1"""
    assert await ask(history[0], query) == [
        ("locked", "lock"),
        *((f"midway{step}", "pod") for step in ("[0].db", "[2].set", "[2].set.first", "[2].set.main")),
        ("tidying.artifactGC", "pod"),
    ]


async def test_artifacts_show_their_places_and_no_credentials_or_data(history):
    reader, stranger, _ = history
    query = """SELECT workflow_name, access, store, uri, size, deleted_on, deleted
               FROM history.artifacts ORDER BY 1, 3"""
    assert await ask(reader, query) == [
        ("assorted", "wrote", "s3", "s3://store:9000/data/scratch.tgz", 3, None, True),
        ("fetching", "read", "git", "https://example.com/r.git", 3, None, None),
        ("fetching", "read", "http", "https://example.com/a@b.csv", 3, None, None),
        ("fetching", "read", "raw", None, 3, None, None),
        ("tidying", "wrote", "s3", "s3://store:9000/data/scratch.tgz", 3, "OnWorkflowCompletion", False),
    ]
    assert "hunter2" not in repr(await ask(reader, "SELECT * FROM history.artifacts"))
    assert await ask(stranger, query) == []


async def test_a_user_whom_the_server_authenticated_is_verified_and_is_the_creator(history):
    query = """SELECT actor, verified, (SELECT creator FROM history.workflows WHERE name = 'fetching')
               FROM history.events WHERE type = 'OperationAttested'"""
    assert await ask(history[0], query) == [("user:ada via login:x", True, "user:ada via login:x")]


async def test_verify_finds_a_superseded_row_that_is_wrong_and_a_rebuild_mends_it(database, database_url):
    await Writer(database).save(play := retried())
    for damage in ('UPDATE ledger.nodes SET plan = plan || \'{"call": "x"}\'', "DELETE FROM ledger.nodes"):
        await ask(database_url, f"{damage} WHERE superseded")
        assert "superseded" in next(iter([each.problem async for each in audit.verify(database)]))
        assert [each.problem async for each in audit.rebuild(database)] == [""]
        assert await verified(database) == {play.uid}


def memoizing(key):
    return Play(spec(shell("a", memoize={"key": key, "cache": {"configMap": {"name": "c"}}}))).advance()


async def test_erasure_spares_what_is_queued_or_finalized_and_takes_memos_along(database, database_url):
    queued = Play(spec(shell("a"), synchronization=mutex("m"))).advance()
    owner = spec(writing("a", "late", artifactGC={"strategy": "OnWorkflowDeletion"}))
    finalized = Play(owner, lambda *_: Outcome(saved=("out",)), settings=STORE).advance()
    leaky = Play(spec(writing("a", "kept")), lambda *_: Outcome(saved=("out",)), settings=STORE).advance()
    writer, forgotten = Writer(database), memoizing("forgotten")
    await writer.save(queued, finalized, leaky, forgotten, memoizing("thinned"))
    assert (queued.state.live, finalized.state.live) == (False, False)

    for play, reason in ((queued, "has not finished"), (finalized, "Delete the workflow")):
        with pytest.raises(TallyError, match=reason):
            await forget(database, play.workflow)
    copies = _copies(leaky.state, await forget(database, leaky.workflow))
    assert any("s3://store:9000/data/kept" in copy for copy in copies)
    await forget(database, forgotten.workflow)
    assert await ask(database_url, "SELECT key FROM ledger.memos") == [("thinned",)]

    assert (await retention.expire(database, at(9 * DAY))).thinned == 1
    assert await verified(database) == {queued.uid, finalized.uid}
    assert await ask(database_url, "SELECT key FROM ledger.memos") == []

    finalized.give(WorkflowMissing(deletion_seen=True))
    await writer.save(queued.complete(), finalized.advance(), memoizing("dropped"))
    assert (await retention.expire(database, at(9 * DAY))).dropped == [at(0).date()]
    assert (
        await ask(database_url, "SELECT stream FROM ledger.memos UNION SELECT stream FROM ledger.claims")
        == []
    )
