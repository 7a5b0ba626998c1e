from concurrent.futures import ThreadPoolExecutor

import pytest

from tally_controller.sandbox.api import Sandbox
from tally_controller.sandbox.errors import SandboxError
from tally_controller.sandbox.simulated_pod import EXIT_CODE, HOLD, SECONDS
from tally_controller.sandbox.waiting import wait_until
from tally_schema.errors import BadInput
from tests.support.sandbox_pods import PODS, create_pod, get_pod, output_of, wait_for_phase

pytestmark = pytest.mark.setup


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    directory = tmp_path_factory.mktemp("simulated")
    with Sandbox.up(directory, node="simulated", controller=False, migrate=False, tied=True) as sandbox:
        yield sandbox


def held_pod(sandbox, **options):
    name = create_pod(sandbox, annotations={HOLD: "true"}, **options)
    wait_for_phase(sandbox, name, "Running")
    return name


def names(sandbox, query=""):
    return {pod["metadata"]["name"] for pod in sandbox.request("GET", f"{PODS}?{query}")["items"]}


def endings(pod):
    return {each["name"]: each["state"]["terminated"] for each in pod["status"]["containerStatuses"]}


def test_it_says_that_nothing_really_ran(sandbox):
    assert "nothing really ran" in output_of(sandbox, create_pod(sandbox))
    assert sandbox.env()["TALLY_SANDBOX_NODE"] == "simulated"


def test_the_exit_code_goes_to_the_main_container(sandbox):
    containers = [{"name": name, "image": "any"} for name in ("helper", "main")]
    spec = {"containers": containers, "initContainers": [{"name": "init", "image": "any"}]}
    pod = wait_for_phase(sandbox, create_pod(sandbox, spec=spec, annotations={EXIT_CODE: "3"}), "Failed")
    assert {name: end["exitCode"] for name, end in endings(pod).items()} == {"helper": 0, "main": 3}
    assert pod["status"]["initContainerStatuses"][0]["state"]["terminated"]["reason"] == "Completed"


def test_a_pod_runs_for_its_seconds(sandbox):
    end = endings(wait_for_phase(sandbox, create_pod(sandbox, annotations={SECONDS: "1"}), "Succeeded"))[
        "main"
    ]
    assert end["startedAt"] < end["finishedAt"]


@pytest.mark.parametrize("annotations", [{SECONDS: "soon"}, {SECONDS: "nan"}, {EXIT_CODE: "256"}])
def test_a_bad_annotation_fails_its_pod_and_is_named(sandbox, annotations):
    pod = wait_for_phase(sandbox, create_pod(sandbox, annotations=annotations), "Failed")
    assert next(iter(annotations)) in endings(pod)["main"]["message"]


def test_a_held_pod_runs_until_released_even_across_a_restart(sandbox):
    name = held_pod(sandbox)
    sandbox.restart("apiserver")
    wait_for_phase(sandbox, create_pod(sandbox), "Succeeded")
    assert get_pod(sandbox, name)["status"]["phase"] == "Running"
    sandbox.request("PATCH", f"{PODS}/{name}", {"metadata": {"annotations": {HOLD: None}}})
    wait_for_phase(sandbox, name, "Succeeded")


def test_a_lowered_deadline_stops_a_pod(sandbox):
    name = held_pod(sandbox)
    sandbox.request("PATCH", f"{PODS}/{name}", {"spec": {"activeDeadlineSeconds": 1}})
    assert wait_for_phase(sandbox, name, "Failed")["status"]["reason"] == "DeadlineExceeded"


def test_a_deleted_pod_is_stopped_and_stays_while_a_finalizer_holds_it(sandbox):
    name = held_pod(sandbox, finalizers=["tallyflow.dev/test"])
    sandbox.request("DELETE", f"{PODS}/{name}")
    assert endings(wait_for_phase(sandbox, name, "Failed"))["main"]["exitCode"] == 143
    sandbox.request("PATCH", f"{PODS}/{name}", {"metadata": {"finalizers": None}})
    wait_until(lambda: name not in names(sandbox), "the pod to go")


def test_deleting_a_workflow_collects_its_pods(sandbox):
    workflows = "/apis/argoproj.io/v1alpha1/namespaces/default/workflows"
    kind = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow"}
    owner = sandbox.request("POST", workflows, {**kind, "metadata": {"name": "owner"}, "spec": {}})
    name = held_pod(sandbox, ownerReferences=[{**kind, "name": "owner", "uid": owner["metadata"]["uid"]}])
    sandbox.request("DELETE", f"{workflows}/owner")
    wait_until(lambda: name not in names(sandbox), "the pod to go")


def test_a_pod_that_selects_another_node_is_unschedulable(sandbox):
    name = create_pod(sandbox, spec={"nodeSelector": {"gpu": "yes"}})
    wait_until(lambda: "Unschedulable" in str(get_pod(sandbox, name)["status"]), "the reason")
    assert "nodeName" not in get_pod(sandbox, name)["spec"]


def test_more_pods_finish_than_a_real_node_would_hold(sandbox):
    with ThreadPoolExecutor(4) as pool:
        created = set(pool.map(lambda _: create_pod(sandbox), range(300)))
    wait_until(lambda: created <= names(sandbox, "fieldSelector=status.phase=Succeeded"), "all to succeed")


def test_what_it_cannot_do_is_refused_with_the_reason(sandbox, tmp_path):
    with pytest.raises(SandboxError, match="--node real"):
        sandbox.load_image(tmp_path / "image.tar")
    with pytest.raises(BadInput, match="has no 'kubelet'; it has apiserver"):
        sandbox.stop("kubelet")
    with pytest.raises(SandboxError, match="already running"):
        Sandbox.up(sandbox.directory, node="simulated")
    assert Sandbox.open(sandbox.directory).request("GET", "/livez/ping") == "ok"


def test_a_pipeline_with_outputs_a_daemon_and_a_claim_runs_through(simulated):
    simulated.start()
    name = simulated.submit("""
      entrypoint: main
      archiveLogs: true
      volumeClaimTemplates:
      - {metadata: {name: work}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
      templates:
      - name: main
        steps:
        - [{name: serve, template: serve}, {name: make, template: make}]
        - - name: use
            template: use
            arguments:
              parameters:
              - name: all
                value: "{{steps.serve.ip}}|{{steps.make.outputs.result}}|{{steps.make.outputs.parameters.p}}"
              artifacts: [{name: a, from: "{{steps.make.outputs.artifacts.a}}"}]
      - {name: serve, daemon: true, container: {image: busybox, command: [httpd, -f]}}
      - name: make
        container: {image: busybox, command: ["true"], volumeMounts: [{name: work, mountPath: /w}]}
        sidecars: [{name: side, image: busybox, command: [sleep, "9"]}]
        outputs: {parameters: [{name: p, valueFrom: {path: /w/p}}], artifacts: [{name: a, path: /w/a}]}
      - name: use
        inputs: {parameters: [{name: all}], artifacts: [{name: a, path: /a}]}
        container: {image: busybox, command: ["true"]}
    """)
    status = simulated.finished(name)["status"]
    assert status["phase"] == "Succeeded", status
    (use,) = (
        node for node in simulated.view(name)["status"]["nodes"].values() if node["displayName"] == "use"
    )
    assert use["inputs"]["parameters"][0]["value"] == "10.88.0.2||"
