"""The sandbox, for Python callers. Every method blocks until its work is done."""

import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from tally_controller.sandbox import (
    control,
    controller_settings,
    machine,
    object_store,
    planning,
    startup,
    state_folder,
)
from tally_controller.sandbox.components import Components
from tally_controller.sandbox.credentials import write_kubeconfig
from tally_controller.sandbox.errors import SandboxError
from tally_controller.sandbox.image_store import ImageStore
from tally_controller.sandbox.plan import CONTAINERD_SOCKET, NETWORK_HANDLE, NODE_ADDRESS, Layout, Node
from tally_controller.sandbox.tools import Progress, quiet, run

SIMULATED_NOTICE = "The node is simulated: pods move through their phases, but nothing really runs."

_TOKEN_SECONDS = 30 * 24 * 3600


class Sandbox:
    """A private Kubernetes and Postgres. Get one from `up` or `open`; a `with` block takes it down."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._plan = layout.read_plan()
        self._components = Components(layout, self._plan)
        self.directory = layout.directory
        self.node = self._plan.node
        self.kubeconfig = layout.kubeconfig
        self.database_url = self._plan.database_url
        self.settings_file = layout.settings
        self.audit_log = layout.audit_log
        self.store_url = f"http://127.0.0.1:{self._plan.ports.object_store}"
        self.store_login = self._plan.store_login

    @classmethod
    def up(
        cls,
        directory: Path,
        *,
        node: Node = "real",
        online: bool = False,
        controller: bool = True,
        server: bool = False,
        tied: bool = False,
        audit: bool = False,
        migrate: bool = True,
        crds: bool = True,
        progress: Progress = quiet,
    ) -> Self:
        """Starts a sandbox in a new or empty `directory`, which goes when the sandbox does.

        A `tied` one ends with the calling process, however that ends. Any other is tied until it is ready.
        """
        machine.check_machine(node)
        tools = machine.install_tools(node, progress)
        layout = Layout(directory.resolve())
        claimed = False
        try:
            with state_folder.claim(layout) as lock:
                claimed = True
                progress("Starting Kubernetes and Postgres")
                plan, database = planning.write_plan(layout, tools, online=online, audit=audit, server=server)
                startup.start_keeper(layout, lock)
            startup.start_components(
                layout, plan, database, crds=crds, migrate=migrate, controller=controller
            )
            state_folder.hand_to_sudo_user(layout)
            layout.ready.touch()
            if not tied:
                layout.detached.touch()
            if node == "simulated":
                progress(SIMULATED_NOTICE)
            return cls(layout)
        except BaseException:
            if claimed:
                state_folder.remove(layout)
            raise

    @classmethod
    def open(cls, directory: Path) -> Self:
        layout = Layout(directory.resolve())
        try:
            if not state_folder.is_running(layout):
                raise SandboxError(f"no sandbox is running in {directory}: start one with `tally sandbox up`")
            if not layout.ready.exists():
                raise SandboxError(f"the sandbox in {directory} is still starting: try again in a moment")
            return cls(layout)
        except PermissionError as error:
            raise SandboxError(f"the sandbox in {directory} belongs to another user: use sudo") from error

    def down(self) -> None:
        """Stops everything and deletes the folder and the database. Safe to repeat."""
        take_down(self.directory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.down()

    @property
    def pod_database_url(self) -> str:
        self._require_real_node("reach the database")
        return self.database_url.replace("@127.0.0.1:", f"@{NODE_ADDRESS}:")

    def env(self) -> dict[str, str]:
        """Variables to add to an environment, on the machine or under `enter`."""
        ours = str(self._layout.bin)
        path = os.pathsep.join([ours, *(folder for folder in os.get_exec_path() if folder != ours)])
        env = {**controller_settings.environment(self._layout, self._plan), "PATH": path}
        if self.sign_in_link:
            env |= {
                "ARGO_SERVER": f"127.0.0.1:{self._plan.ports.server}",
                "ARGO_HTTP1": "true",
                "ARGO_SECURE": "false",
                "ARGO_TOKEN": f"Bearer {self._plan.token}",
            }
        return env

    @property
    def sign_in_link(self) -> str | None:
        """Opens the server's page as the administrator, if there is a server."""
        if "server" not in self._plan.processes:
            return None
        return f"http://127.0.0.1:{self._plan.ports.server}/sign-in#token={self._plan.token}"

    def log(self, component: str) -> Path:
        return self._layout.log(component)

    def request(self, method: str, path: str, body: object = None) -> Any:
        """One request to the API server, as its administrator. PATCH is a merge patch."""
        return self._components.cluster.request(method, path, body)

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        """A kubeconfig with only the rights of that account, which must exist."""
        account = f"namespaces/{quote(namespace, safe='')}/serviceaccounts/{quote(service_account, safe='')}"
        granted = self.request(
            "POST", f"/api/v1/{account}/token", {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
        )
        path = self._layout.private / f"kubeconfig-{service_account}-{secrets.token_hex(4)}"
        write_kubeconfig(path, self._layout, self._plan, granted["status"]["token"], namespace)
        return path

    def artifact_repository(self, namespace: str) -> dict[str, Any]:
        """The object store as pods reach it, once its Secret is in `namespace`. It starts when first used."""
        secrets_there = f"/api/v1/namespaces/{quote(namespace, safe='')}/secrets"
        self._components.cluster.ensure(secrets_there, object_store.secret(self._plan))
        return object_store.repository(self._plan)

    def start(self, component: str) -> None:
        """Starts a component, such as "apiserver" or "postgres", at its old address, with its old data."""
        self._components.launch(component)
        self._components.wait_for(component)

    def stop(self, component: str, *, kill: bool = False) -> None:
        """Postgres and the controller stop cleanly unless `kill` is set. The others are always killed."""
        self._components.stop(component, kill=kill)

    def restart(self, component: str, *, kill: bool = False) -> None:
        self.stop(component, kill=kill)
        self.start(component)

    def load_image(self, archive: Path) -> list[str]:
        """Gives the node the images of a `docker save` archive, and returns their names.

        The sandbox's controller, if it runs, is restarted to learn their entrypoints.
        """
        self._require_real_node("use an image")
        containerd = control.path_inside(self._layout, CONTAINERD_SOCKET)
        entrypoints = ImageStore(self._layout.images).add_archive(archive)
        # The mirror serves pods that pull. This serves those that do not, and replaces an older image.
        ctr = [self._plan.ctr or "ctr", f"--address={containerd}", "--namespace=k8s.io"]
        run([*ctr, "images", "import", archive.resolve()], failure=f"containerd refused {archive}")
        changed = controller_settings.record_entrypoints(self._layout, entrypoints)
        if changed and "controller" in control.ask(self._layout, "status").running:
            self.restart("controller")
        return list(entrypoints)

    def enter(self, argv: Sequence[str]) -> list[str]:
        """A command line that runs `argv` where pods and Services can be reached."""
        if self.node == "simulated":
            return list(argv)
        return ["nsenter", f"--net={control.path_inside(self._layout, NETWORK_HANDLE)}", "--", *argv]

    def _require_real_node(self, purpose: str) -> None:
        if self.node != "real":
            raise SandboxError(
                f"nothing really runs on a simulated node, so no pod can {purpose}: use --node real"
            )


def take_down(directory: Path) -> bool:
    """Ends the sandbox in `directory`, be it running, starting or dead. False if there is none."""
    layout = Layout(directory.resolve())
    try:
        with suppress(SandboxError):
            control.ask(layout, "stop", "controller")  # It alone has something to flush: its last spans.
    finally:
        found = state_folder.remove(layout)
    return found
