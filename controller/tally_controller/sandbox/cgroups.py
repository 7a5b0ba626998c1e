"""One control group for each sandbox, so that its kubelet sees only its own pods and none stays behind."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from tally_controller.sandbox.waiting import wait_until

_ROOT = Path("/sys/fs/cgroup")


def create(name: str) -> None:
    if _is_unified():
        for controller in (_ROOT / "cgroup.controllers").read_text().split():
            with suppress(OSError):  # The kubelet names any that it cannot do without.
                (_ROOT / "cgroup.subtree_control").write_text(f"+{controller}")
    for hierarchy in _hierarchies():
        (hierarchy / name).mkdir(exist_ok=True)


def remove(name: str) -> None:
    wait_until(lambda: _try_to_remove(name), f"the processes of the control group {name} to end")


def _try_to_remove(name: str) -> bool:
    try:
        for hierarchy in _hierarchies():
            for group, _, _ in os.walk(hierarchy / name, topdown=False):
                os.rmdir(group)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return False
    return True


def _is_unified() -> bool:
    return (_ROOT / "cgroup.controllers").exists()


def _hierarchies() -> list[Path]:
    if _is_unified():
        return [_ROOT]
    return [procs.parent for procs in _ROOT.glob("*/cgroup.procs") if not procs.parent.is_symlink()]
