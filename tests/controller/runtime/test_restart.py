"""Restarts, on a cluster of their own: these tests read its request counters, and stop its parts."""

import re
import shutil
import subprocess
from collections import Counter
from contextlib import contextmanager

import pytest

from tally_controller.sandbox.api import Sandbox
from tally_controller.sandbox.plan import Layout
from tests.support.installation import API, TALLY, Installation, grant_controller_role, kubectl
from tests.support.manifests import call, diamond, fan_out, shell, simulated_step, spec, steps
from tests.support.waiting import until

HELD = simulated_step("middle", hold=True)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Sandbox.up(
        tmp_path_factory.mktemp("own"), node="simulated", controller=False, tied=True, audit=True
    ) as up:
        yield up, grant_controller_role(up)


@pytest.fixture
def own(cluster, tmp_path, route):
    installation = Installation(*cluster, tmp_path, route)
    yield installation
    installation.close()


def lists_served(sandbox):
    """Of workflows and pods within one namespace, which the cluster's own controllers never ask for."""
    pattern = (
        r'^apiserver_request_total\{.*resource="(?:workflows|pods)",scope="namespace".*verb="LIST".*\} (\d+)'
    )
    return sum(map(int, re.findall(pattern, kubectl(sandbox, "get", "--raw", "/metrics"), re.MULTILINE)))


def count(own, event):
    return len(own.sql("SELECT FROM history.events WHERE type = $1", event))


def test_after_kill_9_the_workflow_finishes_with_no_list_and_no_pod_twice(own):
    first = own.start()
    name = own.submit(diamond(middle=HELD))
    until(
        lambda: (
            count(own, "PodStarted") == 3
            and len(own.sql("SELECT DISTINCT resource FROM ledger.cursors")) == 2
        )
    )
    first.kill()
    own.let_go()
    meanwhile = own.submit(diamond())

    before = lists_served(own.sandbox)
    assert before > 0
    own.start()
    assert [own.finished(each)["status"]["phase"] for each in (name, meanwhile)] == ["Succeeded"] * 2
    own.at_rest()
    assert lists_served(own.sandbox) == before
    assert Counter(Counter(own.pods_created()).values()) == {1: 8}
    assert own.tally("verify").returncode == 0


def test_with_an_expired_cursor_all_is_picked_up_and_only_changed_bodies_are_read(own):
    first = own.start()
    own.submit(diamond(), "finished")
    own.finished("finished")
    for name in ("unchanged", "proceeds", "deleted", "stopped"):
        own.submit(spec(steps(call("a", "middle"), call("b")), HELD, shell("work")), name)
    until(lambda: count(own, "PodStarted") == 4 + 4 and count(own, "StatusWritten") == 2 + 4)
    first.kill()

    own.let_go("proceeds")
    own.submit(fan_out(2), "submitted")
    own.kubectl("delete", "wf", "deleted")
    own.kubectl("patch", "wf", "stopped", "--type=merge", '--patch={"spec":{"shutdown":"Stop"}}')
    own.sandbox.restart("apiserver")
    earlier = len(own.requests("workflows"))

    second = own.start(request_seconds=3)
    phases = {name: own.finished(name)["status"]["phase"] for name in ("proceeds", "submitted", "stopped")}
    assert phases == {"proceeds": "Succeeded", "submitted": "Succeeded", "stopped": "Failed"}
    until(
        lambda: own.state("deleted").workflow.finished and not own.pods("deleted"), "the deletion to be seen"
    )
    assert own.state("deleted").workflow.gone == "deleted"
    assert {line["resource"] for line in second.lines("caught up")} == {"workflows", "pods"}
    read = Counter(
        each["objectRef"]["name"] for each in own.requests("workflows")[earlier:] if each["verb"] == "get"
    )
    assert read.pop("proceeds", 0) <= 1  # its metadata, before its first pod, to rule out a restored database
    assert read.keys() == {"submitted", "stopped", "deleted"}

    own.let_go("unchanged")
    assert own.finished("unchanged")["status"]["phase"] == "Succeeded"
    assert set(Counter(own.pods_created()).values()) == {1}


def test_a_damaged_row_holds_up_only_its_own_workflow_and_only_until_a_rebuild(own):
    first = own.start()
    names = [own.submit(diamond(middle=HELD), name) for name in ("damaged", "sound")]
    until(lambda: count(own, "PodStarted") == 2 * 3)
    first.kill()
    stream = own.state("damaged").workflow.stream
    own.sql("""UPDATE ledger.nodes SET status = status || '{"phase": 1}' WHERE stream = $1::uuid""", stream)
    own.let_go()

    second = own.start()
    assert own.finished("sound")["status"]["phase"] == "Succeeded"
    warning = until(lambda: second.lines("was not committed or loaded"), "the warning")[0]
    assert warning["stream"] == stream
    assert "tally rebuild" in warning["error"]
    assert len(own.pods("damaged")) == 3
    for refused in (own.tally("get", "damaged", "-n", own.namespace), own.tally("recover")):
        assert refused.returncode == 1
        assert "tally rebuild" in refused.stderr
        assert "Traceback" not in refused.stderr

    assert own.tally("rebuild").returncode == 0
    assert [own.finished(name)["status"]["phase"] for name in names] == ["Succeeded"] * 2
    own.at_rest()
    assert Counter(Counter(own.pods_created()).values()) == {1: 8}
    assert own.tally("verify").returncode == 0


def test_while_postgres_is_down_pods_carry_on_and_nothing_starts(own):
    controller = own.start(lease_seconds=4)
    name = own.submit(diamond(middle=HELD))
    until(lambda: count(own, "PodStarted") == 3)
    own.sandbox.stop("postgres", kill=True)
    try:
        own.let_go()
        waiting = own.submit(fan_out(1))
        until(lambda: [pod["status"]["phase"] for pod in own.pods()] == ["Succeeded"] * 3)
        until(lambda: not controller.get("/readyz"), "the controller to say that it is not ready")
        assert controller.get("/healthz")
        assert len(own.pods()) == 3
    finally:
        own.sandbox.start("postgres")
    assert [own.finished(each)["status"]["phase"] for each in (name, waiting)] == ["Succeeded"] * 2
    assert Counter(Counter(own.pods_created()).values()) == {1: 5}


def test_while_postgres_is_too_slow_to_commit_nothing_starts_and_no_result_is_lost(own):
    controller = own.start(lease_seconds=4)
    name = own.submit(diamond(middle=HELD))
    until(lambda: count(own, "PodStarted") == 3)
    with own.locking("LOCK TABLE ledger.events IN SHARE MODE"):
        own.let_go()
        until(lambda: controller.lines("was not committed"), "a commit to time out twice")
        assert controller.get("/healthz")
        assert len(own.pods()) == 3
    assert own.finished(name)["status"]["phase"] == "Succeeded"
    assert Counter(Counter(own.pods_created()).values()) == {1: 4}


@contextmanager
def etcd_stopped(sandbox):
    """Gives its data folder. All that watches it is stopped too, as Kubernetes asks for a restore."""
    components = ("etcd", "apiserver", "controller-manager", "simulated-node")
    for component in reversed(components):
        sandbox.stop(component)
    yield Layout(sandbox.directory).private / "etcd"
    for component in components:
        sandbox.start(component)


def test_after_etcd_is_restored_what_had_ended_shows_its_end_and_keeps_no_finalizer(own, tmp_path):
    own.start(sweep_seconds=2)
    one_step = spec(steps(call("a", "middle")), HELD)
    for name in ("finished", "deleted"):
        own.submit(one_step, name)
    own.submit(one_step | {"ttlStrategy": {"secondsAfterCompletion": 0}}, "expired")
    own.submit(spec(steps(call("a", "middle"), call("b")), HELD, shell("work")), "running")
    until(lambda: count(own, "PodStarted") == count(own, "StatusWritten") == 4)
    with etcd_stopped(own.sandbox) as data:
        shutil.copytree(data, tmp_path / "backup")

    own.let_go("finished")
    own.let_go("expired")
    own.kubectl("delete", "wf", "deleted")
    until(lambda: count(own, "WorkflowDeleted") == 2 and count(own, "PodReleased") == 3)
    until(lambda: len(own.sql("SELECT FROM ledger.workflows WHERE live")) == 1)
    with etcd_stopped(own.sandbox) as data:
        shutil.rmtree(data)
        shutil.copytree(tmp_path / "backup", data)

    until(lambda: count(own, "StrayPodRemoved") == 3, "the pods that came back to be removed")
    own.let_go("running")
    for name in ("finished", "deleted", "running"):
        assert own.finished(name)["status"]["phase"] == own.state(name).workflow.phase
    assert {own.state(name).workflow.phase for name in ("finished", "running")} == {"Succeeded"}
    until(lambda: "expired" not in own.kubectl("get", "wf", "-o", "name"), "its time to live to apply again")
    own.at_rest()
    assert [pod["metadata"]["name"] for pod in own.pods() if pod["metadata"].get("finalizers")] == []
    assert Counter(Counter(own.pods_created()).values()) == {1: 5}
    assert count(own, "EditIgnored") == 0
    assert own.tally("verify").returncode == 0


def test_a_missing_crd_is_one_sentence(own):
    kubectl(own.sandbox, "delete", "crd", "workflows.argoproj.io")
    until(lambda: "workflows" not in {each["name"] for each in own.sandbox.request("GET", API)["resources"]})
    done = subprocess.run(
        [*TALLY, "controller"], env=own.env(), capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "has no workflows.argoproj.io CRD" in line
