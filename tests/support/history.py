"""Real streams with a chosen namespace, time and cluster, and the means to ask `history` about them."""

import json
import re
import secrets
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
from msgspec.structs import replace

from tally_controller.engine import decide as engine
from tally_controller.engine import effects as fx
from tally_ledger.postgres import audit
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.leases import PostgresLeases
from tally_ledger.postgres.roles import set_access
from tally_ledger.postgres.store import PostgresStore
from tests.support.databases import sql
from tests.support.manifests import diamond
from tests.support.pgbouncer import admit
from tests.support.world import EPOCH, Outcome, World, pod_status

MANUAL = Path(__file__).parents[2] / "docs" / "history.md"


@dataclass
class Placed(Outcome):
    """A pod that waits `pending` seconds for its host, and then runs for `seconds`."""

    host: str = "host"
    pending: float = 0
    reason: str = ""
    digest: str = "a" * 64


class Play(World):
    def __init__(self, workflow=None, script=None, *, namespace="default", at=EPOCH, labels=None, **options):
        super().__init__(workflow or diamond(), script, **{"name": f"wf-{secrets.token_hex(4)}", **options})
        self.metadata |= {"namespace": namespace, "creationTimestamp": at, "uid": str(uuid.uuid4())}
        self.metadata["labels"] = labels or {}
        self.now = at
        self.run, first = engine.submit(self._object(), at)
        self.entries = [first]
        self.stored = 0
        self._placed, self._starting = {}, set()

    @property
    def uid(self):
        return self.workflow.stream

    def _perform(self, effect):
        given = super()._perform(effect)
        if not isinstance(effect, fx.CreatePod) or not isinstance(self.running[effect.node][1], Placed):
            return given
        placed = self._placed[effect.node] = self.running[effect.node][1]
        self._starting.add(effect.node)
        self.running[effect.node] = self.now + timedelta(seconds=placed.pending), placed
        return [self.seen(effect.node, {"phase": "Pending"})]

    def ended(self, node, outcome=None):
        if node not in self._starting or outcome:
            return super().ended(node, outcome)
        self._starting.remove(node)
        placed = self._placed[node]
        self.running[node] = self.now + timedelta(seconds=placed.seconds), placed
        return self.seen(node, pod_status("Running", self.now))

    def seen(self, node, status, **metadata):
        placed = self._placed.get(node)
        for container in status.get("containerStatuses", []) if placed else ():
            container["imageID"] = f"library/busybox@sha256:{placed.digest}"
            if placed.reason and "terminated" in container["state"]:
                container["state"]["terminated"]["reason"] = placed.reason
        seen = super().seen(node, status, **metadata)
        if placed is None:
            return seen
        return replace(seen, pod=replace(seen.pod, spec=replace(seen.pod.spec, node_name=placed.host)))


class Writer:
    """Appends as a controller that owns every shard does."""

    def __init__(self, database):
        self.database, self.store, self._epochs = database, PostgresStore(database), None

    async def save(self, *plays, answers=()):
        """Append the events that are not yet stored."""
        if self._epochs is None:
            self._epochs, _ = await PostgresLeases(
                self.database, name="one", scope="all", seconds=600
            ).renew()
        for play in plays:
            epoch = self._epochs[play.workflow.shard]
            await self.store.append(play.state, play.entries[play.stored :], epoch, answers)
            play.stored = len(play.entries)


@asynccontextmanager
async def connected(url):
    connection = await asyncpg.connect(url, statement_cache_size=0)
    try:
        await connection.set_type_codec("jsonb", encoder=json.dumps, decoder=json.loads, schema="pg_catalog")
        await connection.set_type_codec("uuid", encoder=str, decoder=str, schema="pg_catalog")
        yield connection
    finally:
        await connection.close()


async def ask(url, query, *arguments):
    async with connected(url) as connection:
        return [tuple(row) for row in await connection.fetch(query, *arguments)]


async def queued_behind(connection):
    """The requests for a lock that wait for this connection."""
    query = "SELECT pid FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))"
    return await connection.fetch(query)


async def login(url, level=None, namespaces=None):
    """The URL of a new login role with this level of access."""
    name, password = f"login_{secrets.token_hex(4)}", secrets.token_hex(8)
    sql(url, f"CREATE ROLE {name} LOGIN PASSWORD '{password}'")
    if level:
        async with Database.open(url, size=1) as database:
            await set_access(database, name, level, namespaces)
    parts = urlsplit(url)
    return admit(parts._replace(netloc=f"{name}:{password}@{parts.hostname}:{parts.port}").geturl())


def role_of(url):
    return urlsplit(url).username


async def verified(database):
    """The streams in the ledger, all of which must pass `tally verify`."""
    checked = [each async for each in audit.verify(database)]
    assert [each for each in checked if each.problem] == []
    return {each.stream for each in checked}


def documented_questions():
    """The manual's SQL, by its heading."""
    return dict(re.findall(r"^### ([^\n]+)\n.*?```sql\n(.*?)```", MANUAL.read_text(), re.S | re.M))
