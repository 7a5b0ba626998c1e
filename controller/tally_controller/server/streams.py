"""Answers that last: their number is limited, and their callers' rights are checked again as they go."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

from aiohttp import web

from tally_controller.server import access, wire
from tally_controller.server.errors import TooMany
from tally_controller.server.keys import LIMITS, Limits
from tally_ledger.store import Unavailable
from tally_schema.errors import TallyError

_HEARTBEAT_SECONDS = 15
_STALL_SECONDS = 60
"""A reader that takes nothing for so long loses its place."""


class OpenStreams:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._by_user: Counter[str] = Counter()
        self.closing = asyncio.Event()

    @contextmanager
    def place(self, user: str) -> Iterator[None]:
        if self._by_user[user] >= self._limits.streams_per_user:
            raise TooMany(f"{user} has {self._by_user[user]} streams open, which is the limit: close some.")
        if self._by_user.total() >= self._limits.streams:
            raise TooMany(
                f"The server has {self._limits.streams} streams open, which is the limit: try later."
            )
        self._by_user[user] += 1
        try:
            yield
        finally:
            self._by_user -= Counter([user])


STREAMS = web.AppKey("streams", OpenStreams)


async def send_records(
    request: web.Request,
    records: AsyncGenerator[object, None],
    *,
    resumable: bool = False,
    seconds: int | None = None,
) -> web.StreamResponse:
    """Each as `{"result": ...}`: server-sent events if the caller accepts them, and otherwise lines of JSON.

    A `resumable` stream simply ends when it cannot go on. Its client asks again, and is told why then.
    With `seconds`, it ends after so long.
    """
    events = "text/event-stream" in request.headers.get("Accept", "")
    before, after = (b"data: ", b"\n\n") if events else (b"", b"\n")
    response = web.StreamResponse(headers={"X-Accel-Buffering": "no"})
    response.content_type = "text/event-stream" if events else "application/json"

    async def lines() -> AsyncGenerator[bytes, None]:
        async with aclosing(records):
            async for record in records:
                yield before + wire.encode({"result": record}) + after

    async def beat() -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            await _write(response, b":\n")  # `argo` takes a longer comment for a record

    alongside: list[Callable[[], Coroutine[Any, Any, None]]] = [beat] if events else []
    if seconds:
        alongside.append(lambda: asyncio.sleep(seconds))
    try:
        await send_bytes(request, response, lines(), *alongside)
    except TallyError:
        if not (resumable and response.prepared):
            raise
    return response


async def send_bytes(
    request: web.Request,
    response: web.StreamResponse,
    chunks: AsyncGenerator[bytes, None],
    *alongside: Callable[[], Coroutine[Any, Any, None]],
    eager: bool = True,
) -> web.StreamResponse:
    """Unless `eager`, the headers wait for the first chunk, so that a failure before it can still be told."""
    streams = request.app[STREAMS]

    async def pour() -> None:
        async for chunk in chunks:
            await response.prepare(request)
            await _write(response, chunk)

    async def guard() -> None:
        while True:
            await asyncio.sleep(request.app[LIMITS].access_seconds)
            await access.check_again(request)

    async def leave() -> None:
        await streams.closing.wait()
        raise Unavailable("The server is stopping.")

    async def notice_departure() -> None:
        """Handlers are not cancelled when their client leaves, so that no operation stops half done."""
        while request.transport is not None and not request.transport.is_closing():
            await asyncio.sleep(1)
        raise ConnectionResetError

    async with aclosing(chunks):
        with streams.place(access.caller(request).name):
            if eager:
                await response.prepare(request)
            await first_to_end(pour(), guard(), leave(), notice_departure(), *(each() for each in alongside))
    return response


async def _write(response: web.StreamResponse, chunk: bytes) -> None:
    try:
        async with asyncio.timeout(_STALL_SECONDS):
            await response.write(chunk)
    except TimeoutError:
        raise ConnectionAbortedError from None


async def first_to_end(*jobs: Awaitable[object]) -> None:
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
