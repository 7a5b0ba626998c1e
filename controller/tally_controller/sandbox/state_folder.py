"""Claiming, handing over and removing a sandbox's folder. Whoever runs the sandbox holds a lock on it."""

import fcntl
import os
import pwd
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tally_controller.sandbox.errors import SandboxError
from tally_controller.sandbox.keeper import clear_machine
from tally_controller.sandbox.plan import Layout
from tally_controller.sandbox.waiting import wait_until
from tally_schema.errors import BadInput


def default_directory() -> Path:
    """The same with and without sudo, so that `env` finds what `sudo tally sandbox up` started."""
    if named := os.environ.get("TALLY_SANDBOX_DIR"):
        return Path(named)
    user = _sudo_user()
    return (Path(user.pw_dir) if user else Path.home()) / ".tally-sandbox"


@contextmanager
def claim(layout: Layout) -> Iterator[int]:
    """Empties the folder for a new sandbox, and gives the locked descriptor."""
    directory = layout.directory
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = os.open(directory, os.O_RDONLY)
    except OSError as error:
        raise BadInput(f"cannot keep a sandbox in {directory}: {error.strerror}") from error
    try:
        if not _try_lock(lock, fcntl.LOCK_EX):
            raise SandboxError(
                f"a sandbox is already running in {directory}: "
                "stop it with `tally sandbox down`, or set TALLY_SANDBOX_DIR to another folder"
            )
        if layout.marker.exists():
            _empty(layout)
        elif any(directory.iterdir()):
            raise BadInput(f"{directory} holds other files: set TALLY_SANDBOX_DIR to a new or empty folder")
        directory.chmod(0o755)
        layout.marker.touch()
        layout.private.mkdir(mode=0o700)
        layout.logs.mkdir(mode=0o700)
        layout.bin.mkdir()
        yield lock
    finally:
        os.close(lock)


def hand_to_sudo_user(layout: Layout) -> None:
    if user := _sudo_user():
        for path in (
            layout.kubeconfig,
            layout.plan,
            layout.authority,
            layout.settings,
            layout.logs,
            layout.bin,
        ):
            os.chown(path, user.pw_uid, user.pw_gid)


def is_running(layout: Layout) -> bool:
    try:
        lock = os.open(layout.directory, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    try:
        return not _try_lock(lock, fcntl.LOCK_SH)
    finally:
        os.close(lock)


def remove(layout: Layout) -> bool:
    """Ends the sandbox, or clears up after a dead one. False if the folder holds neither."""
    if not layout.marker.exists():
        return False
    if not os.access(layout.private, os.W_OK) and layout.private.exists():
        raise SandboxError(f"the sandbox in {layout.directory} was started by root: use sudo")
    _stop_keeper(layout)
    if layout.marker.exists():
        _empty(layout)
        layout.directory.rmdir()
    return True


def _stop_keeper(layout: Layout) -> None:
    """The keeper deletes the folder before it exits, so its lock is watched through one descriptor."""
    try:
        lock = os.open(layout.directory, os.O_RDONLY)
    except FileNotFoundError:
        return

    def stopped() -> bool:
        if _try_lock(lock, fcntl.LOCK_SH):
            return True
        with suppress(FileNotFoundError, ProcessLookupError, ValueError):  # It is just starting or ending.
            os.kill(int(layout.keeper_pid.read_text()), signal.SIGTERM)
        return False

    try:
        wait_until(stopped, f"the sandbox in {layout.directory} to stop")
    finally:
        os.close(lock)


def _empty(layout: Layout) -> None:
    try:
        clear_machine(layout)
        for path in layout.directory.iterdir():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path != layout.marker:
                path.unlink()
        layout.marker.unlink()
    except OSError as error:
        raise SandboxError(f"cannot clear up the sandbox in {layout.directory}: {error}") from error


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _sudo_user() -> pwd.struct_passwd | None:
    uid = os.environ.get("SUDO_UID")
    return pwd.getpwuid(int(uid)) if uid and os.geteuid() == 0 else None
