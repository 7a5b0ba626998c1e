"""What a sandbox consists of. `up` writes it down once, and every other process reads it."""

import errno
import random
import secrets
import signal
import socket
from pathlib import Path
from typing import Literal

import msgspec

Node = Literal["real", "simulated"]

# Every sandbox has the same addresses, since each has a network of its own.
NODE_ADDRESS = "10.88.0.1"
POD_RANGE = "10.88.0.0/16"
SERVICE_RANGE = "10.96.0.0/16"
API_SERVICE_ADDRESS = "10.96.0.1"
MIRROR_PORT = 5000
GATEWAY_PORT = 3128

# These exist only among the sandbox's own mounts.
NETWORK_HANDLE = Path("/run/netns/sandbox")
CONTAINERD_SOCKET = Path("/run/containerd/containerd.sock")


class Process(msgspec.Struct, frozen=True, kw_only=True):
    """How to run one component."""

    argv: list[str]
    env: dict[str, str] = {}
    user: tuple[int, int] | None = None
    on_host: bool = False
    """Stays on the machine's network when the node is real."""
    inherits: bool = False
    """Sees the environment and the working directory that `up` had."""
    sockets: list[str] = []
    """Files in the private folder that a killed run leaves, and that would keep the next from starting."""
    stop_signal: int = signal.SIGKILL
    kill_signal: int = signal.SIGKILL


class Ports(msgspec.Struct, frozen=True):
    """On the machine's loopback. The first three have the same numbers inside the sandbox's network."""

    apiserver: int
    postgres: int
    object_store: int
    object_store_backend: int
    health: int
    simulated_logs: int
    server: int


class Login(msgspec.Struct, frozen=True):
    access_key: str = msgspec.field(default_factory=lambda: secrets.token_hex(10))
    secret_key: str = msgspec.field(default_factory=lambda: secrets.token_hex(20))


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    node: Node
    online: bool
    ports: Ports
    token: str
    database_url: str
    database_folder: str
    cgroup: str
    store_login: Login = msgspec.field(default_factory=Login)
    busybox: str | None = None
    ctr: str | None = None
    processes: dict[str, Process] = {}

    @property
    def server(self) -> str:
        return f"https://127.0.0.1:{self.ports.apiserver}"


class Layout:
    """The files of a sandbox. Those outside `private` are for the user's own shell too."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.marker = directory / ".tally-sandbox"
        self.plan = directory / "plan.json"
        self.ready = directory / "ready"
        self.detached = directory / "detached"
        self.kubeconfig = directory / "kubeconfig"
        self.settings = directory / "settings.yaml"
        self.authority = directory / "ca.crt"
        self.bin = directory / "bin"
        self.logs = directory / "logs"
        self.audit_log = self.logs / "audit.jsonl"
        self.private = directory / "private"
        self.keeper_pid = self.private / "keeper.pid"
        self.certificate = self.private / "tls.crt"
        self.key = self.private / "tls.key"
        self.signing_key = self.private / "service-accounts.key"
        self.tokens = self.private / "tokens.csv"
        self.control_socket = self.private / "control.sock"
        self.images = self.private / "images"

    def log(self, component: str) -> Path:
        return self.logs / f"{component}.log"

    def read_plan(self) -> Plan:
        return msgspec.json.decode(self.plan.read_bytes(), type=Plan)

    def write_config(self, name: str, content: object) -> Path:
        """Writes JSON, which every reader of YAML takes too."""
        path = self.private / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.encode(content, enc_hook=str))
        return path


def flags(**values: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


def free_ports(count: int) -> list[int]:
    """Picked below the kernel's own range, so no outgoing connection takes one during a restart."""
    ports: set[int] = set()
    while len(ports) < count:
        port = random.SystemRandom().randrange(15000, 30000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                ports.add(port)
    return list(ports)
