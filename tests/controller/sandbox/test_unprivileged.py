"""The command as a user who is not root, with a cache of their own that starts empty."""

import os
import pwd
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import tally_controller
from tally_controller.sandbox.api import Sandbox
from tally_controller.sandbox.tools import open_to_all

pytestmark = pytest.mark.setup

NOBODY = pwd.getpwnam("nobody")


@pytest.fixture(scope="module")
def as_user():
    """Runs a shell script, in which `tally` is the command, as the user `nobody`."""
    home = Path(tempfile.mkdtemp(dir="/tmp"))
    os.chown(home, NOBODY.pw_uid, NOBODY.pw_gid)
    # Python and the checkout are often under /root. In a mount namespace, an empty folder that anyone
    # may enter covers each closed one, and holds only what the user needs from it.
    needed = {Path(sys.base_prefix), Path(sys.prefix), Path(tally_controller.__file__).parents[2]}
    hidden = sorted(path.resolve() for path in needed if not open_to_all(path.resolve()))
    closed = {
        next(step for step in (*reversed(path.parents), path) if not open_to_all(step)) for path in hidden
    }
    steps = [
        *(
            ["mount", "--bind", "-o", "X-mount.mkdir", path, home / f"kept/{n}"]
            for n, path in enumerate(hidden)
        ),
        *(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder] for folder in closed),
        *(
            ["mount", "--bind", "-o", "X-mount.mkdir", home / f"kept/{n}", path]
            for n, path in enumerate(hidden)
        ),
    ]
    prologue = "".join(f"{shlex.join(map(str, step))}\n" for step in steps)
    drop = ["setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"]
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "TALLY_", "TMP"))
    }

    def run(script):
        script = f'tally() {{ {shlex.quote(sys.executable)} -m tally_controller "$@"; }}\n{script}'
        return subprocess.run(
            ["unshare", "--mount", "sh", "-ec", f'{prologue}exec "$@"', "sh", *drop, "sh", "-ec", script],
            env=env | {"HOME": str(home)},
            cwd=home,
            capture_output=True,
            text=True,
            check=False,
        )

    yield run
    run("tally sandbox down")
    shutil.rmtree(home)


def test_a_real_node_is_refused_with_the_two_ways_on(as_user):
    done = as_user("tally sandbox up")
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1
    assert "sudo" in done.stderr
    assert "--context" in done.stderr


def test_a_simulated_node_needs_no_root_and_says_that_nothing_runs(as_user):
    done = as_user("""
        tally sandbox up --node simulated --no-controller
        eval "$(tally sandbox env)"
        kubectl run one --image=any --restart=Never
        kubectl wait pod/one --for=jsonpath='{.status.phase}'=Succeeded --timeout=120s
        psql "$TALLY_DATABASE_URL" -Atc 'select count(*) from history.workflows'
        tally sandbox down
        test ! -e "$TALLY_SANDBOX_DIR"
    """)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-2:] == ["pod/one condition met", "0"]
    assert "Installing postgresql" in done.stderr
    assert done.stderr.count("nothing really runs") == 2


def test_a_sandbox_started_with_sudo_works_from_the_users_own_shell(as_user, monkeypatch):
    monkeypatch.setenv("SUDO_UID", str(NOBODY.pw_uid))
    directory = Path(tempfile.mkdtemp(dir="/tmp"))
    with Sandbox.up(directory, node="simulated", controller=False, migrate=False, tied=True):
        done = as_user(f"""
            export TALLY_SANDBOX_DIR={directory}
            eval "$(tally sandbox env)"
            kubectl get nodes -o name
            psql "$TALLY_DATABASE_URL" -Atc 'select user'
            tally sandbox down
        """)
    assert done.stdout == "node/simulated\ntally\n"
    assert done.stderr.endswith("was started by root: use sudo\n")
