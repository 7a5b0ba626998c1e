"""The one poller behind every watch."""

import asyncio

from tally_controller.server.feed import Feed
from tally_ledger import fold
from tally_ledger.postgres.store import PostgresStore
from tests.support.streams import finished_world, leases


async def test_a_damaged_workflow_does_not_end_the_watches_of_others(database):
    epochs, _ = await leases(database).renew()
    for name in ("damaged", "sound"):
        state, entries = fold.replay(entry.record for entry in finished_world(name=name).entries[:3])
        await PostgresStore(database).append(state, entries, epochs[state.workflow.shard])
    async with database.connection() as connection:
        await connection.execute("UPDATE ledger.workflows SET data = data - 'name' WHERE name = 'damaged'")

    feed = Feed(database)
    with feed.subscribe(None) as subscription:
        async with asyncio.timeout(30), asyncio.TaskGroup() as tasks:
            polling = tasks.create_task(feed.run())
            assert (await subscription.next()).workflow.name == "sound"
            polling.cancel()
