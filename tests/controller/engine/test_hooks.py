"""What hooks are given, and what becomes of one that cannot start."""

import pytest

from tests.support.manifests import call, dag, shell, spec, steps
from tests.support.world import World

BROKEN = {"check": {"expression": "asInt(workflow.name) > 1", "template": "work"}}


@pytest.mark.parametrize(("own", "expected"), [(None, "shared"), ({"who": "own"}, "own")])
def test_an_exit_hook_with_no_arguments_gets_the_workflows(own, expected):
    hook = call("", "bye", arguments=own)
    del hook["name"]
    manifest = spec(
        steps(call("a", hooks={"exit": hook})),
        shell("work"),
        shell("bye", inputs=["who"]),
        hooks={"exit": hook},
        arguments={"parameters": [{"name": "who", "value": "shared"}]},
    )
    world = World(manifest).advance()
    assert [world.node(name).plan.inputs for name in ("wf.onExit", "a.onExit")] == [{"who": expected}] * 2


def test_a_workflow_hook_whose_expression_fails_is_an_error_of_the_workflow():
    workflow = World(spec(shell("work"), hooks=BROKEN)).advance().workflow
    assert workflow.phase == "Error"
    assert "hooks.check could not start: failed to evaluate" in workflow.message


@pytest.mark.parametrize(
    ("main", "around"),
    [
        (steps(call("a", hooks=BROKEN), call("b")), "wf[0]"),
        (dag(call("a", hooks=BROKEN), call("b", depends="a")), "wf"),
    ],
)
def test_a_hook_whose_expression_fails_is_an_error_of_its_group_or_dag(main, around):
    world = World(spec(main, shell("work")))
    world.give().restart().advance()
    assert world.node(around).phase == "Error"
    assert "a.hooks.check could not start" in world.workflow.message
    assert "b" not in world.phases()


def test_a_task_named_on_exit_does_not_replace_the_exit_handler():
    world = World(spec(dag(call("onExit")), shell("work"), shell("bye"), onExit="bye")).advance()
    assert world.node("wf.onExit").plan.template.name == "work"
    assert world.node("wf.hooks.exit").plan.template.name == "bye"
    assert (world.workflow.phase, len(world.pods)) == ("Succeeded", 2)
