"""Beside Argo, played here by objects that look as its own do: we leave alone all that is not ours."""

import json

from tests.support.argo_runs import at, node
from tests.support.installation import API
from tests.support.manifests import simulated_step, spec
from tests.support.waiting import until

ARGO = "workflows.argoproj.io/"
WORK = spec(simulated_step("work"))


def argos(installation, name, phase):
    """A workflow that Argo has started, with its pod. Its spec would have us delete both."""
    policies = {"podGC": {"strategy": "OnPodCompletion"}, "ttlStrategy": {"secondsAfterCompletion": 0}}
    nodes = {name: node(name, name, "Pod", 1, 2, phase=phase, templateName="work")}
    status = {"phase": phase, "startedAt": at(1), "finishedAt": at(2), "nodes": nodes}
    completed = {f"{ARGO}completed": "false" if phase == "Running" else "true"}
    installation.submit({"spec": WORK | policies, "status": status}, name, labels=completed)
    metadata = {
        "name": name,
        "labels": {f"{ARGO}workflow": name, f"{ARGO}completed": "false"},
        "annotations": {f"{ARGO}node-id": name},
        "finalizers": [f"{ARGO}status"],
    }
    pod = {"metadata": metadata, "spec": {"containers": [{"name": "main", "image": "busybox"}]}}
    installation.sandbox.request("POST", f"/api/v1/namespaces/{installation.namespace}/pods", pod)


def written(installation):
    """The names of the objects that a controller has tried to change."""
    requests = installation.requests("pods") + installation.requests("workflows")
    return {
        each["objectRef"].get("name") for each in requests if each["verb"] not in ("get", "list", "watch")
    }


def streams(installation):
    return {row["name"] for row in installation.sql("SELECT name FROM history.workflows")}


def test_what_argo_has_started_is_never_adopted_or_touched_even_once_imported(simulated):
    argos(simulated, "before", "Running")
    argos(simulated, "imported", "Succeeded")
    loaded = simulated.tally("import", "-", input=simulated.kubectl("get", "wf", "-o", "json"))
    assert loaded.stdout == "2 workflows: 1 imported, 1 unfinished.\n", loaded.stderr
    history = simulated.view("imported"), simulated.state("imported").workflow.seq

    controller = simulated.start(sweep_seconds=0.5)
    argos(simulated, "meanwhile", "Running")
    # As `argo retry` does.
    retried = {"metadata": {"labels": {f"{ARGO}completed": "false"}}, "status": {"phase": "Running"}}
    simulated.sandbox.request("PATCH", f"{API}/namespaces/{simulated.namespace}/workflows/imported", retried)
    until(lambda: len(controller.lines("left alone")) == 2, "both to be seen")
    simulated.finished(simulated.submit(WORK, "ours"))
    simulated.kubectl("delete", "wf", "before", "imported")
    simulated.finished(simulated.submit(WORK, "ours-too"))
    simulated.at_rest()

    assert written(simulated) == {"ours", "ours-too"}
    assert streams(simulated) == {"imported", "ours", "ours-too"}
    assert (simulated.view("imported"), simulated.state("imported").workflow.seq) == history
    assert not [line for line in controller.lines() if line["level"] == "error"]


def test_work_is_divided_by_namespace_and_by_instance_id(simulated, tmp_path):
    blue, green = ({f"{ARGO}controller-instanceid": each} for each in ("blue", "green"))
    elsewhere = simulated.new_namespace()
    (tmp_path / "blue.yaml").write_text(json.dumps({"instanceID": "blue", "imageRegistries": []}))

    def submit_all(when):
        simulated.submit(WORK, f"elsewhere-{when}", namespace=elsewhere, labels=blue)
        simulated.submit(WORK, f"green-{when}", labels=green)
        simulated.submit(WORK, f"plain-{when}")
        simulated.submit(WORK, f"blue-{when}", labels=blue)

    submit_all("listed")
    controller = simulated.start(settings_file=tmp_path / "blue.yaml")
    submit_all("watched")
    for name in ("blue-listed", "blue-watched"):
        simulated.finished(name)
    simulated.at_rest()
    assert streams(simulated) == written(simulated) == {"blue-listed", "blue-watched"}
    # An Argo with no instance id watches only the pods that have none.
    assert all(blue.items() <= pod["metadata"]["labels"].items() for pod in simulated.pods())

    controller.stop()
    simulated.start()
    for name in ("plain-listed", "plain-watched"):
        simulated.finished(name)
    assert streams(simulated) == {"blue-listed", "blue-watched", "plain-listed", "plain-watched"}
    assert simulated.pods(namespace=elsewhere) == []
