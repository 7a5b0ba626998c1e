"""Replicas divide the shards, and no shard ever has two owners."""

import pytest

from tally_ledger.shards import SHARDS
from tally_schema.errors import TallyError
from tests.support.streams import leases
from tests.support.waiting import eventually


async def settle(*replicas):
    """Renew, and give up the surplus, until nothing moves."""
    for _ in range(3):
        owned = []
        for replica in replicas:
            epochs, share = await replica.renew()
            await replica.release(sorted(epochs)[share:])
            owned.append(set(sorted(epochs)[:share]))
        assert sum(map(len, owned)) == len(set().union(*owned))
    return owned


@pytest.mark.parametrize("count", [1, 2, 3])
async def test_replicas_divide_all_the_shards_evenly(database, count):
    owned = await settle(*(leases(database, f"r{index}") for index in range(count)))
    assert set().union(*owned) == set(range(SHARDS))
    assert max(map(len, owned)) - min(map(len, owned)) <= 1


async def test_a_live_replicas_shards_are_not_taken(database):
    await leases(database, "first").renew()
    assert await leases(database, "second").renew() == ({}, SHARDS // 2)


async def test_leaving_frees_the_shards_at_once(database):
    first, second = leases(database, "first"), leases(database, "second")
    await settle(first, second)
    await first.leave()
    assert len((await second.renew())[0]) == SHARDS


async def test_a_replica_whose_lease_ran_out_comes_back_with_nothing(database):
    sleeper, other = leases(database, "sleeper", seconds=1), leases(database, "other")
    before, _ = await sleeper.renew()

    async def taken():
        return (await other.renew())[0]

    after = await eventually(taken)
    assert all(after[shard] > before[shard] for shard in range(SHARDS))
    assert (await sleeper.renew())[0] == {}


async def test_two_installations_cannot_share_a_database(database):
    first = leases(database, "first", scope="namespace a")
    await first.renew()
    with pytest.raises(TallyError, match="a database of its own"):
        await leases(database, "second", scope="namespace b").renew()
    assert (await first.renew())[1] == SHARDS
