"""A watch that never ends, as three states and one step."""

import asyncio
from contextlib import aclosing
from typing import Generic, Protocol

import msgspec
import structlog

from tally_controller.kube.api import Change, Cluster, H, Refused, Selection, Unanswered
from tally_controller.telemetry.metrics import WATCH_RESTARTS

log = structlog.get_logger()

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_SHORTEST_WATCH = 0.5
"""One that ends sooner, and empty, counts as a failure: a proxy that closes at once must not make us spin."""


class Follower(Protocol[H]):
    def take(self, change: Change[H]) -> None:
        """Never waits, so that reading the watch never does."""

    async def catch_up(self) -> str:
        """Find what changed without a watch, and give the position from which one can go on."""


class CatchingUp(msgspec.Struct, frozen=True):
    failures: int = 0


class Watching(msgspec.Struct, frozen=True):
    position: str
    failures: int = 0


class Pausing(msgspec.Struct, frozen=True):
    seconds: float
    then: CatchingUp | Watching


WatchState = CatchingUp | Watching | Pausing


class Watch(Generic[H]):
    def __init__(self, cluster: Cluster, selection: Selection, kind: type[H], follower: Follower[H]) -> None:
        self._cluster = cluster
        self._selection = selection
        self._kind = kind
        self._follower = follower
        self._log = log.bind(resource=selection.resource.plural)

    async def run(self, position: str) -> None:
        state: WatchState = Watching(position) if position else CatchingUp()
        while True:
            state = await self.step(state)

    async def step(self, state: WatchState) -> WatchState:
        match state:
            case Pausing():
                await asyncio.sleep(state.seconds)
                return state.then
            case CatchingUp():
                try:
                    return Watching(await self._follower.catch_up(), state.failures)
                except (Refused, Unanswered) as error:
                    return self._failed(CatchingUp(state.failures + 1), error)
            case Watching():
                return await self._watch(state)

    async def _watch(self, state: Watching) -> WatchState:
        clock = asyncio.get_running_loop().time
        position, failures, began = state.position, state.failures, clock()
        try:
            async with aclosing(self._cluster.watch(self._selection, self._kind, position)) as changes:
                async for change in changes:
                    self._follower.take(change)
                    position, failures = change.object.metadata.resource_version, 0
        except (Refused, Unanswered) as error:
            if isinstance(error, Refused) and (
                error.status == 410 or "Too large resource version" in str(error)
            ):
                WATCH_RESTARTS.add(self._selection.resource.plural, "expired")
                self._log.info("the cursor has expired; catching up")
                return self._failed(CatchingUp(failures + 1), None) if failures else CatchingUp(1)
            WATCH_RESTARTS.add(self._selection.resource.plural, "error")
            return self._failed(Watching(position, failures + 1), error)
        if position == state.position and clock() - began < _SHORTEST_WATCH:
            WATCH_RESTARTS.add(self._selection.resource.plural, "error")
            return self._failed(Watching(position, failures + 1), None)
        WATCH_RESTARTS.add(self._selection.resource.plural, "timeout")
        return Watching(position)

    def _failed(self, then: CatchingUp | Watching, error: Exception | None) -> Pausing:
        if error is not None:
            self._log.warning("the watch was interrupted", error=str(error))
        pause = min(_LONGEST_PAUSE, _FIRST_PAUSE * 2 ** min(then.failures - 1, 10))
        return Pausing(max(pause, error.retry_after if isinstance(error, Refused) else 0), then)
