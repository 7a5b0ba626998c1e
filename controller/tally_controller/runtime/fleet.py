"""The workflows in memory, and the shards to which they belong."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import suppress
from typing import TypeVar

import structlog

from tally_controller.runtime.inbox import Letter
from tally_controller.runtime.runner import DORMANT_AFTER, Runner
from tally_controller.runtime.services import Services
from tally_ledger.commands import Recover, Retry
from tally_ledger.state import State
from tally_ledger.store import Epochs, Queued, Unavailable, Unloaded

log = structlog.get_logger()

T = TypeVar("T")

_MAIL_SECONDS = 0.5
_PASSES_PER_TURN = 2
"""Of the event loop, for a runner to take its turn and pass it on."""


class Fleet:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._runners: dict[str, Runner] = {}
        self._recovered: dict[str, str] = {}
        self.epochs: dict[int, int] = {}
        """The shards whose live workflows are all in memory."""
        self.foreign: set[str] = set()
        """UIDs of objects that have run elsewhere, so that no sweep reads them again."""

    def __len__(self) -> int:
        return len(self._runners)

    def __iter__(self) -> Iterator[Runner]:
        return iter(self._runners.values())

    def find(self, stream: str) -> Runner | None:
        return self._runners.get(stream)

    def find_object(self, uid: str) -> Runner | None:
        """A stream has its first object's UID, so this differs from `find` only after a recovery."""
        recovered = self._runners.get(self._recovered.get(uid, ""))
        if recovered and recovered.state and recovered.state.workflow.object.uid == uid:
            return recovered
        return self._runners.get(uid)

    def runner(self, stream: str, shard: int) -> Runner:
        if stream not in self._runners:
            self._runners[stream] = Runner(self._services, stream, shard, self.epochs[shard], self._retire)
        return self._runners[stream]

    def states(self) -> Iterator[tuple[Runner, State]]:
        return ((runner, runner.state) for runner in list(self._runners.values()) if runner.state)

    async def gain(self, epochs: Epochs) -> None:
        """Gaining a shard is a restart for that shard."""
        live = await self._services.store.load_live(epochs.keys())
        self.epochs.update(epochs)
        self._services.tasks.create_task(_stir([self._take_over(each) for each in live]))
        log.info("shards gained", shards=len(epochs), workflows=len(live))

    def _take_over(self, found: State | Unloaded) -> Runner:
        if isinstance(found, Unloaded):  # its runner keeps its inputs, and tries until it is mended
            return self.runner(found.damage.stream, found.shard)
        workflow = found.workflow
        if workflow.object.uid != workflow.stream:
            self._recovered[workflow.object.uid] = workflow.stream
        runner = self.runner(workflow.stream, workflow.shard)
        runner.resume(found)
        return runner

    async def wind_down(self, shards: Collection[int], seconds: float) -> None:
        """Start no more requests for these shards, and give those in flight time to be recorded."""
        runners = [runner for runner in self._runners.values() if runner.shard in shards]
        for runner in runners:
            runner.stop_acting()
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        while clock() < deadline and any(runner.busy for runner in runners):
            await asyncio.sleep(0.02)

    def drop(self, shards: Collection[int]) -> None:
        for shard in shards:
            del self.epochs[shard]
        for runner in [runner for runner in self._runners.values() if runner.shard in shards]:
            self._runners.pop(runner.stream).close()

    async def deliver_mail(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_MAIL_SECONDS):
                    await self._services.mail_posted.wait()
            self._services.mail_posted.clear()
            with suppress(Unavailable):  # the lease's renewal reports it
                for mail, shard in await self._services.store.mail(self.epochs.keys()):
                    if isinstance(mail.command, Recover | Retry) and mail.command.uid:
                        self._recovered[mail.command.uid] = mail.stream
                    if shard in self.epochs:
                        self.runner(mail.stream, shard).post(("mail", mail.id), Letter(mail))

    async def queued(self) -> list[Queued]:
        """The workflows that wait as rows."""
        return await self._patiently(self._services.store.queued)

    async def awaits_deletions(self) -> bool:
        return await self._patiently(self._services.store.awaits_deletions)

    async def _patiently(self, ask: Callable[[Collection[int]], Awaitable[T]]) -> T:
        """While the store is away, this waits for it."""
        while True:
            with suppress(Unavailable):
                return await ask(self.epochs.keys())
            await self._services.tenure.renewal()

    async def wake_dormant(self) -> None:
        """Load each a little before its time, so that a query over every partition need not run often."""
        while True:
            self._services.lanes.prune()
            soon = self._services.now() + DORMANT_AFTER / 2
            with suppress(Unavailable):
                for stream, shard in await self._services.store.due(self.epochs.keys(), soon):
                    if shard in self.epochs and stream not in self._runners:
                        self.runner(stream, shard).wake()
            await asyncio.sleep(DORMANT_AFTER.total_seconds() / 2)

    def _retire(self, runner: Runner) -> None:
        del self._runners[runner.stream]
        if runner.foreign:
            self.foreign.add(runner.stream)
            log.warning(
                "a Workflow has a phase and no history here, so it is left alone: Argo started it, or the "
                "database has gone backwards or is another one",
                uid=runner.stream,
            )


async def _stir(runners: list[Runner]) -> None:
    """Few loaded workflows have anything due. Woken at once, they would queue ahead of those with news."""
    for runner in runners:
        runner.wake()
        for _ in range(_PASSES_PER_TURN):
            await asyncio.sleep(0)
