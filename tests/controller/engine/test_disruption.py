"""Evictions, and workflows whose object goes missing."""

import pytest

from tally_controller.cli.following import is_over
from tally_controller.engine import inputs
from tally_controller.engine.kinds import scheduling
from tally_ledger.commands import Mail, Recover
from tests.support.manifests import call, shell, spec, steps
from tests.support.world import Outcome, World, pod_status

INTERRUPTIBLE = "tallyflow.dev/interruptible"


def endless(manifest):
    return World(manifest, lambda *_: Outcome(seconds=None)).advance(10)


def evict(world):
    [node] = world.running
    del world.running[node]
    target = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    world.give(world.seen(node, pod_status("Failed", world.now, world.now, 137) | {"conditions": [target]}))
    return world.advance(10)


def end(world, exit_code=0):
    [node] = world.running
    return world.give(world.ended(node, Outcome(exit_code))).advance(10)


def test_a_step_that_is_not_declared_safe_is_never_run_again():
    world = evict(endless(spec(shell("main"))))
    assert (world.workflow.phase, len(world.pods)) == ("Error", 1)
    assert "cluster-autoscaler.kubernetes.io/safe-to-evict" not in world.pods["wf"]["metadata"]["annotations"]


def test_a_workflow_may_declare_all_its_steps_safe_and_a_template_may_opt_out():
    careful = shell("careful", metadata={"annotations": {INTERRUPTIBLE: "false"}})
    manifest = spec(steps(call("a"), call("b", "careful")), shell("work"), careful)
    manifest["podMetadata"] = {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}
    world = endless({"metadata": {"annotations": {INTERRUPTIBLE: "true"}}, "spec": manifest})
    evict(end(evict(world)))
    assert world.phases().items() >= {"a(0)": "Error", "a(1)": "Succeeded", "b": "Error"}.items()
    safe, _, guarded = (pod["metadata"]["annotations"] for pod in world.pods.values())
    assert safe["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "true"
    assert ("karpenter.sh/do-not-disrupt" in safe, "karpenter.sh/do-not-disrupt" in guarded) == (False, True)


def test_the_budget_is_bounded_and_does_not_cover_failures():
    manifest = spec(shell("main", metadata={"annotations": {INTERRUPTIBLE: "2"}}))
    spent = evict(evict(evict(endless(manifest))))
    assert (spent.workflow.phase, len(spent.pods)) == ("Error", 3)
    failed = end(endless(manifest), 1)
    assert (failed.workflow.phase, len(failed.pods)) == ("Failed", 1)


def test_an_interruption_uses_up_no_retry():
    template = shell(
        "main", "{{retries}}", metadata={"annotations": {INTERRUPTIBLE: "2"}}, retryStrategy={"limit": 1}
    )
    world = end(evict(end(evict(endless(spec(template))), 1)), 1)
    assert [pod["spec"]["containers"][0]["command"][-1] for pod in world.pods.values()] == [
        "0",
        "0",
        "1",
        "1",
    ]
    assert world.workflow.message == "No more retries left"


def test_a_budget_that_makes_no_sense_is_refused():
    world = World(spec(shell("main", metadata={"annotations": {INTERRUPTIBLE: "often"}}))).advance()
    assert f'{INTERRUPTIBLE} must be "true"' in world.workflow.message


def lost():
    world = end(endless(spec(steps(call("a"), call("b"), call("c")), shell("work"))))
    return world.give(inputs.WorkflowMissing(deletion_seen=False))


def recovery(world, **command):
    return Mail(id=1, stream=world.workflow.stream, actor="operator", command=Recover(uid="new", **command))


def test_a_lost_workflow_keeps_results_and_starts_nothing_until_it_is_recovered():
    world = end(lost())
    assert (world.node("b").phase, world.node("b").pod.released, len(world.pods)) == ("Succeeded", True, 2)
    end(world.restart().give(recovery(world)))
    assert world.workflow.phase == "Succeeded"
    assert world.pods[world.node("c").id]["metadata"]["ownerReferences"][0]["uid"] == "new"


@pytest.mark.parametrize(("rerun", "phase"), [(False, "Error"), (True, "Running")])
def test_a_step_that_vanished_with_its_workflow_runs_again_only_if_asked(rerun, phase):
    world = lost()
    node = world.node("b")
    world.running.clear()
    world.give(inputs.PodMissing(node.id, node.pod.uid, missing_owner=world.workflow.object.uid)).advance(10)
    assert not world.node("b").finished
    assert world.give(recovery(world, rerun=rerun)).node("b").phase == phase


def test_a_lost_workflow_is_given_up_after_a_day():
    world = lost().advance(23 * 3600).restart()
    assert not world.workflow.finished
    world.advance()
    assert (world.workflow.phase, world.state.live) == ("Error", False)
    assert "was not recovered" in world.workflow.message


def test_pods_that_are_being_collected_show_that_the_workflow_was_deleted():
    world = lost()
    world.give(world.seen(world.node("b").id, pod_status("Running", world.now), deletionTimestamp=world.now))
    assert (world.workflow.gone, world.workflow.phase) == ("deleted", "Failed")


def test_commands_that_follow_a_workflow_stop_waiting_when_it_is_lost():
    assert is_over(lost().state)


def test_so_do_pods_that_were_collected_before_the_object_was_missed():
    world = endless(spec(shell("main")))
    world.give(world.seen("wf", pod_status("Failed", world.now, world.now, 143), deletionTimestamp=world.now))
    assert world.node("wf").pod.released
    assert world.give(inputs.WorkflowMissing(deletion_seen=False)).workflow.gone == "deleted"


def test_a_retried_loop_looks_for_the_hosts_to_avoid_once(monkeypatch):
    strategy = {"limit": 1, "affinity": {"nodeAntiAffinity": {}}}
    main = steps(call("a", withSequence={"count": "30"}), retryStrategy=strategy)
    walks, walk = [], scheduling._failed_hosts
    monkeypatch.setattr(scheduling, "_failed_hosts", lambda *given: walks.append(1) or walk(*given))
    world = World(spec(main, shell("work")), lambda *_: Outcome(1)).advance()
    avoiding = [pod for pod in world.pods.values() if "'NotIn', 'values': ['host']" in str(pod["spec"])]
    assert (len(avoiding), len(walks)) == (30, 2)
