"""What is written to the Workflow object, and what is read from it as a command."""

import json
import re

import pytest

from tally_controller.engine import inputs
from tally_ledger import events as ev
from tally_ledger.commands import Mail, Resume
from tests.support.manifests import call, fan_out, shell, spec, steps
from tests.support.world import Outcome, World

APPROVAL = {
    "name": "approval",
    "suspend": {},
    "outputs": {"parameters": [{"name": "answer", "valueFrom": {"supplied": {}}, "globalName": "answer"}]},
}


def chain(length, **fields):
    return spec(steps(*(call(f"s{index}") for index in range(length))), shell("work"), **fields)


def test_writes_and_size_do_not_grow_with_the_number_of_nodes():
    small, large = World(fan_out(2)).advance(), World(fan_out(600)).advance()
    assert small.status_writes == large.status_writes == 2
    assert len(re.sub(r"\d+", "0", json.dumps(large.status))) == len(
        re.sub(r"\d+", "0", json.dumps(small.status))
    )
    assert len(json.dumps(large.status)) < 250


def test_progress_is_refreshed_at_most_every_30_seconds():
    world = World(fan_out(100, parallelism=1)).advance()
    assert world.status_writes == 2 + 100 // 30


def test_a_large_object_shows_its_progress_less_often():
    world = World(chain(100, podMetadata={"annotations": {"padding": "x" * 20_000}})).advance()
    assert world.status_writes == 2


def test_a_running_workflow_has_a_null_finished_at():
    assert World(chain(2)).give().status["finishedAt"] is None


def test_suspend_lets_pods_finish_and_starts_nothing():
    world = World(chain(2)).give().edit(suspend=True).advance()
    assert (len(world.pods), world.node("s0").phase, world.workflow.phase) == (1, "Succeeded", "Running")
    assert world.node("[1]").wait.message == "the workflow is suspended"
    assert world.edit(suspend=None).advance().workflow.phase == "Succeeded"


@pytest.mark.parametrize(("strategy", "handled"), [("Stop", True), ("Terminate", False)])
def test_stop_runs_the_exit_handler_and_terminate_does_not(strategy, handled):
    world = World(chain(2, onExit="work")).give().edit(shutdown=strategy).advance()
    assert (world.workflow.phase, world.workflow.message) == ("Failed", f"Stopped with strategy '{strategy}'")
    assert ("wf.onExit" in world.phases()) == handled
    assert "s1" not in world.phases()


def test_a_suspended_workflow_can_be_stopped():
    assert World(chain(2, suspend=True)).advance().edit(shutdown="Stop").advance().workflow.phase == "Failed"


def test_a_deadline_of_zero_ends_a_running_workflow():
    world = World(chain(2), lambda *_: Outcome(seconds=None)).advance(5).edit(activeDeadlineSeconds=0)
    assert world.node("s0").message == "Step exceeded its deadline"


def test_raising_parallelism_takes_effect_at_once():
    world = World(fan_out(5, parallelism=1), lambda *_: Outcome(seconds=None)).give()
    assert len(world.pods) == 1
    assert len(world.edit(parallelism=3).pods) == 3


def test_an_edit_that_cannot_be_followed_is_reported_on_the_object():
    world = World(chain(3)).give().edit(serviceAccountName="other").advance()
    assert world.workflow.phase == "Succeeded"
    assert any("Edit ignored" in condition.get("message", "") for condition in world.status["conditions"])


@pytest.mark.parametrize("field", ["parallelism", "activeDeadlineSeconds"])
def test_taking_away_a_submitted_limit_is_reported_on_the_object(field):
    world = World(chain(3, **{field: 60})).give().edit(**{field: None}).advance()
    assert any(
        f"{field} can be changed, but not" in each.get("message", "") for each in world.status["conditions"]
    )


def test_a_limit_that_was_added_later_can_be_taken_away():
    world = World(chain(3)).give().edit(activeDeadlineSeconds=2).edit(activeDeadlineSeconds=None).advance()
    assert (world.workflow.phase, world.events(ev.EditIgnored)) == ("Succeeded", [])


def test_a_client_that_respells_the_spec_is_not_an_edit():
    world = World(chain(2)).give().edit(arguments={}, suspend=False)
    assert not world.events(ev.EditIgnored)


def test_a_deleted_workflow_stops_its_pods_and_runs_no_handler():
    world = World(chain(2, onExit="work"), lambda *_: Outcome(seconds=None)).give()
    world.give(inputs.WorkflowMissing(deletion_seen=True))
    assert (world.workflow.phase, len(world.pods), world.state.live) == ("Failed", 1, False)


def test_a_suspend_node_is_resumed_by_editing_the_status():
    world = World(spec(steps(call("ask", "approval")), APPROVAL)).advance()
    [(node, shown)] = world.status["nodes"].items()
    edited = shown | {"phase": "Succeeded", "outputs": {"parameters": [{"name": "answer", "value": "yes"}]}}
    world.edit(status=world.status | {"nodes": {node: edited}}).advance()
    assert world.status["outputs"] == {"parameters": [{"name": "answer", "value": "yes"}]}
    assert "nodes" not in world.status


def test_the_status_holds_at_most_20_suspend_nodes():
    world = World(fan_out(50, {"name": "work", "suspend": {}})).advance()
    assert (len(world.state.suspended), len(world.status["nodes"])) == (50, 20)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (Resume(node="other"), "no suspended node matches 'other'"),
        (Resume(), "'answer' has not been set"),
        (Resume(outputs={"answer": "y", "typo": "y"}), "no output parameter 'typo'"),
    ],
)
def test_a_command_that_cannot_be_carried_out_is_refused_on_record(command, reason):
    world = World(spec(steps(call("ask", "approval")), APPROVAL)).advance()
    world.give(Mail(id=1, stream=world.workflow.stream, actor="someone", command=command))
    [refusal] = world.events(ev.CommandRefused)
    assert reason in refusal.reason
    assert not world.node("ask").finished


def test_a_resume_that_one_node_refuses_resumes_none():
    main = steps([call("pause", "pause"), call("ask", "approval")])
    world = World(spec(main, {"name": "pause", "suspend": {}}, APPROVAL)).advance()
    assert "'answer' has not been set" in world.send(Resume())
    assert len(world.state.suspended) == 2


def test_the_object_is_deleted_when_its_time_to_live_is_over():
    world = World(chain(1, ttlStrategy={"secondsAfterSuccess": 600, "secondsAfterFailure": 5})).advance(300)
    assert (world.state.live, world.workflow.gone) == (False, None)
    assert world.state.wake_at == world.workflow.expires_at
    assert world.restart().advance().workflow.gone == "deleted"


@pytest.mark.parametrize(
    ("broken", "path"),
    [
        ({"entrypoint": 3}, "spec.entrypoint"),
        (spec(steps(call("a", "nowhere"))), "spec.templates[0].steps[0][0].template"),
        ({"workflowTemplateRef": {"name": "absent"}}, "spec.workflowTemplateRef"),
        (
            chain(1, workflowMetadata={"labels": {"a": "{{workflow.name}} x"}}),
            "spec.workflowMetadata.labels.a",
        ),
        ("just text", "spec"),
    ],
)
def test_an_invalid_workflow_fails_in_one_write_with_the_path(broken, path):
    world = World({"spec": broken}).advance()
    assert (world.status["phase"], world.status_writes) == ("Failed", 1)
    assert world.status["message"].startswith(f"invalid spec: {path}")
