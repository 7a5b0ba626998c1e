from tests.support.manifests import call, dag, shell, spec, steps
from tests.support.world import Outcome, World

DAEMON = shell("db", daemon=True)


def serving(node, _):
    return Outcome(seconds=None if node.plan.call == "db" else 1)


def test_later_steps_get_its_address_and_it_stops_before_its_template_ends():
    inner = steps(call("db", "db"), call("a", arguments={"ip": "{{steps.db.ip}}"}), name="inner")
    workflow = spec(
        steps(call("i", "inner"), call("z", "plain")),
        inner,
        DAEMON,
        shell("work", inputs=["ip"]),
        shell("plain"),
    )
    world = World(workflow | {"parallelism": 1}, serving)
    world.advance(between=world.restart)
    assert world.node("a").plan.inputs == {"ip": "10.0.0.7"}
    assert set(world.phases().values()) == {"Succeeded"}
    order = [entry.node.plan.display_name for entry in world.entries if entry.node and entry.node.finished]
    assert order.index("db") < order.index("i")


def test_nothing_follows_it_until_it_is_ready():
    workflow = spec(dag(call("db", "db"), call("a", depends="db.Daemoned")), DAEMON, shell("work"))
    assert World(workflow, lambda *_: Outcome(seconds=None, ready=False)).advance().created == ["db"]
    assert World(workflow, serving).advance().workflow.phase == "Succeeded"


def test_one_that_exits_by_itself_has_failed_and_may_be_retried():
    workflow = spec(
        steps(call("db", "db"), call("a")), DAEMON | {"retryStrategy": {"limit": 1}}, shell("work")
    )
    lives = {"db(0)": 1, "db(1)": None, "a": 9}
    world = World(workflow, lambda node, _: Outcome(seconds=lives[node.plan.display_name])).advance()
    assert [world.phases()[name] for name in ("db(0)", "db(1)", "db", "wf")] == ["Failed", *["Succeeded"] * 3]


def test_a_daemon_that_is_the_whole_workflow_is_stopped_at_once():
    world = World(spec(DAEMON), lambda *_: Outcome(seconds=None)).advance()
    assert (world.workflow.phase, world.running) == ("Succeeded", {})
