import asyncio

import pytest

from tally_ledger import gathering
from tally_ledger.gathering import Gathering


async def waiting(batches, size):
    task = asyncio.create_task(batches.wait(size))
    for _ in range(5):
        await asyncio.sleep(0)
    return task


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(gathering, "WAIT_FOR_EACH", 3600)
    monkeypatch.setattr(gathering, "LONGEST_WAIT", 3600)
    return Gathering()


@pytest.mark.parametrize("size", [1, 10])
async def test_a_batch_as_large_as_the_last_does_not_wait(patient, size):
    patient.left(size)
    assert (await waiting(patient, size)).done()


async def test_a_smaller_one_waits_until_it_is_as_large(patient):
    patient.left(3)
    task = await waiting(patient, 1)
    patient.grew(2)
    await waiting(Gathering(), 0)
    assert not task.done()
    patient.grew(3)
    await task


async def test_one_that_never_fills_goes_all_the_same_and_is_the_next_one_s_measure():
    batches = Gathering()
    batches.left(3)
    await batches.wait(1)
    batches.left(1)
    assert (await waiting(batches, 1)).done()


@pytest.mark.parametrize(("last", "seconds"), [(2, 0.03), (4, 0.06), (1000, 0.075)])
async def test_the_wait_grows_with_the_last_batch_up_to_a_limit(monkeypatch, last, seconds):
    deadlines, timeout_at = [], asyncio.timeout_at
    monkeypatch.setattr(asyncio, "timeout_at", lambda when: deadlines.append(when) or timeout_at(0))
    with monkeypatch.context() as frozen:
        frozen.setattr(asyncio.get_running_loop(), "time", lambda: 100.0)
        batches = Gathering()
        batches.left(last)
        await batches.wait(1)
    assert deadlines == [pytest.approx(100 + seconds)]
