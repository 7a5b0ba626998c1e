"""`tally release`: pods can go while no controller runs, and none is created again when one returns."""

import json
import subprocess

from tally_controller.engine.podspec import POD_FINALIZER
from tally_controller.kube.client import Client
from tally_controller.runtime.release import Fate, Release, every_shard
from tally_ledger.postgres.database import Database
from tests.support.faults import Intercepted
from tests.support.installation import TALLY
from tests.support.manifests import call, shell, simulated_step, spec, steps
from tests.support.waiting import until


def release(installation, *arguments, **settings):
    """Under the controller's own account, as the chart runs it."""
    env = installation.env(namespace=installation.namespace, **settings)
    env["KUBECONFIG"] = str(installation.controller_kubeconfig)
    return subprocess.run(
        [*TALLY, "release", *arguments], env=env, capture_output=True, text=True, check=False
    )


def held(installation):
    return [pod for pod in installation.pods() if POD_FINALIZER in pod["metadata"].get("finalizers", ())]


def ended(installation, name):
    return [pod["status"]["phase"] for pod in installation.pods(name)] == ["Succeeded"]


def unrecorded_pod(installation, workflow):
    """Stop a controller, and leave a pod that it created but did not live to record. Gives the workflow's
    name."""
    name = installation.submit(workflow | {"serviceAccountName": "late"})

    def intent():
        state = installation.state(name)
        return state and next((node.pod.manifest for node in state.nodes.values() if node.pod), None)

    manifest = until(intent, "a pod that waits for its service account")
    installation.controllers[-1].stop()
    installation.kubectl("create", "serviceaccount", "late")
    as_controller = ("--kubeconfig", str(installation.controller_kubeconfig))
    installation.kubectl(*as_controller, "create", "-f", "-", stdin=json.dumps(manifest))
    until(lambda: ended(installation, name), "the pod to end")
    return name


def test_released_pods_may_go_and_no_step_runs_again(simulated):
    simulated.start()
    stays, goes = (simulated.submit(spec(simulated_step("work", hold=True))) for _ in range(2))
    until(lambda: [pod["status"]["phase"] for pod in simulated.pods()] == ["Running"] * 2, "two pods")
    refused = release(simulated)
    assert refused.returncode == 1
    assert "still hold leases: only" in refused.stderr
    unseen = unrecorded_pod(simulated, spec(steps(call("first"), call("second")), simulated_step("work")))

    events = simulated.sql("SELECT count(*) FROM history.events")
    assert "Would release 3 of 3 pods" in release(simulated, "--dry-run").stdout
    assert len(held(simulated)) == 3
    assert simulated.sql("SELECT count(*) FROM history.events") == events

    done = release(simulated)
    assert done.returncode == 0, done.stderr
    assert "Released 3 of 3 pods" in done.stdout
    assert "Not yet ended: 2." in done.stdout
    assert held(simulated) == []
    assert not simulated.sql("SELECT FROM ledger.replicas")
    assert sum(node.pod is not None for node in simulated.state(unseen).nodes.values()) == 1
    simulated.kubectl("delete", "pods", "--selector", f"workflows.argoproj.io/workflow in ({goes},{unseen})")
    simulated.sql("DELETE FROM ledger.cursors")  # after a long outage, no watch can tell what happened

    simulated.start()
    simulated.let_go(stays)
    phases = [simulated.finished(name)["status"]["phase"] for name in (unseen, stays, goes)]
    assert phases == ["Succeeded", "Succeeded", "Error"]
    created = simulated.pods_created()
    assert len(created) == len(set(created)) == 4


async def test_a_pod_that_ends_between_the_record_and_the_patch_is_recorded_again(simulated):
    controller = simulated.start()
    name = simulated.submit(spec(simulated_step("work", hold=True)))
    until(lambda: [pod["status"]["phase"] for pod in simulated.pods()] == ["Running"], "the pod")
    controller.stop()

    async def end_it(method, moment):
        if not ended(simulated, name):
            simulated.let_go(name)
            until(lambda: ended(simulated, name), "the pod to end")

    async with (
        Client.open(kubeconfig=str(simulated.controller_kubeconfig)) as client,
        Database.open(simulated.database_url) as database,
        every_shard(database, 0) as epochs,
    ):
        job = Release(Intercepted(client, {"patch"}, end_it), simulated.namespace, dry_run=False)
        [outcome] = await job.recorded(database, epochs)
    assert outcome.fate is Fate.ENDED
    assert simulated.state(name).nodes[name].pod.end.phase == "Succeeded"
    assert held(simulated) == []


def test_without_the_database_it_needs_a_flag_because_a_step_may_run_again(simulated):
    simulated.start()
    name = unrecorded_pod(simulated, spec(simulated_step("work")))
    absent = {"database_url": f"{simulated.database_url}_absent"}

    refused = release(simulated, **absent)
    assert refused.returncode == 1
    assert "No pod was released. --without-database" in refused.stderr
    assert "Released 0 of 0" in release(simulated, "--without-database", "--instanceid", "other").stdout
    assert len(held(simulated)) == 1

    assert "runs the step again" in release(simulated, "--without-database", **absent).stdout
    simulated.kubectl("delete", "pods", "--all")
    simulated.sql("DELETE FROM ledger.cursors")
    simulated.start()
    simulated.finished(name)
    assert simulated.pods_created() == [name, name]


def test_pods_that_this_ledger_cannot_record_keep_their_finalizer(simulated):
    [(ours,)] = simulated.sql("SELECT id::text FROM ledger.identity")
    for name, ledger in (("theirs", "another"), ("forgotten", ours)):
        metadata = {
            "name": name,
            "finalizers": [POD_FINALIZER, "example.com/other"],
            "labels": {"tallyflow.dev/shard": "1", "workflows.argoproj.io/completed": "true"},
            "annotations": {"tallyflow.dev/origin": f"{ledger}/{ours}/1/5"},
        }
        pod = {"metadata": metadata, "spec": {"containers": [{"name": "main", "image": "busybox"}]}}
        simulated.sandbox.request("POST", f"/api/v1/namespaces/{simulated.namespace}/pods", pod)

    done = release(simulated)
    assert done.returncode == 1
    assert "theirs: it belongs to another ledger" in done.stdout
    assert "forgotten: the ledger has no record of its workflow" in done.stdout
    assert len(held(simulated)) == 2

    assert release(simulated, "--without-database").returncode == 0
    assert [pod["metadata"]["finalizers"] for pod in simulated.pods()] == [["example.com/other"]] * 2


def test_outputs_that_are_only_in_a_log_are_saved_first(real):
    outputs = {"parameters": [{"name": "big", "valueFrom": {"path": "/tmp/big"}}]}
    write = "head -c 15000 /dev/urandom | base64 | tr -d '\\n' > /tmp/big"
    real.start()
    name = unrecorded_pod(real, spec(shell("work", write, outputs=outputs)))

    assert "its result is recorded" in release(real).stdout
    real.kubectl("delete", "pods", "--all")

    real.start()
    assert real.finished(name)["status"]["phase"] == "Succeeded"
    assert len(real.state(name).nodes[name].outputs.parameters["big"]) == 20000
