"""Steps and tasks whose names hold tags."""

import pytest

from tally_ledger.commands import Retry
from tests.support.manifests import call, dag, shell, spec, steps
from tests.support.world import Outcome, World

TAGGED = "to-{{workflow.parameters.who}}"


def world_of(main, who="ada", script=None):
    return World(spec(main, shell("work"), arguments={"parameters": [{"name": "who", "value": who}]}), script)


def pods(world):
    return sorted(node.plan.name for node in world.state.nodes.values() if node.pod)


@pytest.mark.parametrize(
    ("main", "expected"),
    [
        (steps(call(TAGGED), call("last")), ["wf[0].to-ada", "wf[1].last"]),
        (steps(call(TAGGED, withItems=["x"])), ["wf[0].to-ada(0:x)"]),
        (dag(call(TAGGED), call("last", dependencies=[TAGGED])), ["wf.last", "wf.to-ada"]),
        (dag(call(TAGGED, withItems=["x"])), ["wf.to-ada(0:x)"]),
    ],
)
def test_the_node_has_the_name_with_its_tags_filled_in(main, expected):
    world = world_of(main)
    world.advance(between=world.restart)
    assert (world.workflow.phase, pods(world)) == ("Succeeded", expected)


@pytest.mark.parametrize("who", ["bob", "a.b", "x" * 200])
def test_a_name_that_is_taken_or_not_valid_stays_as_it_is_written(who):
    world = world_of(dag(call(TAGGED), call("to-bob")), who).advance()
    assert (world.workflow.phase, pods(world)) == ("Succeeded", ["wf.to-bob", f"wf.{TAGGED}"])


def test_a_retry_with_another_parameter_keeps_a_task_that_was_named_after_the_old_one():
    main = dag(call(TAGGED), call("last", dependencies=[TAGGED]))
    world = world_of(main, script=lambda node, _: Outcome(int((node.plan.call, node.run) == ("last", 1))))
    assert world.advance().workflow.phase == "Failed"
    world.send(Retry(parameters={"who": "bob"}))
    assert (world.advance().workflow.phase, pods(world)) == ("Succeeded", ["wf.last", "wf.to-ada"])
