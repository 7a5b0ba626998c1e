"""Keeps batches large under load, since much of a commit's cost is the same whatever it holds."""

import asyncio
from contextlib import suppress

WAIT_FOR_EACH = 0.015
LONGEST_WAIT = 0.075


class Gathering:
    """A batch waits, until shortly after the last one, to be as large as that was.

    So an item after a quiet spell does not wait, nor do senders that all come back at once. A steady stream
    does, and for longer the faster it is.
    """

    __slots__ = ("_full", "_last_size", "_until")

    def __init__(self) -> None:
        self._last_size = 0
        self._until = 0.0
        self._full: asyncio.Event | None = None

    async def wait(self, size: int) -> None:
        if size < self._last_size and asyncio.get_running_loop().time() < self._until:
            self._full = asyncio.Event()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._until):
                    await self._full.wait()
            self._full = None

    def grew(self, size: int) -> None:
        if self._full is not None and size >= self._last_size:
            self._full.set()

    def left(self, size: int) -> None:
        self._last_size = size
        self._until = asyncio.get_running_loop().time() + min(size * WAIT_FOR_EACH, LONGEST_WAIT)
