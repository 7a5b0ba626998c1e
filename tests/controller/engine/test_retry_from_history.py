"""A retry appends a run to the same stream, and runs only what failed and what follows it."""

import pytest

from tally_controller.engine import inputs
from tally_controller.engine.rerun import preview, with_parameters
from tally_controller.engine.selector import matcher
from tally_ledger import events as ev
from tally_ledger.commands import Retry
from tally_schema.errors import BadInput
from tests.support.manifests import call, dag, diamond, shell, spec, steps
from tests.support.world import Outcome, World

RESET = {"conditions": [{"type": "Completed", "status": "False"}]}


def failed(workflow, *failing, **options):
    """A run in which the steps with these names failed. In any later run they succeed."""

    def script(node, _):
        return Outcome(int(node.run == 1 and node.plan.display_name in failing), result=str(node.plan.index))

    world = World(workflow, script, **options).complete()
    world.created.clear()
    return world


def retried(world, **options):
    assert world.send(Retry(**options)) == ""
    return world.complete()


def looped(container):
    loop = call("each", withSequence={"count": "5"})
    results = "{{%s.each.outputs.result}}" % ("steps" if container is steps else "tasks")
    after = call("after", "report", arguments={"all": results})
    main = (
        steps(call("first"), loop, after)
        if container is steps
        else dag(call("first"), loop, after | {"depends": "each"})
    )
    return spec(main, shell("work"), shell("report", inputs=["all"]))


@pytest.mark.parametrize("container", [steps, dag])
def test_a_loop_reruns_only_its_failed_items_and_what_follows_them(container):
    world = failed(looped(container), "each(1:1)", "each(3:3)")
    assert [node.plan.display_name for node in preview(world.state)] == ["each(1:1)", "each(3:3)"]
    retried(world)
    assert (world.workflow.phase, world.workflow.run, world.state.progress) == ("Succeeded", 2, "7/7")
    assert world.created == ["each(1:1)", "each(3:3)", "after"]
    assert world.node("after").plan.inputs == {"all": "[0,1,2,3,4]"}
    assert world.view()["status"]["nodes"]["wf"]["progress"] == "7/7"
    assert world.replayed().nodes == world.state.nodes


def test_the_failed_run_stays_in_the_log():
    world = retried(failed(diamond(), "b"))
    ends = [event.phase for event in world.events(ev.NodeFinished) if event.node == world.node("b").id]
    assert ends == ["Failed", "Succeeded"]
    assert [event.phase for event in world.events(ev.WorkflowFinished)] == ["Failed", "Succeeded"]
    assert (world.node("a").run, world.node("b").run, world.status["phase"]) == (1, 2, "Succeeded")


def test_successful_steps_run_again_only_when_selected_with_the_flag():
    world = failed(diamond())
    assert "--restart-successful" in world.send(Retry(selector="displayName=c"))
    assert "no node matches" in world.send(Retry(selector="displayName=z", restart_successful=True))
    assert retried(world, selector="displayName=c", restart_successful=True).created == ["c", "d"]


def test_a_running_workflow_cannot_be_retried():
    assert "only one that has finished" in World(diamond()).give().send(Retry())


def test_new_parameters_reach_steps_inside_templates_that_are_kept():
    declared = {"inputs": {"parameters": [{"name": "x"}]}}
    passing = {"x": "{{inputs.parameters.x}}"}
    workflow = spec(
        steps(call("inner", "inner", arguments=passing), **declared),
        steps(call("a", arguments=passing), call("b", arguments=passing), name="inner", **declared),
        shell("work", inputs=["x"]),
        arguments={"parameters": [{"name": "x", "value": "old"}]},
    )
    world = retried(failed(workflow, "b"), parameters={"x": "new"})
    assert [world.node(name).plan.inputs["x"] for name in "ab"] == ["old", "new"]
    assert world.view()["spec"]["arguments"]["parameters"] == [{"name": "x", "value": "new"}]


def test_the_exit_handler_runs_again_and_alone_if_only_it_failed():
    world = retried(failed(spec(shell("main"), shell("bye"), onExit="bye"), "wf.onExit"))
    assert (world.created, world.workflow.phase) == (["wf.onExit"], "Succeeded")


def test_a_failure_that_a_later_task_handled_stands():
    tasks = call("a"), call("handler", depends="a.Failed"), call("b")
    assert retried(failed(spec(dag(*tasks), shell("work")), "a", "b")).created == ["b"]


def test_a_step_gets_all_its_attempts_again():
    workflow = spec(steps(call("a")), shell("work", retryStrategy={"limit": 1}))
    assert retried(failed(workflow, "a(0)", "a(1)")).created == ["a(0)"]


def test_a_daemon_that_a_failed_step_followed_starts_again_with_all_that_used_it():
    workflow = spec(steps(call("db", "db"), call("a"), call("b")), shell("work"), shell("db", daemon=True))

    def script(node, _):
        return (
            Outcome(seconds=None)
            if node.plan.call == "db"
            else Outcome(int((node.run, node.plan.call) == (1, "b")))
        )

    world = World(workflow, script).advance()
    assert retried(world).created == ["db", "a", "b"] * 2
    assert world.workflow.phase == "Succeeded"


def test_a_terminated_workflow_carries_on():
    world = World(diamond()).advance(1.5).edit(shutdown="Terminate").advance()
    assert retried(world).created == ["a", "b", "c", "b", "c", "d"]
    assert world.workflow.phase == "Succeeded"


def test_reopened_templates_keep_to_the_parallelism_around_them():
    inner = steps(call("a"), call("b"), name="inner")
    world = failed(
        spec(steps(call("each", "inner", withItems=[1, 2, 3]), parallelism=1), inner, shell("work")), "b"
    )
    world.send(Retry())
    most = [len(world.running)]
    world.advance(between=lambda: most.append(len(world.running)))
    assert (world.created, max(most)) == (["b"] * 3, 1)


def test_a_retry_queues_for_the_workflows_locks_again():
    world = failed(diamond() | {"synchronization": {"mutexes": [{"name": "m"}]}}, "b")
    world.send(Retry())
    assert (world.advance().created, world.status["phase"], world.state.live) == ([], "Pending", False)
    assert world.complete().created == ["b", "d"]


def test_a_retry_that_is_terminated_in_the_queue_leaves_no_node_open():
    world = failed(diamond() | {"synchronization": {"mutexes": [{"name": "m"}]}, "onExit": "work"}, "b")
    world.send(Retry())
    world.edit(shutdown="Stop").advance()
    assert (world.created, world.workflow.phase, world.state.unsettled) == ([], "Failed", {})


def test_the_status_that_argo_retry_writes_is_a_retry_with_its_parameters():
    arguments = {"parameters": [{"name": "x", "value": "old"}]}
    world = failed(
        diamond(middle=shell("middle", "{{workflow.parameters.x}}")) | {"arguments": arguments}, "b"
    )
    world.edit(status=RESET, **with_parameters({"arguments": arguments}, {"x": "new"})).advance()
    assert (world.created, world.main("b")["command"][-1]) == (["b", "d"], "new")
    assert world.status["conditions"] == [{"type": "Completed", "status": "True"}]


def test_argo_retry_of_a_success_is_refused_on_the_object():
    world = failed(diamond()).edit(status=RESET).advance()
    assert (world.created, world.status["phase"]) == ([], "Succeeded")
    assert "--restart-successful" in world.status["conditions"][1]["message"]


def test_a_deleted_workflow_is_retried_on_a_new_object():
    world = failed(diamond(), "b").give(inputs.WorkflowMissing(deletion_seen=True))
    assert "gone" in world.send(Retry())
    retried(world, uid="second")
    assert world.pods[world.node("b").id]["metadata"]["ownerReferences"][0]["uid"] == "second"
    assert world.workflow.phase == "Succeeded"


def test_selectors_combine_fields_and_name_what_is_wrong():
    world = failed(
        spec(
            steps([call("a", arguments={"x": "1,2"}), call("b", arguments={"x": "3"})]),
            shell("work", inputs=["x"]),
        )
    )

    def chosen(selector):
        return [node.plan.display_name for node in filter(matcher(selector), world.state.nodes.values())]

    assert chosen(r"inputs.parameters.x.value=1\,2") == ["a"]
    assert chosen("templateName==work,displayName!=a,phase=Succeeded") == ["b"]
    for broken, cause in (("colour=red", "no field"), ("name", "neither"), ("name=a\\", "backslash")):
        with pytest.raises(BadInput, match=cause):
            matcher(broken)


def test_a_daemon_starts_again_for_a_task_that_never_got_its_turn():
    tasks = call("db", "db"), call("build"), call("test", depends="db && build")

    def script(node, _):
        return Outcome(seconds=None) if node.pod.daemon else Outcome(int(node.run == 1))

    world = World(spec(dag(*tasks), shell("work"), shell("db", daemon=True)), script).advance()
    assert retried(world).created[2:] == ["db", "build", "test"]


def test_a_failure_that_was_passed_over_runs_again_if_nothing_succeeded_after_it():
    workflow = spec(steps(call("a", continueOn={"failed": True}), call("b"), call("c")), shell("work"))
    assert retried(failed(workflow, "a", "b")).created == ["a", "b", "c"]
    assert retried(failed(workflow, "a", "c")).created == ["c"]


def test_a_deadline_that_was_raised_after_the_end_counts():
    world = failed(diamond() | {"activeDeadlineSeconds": 1}).edit(activeDeadlineSeconds=60)
    assert (world.workflow.phase, retried(world).workflow.phase) == ("Failed", "Succeeded")


def test_a_retry_too_large_for_one_commit_is_refused(monkeypatch):
    monkeypatch.setattr("tally_controller.engine.rerun.MOST_NODES", 2)
    assert "resubmit --memoized" in failed(diamond(), "b").send(Retry())
