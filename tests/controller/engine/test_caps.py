"""No manifest can make a workflow grow without end, or one decision hold up the others."""

import pytest

from tally_controller.engine import caps, items
from tally_controller.engine import decide as engine
from tally_controller.engine.variables import Siblings
from tests.support.manifests import call, dag, fan_out, shell, spec, steps
from tests.support.world import Outcome, World

TAKES_TEXT = {"inputs": {"parameters": [{"name": "text", "default": "ab"}]}}
PAUSE = {"name": "work", "suspend": {"duration": "0"}, **TAKES_TEXT}
TWICE = [call("a", "main"), call("b", "main")]


@pytest.mark.parametrize("main", [steps(TWICE), dag(*TWICE)])
def test_the_depth_limit_stops_every_branch_and_spares_the_exit_handler(main):
    world = World(spec(main, shell("bye"), onExit="bye")).advance()
    assert (world.workflow.phase, world.workflow.message) == ("Error", caps.TOO_DEEP)
    assert world.node("wf.onExit").phase == "Succeeded"
    assert len(world.state.nodes) < 20_000


def test_the_depth_limit_still_holds_after_a_restart():
    main = dag(call("slow"), call("deep", "deep"), call("later", dependencies=["slow"]))
    world = World(spec(main, dag(call("again", "deep"), name="deep"), shell("work"))).give()
    assert world.node("slow").phase == "Running"
    world.restart().advance()
    assert world.node("slow").phase == "Succeeded"
    assert "later" not in world.phases()
    assert world.workflow.message == caps.TOO_DEEP


def test_the_node_cap_ends_a_loop_across_restarts(monkeypatch):
    monkeypatch.setattr(caps, "MOST_NODES", 40)
    world = World(fan_out(100, parallelism=5, onExit="work"))
    world.advance(between=world.restart)
    assert world.workflow.phase == "Error"
    assert "more than 40 nodes" in world.workflow.message
    assert world.node("wf.onExit").phase == "Succeeded"
    assert len(world.state.nodes) == 42


def test_the_node_cap_ends_an_endless_retry(monkeypatch):
    monkeypatch.setattr(caps, "MOST_NODES", 10)
    world = World(spec(shell("work", retryStrategy={"retryPolicy": "Always"})), lambda *_: Outcome(1))
    assert "more than 10 nodes" in world.advance(100).workflow.message


def test_a_workflows_values_are_capped_together(monkeypatch):
    monkeypatch.setattr(caps, "MOST_CHARACTERS", 10_000)
    loop = call("a", withSequence={"count": "100"}, arguments={"text": "x" * 1000})
    world = World(spec(steps(loop), PAUSE)).advance()
    assert "more than 10,000 characters" in world.workflow.message
    assert len(world.state.nodes) < 15
    before = world.state.characters
    assert world.restart().state.characters == before


def test_a_value_that_doubles_is_refused():
    again = call("a", "main", arguments={"text": "{{inputs.parameters.text}}" * 2})
    world = World(spec(dag(again, **TAKES_TEXT))).advance()
    assert "the inputs come to more than 16,777,216" in list(world.state.nodes.values())[-1].message


def test_a_long_item_is_cut_in_its_name_but_not_in_its_value():
    ordinary, long = "a" * 5000, "b" * 100_000
    loop = call("a", withItems=[ordinary, long], arguments={"text": "{{item}}"})
    world = World(spec(steps(loop), PAUSE)).advance()
    assert world.node(f"a(0:{ordinary})").phase == "Succeeded"
    assert world.node(f"a(1:{long[: items.LONGEST_LABEL]})").plan.inputs == {"text": long}


@pytest.mark.parametrize("heavy", ["{{=len(filter(1..20000, # > 0))}}", "{{=sprig.repeat(3000000, 'a')}}"])
def test_heavy_expressions_end_a_decision_early(heavy):
    world = World(spec(steps(call("a", withSequence={"count": "4"}, arguments={"text": heavy})), PAUSE))
    decision = engine.decide(world.run, [], world.now, world.environment)
    assert decision.more
    assert world.state.total == 1
    assert world.advance().state.progress == "4/4"


def test_heavy_conditions_end_a_decision_early():
    heavy = " && ".join(["{{item}} < 9"] * 4500)
    world = World(
        spec(steps(call("a", withSequence={"count": "4"}, when=heavy, arguments={"text": ""})), PAUSE)
    )
    assert engine.decide(world.run, [], world.now, world.environment).more
    assert world.state.total == 1
    assert world.advance().state.progress == "4/4"


def test_reading_an_absent_name_does_not_look_at_every_task(monkeypatch):
    looked, fields = [], Siblings._fields
    monkeypatch.setattr(Siblings, "_fields", lambda self, name: looked.append(name) or fields(self, name))
    chain = [
        call(f"t{n + 1}", depends=f"t{n}", arguments={"text": f"{{{{=tasks.t{n}.exitCode ?? 'x'}}}}"})
        for n in range(100)
    ]
    world = World(spec(dag(call("t0"), *chain), PAUSE)).advance()
    assert world.node("t100").plan.inputs == {"text": "x"}
    assert len(looked) < 20 * len(chain)
