"""Work that takes much memory is done for a few requests at a time. The others wait, and then are refused."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler

from tally_controller.server.errors import TooMany
from tally_ledger.model import Workflow

_MANY_EVENTS = 2000
_HELD: web.RequestKey[set["Turns"]] = web.RequestKey("turns")


class Turns:
    def __init__(self, places: int, work: str, patience: float = 30) -> None:
        self._places, self._work, self._patience = asyncio.Semaphore(places), work, patience

    async def take(self, request: web.Request) -> None:
        """Until the handler returns, since it holds what it has loaded so long. So no stream may take one."""
        if self in request[_HELD]:
            return
        try:
            async with asyncio.timeout(self._patience):
                await self._places.acquire()
        except TimeoutError:
            raise TooMany(f"The server is busy {self._work}: try again.") from None
        request[_HELD].add(self)

    def give_back(self) -> None:
        self._places.release()


BODIES = web.AppKey("bodies", Turns)
WORKFLOWS = web.AppKey("workflows", Turns)
"""A request that needs both takes this one second."""


@web.middleware
async def give_back(request: web.Request, handler: Handler) -> web.StreamResponse:
    request[_HELD] = set()
    try:
        return await handler(request)
    finally:
        for turns in request[_HELD]:
            turns.give_back()


async def to_load(request: web.Request, workflow: Workflow) -> None:
    """Before its whole state or log is read. A small one never waits."""
    if workflow.seq > _MANY_EVENTS:
        await request.app[WORKFLOWS].take(request)
