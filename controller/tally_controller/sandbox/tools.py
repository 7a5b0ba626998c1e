"""Programs from conda-forge, installed into the user's cache on first use."""

import fcntl
import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tally_controller.sandbox.errors import SandboxError, last_lines

Progress = Callable[[str], None]

SYSTEM_CACHE = Path("/var/cache/tallyflow")


def quiet(message: str) -> None:
    """The `Progress` of a caller that wants none."""


def cache_directory(*, public: bool = False) -> Path:
    """Where tools are kept.

    Root runs some of them as another user, who cannot enter /root. Those are `public`, and go to the
    system's cache when root's own is closed.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "tallyflow"
    if public and os.geteuid() == 0 and not open_to_all(cache):
        return SYSTEM_CACHE
    return cache


def open_to_all(path: Path) -> bool:
    return all(step.stat().st_mode & stat.S_IXOTH for step in (path, *path.parents) if step.exists())


def cached(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Has `fill` make `folder` once, however many processes ask at a time. A half-made one is made again."""
    complete = folder / ".complete"
    if complete.exists():
        return folder
    try:
        for missing in [step for step in reversed(folder.parents) if not step.exists()]:
            missing.mkdir(exist_ok=True)
            missing.chmod(0o755)
        lock = folder.with_name(f"{folder.name}.lock").open("w")
    except OSError as error:
        raise SandboxError(
            f"cannot write the cache {folder.parent} ({error.strerror}); set XDG_CACHE_HOME to another folder"
        ) from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            folder.chmod(0o755)
            fill(folder)
            complete.touch()
    return folder


def conda_prefix(*specs: str, public: bool = False, progress: Progress = quiet) -> Path:
    """A folder that holds these conda-forge packages and what they depend on."""

    def install(prefix: Path) -> None:
        progress(f"Installing {', '.join(specs)} into {prefix.parent}")
        downloads = cache_directory() / "downloads"
        run(
            [sys.executable, "-Pm", "tally_controller.sandbox.conda_install", prefix, downloads, *specs],
            failure=f"cannot install {', '.join(specs)} from conda-forge; check the network and try again",
            umask=0o022,
        )

    name = "+".join(re.sub(r"[^\w.-]", "_", spec) for spec in specs)
    return cached(cache_directory(public=public) / name, install)


def conda_tool(package_spec: str, program: str) -> Path:
    """The path of a conda-forge package's program, as in `conda_tool("kubernetes-helm", "helm")`."""
    path = conda_prefix(package_spec) / "bin" / program
    if not path.exists():
        raise SandboxError(f"the conda-forge package {package_spec} has no program named {program}")
    return path


def run(
    argv: Sequence[str | Path], *, failure: str, env: Mapping[str, str] | None = None, **options: Any
) -> str:
    """Runs a program to its end and gives its output. If it fails, says `failure` and quotes it."""
    options.setdefault("input", "")
    # An installer or an initdb must not go on after its caller is killed. A `preexec_fn` could see to that
    # too, but Python loses a Ctrl-C that arrives while it forks for one.
    setpriv = shutil.which("setpriv")
    tie = [setpriv, "--pdeathsig=KILL", "--"] if setpriv else []
    try:
        done = subprocess.run([*tie, *argv], env=env, capture_output=True, text=True, check=False, **options)
    except OSError as error:
        raise SandboxError(f"{failure}: {argv[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise SandboxError(f"{failure}:{last_lines(done.stdout + done.stderr)}")
    return str(done.stdout)
