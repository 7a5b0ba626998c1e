"""Answers that are believed for a short while, and fetched once however many ask at the same time."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from time import monotonic
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Memory(Generic[K, V]):
    def __init__(self, seconds: float, most: int) -> None:
        self._seconds = seconds
        self._most = most
        self._entries: dict[K, tuple[float, asyncio.Task[V]]] = {}
        """Oldest first."""

    async def recall(self, key: K, fetch: Callable[[], Coroutine[Any, Any, V]]) -> V:
        """A failure is shared by those who waited for it, and then forgotten."""
        now = monotonic()
        while self._entries:
            oldest = next(iter(self._entries))
            if self._entries[oldest][0] > now and len(self._entries) <= self._most:
                break
            del self._entries[oldest]
        if key not in self._entries:
            task = asyncio.create_task(fetch())
            task.add_done_callback(lambda _: self._forget_failure(key, task))
            self._entries[key] = now + self._seconds, task
        return await asyncio.shield(self._entries[key][1])

    def _forget_failure(self, key: K, task: asyncio.Task[V]) -> None:
        failed = task.cancelled() or task.exception() is not None
        if failed and key in self._entries and self._entries[key][1] is task:
            del self._entries[key]
