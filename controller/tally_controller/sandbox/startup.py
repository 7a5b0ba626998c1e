"""The order in which a sandbox comes up. Whatever can overlap with a wait does."""

import os
import subprocess
import sys
import threading
from functools import partial

from tally_controller.sandbox import control, controller_settings
from tally_controller.sandbox.base_images import base_images
from tally_controller.sandbox.cluster import Cluster
from tally_controller.sandbox.components import Components
from tally_controller.sandbox.errors import SandboxError, last_lines
from tally_controller.sandbox.executor_image import executor_image
from tally_controller.sandbox.image_store import ImageStore
from tally_controller.sandbox.plan import Layout, Plan
from tally_controller.sandbox.planning import TALLY
from tally_controller.sandbox.postgres import Database
from tally_controller.sandbox.tools import run
from tally_controller.sandbox.waiting import wait_until
from tally_schema.crds import manifests

_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def start_keeper(layout: Layout, lock: int) -> None:
    """Returns once the supervisor answers. The keeper has a session of its own, out of Ctrl-C's reach."""
    with layout.log("supervisor").open("ab") as log:
        keeper = subprocess.Popen(
            [sys.executable, "-Pm", "tally_controller.sandbox.keeper", layout.directory, str(os.getpid())],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            start_new_session=True,
        )
    layout.keeper_pid.write_text(str(keeper.pid))
    threading.Thread(target=keeper.wait, daemon=True).start()  # So that it leaves no zombie.

    def answers() -> bool:
        if keeper.returncode is not None:
            raise SandboxError(f"the sandbox cannot start:{last_lines(layout.log('supervisor'))}")
        return control.accepts(layout.control_socket)

    wait_until(answers, "the sandbox's supervisor")


def start_components(
    layout: Layout,
    plan: Plan,
    database: Database,
    *,
    crds: bool,
    migrate: bool,
    controller: bool,
) -> None:
    components = Components(layout, plan)
    real = plan.node == "real"
    components.launch("etcd", *(["containerd"] if real else []))
    components.wait_for("etcd")
    components.launch("apiserver")
    database.create()
    components.launch("postgres")
    if real:
        store = ImageStore(layout.images)
        for image in (*base_images(), executor_image(store.blobs)):
            controller_settings.record_entrypoints(layout, store.add(image))
    components.wait_for("postgres")
    if migrate:
        run(
            [*TALLY, "migrate"],
            env=os.environ | controller_settings.environment(layout, plan),
            failure="cannot migrate the database",
        )
    components.wait_for("apiserver", *(["containerd"] if real else []))

    node = ["kubelet", "scheduler", "proxy", "dns"] if real else ["simulated-node"]
    components.launch(*node)
    if crds:
        _apply_crds(components.cluster)
    # After the CRDs, or its garbage collector would not know of workflows for half a minute.
    last = ["controller-manager", "provisioner", *(["controller"] if controller else [])]
    last += ["server"] if "server" in plan.processes else []
    components.launch(*last)
    components.wait_for(*last, *node)


def _apply_crds(cluster: Cluster) -> None:
    for name in [cluster.request("POST", _CRDS, crd)["metadata"]["name"] for crd in manifests()]:
        wait_until(partial(cluster.has_condition, f"{_CRDS}/{name}", "Established"), f"the CRD {name}")
    wanted = {crd["spec"]["names"]["plural"] for crd in manifests()}
    wait_until(lambda: wanted <= cluster.discovers("argoproj.io"), "the CRDs to be discoverable")
