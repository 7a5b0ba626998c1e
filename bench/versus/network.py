"""Argo's health and metrics ports listen on every interface, so the whole benchmark leaves the network."""

import ctypes
import os
import subprocess
from pathlib import Path

_CLONE_NEWNET = 0x40000000
_AT_START = Path("/proc/thread-self/ns/net").readlink()


def close_network():
    """From now on this thread, and all that it starts, has only a loopback of its own."""
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        raise SystemExit(f"Cannot make a closed network ({os.strerror(ctypes.get_errno())}): run as root.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def is_closed():
    return Path("/proc/thread-self/ns/net").readlink() != _AT_START
