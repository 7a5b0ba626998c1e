"""Each transition of the watch, on the simulation's clock."""

import asyncio

import msgspec
import pytest

from tally_controller.engine.observed import Heading
from tally_controller.kube.api import PODS, Change, Refused, Selection, Unanswered
from tally_controller.kube.watch import CatchingUp, Pausing, Watch, Watching
from tests.simulation import clock

GONE = Refused(410, "too old resource version")


class Script:
    """A stream of positions, pauses and errors, and the follower that reads it."""

    def __init__(self, *steps):
        self.steps, self.taken, self.asked_from = steps, [], None

    async def watch(self, selection, kind, position):
        self.asked_from = position
        for step in self.steps:
            if isinstance(step, Exception):
                raise step
            if isinstance(step, int):
                await asyncio.sleep(step)
            else:
                yield Change("MODIFIED", msgspec.convert({"metadata": {"resourceVersion": step}}, Heading))

    def take(self, change):
        self.taken.append(change.object.metadata.resource_version)

    async def catch_up(self):
        if isinstance(self.steps[0], Exception):
            raise self.steps[0]
        return self.steps[0]


@pytest.mark.parametrize(
    ("state", "steps", "following"),
    [
        pytest.param(Watching("1"), ("2", "3"), Watching("3"), id="a watch that ends goes on where it was"),
        pytest.param(Watching("1", 4), (30,), Watching("1"), id="a quiet watch is no failure"),
        pytest.param(
            Watching("1"), (), Pausing(0.1, Watching("1", 1)), id="one that ends at once does not spin"
        ),
        pytest.param(
            Watching("1", 3),
            ("2", Unanswered("")),
            Pausing(0.1, Watching("2", 1)),
            id="a break keeps progress",
        ),
        pytest.param(Watching("1", 3), (Unanswered(""),), Pausing(0.8, Watching("1", 4)), id="pauses grow"),
        pytest.param(
            Watching("1", 99), (Unanswered(""),), Pausing(5, Watching("1", 100)), id="up to a limit"
        ),
        pytest.param(
            Watching("1"), (Refused(429, "", retry_after=9),), Pausing(9, Watching("1", 1)), id="Retry-After"
        ),
        pytest.param(Watching("1"), (GONE,), CatchingUp(1), id="an expired cursor is caught up at once"),
        pytest.param(Watching("1", 1), (GONE,), Pausing(0.2, CatchingUp(2)), id="but not in a tight loop"),
        pytest.param(
            Watching("9"), (Refused(504, "Too large resource version"),), CatchingUp(1), id="a future cursor"
        ),
        pytest.param(CatchingUp(), ("7",), Watching("7"), id="a catch-up gives a position"),
        pytest.param(
            CatchingUp(), (Unanswered(""),), Pausing(0.1, CatchingUp(1)), id="a failed one is repeated"
        ),
        pytest.param(Pausing(3, Watching("1", 2)), (), Watching("1", 2), id="a pause ends"),
    ],
)
def test_a_step(state, steps, following):
    script = Script(*steps)
    assert clock.run(Watch(script, Selection(PODS), Heading, script).step(state)) == following
    if isinstance(state, Watching):
        assert (script.asked_from, script.taken) == (state.position, [s for s in steps if isinstance(s, str)])
