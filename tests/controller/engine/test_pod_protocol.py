"""Exactly once, as the engine sees it: what each observation of a pod may and may not lead to."""

from datetime import timedelta

import pytest

from tally_controller.engine import decide as engine
from tally_controller.engine import effects as fx
from tally_controller.engine import inputs, names
from tally_ledger import events as ev
from tally_ledger.model import WaitKind
from tests.support.manifests import call, fan_out, shell, spec, steps
from tests.support.world import Outcome, World, pod_status

ENDLESS = Outcome(seconds=None)


def running(**template):
    """A workflow whose one pod has been running for a minute."""
    return World(spec(shell("main", **template)), lambda *_: ENDLESS).advance(60)


def unanswered():
    """A workflow whose one pod is scheduled, with no create carried out."""
    world = World(spec(shell("main")))
    world.entries += engine.decide(world.run, [], world.now, world.environment).entries
    return world


def effect(world, target="wf"):
    return fx.effect_on(world.run, target, world.environment)


def decide(world, *given):
    world.entries += engine.decide(world.run, given, world.now, world.environment).entries


def exited(world, code=0, *, phase="Succeeded", ago=0, **status):
    at = world.now - timedelta(seconds=ago)
    return pod_status(phase, world.node("wf").started_at, at, code) | status


def test_a_pod_is_released_only_after_its_result_is_recorded():
    world = running()
    assert effect(world) is None
    decide(world, world.ended("wf"))
    assert world.node("wf").phase == "Succeeded"
    assert isinstance(effect(world), fx.ReleasePod)


def test_a_clean_exit_counts_before_the_phase_follows():
    world = running()
    world.give(world.seen("wf", exited(world, phase="Running")))
    assert world.workflow.phase == "Succeeded"


@pytest.mark.parametrize(
    ("status", "marked"),
    [
        ({}, True),
        ({"reason": "Evicted"}, False),
        ({"conditions": [{"type": "DisruptionTarget", "status": "True"}]}, False),
    ],
)
def test_a_clean_exit_with_any_mark_on_it_waits_for_the_phase(status, marked):
    world = running()
    mark = {"deletionTimestamp": world.now} if marked else {}
    world.give(world.seen("wf", exited(world, phase="Running", **status), **mark))
    assert not world.node("wf").finished


def test_a_failing_exit_waits_for_the_phase():
    world = running()
    world.give(world.seen("wf", exited(world, 3, phase="Running")))
    assert not world.node("wf").finished
    world.give(world.seen("wf", exited(world, 3, phase="Failed")))
    assert (world.workflow.phase, world.workflow.message) == ("Failed", "main: Error (exit code 3)")


@pytest.mark.parametrize(("ago", "phase"), [(10, "Succeeded"), (5, "Error"), (0, "Error")])
def test_exit_0_is_a_success_only_if_it_came_before_the_deletion(ago, phase):
    world = running()
    mark = {"deletionTimestamp": world.now + timedelta(seconds=25), "deletionGracePeriodSeconds": 30}
    world.give(world.seen("wf", exited(world, ago=ago), **mark))
    assert world.workflow.phase == phase


@pytest.mark.parametrize(
    ("exit_code", "ago", "observed", "phase"),
    [
        pytest.param(
            0, 2, 2, "Error", id="it exited because of the deletion, and the kubelet then moved the mark"
        ),
        pytest.param(0, 2, 0, "Error", id="an older Kubernetes cannot tell"),
        pytest.param(0, 30, 0, "Succeeded", id="unless the exit was long before"),
        pytest.param(0, 0, 1, "Succeeded", id="its status is from before the deletion"),
        pytest.param(1, 30, 1, "Failed", id="and so a failure stays one"),
    ],
)
def test_a_pod_that_is_first_seen_when_its_deletion_is_complete(exit_code, ago, observed, phase):
    world = running()
    status = exited(
        world, exit_code, phase="Failed" if exit_code else "Succeeded", ago=ago, observedGeneration=observed
    )
    world.give(world.seen("wf", status, deletionTimestamp=world.now, generation=2))
    assert world.workflow.phase == phase


@pytest.mark.parametrize(("exit_code", "phase"), [(0, "Succeeded"), (1, "Failed")])
def test_an_injected_sidecar_is_stopped_when_main_has_ended(exit_code, phase):
    world = running()
    status = exited(world, exit_code, phase="Running")
    status["containerStatuses"].append({"name": "proxy", "state": {"running": {}}})
    decide(world, world.seen("wf", status))
    assert (world.workflow.phase, effect(world).stop) == (phase, True)


def test_a_pod_that_this_history_did_not_schedule_holds_its_workflow():
    world = unanswered()
    world.pods["wf"] = effect(world).manifest
    other = {names.NODE_ID: "wf", names.ORIGIN: f"ledger/{world.workflow.stream}/1/2"}
    decide(world, world.seen("wf", {}, annotations=other))
    assert "did not schedule it" in world.workflow.held
    assert (effect(world), world.workflow.strays) == (None, {})


def test_an_eviction_is_recorded_as_its_own_cause():
    world = running()
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}
    world.give(world.seen("wf", exited(world, 137, phase="Failed", conditions=[condition])))
    assert world.node("wf").pod.end.disruption == "EvictionByEvictionAPI"


def test_a_pod_that_is_gone_is_an_error_and_is_not_created_again():
    world = running()
    world.give(inputs.PodMissing("wf", "uid-wf"))
    assert (world.workflow.phase, world.workflow.message) == ("Error", "pod deleted")
    assert len(world.events(ev.NodeScheduled)) == 1


def test_a_deleted_pod_whose_host_stays_silent_ends_with_that_reason():
    world = running()
    world.give(world.seen("wf", pod_status("Running", world.now), deletionTimestamp=world.now))
    assert world.node("wf").wait.kind is WaitKind.TERMINATING
    world.advance()
    assert "never said how it ended" in world.workflow.message


def test_old_and_repeated_observations_change_nothing():
    world = running()
    start = world.seen("wf", pod_status("Running", world.now))
    end = world.ended("wf")
    world.give(end)
    seq = world.workflow.seq
    world.give(
        world.seen("wf", {}), start, end, inputs.PodMissing("wf", "uid-wf"), inputs.PodLetGo("wf", False)
    )
    assert world.workflow.seq == seq


def test_a_stop_before_the_create_is_answered_looks_for_the_pod_first():
    world = unanswered()
    assert isinstance(effect(world), fx.CreatePod)
    decide(world, inputs.WorkflowMissing(deletion_seen=True))
    assert isinstance(effect(world), fx.FindPod)
    assert not world.workflow.finished


def test_a_pod_that_lands_after_its_attempt_closed_is_deleted_and_recorded():
    world = unanswered()
    world.pods["wf"] = effect(world).manifest
    world.edit(shutdown="Terminate")
    assert world.workflow.phase == "Failed"
    world.give(world.seen("wf", {}))
    assert [event.name for event in world.events(ev.StrayPodFound)] == world.deleted_pods == ["wf"]
    assert not world.state.live


@pytest.mark.parametrize("cause", ["timeout", "takeover"])
def test_a_pod_whose_create_may_land_again_is_kept_until_none_can(cause):
    world = unanswered()
    if cause == "timeout":
        world.give(inputs.PodRefused("wf", "timed out", final=False, may_land=True))
    else:
        world.restart()
    assert not world.advance(60).restart().node("wf").pod.released
    assert world.workflow.phase == "Succeeded"
    assert world.advance(5).node("wf").pod.released


def test_a_refusal_is_recorded_once_however_the_quota_is_used():
    world = unanswered()
    for used in range(5):
        decide(world, inputs.PodRefused("wf", f"exceeded quota: used: pods={used}", final=False))
    assert len(world.events(ev.NodeWaiting)) == 1
    assert isinstance(effect(world), fx.CreatePod)


def test_a_pod_that_can_never_be_created_fails_at_once():
    world = unanswered()
    world.give(inputs.PodRefused("wf", "violates PodSecurity", final=True))
    assert (world.workflow.phase, world.workflow.message) == ("Error", "violates PodSecurity")
    assert not world.state.live


def test_why_a_pod_is_pending_is_recorded():
    world = unanswered()
    world.pods["wf"] = effect(world).manifest
    unschedulable = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": "0/3 nodes",
    }
    decide(world, world.seen("wf", {"conditions": [unschedulable]}))
    assert world.view()["status"]["nodes"]["wf"]["message"] == "Unschedulable: 0/3 nodes"


def test_a_pod_in_another_namespace_cannot_speak_for_a_step():
    world = running()
    world.give(world.seen("wf", exited(world), namespace="elsewhere"))
    assert not world.node("wf").finished


@pytest.mark.parametrize("origin", ["ledger/{stream}/1/999", "another/{stream}/1/2"])
def test_a_pod_that_is_ahead_of_the_ledger_holds_its_workflow(origin):
    world = World(spec(steps(call("a"), call("b")), shell("work")), lambda *_: ENDLESS).give()
    node = world.node("a").id
    annotations = {names.NODE_ID: node, names.ORIGIN: origin.format(stream=world.workflow.stream)}
    world.give(world.seen(node, {}, annotations=annotations), world.ended(node))
    assert "gone backwards or is another one" in world.workflow.held
    assert len(world.pods) == 1


def test_a_deadline_that_passed_while_no_controller_ran_still_counts():
    world = running(timeout="100s")
    world.now += timedelta(hours=1)
    decide(world, world.seen("wf", exited(world, ago=60)))
    assert world.workflow.phase == "Failed"


def test_a_pod_that_beat_its_deadline_while_no_controller_ran_succeeds():
    world = running(timeout="100s")
    status = exited(world)
    world.now += timedelta(hours=1)
    decide(world, world.seen("wf", status))
    assert world.workflow.phase == "Succeeded"


def test_colliding_names_get_their_own_ids_and_pods():
    first, second = "fan-paguk[0].work(35110:35110)", "fan-paguk[0].work(93950:93950)"
    assert names.fnv1a(first) == names.fnv1a(second)
    taken = names.node_id("fan-paguk", first, ())
    salted = names.node_id("fan-paguk", second, {taken})
    assert taken == f"fan-paguk-{names.fnv1a(first)}" != salted
    assert names.pod_name("fan-paguk", taken, "work") != names.pod_name("fan-paguk", salted, "work")


def test_scheduling_stays_a_bounded_way_ahead_of_creation():
    world = World(fan_out(2000))
    while engine.decide(world.run, [], world.now, world.environment).more:
        pass
    assert world.state.active_pods == 250


def test_a_stray_that_is_seen_again_just_after_its_removal_is_not_waited_for():
    world = World(spec(shell("a"))).advance()
    sighting = world.seen("wf", {}, uid="late")
    engine.decide(world.run, [sighting], world.now, world.environment)
    assert world.workflow.strays == {"late": "wf"}
    engine.decide(world.run, [inputs.StrayGone("late"), sighting], world.now, world.environment)
    assert not world.state.live
