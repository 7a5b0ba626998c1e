"""What a workflow leaves behind, and what one run hands to the next, on real pods."""

from tests.support.installation import API
from tests.support.manifests import call, shell, spec, steps
from tests.support.object_store import bucket, object_store
from tests.support.waiting import until

CLAIM = {
    "metadata": {"name": "data"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
}


def mounting(template):
    template["container"]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    return template


def test_a_controller_that_is_killed_during_each_clean_up_leaves_nothing_behind(real):
    store = object_store(real.sandbox, real.namespace)["s3"]
    strategies = {"soon": "OnWorkflowCompletion", "late": "OnWorkflowDeletion"}
    artifacts = [
        {"name": name, "path": "/data/f", "s3": store | {"key": f"{real.namespace}/{name}"}}
        | {"artifactGC": {"strategy": strategy}}
        for name, strategy in strategies.items()
    ]
    write = mounting(shell("write", "echo x > /data/f", outputs={"artifacts": artifacts}))

    def left():
        keys = [
            each["path"].rpartition("/")[2]
            for page in bucket(real.sandbox).list(real.namespace)
            for each in page
        ]
        return [*sorted(keys), *real.kubectl("get", "pvc,pdb,pods,wf", "-o", "name").split()]

    def recorded(event):
        until(lambda: real.sql("SELECT FROM history.events WHERE type = $1", event), event, 180)

    controller = real.start()
    real.submit(spec(write, volumeClaimTemplates=[CLAIM], podDisruptionBudget={"minAvailable": 1}), "wf")
    recorded("PodCreated")
    assert real.kubectl("get", "pvc,pdb", "-o", "name").split() == [
        "persistentvolumeclaim/wf-data",
        "poddisruptionbudget.policy/wf",
    ]
    recorded("WorkflowFinished")
    controller.kill()
    controller = real.start()
    real.at_rest(180)
    until(
        lambda: left() == ["late", "pod/wf", "workflow.argoproj.io/wf"], "all but what outlives the run to go"
    )

    # With no cursor, as after a long outage, no watch shows the deletion.
    controller.kill()
    real.sandbox.request("DELETE", f"{API}/namespaces/{real.namespace}/workflows/wf")
    real.sql("DELETE FROM ledger.cursors")
    controller = real.start()
    recorded("WorkflowDeleted")
    controller.kill()
    real.start()
    until(lambda: not left(), "everything to go with the workflow", 180)
    real.at_rest()
    assert len(real.pods_created()) == 3
    assert real.tally("verify").returncode == 0


def test_a_retry_finds_its_volume_and_a_later_workflow_its_memo_and_estimate(real):
    cache = {"key": "k", "cache": {"configMap": {"name": "c"}}}
    template = spec(
        steps(call("once", "once"), call("flaky", "flaky", arguments={"x": "{{steps.once.outputs.result}}"})),
        shell("once", "sleep 1; echo $RANDOM", memoize=cache),
        mounting(shell("flaky", "test -e /data/tried || { touch /data/tried; exit 1; }", inputs=["x"])),
        volumeClaimTemplates=[CLAIM],
    )
    body = {"apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowTemplate", "metadata": {"name": "t"}}
    real.sandbox.request(
        "POST", f"{API}/namespaces/{real.namespace}/workflowtemplates", body | {"spec": template}
    )
    real.start()
    real.submit({"workflowTemplateRef": {"name": "t"}}, "first")
    assert real.finished("first")["status"]["phase"] == "Failed"
    retry = real.tally("retry", "first", "-n", real.namespace, "--wait")
    assert retry.returncode == 0, retry.stderr
    real.submit({"workflowTemplateRef": {"name": "t"}}, "second")
    assert real.finished("second")["status"]["estimatedDuration"] > 0
    steps_run = [name.rpartition("-")[0] for name in real.pods_created()]
    assert steps_run == ["first-flaky", "first-flaky", "first-once", "second-flaky"]
    first, second = (real.state(name).named(f"{name}[1].flaky").plan.inputs for name in ("first", "second"))
    assert first == second
    assert real.tally("verify").returncode == 0
