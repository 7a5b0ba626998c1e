"""The duty that runs CronWorkflows: watches them, and gives each one in this replica's shards a keeper."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

import structlog

from tally_controller.cron.objects import CronObject
from tally_controller.engine import names
from tally_controller.kube.api import CRON_WORKFLOWS, Change, Refused, Selection
from tally_controller.kube.watch import CatchingUp, Pausing, Watch, WatchState
from tally_controller.runtime.cron_keeper import Keeper
from tally_controller.runtime.fleet import Fleet
from tally_controller.runtime.services import Services
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.ticks import PostgresTicks
from tally_ledger.store import Unavailable
from tally_ledger.ticks import Activity, Key, Ticks

log = structlog.get_logger()

_SHARDS_SECONDS = 0.5
_ACTIVITY_SECONDS = 2.0
_BARRED_SECONDS = 10.0


def duty(database: Database) -> Callable[[Services, Fleet], Coroutine[Any, Any, None]]:
    async def keep_schedules(services: Services, fleet: Fleet) -> None:
        store = PostgresTicks(database, lease_seconds=services.options.lease_seconds)
        await Schedules(services, fleet, store).run()

    return keep_schedules


class Schedules:
    """Every replica knows all CronWorkflows, so that gaining a shard needs no list."""

    def __init__(self, services: Services, fleet: Fleet, store: Ticks) -> None:
        self._services, self._fleet, self._store = services, fleet, store
        instance = services.environment.settings.instance_id
        selector = f"{names.INSTANCE}={instance}" if instance else f"!{names.INSTANCE}"
        self._selection = Selection(CRON_WORKFLOWS, services.options.namespace, selector)
        self._tasks = asyncio.TaskGroup()
        self._objects: dict[Key, CronObject] = {}
        self._keepers: dict[Key, tuple[Keeper, asyncio.Task[None]]] = {}
        self._rooms: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._position = ""
        self._listed_at = 0.0
        self._barred = False

    async def run(self) -> None:
        async with self._tasks:
            for loop in (self._watch(), self._follow_shards(), self._follow_activity()):
                self._tasks.create_task(loop)

    def take(self, change: Change[CronObject]) -> None:
        self._position = change.object.metadata.resource_version
        if change.type == "DELETED":
            self._objects.pop(change.object.key, None)
        elif change.type != "BOOKMARK":
            self._objects[change.object.key] = change.object
        self._tell(change.object.key)

    async def catch_up(self) -> str:
        """Waits for the CRD and the permission. Workflows need neither, so their lack is said just once."""
        while True:
            try:
                listing = await self._services.cluster.list(self._selection, CronObject, self._position)
                break
            except Refused as refused:
                if refused.status not in (403, 404):
                    raise
                if not self._barred:
                    remedy = "install their CRD" if refused.status == 404 else "let the controller list them"
                    log.warning(f"CronWorkflows cannot be read: {remedy}", error=str(refused))
                self._barred = True
                await asyncio.sleep(_BARRED_SECONDS)
        if self._barred:
            log.info("CronWorkflows can be read now")
        self._barred, self._position = False, listing.position
        self._listed_at = asyncio.get_running_loop().time()
        self._objects = {cron.key: cron for cron in listing.items}
        for key in [*self._keepers, *self._objects]:
            self._tell(key, listed=True)
        return listing.position

    async def _watch(self) -> None:
        """Lists again at each sweep, for what a watch lost silently, and to learn why one keeps failing."""
        watch = Watch(self._services.cluster, self._selection, CronObject, self)
        state: WatchState = CatchingUp()
        while True:
            state = await watch.step(state)
            if isinstance(state, Pausing):
                if state.then.failures > 2:
                    state = Pausing(state.seconds, CatchingUp(state.then.failures))
            elif asyncio.get_running_loop().time() > self._listed_at + self._services.options.sweep_seconds:
                state = CatchingUp(state.failures)

    async def _follow_shards(self) -> None:
        settled: dict[int, int] = {}
        while True:
            await asyncio.sleep(_SHARDS_SECONDS)
            epochs = dict(self._fleet.epochs)
            for key, (keeper, task) in list(self._keepers.items()):
                if task.done() or epochs.get(key.shard) != keeper.epoch:
                    task.cancel()
                    del self._keepers[key]
            for key in self._objects:
                if key not in self._keepers:
                    self._tell(key)
            if self._position and epochs != settled:
                with suppress(Unavailable):  # the lease's renewal reports it
                    for key in await self._store.known(epochs.keys()):
                        self._hire(key)  # it may have been deleted while nobody watched
                    settled = epochs

    async def _follow_activity(self) -> None:
        """Workflows belong to shards of their own, so news of them comes through the ledger."""
        while True:
            await asyncio.sleep(_ACTIVITY_SECONDS)
            with suppress(Unavailable):
                activity = await self._store.activity() if self._keepers else {}
                for key, (keeper, _) in self._keepers.items():
                    keeper.notice(activity.get(key, Activity()))

    def _tell(self, key: Key, *, listed: bool = False) -> None:
        if key in self._keepers:
            self._keepers[key][0].see(self._objects.get(key), listed=listed)
        elif key in self._objects:
            self._hire(key)

    def _hire(self, key: Key) -> None:
        if key not in self._keepers and key.shard in self._fleet.epochs:
            room = self._rooms.setdefault(
                key.namespace, asyncio.Semaphore(self._services.options.concurrency)
            )
            keeper = Keeper(self._services, self._store, key, self._fleet.epochs[key.shard], room)
            keeper.see(self._objects.get(key))
            self._keepers[key] = keeper, self._tasks.create_task(keeper.run())
