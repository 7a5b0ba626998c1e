"""The system calls that Python 3.11 does not wrap."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_CLONE_NEWNET = 0x40000000
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_SHARED = 0x100000
_OWN_NETWORK = Path("/proc/thread-self/ns/net")

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | None) -> None:
    words = [ctypes.c_ulong(value) if isinstance(value, int) else value for value in arguments]
    if getattr(_libc, function)(*words) != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{function}: {os.strerror(code)}")


def die_with_parent(signal: int) -> None:
    _call("prctl", _PR_SET_PDEATHSIG, signal, 0, 0, 0)


def adopt_orphans() -> None:
    """Makes this process the parent of any descendant that loses its own, so that it can wait for all."""
    _call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def bind_mount(source: Path, target: Path) -> None:
    _call("mount", bytes(source), bytes(target), None, _MS_BIND, None)


def mount_tmpfs(target: Path) -> None:
    _call("mount", b"tmpfs", bytes(target), b"tmpfs", 0, b"mode=755")


def share_mounts() -> None:
    _call("mount", None, b"/", None, _MS_REC | _MS_SHARED, None)


def create_network(handle: Path) -> None:
    """Makes an empty network namespace that lives as long as the mount at `handle`."""
    handle.touch()
    with _returning_to_own_network():
        _call("unshare", _CLONE_NEWNET)
        bind_mount(_OWN_NETWORK, handle)


@contextmanager
def inside_network(handle: Path) -> Iterator[None]:
    """Sockets and processes made in the block belong to that network for good. Do not await in it."""
    with _returning_to_own_network(), handle.open("rb") as network:
        _call("setns", network.fileno(), _CLONE_NEWNET)
        yield


@contextmanager
def _returning_to_own_network() -> Iterator[None]:
    with _OWN_NETWORK.open("rb") as own:
        try:
            yield
        finally:
            _call("setns", own.fileno(), _CLONE_NEWNET)
