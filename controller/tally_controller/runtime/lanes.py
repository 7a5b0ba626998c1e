"""Runs requests to the cluster so that one slow thing slows only itself.

In each namespace, pod creates, which pass through its webhooks and quotas, are kept apart from all else. They
have a lane for each shape of pod, so that pods that do not fit a quota do not hold up those that do.
New workflows come in through a lane of their own.
Within a lane workflows take turns, so a wide one cannot crowd out the rest.
"""

import asyncio
from collections.abc import Hashable
from time import monotonic
from typing import Protocol

_FIRST_HOLD, _LONGEST_HOLD = 1.0, 15.0
_MOST_LANES = 8
"""In one namespace. Further shapes share a lane, or a full quota would be asked once for each of them."""


class Actor(Protocol):
    async def act(self, target: Hashable) -> None:
        """Carry out the effect that is due on the target, if one still is."""

    def held_up(self, target: Hashable, reason: str) -> None: ...


class Lane:
    def __init__(self, width: int, tasks: asyncio.TaskGroup) -> None:
        self._width = width
        self._tasks = tasks
        self._waiting: dict[Actor, dict[Hashable, float]] = {}
        """With when each joined, for metrics."""
        self._workers = 0
        self._window = width
        """How many requests may be in flight: one after a refusal, and one more for each that passes."""
        self._held_for = ""
        self._hold = 0.0
        self._paused_until = 0.0
        self._not_before = 0.0
        """What `Retry-After` asked for, by the loop's clock. Nothing shortens it."""
        self._resume: asyncio.TimerHandle | None = None

    @property
    def idle(self) -> bool:
        return not (self._workers or self._waiting or self._resume)

    def arrivals(self) -> list[float]:
        return [at for targets in self._waiting.values() for at in targets.values()]

    def add(self, actor: Actor, target: Hashable) -> None:
        self._waiting.setdefault(actor, {}).setdefault(target, monotonic())
        if self._held_for:
            actor.held_up(target, self._held_for)
        self._staff()

    def hold(self, reason: str, at_least: float = 0) -> None:
        """The namespace has no room. Pause, longer each time, and then try with one request."""
        if not self._held_for:
            for actor, targets in self._waiting.items():
                for target in targets:
                    actor.held_up(target, reason)
        self._held_for, self._window = reason, 1
        now = asyncio.get_running_loop().time()
        self._not_before = max(self._not_before, now + at_least)
        if self._resume is None:
            self._hold = min(_LONGEST_HOLD, self._hold * 2 or _FIRST_HOLD)
        self._pause_until(self._paused_until if self._resume else now + self._hold)

    def nudge(self) -> None:
        """Room may have appeared. A quota's controller needs a moment to notice, hence the short pause."""
        if self._resume is not None and self._hold > _FIRST_HOLD / 4:
            self._hold = _FIRST_HOLD / 4
            self._pause_until(asyncio.get_running_loop().time() + self._hold)

    def passed(self) -> None:
        """A request went through."""
        if self._resume is None:
            self._hold, self._window = 0.0, min(self._width, self._window + 1)
            if not self._waiting or self._window == self._width:
                self._held_for = ""

    def close(self) -> None:
        self._waiting.clear()

    def _pause_until(self, moment: float) -> None:
        if self._resume is not None:
            self._resume.cancel()
        self._paused_until = max(moment, self._not_before)
        self._resume = asyncio.get_running_loop().call_at(self._paused_until, self._probe)

    def _probe(self) -> None:
        self._resume = None
        if not self._waiting:
            self._held_for = ""
        self._staff()

    def _room(self) -> int:
        return 0 if self._resume else self._window

    def _staff(self) -> None:
        if self._waiting and self._workers < self._room():
            self._workers += 1
            self._tasks.create_task(self._work())

    async def _work(self) -> None:
        try:
            while self._waiting and self._workers <= self._room():
                actor = next(iter(self._waiting))
                targets = self._waiting.pop(actor)
                target = next(iter(targets))
                del targets[target]
                if targets:
                    self._waiting[actor] = targets
                self._staff()
                await actor.act(target)
        finally:
            self._workers -= 1


Shape = tuple[str, ...] | None
"""What a pod create asks of a quota. None for any other request."""


class Lanes:
    def __init__(self, width: int, tasks: asyncio.TaskGroup) -> None:
        self._width = width
        self._tasks = tasks
        self._lanes: dict[str, dict[Shape, Lane]] = {}

    def of(self, namespace: str, shape: Shape) -> Lane:
        lanes = self._lanes.setdefault(namespace, {})
        if shape is not None and shape not in lanes and len(lanes) >= _MOST_LANES:
            shape = ()
        if shape not in lanes:
            lanes[shape] = Lane(self._width, self._tasks)
        return lanes[shape]

    def intake(self, namespace: str) -> Lane:
        """It is wider, since a new workflow keeps its place for several requests and commits."""
        lanes = self._lanes.setdefault(f"{namespace}/intake", {})
        if not lanes:
            lanes[None] = Lane(4 * self._width, self._tasks)
        return lanes[None]

    def nudge(self, namespace: str) -> None:
        for lane in self._lanes.get(namespace, {}).values():
            lane.nudge()

    def close(self) -> None:
        for _, lane in self._all():
            lane.close()

    def arrivals(self, *, creates: bool) -> list[float]:
        return [at for shape, lane in self._all() if (shape is not None) == creates for at in lane.arrivals()]

    def prune(self) -> None:
        for namespace, lanes in list(self._lanes.items()):
            self._lanes[namespace] = {shape: lane for shape, lane in lanes.items() if not lane.idle}
            if not self._lanes[namespace]:
                del self._lanes[namespace]

    def _all(self) -> list[tuple[Shape, Lane]]:
        return [each for lanes in self._lanes.values() for each in lanes.items()]
