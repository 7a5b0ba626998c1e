"""Keeps this replica's leases, and says whether it may still act on a shard."""

import asyncio
from contextlib import suppress

import structlog

from tally_ledger.store import Epochs, Leases, Unavailable

log = structlog.get_logger()

_RENEWALS_PER_LEASE = 8
_LONGEST_PAUSE = 1.0
"""A renewal is also when shards that another replica gave up are taken."""
_TRUSTED_PART = 0.75
"""Of a lease. Effects stop this far in, well before another replica may take over."""


class Tenure:
    def __init__(self, leases: Leases, seconds: float) -> None:
        self._leases = leases
        self._seconds = seconds
        self._good_until = 0.0
        self._renewed = asyncio.Event()
        self._renewing = asyncio.Lock()
        self.epochs: Epochs = {}
        self.share = 0

    @property
    def current(self) -> bool:
        return asyncio.get_running_loop().time() < self._good_until

    async def holds(self, shard: int, epoch: int) -> bool:
        """Waits while the lease is in doubt."""
        while not self.current:
            await self.renewal()
        return self.epochs.get(shard) == epoch

    async def renewal(self) -> None:
        await self._renewed.wait()

    async def keep(self) -> None:
        while True:
            try:
                await self.renew()
            except (Unavailable, TimeoutError) as error:
                log.warning("the lease was not renewed", error=str(error) or "timed out")
            await asyncio.sleep(min(self._seconds / _RENEWALS_PER_LEASE, _LONGEST_PAUSE))

    async def renew(self) -> None:
        async with self._renewing, asyncio.timeout(self._seconds):
            asked = asyncio.get_running_loop().time()
            self.epochs, self.share = await self._leases.renew()
            self._good_until = asked + self._seconds * _TRUSTED_PART
        self._renewed.set()
        self._renewed = asyncio.Event()

    async def release(self, shards: list[int]) -> None:
        async with self._renewing:
            self.epochs = {shard: epoch for shard, epoch in self.epochs.items() if shard not in shards}
            await self._leases.release(shards)

    async def leave(self) -> None:
        self.epochs = {}
        with suppress(Unavailable, TimeoutError):  # the lease then runs out by itself
            async with asyncio.timeout(self._seconds):
                await self._leases.leave()
