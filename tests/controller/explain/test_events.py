from tally_controller.explain.events import describe
from tally_ledger import events as ev
from tests.support.manifests import call, shell, spec, steps
from tests.support.world import Outcome, World


def test_a_run_reads_as_a_story():
    outputs = {"parameters": [{"name": "rows", "valueFrom": {"path": "/rows"}}]}
    manifest = spec(
        steps(call("load", arguments={"day": "mon"})), shell("work", inputs=["day"], outputs=outputs)
    )
    world = World(manifest, lambda *_: Outcome(parameters={"rows": "12"})).advance()
    load = world.node("load")
    assert [describe(entry.record.event) for entry in world.entries if entry.record.node == load.id] == [
        "Pod node from template work with day=mon",
        f"pod {load.pod.name} is to run busybox",
        "its pod exists",
        "running on host",
        "exited with code 0",
        "Succeeded; rows=12",
        "its pod was released",
    ]


def test_an_event_with_no_details_gives_its_docstring():
    assert describe(ev.WorkflowDeleted()) == "the Workflow object was deleted"


def test_a_long_value_is_cut_short():
    assert len(describe(ev.OutputPublished(name="big", value="x" * 100_000))) < 120
