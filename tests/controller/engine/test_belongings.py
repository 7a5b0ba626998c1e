"""Volume claims and the disruption budget."""

import pytest

from tally_controller.engine import effects as fx
from tally_controller.engine import inputs
from tally_ledger import events as ev
from tally_ledger.commands import Recover, Retry
from tests.support.manifests import shell, spec
from tests.support.world import Outcome, World

CLAIM, BUDGET = "persistentvolumeclaims/wf-data", "poddisruptionbudgets/wf"


def workflow(**fields):
    claims = [
        {
            "metadata": {"name": "data"},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
        }
    ]
    return spec(shell("a"), volumeClaimTemplates=claims, podDisruptionBudget={"minAvailable": 1}, **fields)


class Refusing(World):
    final = False

    def _perform(self, effect):
        if isinstance(effect, fx.CreateBelonging) and effect.belonging.key == CLAIM:
            return [inputs.BelongingRefused(CLAIM, "exceeded quota", self.final)]
        return super()._perform(effect)


@pytest.mark.parametrize(
    ("exit_code", "strategy", "left"),
    [(0, None, []), (1, None, [CLAIM]), (1, "OnWorkflowCompletion", [])],
)
def test_they_exist_while_steps_run_and_then_go_as_the_strategy_says(exit_code, strategy, left):
    world = World(workflow(volumeClaimGC={"strategy": strategy}), lambda *_: Outcome(exit_code)).give()
    assert sorted(world.belongings) == [CLAIM, BUDGET]
    assert (list(world.advance().belongings), world.state.live) == (left, False)


def test_a_retry_carries_on_with_the_claim_that_was_kept():
    world = World(workflow(), lambda node, _: Outcome(int(node.run == 1))).advance()
    world.send(Retry())
    assert [event.belonging.key for event in world.events(ev.BelongingPlanned)] == [CLAIM, BUDGET] * 2
    assert [event.key for event in world.events(ev.BelongingDiscarded)] == [BUDGET]
    assert (world.advance().workflow.phase, world.belongings) == ("Succeeded", {})


def test_no_step_starts_while_a_claim_is_refused_and_a_stop_still_ends_it():
    world = Refusing(workflow()).advance(2)
    assert (world.pods, world.status["message"]) == ({}, "exceeded quota")
    assert (world.edit(shutdown="Stop").workflow.phase, world.belongings) == ("Failed", {})


def test_a_claim_that_can_never_be_made_is_an_error():
    world = Refusing(workflow())
    world.final = True
    assert (world.advance().workflow.phase, world.belongings, world.state.live) == ("Error", {}, False)
    assert CLAIM in world.workflow.message


def test_a_lost_workflow_is_not_recovered_onto_empty_volumes():
    world = World(workflow()).give().give(inputs.WorkflowMissing(deletion_seen=False))
    assert "volume claims" in world.send(Recover(uid="new"))
    assert world.workflow.phase == "Error"
