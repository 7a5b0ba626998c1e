"""The rule of the queue.

A lock's free places are set aside for the waiters at its front. A claim is granted once each of its locks
has a place set aside for it, so it takes all or none, and claims for one lock cannot starve it.
"""

from collections.abc import Mapping

from tally_ledger.queues import Queue, Verdict, Waiter

Limit = int | str | None
"""A number, or why there can be none, or None while it is being read."""


class Board:
    def __init__(self, queues: Mapping[str, Queue], limits: Mapping[str, Limit]) -> None:
        self.queues = queues
        self._limits = limits
        self.sizes = {lock: limit for lock, limit in limits.items() if isinstance(limit, int)}
        self.reserved = {lock: queues[lock].front[: self.free(lock)] for lock in self.sizes}

    def free(self, lock: str) -> int:
        return max(0, self.sizes[lock] - self.queues[lock].held) if lock in self.sizes else 0

    def has_place(self, waiter: Waiter, lock: str) -> bool:
        return waiter in self.reserved.get(lock, ())

    def verdicts(self) -> list[Verdict]:
        found = []
        waiters = {waiter for queue in self.queues.values() for waiter in queue.front}
        for waiter in sorted(waiters, key=lambda each: each.place):
            faults = [limit for lock in waiter.locks if isinstance(limit := self._limits.get(lock), str)]
            if faults:
                found.append(Verdict(waiter, faults[0]))
            elif all(self.has_place(waiter, lock) for lock in waiter.locks):
                found.append(Verdict(waiter))
        return found
