"""Real streams for tests of the store."""

import uuid

from tally_ledger.postgres.leases import PostgresLeases
from tests.support.manifests import diamond
from tests.support.world import World


def finished_world(spec=None, script=None, **options):
    """With a stream of its own, so that several fit in one database."""
    name = options.pop("name", f"wf-{uuid.uuid4().hex[:8]}")
    return World(spec or diamond(), script, name=name, uid=str(uuid.uuid4()), **options).advance()


def leases(database, name="replica", *, scope="test", seconds=60):
    return PostgresLeases(database, name=name, scope=scope, seconds=seconds)
