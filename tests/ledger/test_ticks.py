"""The store of ticks, on Postgres and in the simulator's stand-in alike."""

import uuid
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from msgspec.structs import replace

from tally_ledger.postgres import ticks as stored
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.ticks import PostgresTicks
from tally_ledger.store import Conflict, Fenced
from tally_ledger.ticks import Activity, Child, CronState, Key, Outcome, Source, Tick
from tests.simulation.ledger import MemoryLeases, MemoryStore
from tests.simulation.ticks import MemoryTicks
from tests.support.history import ask, login
from tests.support.streams import leases

KEY, UID = Key("ours", "job"), str(uuid.uuid4())
FIRST = CronState(uid=UID, version=1, cursor=5, children=(Child(name="job-5", tick=5),))


def ticks(**times):
    return [Tick(at=at, outcome=Outcome(outcome)) for outcome, at in times.items()]


@pytest.mark.parametrize("real", [True, False])
async def test_commits_are_fenced_and_ordered_and_a_backfill_repeats_nothing(real, database):
    memory = MemoryStore()
    store = PostgresTicks(database) if real else MemoryTicks(memory)
    backfill = partial(stored.backfill, database) if real else store.backfill
    epoch = (await (leases(database) if real else MemoryLeases(memory, "a", 60)).renew())[0][KEY.shard]

    async def outcomes():
        found = (
            await stored.outcomes(database, KEY, 0, 9)
            if real
            else {at: t.outcome for at, t in store.rows[KEY].items()}
        )
        return [str(found[at]) for at in sorted(found)]

    with pytest.raises(Fenced):
        await store.commit(KEY, FIRST, ticks(starting=9), epoch - 1)
    await store.commit(KEY, FIRST, ticks(ran=1, missed=2, skipped=3, failed=4, starting=5), epoch)
    for version in (1, 3):
        with pytest.raises(Conflict):
            await store.commit(KEY, replace(FIRST, version=version), ticks(starting=9), epoch)
    assert (await store.load(KEY), await store.known([KEY.shard])) == (FIRST, [KEY])

    assert await backfill(KEY, UID, [1, 2, 3, 4, 5, 6], 3) == [2, 3, 4, 6]
    assert await backfill(KEY, UID, [1, 2, 3, 4, 5, 6], 3) == []
    await store.commit(KEY, replace(FIRST, version=2), ticks(skipped=1, missed=2, starting=3), epoch)
    assert await outcomes() == ["ran", "queued", "starting", "queued", "starting", "queued"]
    queued = Tick(at=2, outcome=Outcome.QUEUED, source=Source.BACKFILL, at_once=3, previous=1)
    assert await store.queue(KEY, UID, 2) == [queued, replace(queued, at=4, previous=3)]
    assert await store.activity() == {KEY: Activity(queued=3)}

    with pytest.raises(Fenced):
        await store.retire(KEY, UID, epoch - 1)
    await store.retire(KEY, UID, epoch)
    assert (await store.load(KEY), await outcomes()) == (None, ["ran"] + ["skipped"] * 5)


async def test_ticks_obey_a_readers_limits_and_go_with_retention(database, database_url):
    for key in (KEY, Key("theirs", "job")):
        await stored.backfill(database, key, UID, [1, 2], 1)
    assert await stored.cancel(database, KEY, 2, 2) == 1
    reader = await login(database_url, "read", ["ours"])
    rows = await ask(
        reader, "SELECT namespace, outcome, left(actor, 6) FROM history.cron_ticks ORDER BY scheduled_at"
    )
    assert list(map(tuple, rows)) == [("ours", "queued", "login:"), ("ours", "skipped", "login:")]

    now = datetime.now(UTC)
    assert await stored.prune(database, now - timedelta(days=1)) == 0
    assert await stored.prune(database, now + timedelta(days=1)) == 1
    assert await stored.outcomes(database, KEY, 0, 9) == {1: Outcome.QUEUED}


async def test_an_operator_may_backfill(database_url):
    async with Database.open(await login(database_url, "operate")) as operator:
        assert await stored.backfill(operator, KEY, UID, [1], 1) == [1]
        assert await stored.cancel(operator, KEY, 1, 1) == 1
