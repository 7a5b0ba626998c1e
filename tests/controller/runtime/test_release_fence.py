"""`tally release` writes under the same fence as a controller."""

from tally_controller.runtime import release
from tests.simulation.cluster import MemoryCluster


async def test_a_commit_cannot_outlast_the_lease(database, monkeypatch):
    stores = []

    class Noted(release.PostgresStore):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            stores.append(self)

    monkeypatch.setattr(release, "PostgresStore", Noted)
    async with release.every_shard(database, 0) as epochs:
        await release.Release(MemoryCluster(), "", dry_run=False).recorded(database, epochs)
    [store] = stores
    assert store._seconds < release._LEASE_SECONDS
