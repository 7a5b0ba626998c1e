"""Built pods on a real node. All start at once, and each test then looks at its own."""

import hashlib
import os
import subprocess
import time
from pathlib import Path

import pytest

from tally_controller.engine.podspec import HELPER, InLog, Report, read_log, read_report
from tally_controller.sandbox.images import File, Image, Layer
from tally_controller.sandbox.system_packages import system_programs
from tally_schema.settings import Entrypoint
from tests.support.pod_plans import outputs, pod_for

OPEN, RESTRICTED = "executor-open", "executor-restricted"
BARE_IMAGE = "docker.io/tests/bare:1"
LATE_SECRET = "made-late"

SCRIPT = "sha256sum < $0; exit\n$(ARGO_NODE_ID) $$ \\n \t é \r\n\n"
BIG_SCRIPT = f"printf %s '{'x' * 150_000}' | wc -c > /tmp/out"
RANDOM = "head -c 1048576 /dev/urandom > /tmp/out; sha256sum < /tmp/out"
EAT_MEMORY = "echo hungry; exec awk 'BEGIN { s = \"x\"; while (1) s = s s }'"
LOCKED_DOWN = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "readOnlyRootFilesystem": True,
    "runAsNonRoot": True,
    "runAsUser": 1234,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def script(source, *, capture=True, paths=None, template=None, **container):
    body = {"image": "busybox", "imagePullPolicy": "IfNotPresent", "command": ["sh"], "source": source}
    template = {"script": body | container, "outputs": outputs(**paths or {}), **(template or {})}
    return pod_for(template, capture_result=capture)


def bare_pod():
    main = {
        "image": BARE_IMAGE,
        "env": [{"name": "a.b", "value": "dotted"}],
        "securityContext": LOCKED_DOWN,
        "volumeMounts": [{"name": "work", "mountPath": "/data"}],
    }
    command = "/app/busybox xargs -0n1 -a /proc/$$/environ; /app/busybox id -u > /data/id; exit"
    return pod_for(
        {"container": main, "outputs": outputs(id="/data/id", closed="/app/closed")},
        {"volumes": [{"name": "work", "emptyDir": {}}], "automountServiceAccountToken": False},
        namespace=RESTRICTED,
        capture_result=True,
        entrypoint_of=lambda image, secrets: Entrypoint(("/app/busybox", "sh", "-c"), (command,)),
    )


def all_pods():
    late = [{"name": "LATE", "valueFrom": {"secretKeyRef": {"name": LATE_SECRET, "key": "word"}}}]
    crowd = [{"name": f"extra-{n}", "image": "busybox", "command": ["true"]} for n in range(3)]
    orphans = "(true &); (true &); sleep 1; cat /proc/[0-9]*/stat | awk '$3 == \"Z\"' | wc -l"
    return {
        "late": script(RANDOM, paths={"blob": "/tmp/out"}, env=late),
        "no-start": script("true", workingDir="/bin/busybox/not-a-folder"),
        "plain": script(SCRIPT, capture=False),
        "plain-stopped": script("echo ready; sleep 300; echo never", capture=False),
        "big-script": script(BIG_SCRIPT, capture=False, paths={"count": "/tmp/out"}),
        "bare": bare_pod(),
        "crowded": script("head -c 2500 /dev/urandom", template={"sidecars": crowd}),
        "oom": script(EAT_MEMORY, resources={"limits": {"memory": "32Mi"}}),
        "orphans": script(f"{orphans}; sleep 300 & exit 37"),
        "stopped": script(
            f"save() {{ {RANDOM}; exit 0; }}; trap save TERM; echo ready >&2; sleep 300",
            paths={"blob": "/tmp/out"},
        ),
        "evicted": script("trap 'echo saved; exit 0' TERM; echo ready >&2; sleep 300"),
        "killed": script("trap '' TERM; echo ready; sleep 300"),
        "never-ready": script(
            "true", env=[{"name": "X", "valueFrom": {"secretKeyRef": {"name": "no", "key": "no"}}}]
        ),
    }


class Pods:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.namespaces = {}

    def create(self, name, pod):
        namespace = self.namespaces[name] = RESTRICTED if pod["metadata"]["namespace"] == RESTRICTED else OPEN
        pod["metadata"] |= {"name": name, "namespace": namespace, "ownerReferences": []}
        if name != "evicted":
            del pod["metadata"]["finalizers"]
        if name == "killed":
            pod["spec"]["terminationGracePeriodSeconds"] = 1
        self.sandbox.request("POST", f"/api/v1/namespaces/{namespace}/pods", pod)

    def path(self, name):
        return f"/api/v1/namespaces/{self.namespaces[name]}/pods/{name}"

    def states(self, name):
        status = self.sandbox.request("GET", self.path(name))["status"]
        return {each["name"]: each["state"] for each in status.get("containerStatuses", ())}

    def log(self, name, container="main"):
        kubectl = ["kubectl", "logs", "-n", self.namespaces[name], name, "-c", container]
        return subprocess.run(
            kubectl, env=os.environ | self.sandbox.env(), capture_output=True, check=True
        ).stdout

    def ended(self, name):
        """Main's last state and its report, once every container has ended."""
        until(lambda: (states := self.states(name)) and all("terminated" in each for each in states.values()))
        ends = {container: state["terminated"] for container, state in self.states(name).items()}
        # When the grace period runs out, the kubelet kills the helper along with main.
        assert name == "killed" or ends.get(HELPER, {"exitCode": 0})["exitCode"] == 0
        return ends["main"], read_report({name: end.get("message", "") for name, end in ends.items()})

    def stop(self, name):
        self.sandbox.request("PATCH", self.path(name), {"spec": {"activeDeadlineSeconds": 1}})

    def wait_until_ready(self, name):
        until(lambda: "running" in self.states(name).get("main", {}) and b"ready" in self.log(name))


def until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.2)


@pytest.fixture(scope="module")
def pods(real_sandbox, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare-image")
    files = {
        "app/busybox": File(Path(system_programs().busybox).read_bytes(), 0o755),
        "app/closed": File(b"for root alone", 0o600),
    }
    real_sandbox.load_image(
        Image(tags=(BARE_IMAGE,), layers=(Layer.write(folder, files),)).save(folder / "tar")
    )
    for namespace, level in ((OPEN, "baseline"), (RESTRICTED, "restricted")):
        metadata = {"name": namespace, "labels": {"pod-security.kubernetes.io/enforce": level}}
        real_sandbox.request("POST", "/api/v1/namespaces", {"metadata": metadata})
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        until(lambda accounts=accounts: real_sandbox.request("GET", accounts)["items"])
    pods = Pods(real_sandbox)
    for name, pod in all_pods().items():
        pods.create(name, pod)
    for name in ("plain-stopped", "stopped", "killed"):
        pods.wait_until_ready(name)
        pods.stop(name)
    pods.wait_until_ready("evicted")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "evicted"}}
    real_sandbox.request("POST", f"{pods.path('evicted')}/eviction", eviction)
    yield pods
    real_sandbox.request("PATCH", pods.path("evicted"), {"metadata": {"finalizers": None}})
    for namespace in (OPEN, RESTRICTED):
        real_sandbox.request("DELETE", f"/api/v1/namespaces/{namespace}")


def assert_blob_is_whole(report):
    blob = report.parameters["blob"].encode(errors="surrogateescape")
    blob = blob.ljust(1024 * 1024, b"\n")  # One in 256 random blobs ends in a newline, which is dropped.
    assert report.result == f"{hashlib.sha256(blob).hexdigest()}  -"


def test_a_script_arrives_byte_for_byte(pods):
    main, report = pods.ended("plain")
    assert (main["exitCode"], report) == (0, None)
    assert pods.log("plain").decode() == f"{hashlib.sha256(SCRIPT.encode()).hexdigest()}  -\n"


def test_a_script_may_be_larger_than_an_argument(pods):
    assert pods.ended("big-script")[1] == Report(parameters={"count": "150000"})


def test_a_plain_step_with_no_handler_ends_at_the_first_signal(pods):
    assert pods.ended("plain-stopped")[0]["exitCode"] == 143


def test_it_works_with_no_shell_no_root_no_token_and_under_restricted_pod_security(pods):
    main, report = pods.ended("bare")
    assert (main["exitCode"], report.parameters) == (0, {"id": "1234"})
    assert report.unreadable == {"closed": "the step's user could not read it"}
    assert {"a.b=dotted", "ARGO_NODE_ID=flow-1"} <= set(report.result.splitlines())


def test_a_message_cut_by_the_kubelet_is_made_good_from_the_log(pods):
    main, in_log = pods.ended("crowded")
    assert isinstance(in_log, InLog)
    assert 100 < len(main["message"]) < in_log.size
    assert len(read_log(in_log, pods.log("crowded", HELPER)).result.encode(errors="surrogateescape")) >= 2499


def test_an_oom_kill_keeps_its_code_and_the_helper_ends(pods):
    main, report = pods.ended("oom")
    assert main["exitCode"] == 137
    assert report in (Report(result="hungry"), None)  # With cgroup v2 the kernel kills the wrapper too.


def test_orphans_are_reaped_and_one_that_lingers_does_not_hang_the_pod(pods):
    main, report = pods.ended("orphans")
    assert (main["exitCode"], report) == (37, Report(result="0"))


def test_large_outputs_written_during_the_grace_period_arrive_marked_as_interrupted(pods):
    main, in_log = pods.ended("stopped")
    report = read_log(in_log, pods.log("stopped", HELPER))
    assert (main["exitCode"], report.interrupted) == (0, True)
    assert_blob_is_whole(report)


def test_a_small_report_survives_an_eviction(pods):
    main, report = pods.ended("evicted")
    assert (main["exitCode"], report) == (0, Report(result="saved", interrupted=True))


def test_a_sigkill_leaves_no_report(pods):
    main, report = pods.ended("killed")
    assert (main["exitCode"], report) == (137, None)


def test_the_helper_ends_when_main_fails_to_start(pods):
    main, report = pods.ended("no-start")
    assert (main["reason"], report) == ("StartError", None)


def test_the_helper_does_not_hold_up_the_stop_of_a_pod_whose_main_never_began(pods):
    until(lambda: "running" in pods.states("never-ready").get(HELPER, {}))
    pods.stop("never-ready")
    until(lambda: "terminated" in pods.states("never-ready")[HELPER])
    assert pods.states("never-ready")[HELPER]["terminated"]["exitCode"] == 0


def test_the_helper_waits_for_a_main_that_starts_late(pods):
    pods.ended("no-start")  # So more time has passed than the helper grants a main that has had its turn.
    until(lambda: "running" in pods.states("late").get(HELPER, {}))
    secret = {"metadata": {"name": LATE_SECRET}, "stringData": {"word": "now"}}
    pods.sandbox.request("POST", f"/api/v1/namespaces/{OPEN}/secrets", secret)
    _, in_log = pods.ended("late")
    assert_blob_is_whole(read_log(in_log, pods.log("late", HELPER)))
