"""Starting and stopping one component of a running sandbox, and knowing when it is ready."""

from collections.abc import Callable
from pathlib import Path

from tally_controller.sandbox import control, object_store, postgres
from tally_controller.sandbox.cluster import Cluster
from tally_controller.sandbox.control_plane import ETCD_SOCKET
from tally_controller.sandbox.errors import SandboxError, last_lines
from tally_controller.sandbox.plan import CONTAINERD_SOCKET, Layout, Plan
from tally_controller.sandbox.real_node import NODE_NAME
from tally_controller.sandbox.waiting import answers_ok, wait_until
from tally_schema.errors import BadInput


class Components:
    def __init__(self, layout: Layout, plan: Plan) -> None:
        self._layout = layout
        self._plan = plan
        self.cluster = cluster = Cluster(layout, plan)
        self._probes: dict[str, Callable[[], object]] = {
            "etcd": lambda: control.accepts(layout.private / ETCD_SOCKET) and self._apiserver_has_etcd(),
            "apiserver": lambda: cluster.find("/readyz"),
            "postgres": lambda: postgres.accepts_connections(Path(plan.database_folder)),
            "containerd": lambda: control.accepts(control.path_inside(layout, CONTAINERD_SOCKET)),
            "controller-manager": self._default_namespace_takes_pods,
            "kubelet": self._node_takes_pods,
            "simulated-node": lambda: cluster.has_condition("/api/v1/nodes/simulated", "Ready"),
            "controller": lambda: answers_ok(plan.ports.health, "/readyz"),
            "server": lambda: answers_ok(plan.ports.server, "/healthz"),
            "provisioner": lambda: cluster.find(f"/api/v1/namespaces/default/secrets/{object_store.SECRET}"),
            object_store.COMPONENT: lambda: object_store.is_ready(plan),
        }

    def launch(self, *components: str) -> None:
        for component in components:
            control.ask(self._layout, "start", self._known(component))

    def stop(self, component: str, *, kill: bool) -> None:
        control.ask(self._layout, "kill" if kill else "stop", self._known(component))

    def wait_for(self, *components: str) -> None:
        for component in components:
            self._wait_for(component)

    def check_alive(self, *components: str) -> None:
        for component in control.ask(self._layout, "status").ended:
            if component in components:
                raise SandboxError(
                    f"the sandbox's {component} ended:{last_lines(self._layout.log(component))}"
                )

    def _wait_for(self, component: str) -> None:
        def ready() -> object:
            self.check_alive(component)
            return component not in self._probes or self._probes[component]()

        wait_until(ready, f"the sandbox's {component}", lambda: last_lines(self._layout.log(component)))

    def _known(self, component: str) -> str:
        if component not in self._plan.processes:
            raise BadInput(
                f"the sandbox has no {component!r}; it has {', '.join(sorted(self._plan.processes))}"
            )
        return component

    def _apiserver_has_etcd(self) -> bool:
        """An API server that is up takes a moment to find etcd again."""
        return not self.cluster.find("/livez/ping") or bool(self.cluster.find("/api/v1/namespaces/default"))

    def _default_namespace_takes_pods(self) -> bool:
        needs = ("serviceaccounts/default", "configmaps/kube-root-ca.crt")
        return all(self.cluster.find(f"/api/v1/namespaces/default/{path}") for path in needs)

    def _node_takes_pods(self) -> bool:
        path = f"/api/v1/nodes/{NODE_NAME}"
        return self.cluster.has_condition(path, "Ready") and not self.cluster.request("GET", path)[
            "spec"
        ].get("taints")
