"""`tally run` with no database, and `make demo`: they bring all that they need, and leave nothing."""

import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tally_controller.sandbox.api import Sandbox
from tests.support.commands import bare_env, leftovers, manifest, running, tally
from tests.support.installation import REPOSITORY
from tests.support.manifests import diamond, simulated_step, spec
from tests.support.waiting import until

pytestmark = pytest.mark.setup

ENDLESS = spec(simulated_step("main", hold=True))


@pytest.fixture
def temporary(tmp_path):
    (tmp_path / "tmp").mkdir()
    return tmp_path / "tmp"


def test_a_throwaway_sandbox_runs_the_workflow_and_never_touches_the_current_context(tmp_path, temporary):
    with socket.create_server(("127.0.0.1", 0)) as users_cluster:
        server = f"http://127.0.0.1:{users_cluster.getsockname()[1]}"
        kubeconfig = {
            "clusters": [{"name": "prod", "cluster": {"server": server}}],
            "contexts": [{"name": "prod", "context": {"cluster": "prod", "namespace": "prod"}}],
            "current-context": "prod",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        source = {"configMapKeyRef": {"name": "knobs", "key": "size"}}
        needy = diamond() | {"arguments": {"parameters": [{"name": "size", "valueFrom": source}]}}
        knobs = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "knobs", "labels": {"workflows.argoproj.io/configmap-type": "Parameter"}},
            "data": {"size": "3"},
        }
        file = manifest(tmp_path, needy, knobs, name="wf", namespace="team")
        env = bare_env(TMPDIR=temporary, KUBECONFIG=tmp_path / "kubeconfig")
        done = tally("run", file, "--node", "simulated", "-o", "json", env=env)
        users_cluster.setblocking(False)
        with pytest.raises(BlockingIOError):
            users_cluster.accept()
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["metadata"]["namespace"], result["status"]["progress"]) == ("team", "4/4")
    assert "nothing really runs" in done.stderr
    assert leftovers(temporary) == []


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_takes_its_sandbox_with_it(tmp_path, temporary, ending, code):
    file = manifest(tmp_path, ENDLESS)
    with running(tmp_path, "run", file, "--node", "simulated", env=bare_env(TMPDIR=temporary)) as command:
        command.says("wf Running")
        assert leftovers(temporary)
        command.process.send_signal(ending)
        assert command.process.wait(120) == code
    until(lambda: not leftovers(temporary), "the sandbox to go")
    assert "Traceback" not in command.output


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_temporary_controller_takes_only_its_own_workflow_and_clears_it_away(
    simulated, tmp_path, temporary, ending, code
):
    simulated.submit(diamond(), "theirs")
    env = bare_env(TMPDIR=temporary, KUBECONFIG=simulated.sandbox.kubeconfig)
    where = ("--context", "tally-sandbox-simulated", "-n", simulated.namespace)
    with running(tmp_path, "run", manifest(tmp_path, ENDLESS), *where, env=env) as command:
        command.says("wf Running")
        assert [pod["metadata"]["name"] for pod in simulated.pods()] == ["wf"]
        command.process.send_signal(ending)
        assert command.process.wait(120) == code
    until(lambda: not leftovers(temporary) and not simulated.pods(), "all of it to go")
    assert simulated.kubectl("get", "workflows", "-o", "name").split() == ["workflow.argoproj.io/theirs"]
    assert "status" not in simulated.object("theirs")
    assert "Traceback" not in command.output


def test_a_fresh_cluster_is_given_the_crds(tmp_path):
    bare = {"controller": False, "crds": False, "migrate": False}
    with Sandbox.up(tmp_path / "cluster", node="simulated", tied=True, **bare) as fresh:
        done = tally("run", REPOSITORY / "examples" / "diamond.yaml", "--kubeconfig", fresh.kubeconfig)
    assert done.returncode == 0, done.stderr
    assert "Installing the Workflow CRDs" in done.stderr
    assert "Succeeded  4/4" in done.stdout


@pytest.mark.timeout(900)  # a real node from nothing, and six pods that compute
def test_make_demo_shows_a_tree_and_a_query_and_cleans_up(temporary):
    done = subprocess.run(
        ["make", "--assume-old=install", "demo", f"BIN={Path(sys.executable).parent}"],
        cwd=REPOSITORY,
        env=bare_env(TMPDIR=temporary),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "│ └─✔ count(3:30001-40000)" in done.stdout
    assert "Succeeded  6/6" in done.stdout
    assert "primes=4203" in done.stdout
    assert len(re.findall(r"\| PodEnded +\| \w+ +\| primes-", done.stdout)) == 6
    assert leftovers(temporary) == []
