"""One of the two stores goes back in time, and the other does not."""

import json
from collections import Counter

from tests.support.databases import copy_database
from tests.support.manifests import call, shell, simulated_step, spec, steps
from tests.support.waiting import until

THREE_STEPS = spec(
    steps(call("a"), call("b", "held"), call("c")), shell("work"), simulated_step("held", hold=True)
)


def wipe(installation):
    """What a loss of etcd looks like: no object, no pod, no event that says so, and cursors in the future."""
    for pod in installation.pods():
        name = pod["metadata"]["name"]
        installation.kubectl(
            "patch", "pod", name, "--type=merge", "--patch", json.dumps({"metadata": {"finalizers": None}})
        )
    installation.kubectl("delete", "pods,workflows", "--all", "--force")
    installation.sql("UPDATE ledger.cursors SET position = '999999999'")


def test_after_etcd_is_lost_recover_shows_its_plan_and_then_carries_on(simulated):
    controller = simulated.start()
    name = simulated.submit(THREE_STEPS)
    until(lambda: len(simulated.sql("SELECT FROM history.events WHERE type = 'PodStarted'")) == 2)
    assert controller.stop() == 0
    wipe(simulated)
    controller = simulated.start(sweep_seconds=2)
    until(lambda: simulated.state(name).workflow.gone == "lost")
    until(lambda: len(controller.lines("the cluster has gone backwards")) == 2, "both watches to be rewound")

    plan = simulated.tally("recover", "-n", simulated.namespace).stdout
    assert f"{name}[1].b: its pod is missing with no result, so it ends in Error" in plan
    assert simulated.kubectl("get", "workflows", "-o", "name") == ""
    done = simulated.tally("recover", "-n", simulated.namespace, "--yes", "--rerun-interrupted")
    assert (done.returncode, done.stdout.split()[-1]) == (0, "recovered")

    until(simulated.pods, "the interrupted step to run again")
    simulated.let_go()
    assert simulated.finished(name)["status"]["progress"] == "3/3"
    assert sorted(Counter(simulated.pods_created()).values()) == [1, 1, 2]
    assert len(simulated.sql("SELECT FROM history.workflows")) == 1
    assert simulated.tally("verify").returncode == 0


def test_after_postgres_goes_back_a_workflow_that_went_on_is_held_and_nothing_is_repeated(simulated):
    controller = simulated.start()
    name = simulated.submit(
        spec(steps(call("a", "held"), call("b"), call("c", "held")), *THREE_STEPS["templates"][1:])
    )
    until(lambda: simulated.sql("SELECT FROM history.events WHERE type = 'PodStarted'"))
    assert controller.stop() == 0
    backup = copy_database(simulated.sandbox.database_url, simulated.database_url)

    controller = simulated.start()
    simulated.let_go()
    until(lambda: len(simulated.pods()) == 3)
    later = simulated.submit(spec(simulated_step("main", hold=True)))
    until(lambda: simulated.object(later).get("status") and simulated.pods(later))
    assert controller.stop() == 0

    simulated.database_url = backup
    controller = simulated.start()
    until(lambda: simulated.state(name).workflow.held, "the workflow to be held")
    until(lambda: controller.lines("has a phase and no history"), "the later workflow to be reported")
    assert "the database has gone backwards" in simulated.tally("why", name, "-n", simulated.namespace).stdout
    assert simulated.state(later) is None
    assert Counter(Counter(simulated.pods_created()).values()) == {1: 4}


def test_after_postgres_goes_back_a_step_that_is_due_at_once_and_left_no_pod_is_not_repeated(simulated):
    simulated.kubectl("create", "quota", "none", "--hard=pods=0")
    controller = simulated.start()
    name = simulated.submit(spec(shell("main"), podGC={"strategy": "OnPodCompletion"}))
    awaited = "SELECT DISTINCT type FROM history.events WHERE type IN ('NodeWaiting', 'StatusWritten')"
    until(lambda: len(simulated.sql(awaited)) == 2, "the step to wait for the quota")
    assert controller.stop() == 0
    backup = copy_database(simulated.sandbox.database_url, simulated.database_url)

    simulated.kubectl("delete", "quota", "none")
    controller = simulated.start(request_seconds=5)
    assert simulated.finished(name)["status"]["phase"] == "Succeeded"
    until(lambda: not simulated.pods(), "the pod to go")
    assert controller.stop() == 0

    simulated.database_url = backup
    simulated.sql("DELETE FROM ledger.cursors")  # they expire long before a real restore ends
    controller = simulated.start()
    until(lambda: simulated.state(name).workflow.held, "the workflow to be held")
    assert controller.stop() == 0
    assert len(simulated.pods_created()) == 1
