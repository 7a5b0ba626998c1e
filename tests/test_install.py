"""Installed outside the checkout, `tally run` finds its SQL, its CRDs and the executor's scripts."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.commands import bare_env, manifest, tally
from tests.support.installation import REPOSITORY
from tests.support.manifests import shell, spec

pytestmark = pytest.mark.setup

SOURCES = ("schema", "ledger", "controller")
FILES = ("pyproject.toml", "README.md", "LICENSE", ".gitignore")


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built_wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """Of the working tree, so that the test is of the code at hand and needs no history."""
    for name in SOURCES:
        shutil.copytree(REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in FILES:
        shutil.copy(REPOSITORY / name, folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "Snapshot"]):
        run("git", *step, cwd=folder)
    return f"git+{folder.as_uri()}"


def install(requirement, home):
    """A path file borrows the dependencies of this environment, and not its link to the checkout."""
    venv.create(home, symlinks=True)
    [packages] = home.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--ignore-installed")
    run(home / "bin/python", "-m", "pip", "install", *offline, requirement, cwd=home)
    script = "import tally_controller as c, tally_ledger as l, tally_schema as s, tally_executor as e\n"
    origins = run(home / "bin/python", "-c", script + "for m in c, l, s, e: print(m.__file__)", cwd=home)
    assert [origin.startswith(str(packages)) for origin in origins.splitlines()] == [True] * 4
    return home / "bin/tally"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_tally_run_works_when_installed(source, real, tmp_path):
    (tmp_path / "source").mkdir()
    command = install(source(tmp_path / "source"), tmp_path / "venv")
    outputs = {"parameters": [{"name": "sum", "globalName": "sum", "valueFrom": {"path": "/tmp/sum"}}]}
    file = manifest(tmp_path, spec(shell("main", "echo $((6 * 7)) > /tmp/sum", outputs=outputs)))
    # With no database, the installed copy does everything: it migrates, and it is the controller.
    env = bare_env(KUBECONFIG=real.sandbox.kubeconfig, TALLY_SETTINGS_FILE=real.sandbox.settings_file)
    where = ("--context", "tally-sandbox-real", "-n", real.namespace)
    done = tally("run", file, *where, "-o", "json", command=[command], env=env, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["status"]["outputs"] == {"parameters": [{"name": "sum", "value": "42"}]}
    assert real.kubectl("get", "workflows", "-o", "name") == ""
