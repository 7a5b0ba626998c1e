"""Whether this machine can hold a sandbox, and installing what it lacks."""

import os
import sys
from pathlib import Path

import msgspec

from tally_controller.sandbox import postgres
from tally_controller.sandbox.base_images import busybox_layer
from tally_controller.sandbox.errors import WAYS_ON, SandboxError
from tally_controller.sandbox.plan import Node
from tally_controller.sandbox.system_packages import SystemPrograms, system_programs
from tally_controller.sandbox.tools import Progress, conda_prefix, run
from tally_schema.errors import BadInput

KUBERNETES_VERSION = "1.34"


class NodeTools(msgspec.Struct, frozen=True):
    prefix: Path
    system: SystemPrograms


class Tools(msgspec.Struct, frozen=True):
    control_plane: Path
    kubectl: Path
    postgres: Path
    real_node: NodeTools | None


def check_machine(node: Node) -> None:
    if node not in ("real", "simulated"):
        raise BadInput(f"there is no node {node!r}: choose real or simulated")
    if sys.platform != "linux":
        raise SandboxError(f"the sandbox runs only on Linux: {WAYS_ON}")
    if node == "simulated":
        return
    if os.geteuid() != 0:
        raise SandboxError(f"the sandbox needs root to run containers: {WAYS_ON}")
    run(
        ["unshare", "--pid", "--mount", "--net", "--fork", "--mount-proc", "true"],
        failure=f"root may not make namespaces here, as in an unprivileged container: {WAYS_ON}",
    )


def install_tools(node: Node, progress: Progress) -> Tools:
    servers = conda_prefix(f"kubernetes-server={KUBERNETES_VERSION}", "etcd=3.4", progress=progress)
    client = conda_prefix(f"kubernetes-client={KUBERNETES_VERSION}", public=True, progress=progress)
    return Tools(
        control_plane=servers / "bin",
        kubectl=client / "bin/kubectl",
        postgres=postgres.install(progress),
        real_node=_install_node(progress) if node == "real" else None,
    )


def _install_node(progress: Progress) -> NodeTools:
    system = system_programs(progress)
    packages = (f"kubernetes-node={KUBERNETES_VERSION}", "cni-plugins", "runc", "coredns")
    prefix = conda_prefix(*packages, progress=progress)
    busybox_layer(progress)
    return NodeTools(prefix, system)
