"""Tests wait for conditions; they do not sleep and hope."""

import asyncio
import socket
import time


def until(condition, what="the condition", seconds=120):
    """The first true value that `condition` gives."""
    asked = time.monotonic()
    deadline = asked + seconds
    while not (value := condition()):
        time.sleep(_pause(asked, deadline, what))
        asked = time.monotonic()
    return value


async def eventually(condition, what="the condition", seconds=120):
    """Like `until`, for a condition that is awaited."""
    asked = time.monotonic()
    deadline = asked + seconds
    while not (value := await condition()):
        await asyncio.sleep(_pause(asked, deadline, what))
        asked = time.monotonic()
    return value


def _pause(asked, deadline, what):
    """A costly question is asked less often, or it would take the CPU from what it waits for."""
    now = time.monotonic()
    assert now < deadline, f"gave up waiting for {what}"
    return min(0.05 + 6 * (now - asked), 0.5)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
