"""Readings from etcd, the API server and the kernel. None comes from a controller's own counters."""

import http.client
import json
import os
import re
import socket
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from tally_controller.sandbox.control import socket_address
from tally_controller.sandbox.control_plane import ETCD_SOCKET
from tally_controller.sandbox.plan import Layout

_COMPONENTS = ("kube-apiserver", "kube-controller-manager", "etcd", "postgres", "simulated_node")


def etcd_bytes(sandbox):
    """The size of every key and value that was ever put."""
    with (
        socket_address(Layout(sandbox.directory).private / ETCD_SOCKET) as address,
        closing(http.client.HTTPConnection("localhost")) as etcd,
    ):
        etcd.sock = socket.socket(socket.AF_UNIX)
        etcd.sock.connect(address)
        etcd.request("GET", "/metrics")
        metrics = etcd.getresponse().read().decode()
    return float(re.findall(r"^etcd_debugging_mvcc_total_put_size_in_bytes (\S+)$", metrics, re.MULTILINE)[0])


def audited(sandbox, namespace):
    """The requests of that namespace's service accounts, watches aside, by account, verb and resource."""
    account = f"system:serviceaccount:{namespace}:"
    with sandbox.audit_log.open() as log:
        entries = [json.loads(line) for line in log if account in line and line.endswith("\n")]
    return Counter(
        (each["user"]["username"].removeprefix(account), each["verb"], each["objectRef"]["resource"])
        for each in entries
        if each["verb"] != "watch" and "objectRef" in each and each["user"]["username"].startswith(account)
    )


def cpu_seconds(pid):
    """With that of the children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def peak_memory(pid):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024


def cpu_by_component(sandbox):
    used = Counter(benchmark=sum(os.times()[:2]))
    pids = [Layout(sandbox.directory).keeper_pid.read_text()]
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                pids += (thread / "children").read_text().split()
            words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            program = words[2] if words[1:2] == ["-Pm"] else words[0].rpartition("/")[2]
            used[next((name for name in _COMPONENTS if name in program), "other")] += cpu_seconds(pid)
    return used


def machine_cpu_seconds():
    """Of every process, ours or not."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")
