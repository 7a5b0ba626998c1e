"""A real controller, with a line to the store and the cluster on which things go wrong."""

import asyncio
from contextlib import aclosing, suppress

from tally_controller.engine.run import Environment
from tally_controller.kube.api import Refused, Unanswered
from tally_controller.runtime.arbiter import arbitrate
from tally_controller.runtime.controller import Controller
from tally_controller.runtime.options import Options
from tally_ledger.store import Unavailable
from tests.simulation import clock
from tests.simulation.ledger import MemoryLeases

REQUEST_SECONDS = 10
OPTIONS = Options(replica_name="", request_seconds=REQUEST_SECONDS, sweep_seconds=20, concurrency=3)


class Replica:
    def __init__(self, world, name):
        self._world, self.chance = world, world.chance
        self.name = name
        self._dead = False
        self.frozen_until = self.cut_off_until = 0.0
        self._stop = asyncio.Event()
        leases = MemoryLeases(world.store, name, OPTIONS.lease_seconds)
        self.controller = Controller(
            now=clock.now,
            store=_StoreLine(self, world.store),
            leases=_StoreLine(self, leases),
            cluster=_ClusterLine(self, world.cluster),
            options=OPTIONS,
            environment=Environment("ledger", world.settings, REQUEST_SECONDS),
            duties=[lambda services, _: arbitrate(_QueueLine(self, world.store.queues), services)],
        )
        self.task = asyncio.create_task(self._run())

    async def _run(self):
        with suppress(Unavailable):  # the process exits if it cannot reach Postgres as it starts
            await self.controller.run(self._stop)

    def kill(self):
        self._dead = True
        self.task.cancel()

    def terminate(self):
        self._stop.set()

    def unlucky(self, fault):
        return not self._dead and self._world.unlucky(fault)

    async def point(self, *, critical):
        """A moment at which the process may die. Every commit and request has one before it and one after."""
        if critical and self._world.crash_here():
            self.kill()
        if self._dead:
            await asyncio.Event().wait()

    async def thaw(self):
        """SIGSTOP, as others see it. A request that passed the lease check just before it is a stated
        window."""
        if (left := self.frozen_until - asyncio.get_running_loop().time()) > 0:
            await asyncio.sleep(left)


class _StoreLine:
    def __init__(self, replica, real):
        self._replica, self._real = replica, real

    def _require_reachable(self):
        if asyncio.get_running_loop().time() < self._replica.cut_off_until:
            raise Unavailable("connection refused")

    async def append(self, *arguments):
        replica = self._replica
        if replica.unlucky("freeze in a commit"):
            replica.frozen_until = asyncio.get_running_loop().time() + replica.chance.uniform(5, 12)
        await replica.thaw()
        await replica.point(critical=True)
        self._require_reachable()
        if replica.unlucky("commit never sent"):
            raise Unavailable("connection reset")
        if replica.unlucky("commit unanswered"):
            self._real.send(*arguments, delay=replica.chance.uniform(0, 2))
            raise Unavailable("connection reset")
        await self._real.append(*arguments)
        await replica.point(critical=True)
        await replica.thaw()

    def __getattr__(self, name):
        method = getattr(self._real, name)

        async def call(*arguments, **options):
            await self._replica.thaw()
            await self._replica.point(critical=False)
            self._require_reachable()
            result = await method(*arguments, **options)
            if name.startswith("load"):
                await asyncio.sleep(self._replica.chance.uniform(0, 0.05))
            return result

        return call


class _QueueLine(_StoreLine):
    async def rule(self, ruling):
        """Time passes after the survey, in which another replica may rule."""
        replica = self._replica
        await asyncio.sleep(replica.chance.uniform(0, 3 if replica.unlucky("slow request") else 0.1))
        await replica.thaw()
        await replica.point(critical=True)
        self._require_reachable()
        posted = await self._real.rule(ruling)
        await replica.point(critical=True)
        if replica.unlucky("commit unanswered"):
            raise Unavailable("connection reset")
        return posted


class _ClusterLine:
    def __init__(self, replica, real):
        self._replica, self._real = replica, real
        self._late = set()

    def __getattr__(self, name):
        method, replica = getattr(self._real, name), self._replica

        async def land(delay, arguments):
            await asyncio.sleep(delay)
            return await method(*arguments)

        async def request(*arguments):
            await replica.point(critical=True)
            if replica.unlucky("request refused"):
                raise Refused(replica.chance.choice([429, 503]), "try again later")
            slow = replica.unlucky("slow request")
            # Once sent, a request lands whatever becomes of the sender.
            sent = asyncio.create_task(
                land(replica.chance.uniform(0, REQUEST_SECONDS if slow else 0.05), arguments)
            )
            self._late.add(sent)
            sent.add_done_callback(lambda task: task.cancelled() or task.exception())
            if replica.unlucky("request unanswered") or (slow and replica.chance.random() < 0.5):
                raise Unanswered("connection reset")
            result = await asyncio.shield(sent)
            await asyncio.sleep(replica.chance.uniform(0, 0.05))
            await replica.point(critical=True)
            await replica.thaw()
            return result

        return request

    async def watch(self, *arguments):
        replica = self._replica
        async with aclosing(self._real.watch(*arguments)) as changes:
            async for change in changes:
                if replica.unlucky("watch stalls"):
                    await asyncio.sleep(replica.chance.uniform(0, 15))
                await replica.thaw()
                if replica.unlucky("watch breaks"):
                    raise Unanswered("connection reset")
                if not replica.unlucky("watch drops"):
                    yield change
                if replica.unlucky("watch repeats"):
                    yield change
