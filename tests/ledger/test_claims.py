"""What only Postgres can show of the queues: row locks, notifications, and the history of locks."""

import asyncio
from datetime import timedelta

import pytest

from tally_ledger import events as ev
from tally_ledger.model import Phase
from tally_ledger.postgres import audit, contention, semaphores
from tally_ledger.postgres.claims import PostgresQueues
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.forget import forget
from tally_schema.errors import BadInput, TallyError
from tests.support.claimants import Contest
from tests.support.databases import new_database
from tests.support.history import ask, connected, login
from tests.support.pgbouncer import pgbouncer
from tests.support.waiting import eventually

A, B = "ns/Mutex/a", "ns/Mutex/b"


async def test_an_append_that_is_frozen_before_its_commit_holds_up_no_other_lock(database_url):
    async with Database.open(await login(database_url, "run")) as database:
        contest = await Contest.on(database)
        frozen = await contest.workflow("frozen").ask(A)
        await contest.workflow("other").queue_up()
        async with connected(database_url) as connection, connection.transaction():
            await connection.execute("DELETE FROM ledger.claims WHERE stream = $1", frozen.stream)
            assert await contest.queues.rule(await contest.ruling(thorough=True)) == 1
        assert await contest.deliver() == ["other"]


async def test_a_verdict_is_heard_on_a_direct_connection_and_a_pooled_one_does_not_listen(postgres):
    url = new_database(postgres.url)
    async with Database.open(url) as database, Database.open(url) as elsewhere:
        contest, heard = await Contest.on(database), asyncio.Event()
        listening = asyncio.create_task(PostgresQueues(elsewhere).listen(heard.set))
        query = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'"
        await eventually(lambda: ask(url, query))
        await contest.workflow("one").ask(A)
        await contest.settle()
        await asyncio.wait_for(heard.wait(), 60)
        listening.cancel()
    with pgbouncer(url) as through:
        async with Database.open(through(url)) as pooled:
            await asyncio.wait_for(PostgresQueues(pooled).listen(heard.set), 60)


async def test_the_history_shows_any_moment_to_those_who_may_see_it(database, database_url):
    contest = await Contest.on(database)

    async def standings(at=None):
        async with database.connection() as connection:
            return await contention.standings(connection, None, at)

    first = await contest.workflow("first").ask(A, B, holder="step")
    await contest.settle()
    await contest.workflow("guest", namespace="theirs").ask(A)
    await contest.workflow("urgent", priority=1).ask(A)
    then, before = contest.now, await standings()
    assert [
        (each.lock, each.state, each.place, each.workflow_name, each.display_name) for each in before
    ] == [
        (A, "held", 1, "first", "step"),
        (A, "waiting", 1, "urgent", None),
        (A, "waiting", 2, "guest", None),
        (B, "held", 1, "first", "step"),
    ]
    await first.release("step")
    await first.ask(B, holder="step")
    await first.append(ev.LocksReleased(holder="step"), ev.WorkflowFinished(phase=Phase.FAILED))
    await contest.settle()
    now = await standings()
    assert [(each.workflow_name, each.state) for each in now] == [("urgent", "held"), ("guest", "waiting")]

    assert all([not each.problem async for each in audit.rebuild(database)])
    assert (await standings(then), await standings(), await standings(contest.now)) == (before, now, now)
    assert await standings(then - timedelta(days=1)) == []
    spans = (
        "SELECT wait_seconds, hold_seconds FROM history.claims WHERE workflow_name = 'first' AND lock = $1"
    )
    assert await ask(database_url, spans + " ORDER BY seq", B) == [(1, 3), (1, None)]
    assert await ask(database_url, "SELECT lock, size, held, waiting FROM history.locks") == [(A, 1, 1, 1)]

    reader = await login(database_url, "read", ["theirs"])
    for source in ("claims", "lock_queue", "lock_queue_at(now())"):
        assert await ask(reader, f"SELECT workflow_name FROM history.{source}") == [("guest",)]
    assert await ask(reader, "SELECT FROM history.locks") == []

    await first.append(ev.NodeFinished(node="step", phase=Phase.FAILED), ev.WorkflowDeleted())
    await forget(database, first.state.workflow)
    assert {each.workflow_name for each in await standings(then)} == {"urgent", "guest"}


async def test_a_workflow_that_is_queued_cannot_be_forgotten(database):
    contest = await Contest.on(database)
    queued = await contest.workflow("queued").ask(A)
    async with database.connection() as connection:
        await connection.execute("UPDATE ledger.workflows SET live = false")
    with pytest.raises(TallyError, match="not finished"):
        await forget(database, queued.state.workflow)


async def test_an_operator_manages_the_limits_of_database_semaphores(database_url):
    async with Database.open(await login(database_url, "operate")) as database:
        pool = database, "ns", "pool"
        assert not await semaphores.update_limit(*pool, 1)
        assert (await semaphores.create_limit(*pool, 0), await semaphores.create_limit(*pool, 5)) == (
            True,
            False,
        )
        assert (await semaphores.limit(*pool), await semaphores.limit(database, "other", "pool")) == (0, None)
        assert (await semaphores.update_limit(*pool, 2), await semaphores.limit(*pool)) == (True, 2)
        assert (await semaphores.delete_limit(*pool), await semaphores.delete_limit(*pool)) == (True, False)
        for key, size in [("pool", -1), ("pool", 2**31), ("", 1), ("a\0", 1), ("\udcff", 1), ("k" * 600, 1)]:
            with pytest.raises(BadInput):
                await semaphores.set_limit(database, "ns", key, size)
