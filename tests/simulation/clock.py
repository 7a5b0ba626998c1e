"""An event loop on virtual time: when nothing is ready, the clock jumps to the next timer."""

import asyncio
import math
from datetime import UTC, datetime, timedelta

EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self._seconds = 0.0
        self._selector = self
        self._taken = set()

    def time(self):
        return self._seconds

    def call_at(self, when, *arguments, **options):
        """asyncio leaves the order of timers with the same time to its heap, so no two get the same."""
        while when in self._taken:
            when = math.nextafter(when, math.inf)
        self._taken.add(when)
        return super().call_at(when, *arguments, **options)

    def select(self, timeout):
        assert timeout is not None, "every task is waiting, and no timer is set"
        self._seconds += timeout
        return []

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass


def now():
    return EPOCH + timedelta(seconds=asyncio.get_running_loop().time())


def run(coroutine):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)
