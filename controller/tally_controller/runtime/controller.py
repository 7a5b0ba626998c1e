"""One replica: holds leases, keeps its shards' workflows in memory, and feeds them."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec
import structlog

from tally_controller.engine.run import Environment
from tally_controller.kube.api import Cluster
from tally_controller.runtime.feeds import Feed, PodFeed, WorkflowFeed
from tally_controller.runtime.fleet import Fleet
from tally_controller.runtime.lanes import Lanes
from tally_controller.runtime.options import Options
from tally_controller.runtime.services import Services
from tally_controller.runtime.tenure import Tenure
from tally_controller.telemetry.vitals import Vitals
from tally_ledger.store import Leases, Store, Unavailable
from tally_schema.settings import Settings, with_executor_image

log = structlog.get_logger()

_HANDOVER_SECONDS = 3.0

Duty = Callable[[Services, Fleet], Coroutine[Any, Any, None]]
"""Work that every replica does beside its workflows', until it is cancelled."""


class _Stopped(Exception):
    """Ends the task group, and with it every task of the controller."""


class Controller:
    def __init__(
        self,
        *,
        now: Callable[[], datetime],
        store: Store,
        leases: Leases,
        cluster: Cluster,
        options: Options,
        environment: Environment,
        duties: Sequence[Duty] = (),
    ) -> None:
        self._duties = duties
        tasks = asyncio.TaskGroup()
        self._tenure = Tenure(leases, options.lease_seconds)
        lanes = Lanes(options.concurrency, tasks)
        self._services = Services(now, store, cluster, self._tenure, options, environment, tasks, lanes)
        self._feeds: dict[Feed[Any], asyncio.Task[None]] = {}
        self._arranged = False
        self.fleet = Fleet(self._services)
        self.apply(environment.settings)

    @property
    def ready(self) -> bool:
        """Its lease is good, and it has loaded and caught up with whatever shards it has."""
        fed = all(feed.ready for feed in self._feeds) if self._feeds else not self.fleet.epochs
        return self._arranged and self._tenure.current and fed

    def vitals(self) -> Vitals:
        fleet, lanes = self.fleet, self._services.lanes
        return Vitals(
            ready=self.ready,
            lease_valid=self._tenure.current,
            shards=len(fleet.epochs),
            foreign=len(fleet.foreign),
            states=[state for _, state in fleet.states()],
            meters=[runner.meter for runner in fleet],
            queues={
                "inbox": [at for runner in fleet for at in runner.arrivals()],
                "creates": lanes.arrivals(creates=True),
                "requests": lanes.arrivals(creates=False),
            },
        )

    def apply(self, settings: Settings) -> None:
        settings = with_executor_image(settings, self._services.options.executor_image)
        self._services.environment = msgspec.structs.replace(self._services.environment, settings=settings)

    async def run(self, stop: asyncio.Event) -> None:
        """Until `stop` is set. Then it hands its shards over at once, rather than let the lease run out."""
        await self._tenure.renew()
        try:
            async with self._services.tasks:
                try:
                    await self._serve(stop)
                finally:
                    self.fleet.drop(list(self.fleet.epochs))
                    self._services.lanes.close()
                raise _Stopped
        except* _Stopped:
            pass
        await self._tenure.leave()

    async def _serve(self, stop: asyncio.Event) -> None:
        tasks = self._services.tasks
        tasks.create_task(self._tenure.keep())
        loops = self._arrange_forever(), self.fleet.deliver_mail(), self.fleet.wake_dormant()
        work = [tasks.create_task(loop) for loop in loops]
        work += [tasks.create_task(duty(self._services, self.fleet)) for duty in self._duties]
        await stop.wait()
        self._arranged = False
        for task in work:
            task.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * _HANDOVER_SECONDS):
                await self._give_up(list(self.fleet.epochs), _HANDOVER_SECONDS)

    async def _arrange_forever(self) -> None:
        while True:
            try:
                await self._arrange()
            except Unavailable as error:
                log.warning("the shards were not loaded", error=str(error))
            await self._tenure.renewal()

    async def _arrange(self) -> None:
        """Make what is in memory match the leases, and leave to other replicas what is beyond our share."""
        owned, fleet = self._tenure.epochs, self.fleet
        if lost := [shard for shard, epoch in fleet.epochs.items() if owned.get(shard) != epoch]:
            log.warning("shards lost to another replica", shards=len(lost))
            await self._give_up(lost, 0)
        if surplus := sorted(owned)[self._tenure.share :]:
            await self._give_up([shard for shard in surplus if shard in fleet.epochs], _HANDOVER_SECONDS)
            await self._tenure.release(surplus)
            log.info("shards handed over", shards=len(surplus))
        if gained := {
            shard: epoch for shard, epoch in self._tenure.epochs.items() if shard not in fleet.epochs
        }:
            await self._start_feeds()  # the shards that we have do not wait for those that may never load
            await fleet.gain(gained)
            await self._stop_feeds()
        await self._start_feeds()
        self._arranged = True

    async def _start_feeds(self) -> None:
        services, fleet = self._services, self.fleet
        if fleet.epochs and not self._feeds:
            feeds: list[Feed[Any]] = [WorkflowFeed(services, fleet), PodFeed(services, fleet)]
            for feed in feeds:
                await feed.restore()
            self._feeds = {feed: services.tasks.create_task(feed.run()) for feed in feeds}

    async def _give_up(self, shards: list[int], seconds: float) -> None:
        await self.fleet.wind_down(shards, seconds)
        await self._stop_feeds()
        self.fleet.drop(shards)

    async def _stop_feeds(self) -> None:
        feeds, self._feeds = self._feeds, {}
        for task in feeds.values():
            task.cancel()
        for feed in feeds:
            await feed.save()
