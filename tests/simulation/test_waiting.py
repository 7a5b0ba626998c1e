"""What waits and what does not, on the simulation's clock."""

import pytest

from tally_ledger import gathering
from tally_ledger.events import PodStarted
from tests.simulation.scenario import Scenario
from tests.support.manifests import call, fan_out, shell, spec, steps

CHAIN = spec(
    steps(*(call(f"step-{index}", continueOn={"failed": True}) for index in range(20))), shell("work")
)


def story(manifest):
    class Calm(Scenario):
        workflows = (1, 1)

        def _spec(self):
            return manifest

    [rows] = Calm(1, crash_at=-1).run().store.streams.values()
    assert sum(isinstance(each.event, PodStarted) for each in rows.records) >= 10
    return rows.records


@pytest.mark.parametrize(("manifest", "waits"), [(CHAIN, False), (fan_out(40), True)], ids=["chain", "wide"])
def test_only_a_wide_workflow_waits_to_gather_its_inputs(monkeypatch, manifest, waits):
    usual = story(manifest)
    monkeypatch.setattr(gathering, "LONGEST_WAIT", 0)
    assert (story(manifest) != usual) == waits
