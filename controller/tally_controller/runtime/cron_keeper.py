"""Serves one CronWorkflow: look, decide, commit, and only then act."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

import structlog

from tally_controller.cron.children import active
from tally_controller.cron.decide import Decision, Look, decide
from tally_controller.cron.definition import MOST_AT_ONCE
from tally_controller.cron.objects import CronObject, moment, status_patch
from tally_controller.cron.review import Review, review
from tally_controller.engine import names
from tally_controller.kube.api import CRON_WORKFLOWS, Cluster, Refused, Unanswered
from tally_controller.runtime.cron_brood import Brood
from tally_controller.runtime.cursor import later
from tally_controller.runtime.services import Services, pause_after
from tally_ledger.store import Conflict, Fenced, Unavailable
from tally_ledger.ticks import Activity, Child, CronState, Key, Outcome, Ticks

log = structlog.get_logger()

_LONGEST_PAUSE = 5.0
_MOST_LOGGED = 10
"""Ticks of one decision."""


class Keeper:
    def __init__(
        self, services: Services, store: Ticks, key: Key, epoch: int, room: asyncio.Semaphore
    ) -> None:
        """`room` limits the requests of its whole namespace."""
        self._services, self._store, self._key, self._room = services, store, key, room
        self._log = log.bind(namespace=key.namespace, cron_workflow=key.name)
        self._woken = asyncio.Event()
        self._cron: CronObject | None = None
        self._state: CronState | None = None
        self._loaded = False
        self._brood: Brood | None = None
        self._reviewed: tuple[object, Review] | None = None
        self._written: object = None
        self._activity = Activity()
        self._may_have_queue = True
        self.epoch = epoch

    def see(self, cron: CronObject | None, *, listed: bool = False) -> None:
        """The watch may lag behind the answers to our own writes. A list is believed, as etcd may be new."""
        known = self._cron
        stale = cron and known and not later(cron.metadata.resource_version, known.metadata.resource_version)
        if cron != known and (listed or not stale):
            self._cron = cron
            self._woken.set()

    def notice(self, activity: Activity) -> None:
        """Called every few seconds. A workflow that is active here and not unfinished there needs a look."""
        expected = {child.name for child in active(self._state)} if self._state else set()
        if activity != self._activity or not expected <= activity.unfinished:
            self._woken.set()
        self._activity = activity

    async def run(self) -> None:
        """Until the CronWorkflow is gone, or its shard."""
        failures = 0
        while True:
            self._woken.clear()
            try:
                if (cron := await self._identify()) is None:
                    return
                await self._round(cron)
                failures = 0
            except Fenced:
                return
            except Exception as error:
                failures += 1
                if failures.bit_count() == 1:  # ever more rarely
                    foreseen = isinstance(error, Conflict | Unavailable | Refused | Unanswered)
                    self._log.warning("a CronWorkflow is held up", error=str(error), exc_info=not foreseen)
                await asyncio.sleep(pause_after(failures, _LONGEST_PAUSE))

    async def _identify(self) -> CronObject | None:
        """The object, once the state of an earlier one with its name has been cleared away."""
        if not self._loaded:
            self._state, self._loaded, self._may_have_queue = await self._store.load(self._key), True, True
        cron, state = self._cron, self._state
        if cron and self._is_served(cron) and (state is None or state.uid == cron.metadata.uid):
            return cron
        async with self._line() as cluster:
            found = await cluster.get(CRON_WORKFLOWS, *self._key, CronObject)
        found = found if found and self._is_served(found) else None
        if state and not (found and found.metadata.uid == state.uid):
            self._loaded = False
            await self._store.retire(self._key, state.uid, self.epoch)
            self._state, self._loaded = None, True
        if self._cron is cron:
            self._cron = found
        return found

    def _is_served(self, cron: CronObject) -> bool:
        instance = self._services.environment.settings.instance_id
        return (
            cron.metadata.labels.get(names.INSTANCE, "") == instance and not cron.metadata.deletion_timestamp
        )

    async def _round(self, cron: CronObject) -> None:
        children: tuple[Child, ...] = self._state.children if self._state else ()
        if self._brood is None:
            self._brood = Brood(
                self._key, self._store, self._line, self._services.options.request_seconds, children
            )
        brood, verdict = self._brood, self._review(cron)
        sightings, setbacks = await brood.look(cron, children)
        wanted = self._may_have_queue or self._activity.queued
        queue = await self._store.queue(self._key, cron.metadata.uid, MOST_AT_ONCE) if wanted else []
        decision = decide(cron, verdict, self._state, Look(sightings, setbacks, queue), self._services.now())
        await self._commit(decision)
        brood.committed()
        self._may_have_queue = bool(queue) or any(tick.outcome is Outcome.QUEUED for tick in decision.ticks)
        if await brood.start(cron, verdict, decision.state) or (decision.ticks and self._may_have_queue):
            return
        await self._publish(cron, decision)
        if not await brood.prune(verdict, decision.state):
            await self._rest(decision.wake_at, brood.retry_at)

    def _review(self, cron: CronObject) -> Review:
        settings = self._services.environment.settings
        subject = cron.metadata.uid, cron.spec, cron.metadata.annotations, settings
        if self._reviewed is None or self._reviewed[0] != subject:
            self._reviewed = subject, review(cron, settings)
        return self._reviewed[1]

    async def _commit(self, decision: Decision) -> None:
        if decision.state != self._state:
            self._loaded = False  # if this fails, only the ledger knows what it has
            await self._store.commit(self._key, decision.state, decision.ticks, self.epoch)
            self._state, self._loaded = decision.state, True
        for tick in decision.ticks[-_MOST_LOGGED:]:
            self._log.info(
                "tick", at=moment(tick.at).isoformat(), outcome=str(tick.outcome), reason=tick.reason
            )

    async def _publish(self, cron: CronObject, decision: Decision) -> None:
        """A webhook or a schema may alter what we write, so the same patch is not sent twice in a row."""
        patch = status_patch(cron, decision.state, decision.spec_error)
        if patch and self._written != (patch, cron.metadata.resource_version):
            async with self._line() as cluster:
                written = await cluster.patch(CRON_WORKFLOWS, *self._key, patch, CronObject)
            self._written = patch, (written or cron).metadata.resource_version
            self.see(written)

    async def _rest(self, next_tick: int | None, retry_at: float | None) -> None:
        with ExitStack() as timers:
            if next_tick is not None:
                timers.callback(self._services.call_at(moment(next_tick), self._woken.set).cancel)
            if retry_at is not None:
                timers.callback(asyncio.get_running_loop().call_at(retry_at + 0.01, self._woken.set).cancel)
            await self._woken.wait()

    @asynccontextmanager
    async def _line(self) -> AsyncIterator[Cluster]:
        async with self._room:
            if not await self._services.tenure.holds(self._key.shard, self.epoch):
                raise Fenced
            yield self._services.cluster
