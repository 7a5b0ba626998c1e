"""The engine's side of locks and admission. The test plays the arbiter."""

import pytest

from tally_controller.engine import inputs
from tally_ledger import events as ev
from tally_ledger.commands import Deny, Grant, Recover, Retry
from tally_schema.settings import Restrictions, Settings
from tests.support.manifests import call, fan_out, shell, spec, steps
from tests.support.world import Outcome, World

MUTEX = {"mutexes": [{"name": "m"}]}


def forever(*_):
    return Outcome(seconds=None)


def test_a_queued_workflow_shows_why_and_leaves_memory():
    world = World(spec(shell("a"), synchronization=MUTEX), settings=Settings(parallelism=1)).advance()
    assert (world.status["phase"], world.state.live, world.pods) == ("Pending", False, {})
    assert "too many workflows" in world.status["message"]
    [claim] = world.claims("waiting")
    world.send(Grant(holder=claim.holder, ticket=claim.ticket))
    assert world.advance().status["message"] == "Waiting for default/Mutex/m lock."
    assert world.complete().workflow.phase == "Succeeded"
    assert len(world.events(ev.LocksReleased)) == 2


@pytest.mark.parametrize("shutdown", ["Stop", "Terminate"])
def test_a_queued_workflow_that_is_shut_down_ends_at_once_with_no_pod(shutdown):
    world = World(spec(shell("a"), synchronization=MUTEX, onExit="a")).advance()
    [claim] = world.claims("waiting")
    world.edit(shutdown=shutdown)
    assert world.send(Grant(holder=claim.holder, ticket=claim.ticket)) == ""
    assert (world.workflow.phase, world.pods, world.workflow.claims) == ("Failed", {}, {})


@pytest.mark.parametrize("ending", ["deleted", "terminated", "deadline"])
def test_a_holder_frees_its_lock_only_once_its_pod_has_stopped(ending):
    workflow = spec(shell("a", synchronization=MUTEX), activeDeadlineSeconds=9)
    world = World(workflow, forever).give()
    world.arbitrate()
    if ending == "deleted":
        world.give(inputs.WorkflowMissing(deletion_seen=True))
    world.edit(shutdown="Terminate") if ending == "terminated" else world.advance()
    order = [type(entry.record.event) for entry in world.entries]
    assert order.index(ev.PodEnded) < order.index(ev.LocksReleased)
    assert world.claims("held") == []


def test_a_lock_is_held_across_attempts_and_names_what_it_is_inside():
    work = shell(
        "work", synchronization={"mutexes": [{"name": "{{workflow.name}}"}]}, retryStrategy={"limit": 2}
    )
    world = World(spec(steps(call("a"), synchronization=MUTEX), work), lambda *_: Outcome(1)).complete()
    asked = [(event.locks, event.within) for event in world.events(ev.LocksRequested)]
    assert asked == [(("default/Mutex/m",), ()), (("default/Mutex/wf",), ("wf",))]
    assert len(world.pods) == 3


def test_waiters_do_not_use_up_the_parallelism_that_the_holder_needs():
    holder = steps(call("a"), call("b"), name="holder", synchronization=MUTEX)
    main = steps([call("first", "holder"), call("second", "locked")])
    world = World(spec(main, holder, shell("work"), shell("locked", synchronization=MUTEX), parallelism=1))
    assert world.complete().created == ["a", "b", "second"]


def test_a_loop_under_a_mutex_runs_one_at_a_time():
    world, most = World(fan_out(300, shell("work", synchronization=MUTEX))), []
    world.complete(lambda: most.append(len(world.running)))
    assert (world.state.progress, max(most)) == ("300/300", 1)


def test_a_denial_is_an_error_with_its_reason():
    for workflow in (spec(shell("a"), synchronization=MUTEX), spec(shell("a", synchronization=MUTEX))):
        world = World(workflow).advance()
        [claim] = world.claims("waiting")
        world.send(Deny(holder=claim.holder, ticket=claim.ticket, reason="a cycle"))
        assert (world.workflow.phase, world.workflow.message, world.claims("waiting")) == (
            "Error",
            "a cycle",
            [],
        )


def test_a_steps_timeout_covers_its_wait_for_a_lock():
    world = World(spec(shell("a", synchronization=MUTEX, timeout="5s"))).advance()
    assert (world.workflow.message, world.pods, world.claims("waiting")) == ("timeout", {}, [])


def test_another_namespaces_lock_needs_the_operators_consent():
    workflow = spec(shell("a", synchronization={"mutexes": [{"name": "m", "namespace": "shared"}]}))
    assert "sharedLockNamespaces" in World(workflow).complete().workflow.message
    consenting = Settings(shared_lock_namespaces=("shared",))
    assert World(workflow, settings=consenting).complete().workflow.phase == "Succeeded"


@pytest.mark.parametrize(
    ("own", "outcome"),
    [
        ({"workflowTemplateRef": {"name": "t"}, "priority": 1}, "Succeeded: "),
        (spec(shell("a")), "Error: workflows must use workflowTemplateRef"),
        ({"workflowTemplateRef": {"name": "t"}, "serviceAccountName": "root"}, "set spec.serviceAccountName"),
        (
            {"workflowTemplateRef": {"name": "t"}, "artifactGC": {"podSpecPatch": "{}"}},
            "artifactGC.podSpecPatch",
        ),
    ],
)
def test_restrictions_allow_only_templates_as_they_are(own, outcome):
    template = {"kind": "WorkflowTemplate", "metadata": {"name": "t"}, "spec": spec(shell("a"))}
    strict = Settings(workflow_restrictions=Restrictions("Strict"))
    workflow = World(own, objects=[template], settings=strict).advance().workflow
    assert outcome in f"{workflow.phase}: {workflow.message}"


def test_waiters_never_take_the_slots_that_a_retried_holder_needs():
    retried = shell("retried", synchronization=MUTEX, retryStrategy={"limit": 1})
    main = steps([call("first", "retried"), call("rest", withSequence={"count": 5})], parallelism=3)
    world = World(spec(main, retried, shell("work", synchronization=MUTEX))).advance()
    assert world.complete().state.progress == "6/6"


def test_reopened_templates_take_their_slot_before_their_lock():
    inner = steps(call("a"), call("b"), name="inner", synchronization=MUTEX)
    main = steps([call("x", "inner"), call("y", "inner")], parallelism=1)
    world = World(
        spec(main, inner, shell("work")), lambda node, _: Outcome(int((node.run, node.plan.call) == (1, "b")))
    )
    world.complete().send(Retry())
    assert world.complete().workflow.phase == "Succeeded"


@pytest.mark.parametrize(
    "workflow", [spec(shell("a"), synchronization=MUTEX), spec(shell("a", synchronization=MUTEX))]
)
def test_a_lost_waiter_leaves_the_queue_until_it_is_recovered(workflow):
    world = World(workflow).advance().give(inputs.WorkflowMissing(deletion_seen=False))
    assert (world.claims("waiting"), world.claims("held")) == ([], [])
    world.send(Recover(uid="new"))
    assert world.complete().workflow.phase == "Succeeded"
