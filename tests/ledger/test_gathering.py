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
