"""History expires by itself, and nothing that is still needed goes with it."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tally_controller.engine.inputs import WorkflowMissing
from tally_ledger.commands import Resume
from tally_ledger.postgres import mailbox, retention
from tally_ledger.postgres.queries import statements
from tally_ledger.postgres.rows import arguments, prepare
from tally_ledger.store import Conflict
from tests.support.history import Play, Writer, ask, connected, queued_behind, verified
from tests.support.manifests import shell, spec
from tests.support.waiting import eventually
from tests.support.world import EPOCH, Outcome


def day(number):
    return EPOCH + timedelta(days=number)


def holding(text, **options):
    """A finished run whose manifest is large enough to be stored as a blob."""
    return Play(spec(shell("work", text * 3000)), **options).advance()


async def append_on(connection, play):
    """The store's own statement, in a transaction that the test ends. Each lease is in its first epoch."""
    write = arguments([prepare(play.state, play.entries)])
    assert await connection.fetch(statements("append")["append"], [play.workflow.shard], [1], *write) == []


async def days(url):
    return [(row[0] - EPOCH.date()).days for row in await ask(url, "SELECT day FROM ledger.days ORDER BY 1")]


async def blobs_of(url, text):
    return len(
        await ask(url, "SELECT FROM ledger.blobs WHERE position($1 IN body) > 0", text.encode() * 3000)
    )


async def test_partitions_are_made_ahead_while_someone_reads(database, database_url):
    async with connected(database_url) as analyst, analyst.transaction():
        await analyst.execute("SELECT FROM history.events, history.nodes, ledger.blobs")
        await asyncio.gather(*(retention.add_partitions(database, day(5)) for _ in range(2)))
    assert await days(database_url) == [5, 6, 7]


async def test_maintenance_puts_new_partitions_off_and_holds_up_no_commit(database, database_url):
    writer = Writer(database)
    await writer.save(Play().advance())
    async with connected(database_url) as operator, operator.transaction():
        await operator.execute("ANALYZE ledger.events")
        await asyncio.wait_for(retention.add_partitions(database, day(0)), 10)
        await writer.save(holding("a"))
        assert await days(database_url) == [0]
    await retention.add_partitions(database, day(0))
    assert await days(database_url) == [0, 1, 2]


async def test_expired_days_are_dropped_with_the_values_that_only_they_used(database, database_url):
    kept = holding("s", at=day(2))
    await Writer(database).save(holding("o"), holding("s"), Play(at=day(1)).advance(), kept)
    shared = await blobs_of(database_url, "s")

    rounds = await asyncio.gather(*(retention.expire(database, day(2.5)) for _ in range(3)))
    assert sorted(each for expiry in rounds for each in expiry.dropped) == [day(0).date(), day(1).date()]
    assert await blobs_of(database_url, "o") > 0  # a crash here leaves them for the next round
    await asyncio.gather(*(retention.sweep_blobs(database) for _ in range(2)))

    assert await days(database_url) == [2]
    assert (await blobs_of(database_url, "o"), await blobs_of(database_url, "s")) == (0, shared)
    assert await ask(database_url, "SELECT FROM ledger.loose_blobs") == []
    assert await verified(database) == {kept.uid}


async def test_a_workflow_with_work_left_or_that_ended_lately_loses_nothing(database, database_url):
    work = shell("work", "l" * 3000)
    live = Play(spec(work), lambda *_: Outcome(seconds=20 * 86400)).advance(5)
    waking = Play(spec(work, ttlStrategy={"secondsAfterCompletion": 30 * 86400})).advance(5)
    lately = Play(spec(work), lambda *_: Outcome(seconds=11 * 86400)).advance()
    assert not waking.state.live
    expired, writer = holding("o"), Writer(database)
    await writer.save(live, waking, lately, expired)

    assert await retention.expire(database, day(1)) == retention.Expiry(needed=[EPOCH.date()])
    assert await retention.expire(database, day(10)) == retention.Expiry(needed=[EPOCH.date()], thinned=1)
    await retention.sweep_blobs(database)
    assert await blobs_of(database_url, "o") == 0
    assert await verified(database) == {live.uid, waking.uid, lately.uid}

    await writer.save(live.advance(), waking.advance())
    assert await retention.expire(database, day(21)) == retention.Expiry(dropped=[EPOCH.date()])


async def test_a_long_query_puts_the_drop_off_and_holds_up_no_commit(database, database_url):
    writer, running = Writer(database), Play(at=day(9))
    await writer.save(Play().advance(), Play(at=day(8)).advance(), running)
    async with connected(database_url) as analyst, analyst.transaction():
        await analyst.execute("SELECT FROM history.events")
        expiring = asyncio.create_task(retention.expire(database, day(9)))
        while not expiring.done():
            await writer.save(running.edit(parallelism=len(running.entries)))
            assert await queued_behind(analyst) == []
        # The day that is long overdue is emptied all the same.
        assert await expiring == retention.Expiry(busy=[day(0).date(), day(8).date()], thinned=1)
    assert (await retention.expire(database, day(9))).dropped == [day(0).date(), day(8).date()]
    assert await verified(database) == {running.uid}


async def test_a_workflow_that_arrives_during_the_drop_saves_its_day(database, database_url):
    late = Play().advance(1)
    await Writer(database).save(Play().advance())
    async with connected(database_url) as appender:
        async with appender.transaction():
            await append_on(appender, late)
            expiring = asyncio.create_task(retention.expire(database, day(1)))
            while not expiring.done() and not await queued_behind(appender):
                await asyncio.sleep(0)
        assert (await expiring).dropped == []
    assert late.uid in await verified(database)


async def test_a_drop_that_dies_midway_leaves_everything(database, database_url):
    play = holding("o")
    await Writer(database).save(play)
    async with connected(database_url) as replica:
        await replica.execute("BEGIN")
        assert await replica.fetchval("SELECT ledger.drop_day($1, $2)", EPOCH.date(), day(1)) == "dropped"
        replica.terminate()
    await retention.sweep_blobs(database)
    assert await verified(database) == {play.uid}
    assert (await retention.expire(database, day(1))).dropped == [EPOCH.date()]


async def test_an_append_to_an_expiring_stream_leaves_no_fragment(database, database_url):
    play, writer = Play().advance(), Writer(database)
    await writer.save(play)
    play.give(WorkflowMissing(deletion_seen=True))
    async with connected(database_url) as replica, replica.transaction():
        assert await replica.fetchval("SELECT ledger.thin_day($1, $2, 100)", EPOCH.date(), day(1)) == 1
        appending = asyncio.create_task(writer.save(play))
        await eventually(lambda: queued_behind(replica), "the append to wait")
    with pytest.raises(Conflict, match="lost its first event"):
        await appending
    await retention.expire(database, day(1))
    with pytest.raises(Conflict):
        await writer.save(play)
    assert await verified(database) == set()


async def test_the_sweep_spares_a_value_that_an_uncommitted_append_uses(database, database_url):
    newcomer = holding("s", at=day(2))
    await Writer(database).save(holding("s"), Play(at=day(2)))
    await retention.expire(database, day(1))
    async with connected(database_url) as appender, appender.transaction():
        await append_on(appender, newcomer)
        await retention.sweep_blobs(database)
    await retention.sweep_blobs(database)
    assert newcomer.uid in await verified(database)
    assert await ask(database_url, "SELECT FROM ledger.loose_blobs") == []


async def test_old_answered_mail_is_pruned_and_mail_with_no_workflow_is_refused(database, database_url):
    gone, live = Play().advance(), Play(at=day(2))
    await Writer(database).save(gone, live)
    orphan, waiting = [
        await mailbox.post(database, each.workflow, Resume(), key="k") for each in (gone, live)
    ]
    await retention.expire(database, day(1))

    now = datetime.now(UTC)
    await retention.prune_mail(database, now - timedelta(days=1))
    assert await ask(database_url, "SELECT FROM ledger.mailbox WHERE answered_at IS NOT NULL") == []
    await ask(database_url, "UPDATE ledger.mailbox SET posted_at = posted_at - interval '11 minutes'")
    assert await retention.prune_mail(database, now - timedelta(days=1)) == 0
    assert await mailbox.answer(database, orphan) == "the workflow is no longer in the history"
    assert await retention.prune_mail(database, now + timedelta(days=1)) == 1
    assert await ask(database_url, "SELECT id FROM ledger.mailbox") == [(waiting,)]
