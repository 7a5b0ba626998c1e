"""Workflows through the real API server and Postgres, with the controller under its own role."""

import hashlib
import json
from collections import Counter
from datetime import datetime

import yaml

from tally_controller.engine import names
from tests.support.manifests import call, dag, diamond, fan_out, shell, simulated_step, spec, steps
from tests.support.waiting import until


def test_a_workflow_made_with_kubectl_runs_on_real_pods(real):
    real.start()
    script = {
        "image": "busybox",
        "command": ["sh"],
        "source": "echo from a script: {{inputs.parameters.word}}",
    }
    middle = {
        "name": "middle",
        "inputs": {"parameters": [{"name": "word", "value": "hello"}]},
        "script": script,
    }
    workflow = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": "diamond"}}
    real.kubectl("create", "-f", "-", stdin=yaml.safe_dump(workflow | {"spec": diamond(middle=middle)}))

    labels = real.finished("diamond")["metadata"]["labels"]
    assert (labels[names.PHASE], labels[names.COMPLETED]) == ("Succeeded", "true")
    assert real.kubectl("get", "wf").splitlines()[1].split()[:3] == ["diamond", "Succeeded", "4/4"]
    real.at_rest()
    nodes = {row["name"]: row for row in real.sql("SELECT * FROM history.nodes")}
    assert nodes["diamond.b"]["pod_name"] == f"diamond-middle-{names.fnv1a('diamond.b')}"
    assert real.kubectl("logs", nodes["diamond.b"]["pod_name"]) == "from a script: hello\n"
    assert nodes["diamond.a"]["finished_at"] <= nodes["diamond.b"]["started_at"]
    for pod in real.pods():
        assert (pod["metadata"]["labels"][names.COMPLETED], pod["metadata"].get("finalizers")) == (
            "true",
            None,
        )
        assert [len(pod["spec"].get(part, ())) for part in ("containers", "initContainers")] == [1, 0]
        assert "managedFields" not in pod["metadata"]


def test_a_large_output_crosses_real_pods(real):
    real.start()
    output = {"parameters": [{"name": "out", "valueFrom": {"path": "/tmp/out"}}]}
    make = shell("make", "head -c 196608 /dev/urandom | base64 -w0 | tee /tmp/out | md5sum", outputs=output)
    source = "echo -n {{inputs.parameters.text}} | md5sum"
    check = {"name": "check", "inputs": {"parameters": [{"name": "text"}]}}
    check["script"] = {"image": "busybox", "command": ["sh"], "source": source}
    half = "{{=steps.make.outputs.parameters.out[:200000]}}"
    same = call("same", when="'{{steps.make.outputs.result}}' != '{{steps.check.outputs.result}}'")
    main = steps(call("make", "make"), call("check", "check", arguments={"text": half}), same)
    name = real.submit(spec(main, make, check, shell("work")))
    assert real.finished(name)["status"]["progress"] == "3/3"
    made = real.state(name).named(f"{name}[0].make").outputs
    assert len(made.parameters["out"]) == 256 * 1024
    assert made.result.startswith(hashlib.md5(made.parameters["out"].encode()).hexdigest())


def test_deleting_a_running_workflow_ends_it_and_leaves_no_pod(real):
    real.start()
    name = real.submit(spec(steps(call("a"), call("b")), shell("work", "sleep 600"), onExit="work"))
    until(lambda: real.sql("SELECT FROM history.events WHERE type = 'PodStarted'"), "the pod to start")
    real.kubectl("delete", "wf", name, "--timeout=20s")
    until(lambda: not real.pods(), "the pod to go")
    real.at_rest()
    workflow = real.state(name).workflow
    assert (workflow.phase, workflow.gone, len(real.pods_created())) == ("Failed", "deleted", 1)


def test_500_nodes_cost_two_requests_each_and_leave_the_object_small(simulated):
    simulated.start()
    name = simulated.submit(fan_out(500))
    status = simulated.finished(name)["status"]
    simulated.at_rest()
    assert (status["phase"], status["progress"]) == ("Succeeded", "500/500")
    assert len(json.dumps(status)) < 1024
    assert "nodes" not in status

    lasted = datetime.fromisoformat(status["finishedAt"]) - datetime.fromisoformat(status["startedAt"])
    writes = [each for each in simulated.requests("workflows") if each["verb"] == "patch"]
    assert len(writes) <= 3 + lasted.seconds // 30
    verbs = Counter(each["verb"] for each in simulated.requests("pods") if each["verb"] != "watch")
    assert verbs == {"list": 1, "create": 500, "patch": 500}
    assert simulated.sandbox.request("GET", f"/api/v1/namespaces/{simulated.namespace}/events")["items"] == []


def test_two_nodes_whose_names_collide_each_get_a_pod(simulated):
    """Under this name two items collide early, and yet several commits apart."""
    simulated.start()
    only_those = call("work", withSequence={"count": 1470}, when="{{item}} == 830 || {{item}} == 1469")
    simulated.submit(spec(steps(only_those), shell("work")), "fan-uwdaa")
    assert simulated.finished("fan-uwdaa")["status"]["progress"] == "2/2"
    ran = simulated.sql("SELECT name, pod_name FROM history.nodes WHERE type = 'Pod' ORDER BY name")
    assert [row["name"] for row in ran] == [
        "fan-uwdaa[0].work(1469:1469)",
        "fan-uwdaa[0].work(830:830)",
    ]
    assert len({names.fnv1a(row["name"]) for row in ran}) == 1
    assert sorted(row["pod_name"] for row in ran) == sorted(set(simulated.pods_created()))


def test_pod_gc_deletes_before_it_releases_and_ttl_removes_the_object(simulated):
    simulated.start()
    name = simulated.submit(
        fan_out(3, podGC={"strategy": "OnPodSuccess"}, ttlStrategy={"secondsAfterCompletion": 1})
    )
    until(lambda: (state := simulated.state(name)) and state.workflow.gone, "the object to be deleted")
    verbs = [
        each["verb"]
        for each in simulated.requests("pods")
        if each["objectRef"].get("name") == simulated.pods_created()[0]
    ]
    assert verbs == ["create", "delete", "patch"]
    assert (simulated.pods(), simulated.state(name).workflow.phase) == ([], "Succeeded")


def test_invalid_workflows_fail_with_the_path_and_harm_no_other(simulated):
    simulated.start()
    cycle = spec(dag(call("a", dependencies=["b"]), call("b", dependencies=["a"])), shell("work"))
    invalid = {
        "spec.templates[0].dag.tasks": simulated.submit(cycle),
        "spec.templates[0].steps[0][0].template": simulated.submit(spec(steps(call("a", "nowhere")))),
        "spec.templates[0].container.command": simulated.submit(
            spec({"name": "a", "container": {"command": 3}})
        ),
        "spec.parallelism": simulated.submit(fan_out(1, parallelism="many")),
    }
    valid = simulated.submit(diamond())
    for path, name in invalid.items():
        status = simulated.finished(name)["status"]
        assert status["phase"] == "Failed"
        assert path in status["message"]
    assert simulated.finished(valid)["status"]["phase"] == "Succeeded"


def test_a_pod_that_the_api_server_refuses_fails_its_step_with_the_reason(simulated):
    simulated.start()
    name = simulated.submit(spec(shell("main", nodeSelector={"bad key!": "x"})))
    status = simulated.finished(name)["status"]
    assert status["phase"] == "Error"
    assert "spec.nodeSelector" in status["message"]


def test_a_referenced_template_is_frozen_when_first_read(simulated):
    def library(command):
        held = simulated_step("held", hold=True)
        body = {"metadata": {"name": "library"}, "spec": {"templates": [held, shell("work", command)]}}
        manifest = {"apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowTemplate", **body}
        simulated.kubectl("apply", "-f", "-", stdin=json.dumps(manifest))

    simulated.start()
    library("echo first")
    calls = (
        {"name": each, "templateRef": {"name": "library", "template": each}} for each in ("held", "work")
    )
    name = simulated.submit(spec(steps(*calls)))
    until(simulated.pods, "the first pod")
    library("echo second")
    simulated.let_go()
    simulated.finished(name)
    assert "echo first" in {pod["spec"]["containers"][0]["command"][-1] for pod in simulated.pods()}


def test_a_name_can_be_used_again_after_deletion(simulated):
    simulated.start()
    for _ in range(2):
        simulated.submit(diamond(), "again")
        assert simulated.finished("again")["status"]["phase"] == "Succeeded"
        simulated.kubectl("delete", "wf", "again")
    assert len(simulated.sql("SELECT FROM history.workflows WHERE phase = 'Succeeded'")) == 2


def test_a_drain_reruns_only_the_step_that_is_safe_to_interrupt(real):
    real.start()
    # It exits 0 when told to stop, as a well-behaved server does. That must not pass for success.
    command = 'trap "exit 0" TERM; [ "{{pod.name}}" = "$FIRST" ] || exit 0; echo ready; sleep 600 & wait'
    safe = shell("safe", command, metadata={"annotations": {"tallyflow.dev/interruptible": "true"}})
    safe["container"]["env"] = [{"name": "FIRST", "value": f"drained-safe-{names.fnv1a('drained.safe(0)')}"}]
    main = dag(call("safe", "safe"), call("other"))
    real.submit(
        spec(main, safe, shell("work", 'trap "exit 0" TERM; echo ready; sleep 600 & wait')), "drained"
    )
    selector = f"{names.WORKFLOW}=drained"
    until(
        lambda: real.kubectl("logs", "-l", selector, check=False).count("ready") == 2, "both commands to run"
    )

    [node] = real.kubectl("get", "nodes", "-o", "name").split()
    try:
        real.kubectl("drain", node, f"--pod-selector={selector}", "--timeout=120s")
    finally:
        real.kubectl("uncordon", node)
    real.finished("drained")
    nodes = {node.plan.display_name: node for node in real.state("drained").nodes.values() if node.pod}
    assert {name: node.phase for name, node in nodes.items()} == {
        "safe(0)": "Error",
        "safe(1)": "Succeeded",
        "other": "Error",
    }
    assert {nodes[name].pod.end.disruption for name in ("safe(0)", "other")} == {"EvictionByEvictionAPI"}


def test_pods_that_were_deleted_while_no_controller_watched_get_their_true_result(real):
    controller = real.start()
    waits = 'trap "exit 0" TERM; echo ready; until [ -e /tmp/go ]; do sleep 0.2; done; '
    work = shell("work", waits + "exit {{inputs.parameters.code}}", inputs=["code"])
    codes = {"succeeds": "0", "fails": "3", "interrupted": "0"}
    name = real.submit(
        spec(dag(*(call(task, arguments={"code": code}) for task, code in codes.items())), work)
    )
    until(lambda: real.kubectl("logs", "-l", f"{names.WORKFLOW}={name}", check=False).count("ready") == 3)
    assert controller.stop() == 0

    for task in ("succeeds", "fails"):
        real.kubectl(
            "exec", f"{name}-work-{names.fnv1a(f'{name}.{task}')}", "--", "touch", "/tmp/go", check=False
        )
    until(lambda: sorted(pod["status"]["phase"] for pod in real.pods()) == ["Failed", "Running", "Succeeded"])
    real.kubectl("delete", "pods", "--all", "--wait=false")
    until(lambda: [pod["metadata"]["deletionGracePeriodSeconds"] for pod in real.pods()] == [0] * 3)
    real.sql("DELETE FROM ledger.cursors")

    real.start()
    real.finished(name)
    phases = {task: real.state(name).named(f"{name}.{task}").phase for task in codes}
    assert phases == {"succeeds": "Succeeded", "fails": "Failed", "interrupted": "Error"}


def test_a_sidecar_that_outlives_main_is_stopped(real):
    real.start()
    proxy = {"containers": [{"name": "proxy", "image": "busybox", "command": ["sleep", "600"]}]}
    name = real.submit(
        spec(shell("main", podSpecPatch=json.dumps(proxy | {"terminationGracePeriodSeconds": 1})))
    )
    assert real.finished(name)["status"]["phase"] == "Succeeded"
    until(lambda: real.pods()[0]["status"]["phase"] != "Running", "the sidecar to stop")
