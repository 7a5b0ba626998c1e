"""Tells every watch which workflows have changed. There is one poller, however many watch.

It takes no lock and adds nothing to a commit: it compares the sequence numbers of the workflows that are
live, or were so lately, with those of the poll before.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import asyncpg
import structlog
from aiohttp import web

from tally_controller.server.finding import snapshot
from tally_ledger.postgres import lookup
from tally_ledger.postgres.database import Connection, Database
from tally_ledger.postgres.lookup import Listed, Mark
from tally_ledger.store import Damaged, Unavailable

log = structlog.get_logger()

_POLL_SECONDS = 0.25
LATENESS = timedelta(seconds=60)
"""Allowed between an event's time, which is the controller's, and the moment when we can see it."""


class Subscription:
    """Holds only the latest version of each workflow, so a slow reader skips ahead and holds up nobody."""

    def __init__(self, namespaces: frozenset[str] | None) -> None:
        self.namespaces = namespaces
        self._changed: dict[str, Listed] = {}
        self._woken = asyncio.Event()

    def offer(self, listed: Listed) -> None:
        self._changed[listed.workflow.stream] = listed
        self._woken.set()

    async def next(self) -> Listed:
        while not self._changed:
            self._woken.clear()
            await self._woken.wait()
        return self._changed.pop(next(iter(self._changed)))


class Feed:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._by_name: defaultdict[str, set[Subscription]] = defaultdict(set)
        self._wanted = asyncio.Event()
        self._marks: dict[str, Mark] = {}

    @contextmanager
    def subscribe(self, namespaces: frozenset[str] | None, name: str = "") -> Iterator[Subscription]:
        """Subscribe first, and then read the present: nothing later is missed, though some may repeat."""
        subscription = Subscription(namespaces)
        self._by_name[name].add(subscription)
        self._wanted.set()
        try:
            yield subscription
        finally:
            self._by_name[name].remove(subscription)
            if not self._by_name[name]:
                del self._by_name[name]

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        answered, reachable = datetime.now(UTC), True
        while True:
            if not self._by_name:
                self._marks = {}
                self._wanted.clear()
                await self._wanted.wait()
                answered = datetime.now(UTC)
            began, asked = clock(), datetime.now(UTC)
            try:
                await self._poll(answered - LATENESS)
                answered, reachable = asked, True
            except (Unavailable, asyncpg.PostgresError) as error:
                if reachable:
                    log.warning("watches wait for the database", error=str(error))
                reachable = False
            # However slow a poll is, it takes at most a fifth of one connection's time.
            await asyncio.sleep(min(5.0, max(_POLL_SECONDS, 4 * (clock() - began))))

    async def _poll(self, since: datetime) -> None:
        scopes = {each.namespaces for group in self._by_name.values() for each in group}
        namespaces = None if None in scopes else {name for scope in scopes for name in scope or ()}
        async with snapshot(self._database) as connection:
            marks = await lookup.astir(connection, namespaces, since)
            changed = {stream: mark for stream, mark in marks.items() if mark != self._marks.get(stream)}
            # Should a controller's clock be further off than we allow, the end of a run is still seen.
            changed |= {
                stream: was for stream, was in self._marks.items() if was.live and stream not in marks
            }
            wanted = [
                stream for stream, mark in changed.items() if any(self._readers(mark.namespace, mark.name))
            ]
            found = await _readable(connection, set(wanted))
        self._marks = marks
        for listed in sorted(found, key=lambda each: each.workflow.updated_at):
            for subscription in self._readers(listed.workflow.namespace, listed.workflow.name):
                subscription.offer(listed)

    def _readers(self, namespace: str, name: str) -> Iterator[Subscription]:
        for key in ("", name):
            for each in self._by_name.get(key, ()):
                if each.namespaces is None or namespace in each.namespaces:
                    yield each


async def _readable(connection: Connection, streams: set[str]) -> list[Listed]:
    while streams:
        try:
            return await lookup.heads(connection, streams)
        except Damaged as damage:
            log.warning("watches leave out a workflow", error=str(damage))
            streams.remove(damage.stream)
    return []


FEED = web.AppKey("feed", Feed)
