"""However a sandbox ends, the machine is left as it was."""

import http.client
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from tally_controller.sandbox.api import Sandbox, take_down
from tally_controller.sandbox.errors import SandboxError
from tally_controller.sandbox.plan import Layout
from tally_controller.sandbox.waiting import wait_until
from tally_schema.errors import BadInput
from tests.support.sandbox_pods import create_pod, output_of, wait_for_phase

pytestmark = pytest.mark.setup

TALLY = [sys.executable, "-m", "tally_controller"]
OWNER = """
import pathlib, sys
from tally_controller.sandbox.api import Sandbox
Sandbox.up(pathlib.Path(sys.argv[1]), node=sys.argv[2], tied=True, controller=False, migrate=False)
print("up", flush=True)
sys.stdin.read()
"""
LINGERING_KEEPER = """
import os, pathlib, shutil, signal, sys, time
from tally_controller.sandbox.plan import Layout
from tally_controller.sandbox.state_folder import claim
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
layout = Layout(pathlib.Path(sys.argv[1]))
with claim(layout):
    layout.keeper_pid.write_text(str(os.getpid()))
    print("up", flush=True)
    signal.sigwait({signal.SIGTERM})
    shutil.rmtree(layout.directory)
    time.sleep(1)
    pathlib.Path(sys.argv[2]).touch()
"""


@pytest.fixture
def directory(tmp_path):
    yield tmp_path / "sandbox"
    take_down(tmp_path / "sandbox")


def descendants(root):
    children = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parent = int(stat.read_text().rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    found = [root]
    for pid in found:
        found += children.get(pid, [])
    return found


def alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


class Footprint:
    """All that a running sandbox has on the machine."""

    def __init__(self, directory):
        layout = Layout(directory)
        self.plan = layout.read_plan()
        self.keeper = int(layout.keeper_pid.read_text())
        self.processes = descendants(self.keeper)
        self.cgroups = [
            *Path("/sys/fs/cgroup").glob(f"*/{self.plan.cgroup}"),
            *Path("/sys/fs/cgroup").glob(self.plan.cgroup),
        ]
        self.directory = directory

    def remains(self):
        paths = [self.directory, Path(self.plan.database_folder), *self.cgroups]
        mounts = Path("/proc/self/mountinfo").read_text().splitlines()
        return [
            *filter(alive, self.processes),
            *filter(Path.exists, paths),
            *(mount for mount in mounts if str(self.directory) in mount),
        ]

    def wait_until_gone(self):
        wait_until(lambda: not self.remains(), "the sandbox to go", lambda: f": {self.remains()}")


@contextmanager
def owner_of(directory, node):
    argv = [sys.executable, "-c", OWNER, directory, node]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        assert owner.stdout.readline() == "up\n"
        yield owner


def tally(directory, *arguments, **options):
    env = os.environ | {"TALLY_SANDBOX_DIR": str(directory)}
    return subprocess.run(
        [*TALLY, *arguments], env=env, capture_output=True, text=True, check=False, **options
    )


@pytest.mark.timeout(900)
@pytest.mark.long
def test_two_run_at_once_and_each_leaves_nothing_when_taken_down_or_orphaned(directory, tmp_path):
    links = socket.if_nameindex()
    started = tally(directory, "sandbox", "up", "--no-controller")
    assert started.returncode == 0, started.stderr
    with owner_of(tmp_path / "second", "real") as owner:
        sandboxes = [Sandbox.open(directory), Sandbox.open(tmp_path / "second")]
        for sandbox in sandboxes:
            wait_for_phase(sandbox, create_pod(sandbox, "sleep 600"), "Running")
        kept, orphaned = (Footprint(sandbox.directory) for sandbox in sandboxes)
        assert kept.plan.token != orphaned.plan.token
        assert kept.plan.database_url.partition("@")[0] != orphaned.plan.database_url.partition("@")[0]
        assert orphaned.cgroups
        assert any(
            Path(f"/proc/{pid}/cmdline").read_bytes() == b"sleep\x00600\x00"
            for pid in filter(alive, orphaned.processes)
        )
        owner.kill()
    orphaned.wait_until_gone()

    assert output_of(sandboxes[0], create_pod(sandboxes[0], "echo unharmed")) == "unharmed\n"
    exports = tally(directory, "sandbox", "env").stdout
    assert subprocess.check_output(["sh", "-c", f"{exports}kubectl get nodes -o name"]) == b"node/sandbox\n"
    assert tally(directory, "sandbox", "down").returncode == 0
    assert kept.remains() == []
    assert socket.if_nameindex() == links


def test_ctrl_c_during_up_leaves_nothing(directory):
    env = os.environ | {"TALLY_SANDBOX_DIR": str(directory)}
    with subprocess.Popen(
        [*TALLY, "sandbox", "up"],
        env=env,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as up:
        wait_until(Layout(directory).log("postgres").exists, "Postgres to start")
        footprint = Footprint(directory)
        os.killpg(up.pid, signal.SIGINT)
        assert "Traceback" not in up.communicate()[1]
    assert up.returncode != 0
    assert footprint.remains() == []


def test_down_waits_for_a_keeper_that_outlasts_its_folder(directory, tmp_path):
    argv = [sys.executable, "-c", LINGERING_KEEPER, directory, tmp_path / "ended"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as keeper:
        assert keeper.stdout.readline() == "up\n"
        assert take_down(directory)
        assert (tmp_path / "ended").exists()


def test_down_clears_up_after_a_keeper_that_was_killed(directory):
    with owner_of(directory, "simulated"):
        footprint = Footprint(directory)
        os.kill(footprint.keeper, signal.SIGKILL)
        wait_until(lambda: not any(map(alive, footprint.processes)), "every process to follow it")
        with pytest.raises(SandboxError, match="no sandbox is running"):
            Sandbox.open(directory)
        assert take_down(directory)
    assert footprint.remains() == []


def test_the_server_answers_after_up_and_the_controller_also_after_a_kill(directory):
    with Sandbox.up(directory, node="simulated", server=True, tied=True) as sandbox:
        env = sandbox.env()
        with closing(http.client.HTTPConnection(env["ARGO_SERVER"])) as server:
            server.request("GET", "/api/v1/workflows/default", headers={"Authorization": env["ARGO_TOKEN"]})
            assert server.getresponse().status == 200
        health = http.client.HTTPConnection(env["TALLY_HEALTH_ADDRESS"])

        def readiness():
            with closing(health):
                health.request("GET", "/readyz")
                return health.getresponse().status

        assert readiness() == 200
        sandbox.stop("controller", kill=True)
        with pytest.raises(ConnectionRefusedError):
            readiness()
        sandbox.start("controller")
        assert readiness() == 200


def test_a_component_that_cannot_start_is_quoted_and_nothing_stays(directory, monkeypatch):
    broken = (sys.executable, "-c", "raise SystemExit('no luck today')")
    monkeypatch.setattr("tally_controller.sandbox.planning.TALLY", broken)
    with pytest.raises(SandboxError, match=r"controller ended:\s+no luck today"):
        Sandbox.up(directory, node="simulated", migrate=False, crds=False)
    assert not directory.exists()


def test_a_folder_with_other_files_is_never_used_or_removed(directory):
    directory.mkdir()
    (directory / "thesis.txt").write_text("years of work")
    with pytest.raises(BadInput, match="holds other files"):
        Sandbox.up(directory, node="simulated")
    assert "There is no sandbox" in tally(directory, "sandbox", "down").stderr
    assert [path.name for path in directory.iterdir()] == ["thesis.txt"]


def test_env_with_no_sandbox_says_how_to_start_one(directory):
    done = tally(directory, "sandbox", "env")
    assert (done.returncode, done.stdout) == (1, "")
    assert "tally sandbox up" in done.stderr


def test_another_system_is_told_the_two_ways_on(directory, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(SandboxError, match=r"only on Linux.*sudo.*--context"):
        Sandbox.up(directory)
