import pytest

from tally_controller.runtime.pace import Pace
from tally_schema.settings import RateLimit


@pytest.mark.parametrize(("share", "waits"), [(1, [0, 0, 0, 0, 100, 200]), (0.5, [0, 0, 200, 400, 600, 800])])
async def test_creates_beyond_a_replicas_share_of_the_burst_are_spaced_out(share, waits):
    pace, limit = Pace(), RateLimit(limit=0.01, burst=4)
    assert [pace.reserve(limit, share) for _ in waits] == pytest.approx(waits, abs=10)
