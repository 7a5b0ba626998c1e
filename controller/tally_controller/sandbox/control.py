"""How a caller talks to the supervisor: one JSON line each way, on a socket in the private folder."""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from tally_controller.sandbox.errors import SandboxError, last_lines
from tally_controller.sandbox.plan import Layout

Verb = Literal["start", "stop", "kill", "status"]


class Request(msgspec.Struct, frozen=True):
    verb: Verb
    component: str = ""


class Reply(msgspec.Struct, frozen=True):
    running: list[str] = []
    ended: list[str] = []
    """The components that ended without being told to."""
    error: str | None = None


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """A name for `path` that fits in the 108 bytes of a socket address, however deep the folder is."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def accepts(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe, socket_address(path) as address:
        return probe.connect_ex(address) == 0


def ask(layout: Layout, verb: Verb, component: str = "") -> Reply:
    with _connection(layout) as supervisor, supervisor.makefile("rb") as replies:
        supervisor.sendall(msgspec.json.encode(Request(verb, component)) + b"\n")
        if not (line := replies.readline()):
            raise ConnectionResetError
    reply = msgspec.json.decode(line, type=Reply)
    if reply.error:
        raise SandboxError(reply.error)
    return reply


def path_inside(layout: Layout, path: Path) -> Path:
    """Reaches a file among the supervisor's own mounts."""
    with _connection(layout) as supervisor:
        pid, _, _ = struct.unpack("3i", supervisor.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return Path(f"/proc/{pid}/root{path}")


@contextmanager
def _connection(layout: Layout) -> Iterator[socket.socket]:
    try:
        with socket.socket(socket.AF_UNIX) as supervisor:
            with socket_address(layout.control_socket) as address:
                supervisor.connect(address)
            yield supervisor
    except PermissionError as error:
        raise SandboxError(f"the sandbox in {layout.directory} was started by root: use sudo") from error
    except OSError as error:
        log = layout.log("supervisor")
        raise SandboxError(
            f"the sandbox in {layout.directory} has stopped{last_lines(log) if log.exists() else ''}"
        ) from error
