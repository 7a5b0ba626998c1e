"""`resourceRateLimit`: spaces pod creates out. Each replica takes the share of the limit that it has of the
shards."""

import asyncio

from tally_schema.settings import RateLimit


class Pace:
    def __init__(self) -> None:
        self._drained_at = 0.0
        """When the creates let through so far will have been paid for."""

    def reserve(self, limit: RateLimit, share: float) -> float:
        """Book a create, and give the seconds for which it must wait."""
        now, interval = asyncio.get_running_loop().time(), 1 / (limit.limit * share)
        self._drained_at = max(self._drained_at, now) + interval
        return max(0.0, self._drained_at - now - interval * max(1.0, limit.burst * share))
