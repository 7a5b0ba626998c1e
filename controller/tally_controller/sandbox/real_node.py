"""A node that runs containers: containerd, the kubelet, Services and DNS, and the ground they stand on."""

import json
import os
from pathlib import Path

from tally_controller.sandbox import linux
from tally_controller.sandbox.base_images import PAUSE_IMAGE
from tally_controller.sandbox.executor_image import base_runtime_spec
from tally_controller.sandbox.image_store import ImageStore
from tally_controller.sandbox.plan import (
    CONTAINERD_SOCKET,
    GATEWAY_PORT,
    NETWORK_HANDLE,
    NODE_ADDRESS,
    POD_RANGE,
    SERVICE_RANGE,
    Layout,
    Plan,
    Process,
    flags,
)
from tally_controller.sandbox.system_packages import SystemPrograms
from tally_controller.sandbox.tools import run

NODE_NAME = "sandbox"

_BRIDGE = "cni0"
_KUBELET_ROOT = Path("/var/lib/kubelet")
# No flag moves these, so each sandbox covers them with mounts of its own.
_FIXED_FOLDERS = ("/run/containerd", "/run/netns", "/var/lib/cni", "/var/log/containers")
# The kubelet sets these for the whole machine, unless it finds them set. It is shown files that say so.
_KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
# Names outside the cluster are refused at once, as nothing could reach them.
_COREFILE = f"""
cluster.local {{
    bind {NODE_ADDRESS}
    kubernetes {{
        kubeconfig ../kubeconfig tally-sandbox-real
    }}
}}
"""


def real_node(prefix: Path, system: SystemPrograms, layout: Layout, plan: Plan) -> dict[str, Process]:
    programs = prefix / "bin"
    env = {"PATH": f"{programs}:{system.search_path}", "LD_LIBRARY_PATH": system.library_path}
    trust = {name: os.environ[name] for name in ("SSL_CERT_FILE", "SSL_CERT_DIR") if name in os.environ}
    identity = flags(kubeconfig=layout.kubeconfig, hostname_override=NODE_NAME)
    kubelet = flags(config=_kubelet_config(layout, plan), node_ip=NODE_ADDRESS)
    proxy = flags(
        proxy_mode="nftables",
        masquerade_all=True,  # Replies between pods on one bridge must come back through the node.
        conntrack_max_per_core=0,
        conntrack_tcp_timeout_established=0,
        conntrack_tcp_timeout_close_wait=0,
    )
    containerd = _containerd_config(prefix, layout, base_runtime_spec(layout, plan, env))
    return {
        "containerd": Process(
            argv=["containerd", *flags(config=containerd)],
            env={**env, **trust, "HTTPS_PROXY": f"http://127.0.0.1:{GATEWAY_PORT}"},
        ),
        "kubelet": Process(argv=["kubelet", *identity, *kubelet], env=env),
        "proxy": Process(argv=["kube-proxy", *identity, *proxy], env=env),
        "dns": Process(argv=["coredns", "-conf", str(_dns_config(layout))], env=env),
    }


def prepare(layout: Layout, plan: Plan) -> None:
    """Makes the node's mounts and network. Call it only inside a mount namespace of its own."""
    for folder in map(Path, _FIXED_FOLDERS):
        folder.mkdir(parents=True, exist_ok=True)
        linux.mount_tmpfs(folder)
    for folder in (_KUBELET_ROOT, layout.private / "kubelet"):
        folder.mkdir(parents=True, exist_ok=True)
    linux.bind_mount(layout.private / "kubelet", _KUBELET_ROOT)
    for name, value in _KERNEL_SETTINGS.items():
        if (setting := Path("/proc/sys", name)).exists():
            linux.bind_mount(layout.write_config(f"kernel-settings/{name}", value), setting)
    linux.create_network(NETWORK_HANDLE)
    linux.share_mounts()
    with linux.inside_network(NETWORK_HANDLE):
        for command in (
            "link set lo up",
            f"link add {_BRIDGE} type bridge",
            f"link set {_BRIDGE} address 02:00:0a:58:00:01",  # Or it changes as pods come and go.
            f"address add {NODE_ADDRESS}/16 dev {_BRIDGE}",
            f"link set {_BRIDGE} up",
            f"route add {SERVICE_RANGE} dev {_BRIDGE}",
        ):
            run([str(plan.busybox), "ip", *command.split()], failure="cannot make the sandbox's network")


def _containerd_config(prefix: Path, layout: Layout, base_spec: Path) -> Path:
    ipam = {"type": "host-local", "ranges": [[{"subnet": POD_RANGE}]]}
    bridge = {
        "type": "bridge",
        "bridge": _BRIDGE,
        "isDefaultGateway": True,
        "hairpinMode": True,
        "ipam": ipam,
    }
    network = layout.write_config(
        "cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}
    )
    cri = 'plugins."io.containerd.grpc.v1.cri"'
    settings = {
        "version": 2,
        "root": layout.private / "containerd",
        "grpc.address": CONTAINERD_SOCKET,
        "disabled_plugins": ["io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"],
        f"{cri}.sandbox_image": PAUSE_IMAGE,
        f"{cri}.restrict_oom_score_adj": True,  # Lowering it takes a capability that root may lack.
        f"{cri}.disable_apparmor": True,  # It would load a profile into the machine's kernel.
        f"{cri}.containerd.runtimes.runc.runtime_type": "io.containerd.runc.v2",
        f"{cri}.containerd.runtimes.runc.base_runtime_spec": base_spec,
        f"{cri}.cni.bin_dir": prefix / "lib/cni",
        f"{cri}.cni.conf_dir": network.parent,
        f"{cri}.registry.config_path": ImageStore(layout.images).hosts,
    }
    path = layout.private / "containerd.toml"
    lines = (
        f"{key} = {json.dumps(value, default=str, ensure_ascii=False)}\n" for key, value in settings.items()
    )
    path.write_text("".join(lines))
    return path


def _kubelet_config(layout: Layout, plan: Plan) -> Path:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        # Only the API server holds a certificate from this authority.
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": False},
            "x509": {"clientCAFile": layout.authority},
        },
        "authorization": {"mode": "AlwaysAllow"},
        "tlsCertFile": layout.certificate,
        "tlsPrivateKeyFile": layout.key,
        "cgroupDriver": "cgroupfs",
        "cgroupRoot": f"/{plan.cgroup}",
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
        "podLogsDir": layout.private / "pod-logs",
        "volumePluginDir": layout.private / "volume-plugins",
        "makeIPTablesUtilChains": False,
        "clusterDNS": [NODE_ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        # A full disk is the user's own: it is no reason to evict pods or collect images.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
        "maxPods": 250,
        "kubeAPIQPS": 500,
        "kubeAPIBurst": 1000,
        "registryPullQPS": 0,
        "serializeImagePulls": False,
    }
    return layout.write_config("kubelet.json", config)


def _dns_config(layout: Layout) -> Path:
    path = layout.private / "Corefile"
    path.write_text(_COREFILE)
    return path
