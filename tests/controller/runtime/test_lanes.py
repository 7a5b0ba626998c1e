"""When a lane that was refused tries again. On a virtual clock."""

import asyncio

import pytest

from tally_controller.runtime.lanes import Lane
from tests.simulation import clock


class Waiter:
    def __init__(self):
        self.tried = asyncio.get_running_loop().create_future()

    async def act(self, target):
        self.tried.set_result(asyncio.get_running_loop().time())

    def held_up(self, target, reason):
        pass


@pytest.mark.parametrize(
    ("retry_afters", "nudged", "seconds"),
    [
        pytest.param([0], False, 1, id="a refusal"),
        pytest.param([0, 0, 0], False, 1, id="refusals of requests that were in flight together"),
        pytest.param([0], True, 0.25, id="room may have appeared"),
        pytest.param([9], True, 9, id="but the server asked for longer"),
        pytest.param([0, 9, 2], False, 9, id="the longest that any answer asked for"),
    ],
)
def test_the_pause(retry_afters, nudged, seconds):
    async def story():
        async with asyncio.TaskGroup() as tasks:
            lane, waiter = Lane(4, tasks), Waiter()
            for retry_after in retry_afters:
                lane.hold("no room", retry_after)
            lane.add(waiter, "pod")
            if nudged:
                lane.nudge()
            return await waiter.tried

    assert clock.run(story()) == pytest.approx(seconds)
