"""Argo Workflows in a sandbox, from the binaries of its controller and its executor."""

import json
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from tally_controller.sandbox.api import Sandbox
from tally_controller.sandbox.base_images import busybox_layer
from tally_controller.sandbox.errors import SandboxError, last_lines
from tally_controller.sandbox.images import File, Image, Layer
from tally_controller.sandbox.waiting import wait_until
from tests.conformance.answers import answer_from
from tests.conformance.submitting import run_to_end
from tests.conformance.surroundings import SEMAPHORES, furnish
from tests.support.databases import sql

EXECUTOR_IMAGE = "argoexec:local"
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_SECRETS = "/api/v1/namespaces/default/secrets"
# The controller does not start until it can list these. The sandbox brings the other kinds.
_KINDS = ("WorkflowArtifactGCTask", "WorkflowTaskResult", "WorkflowTaskSet")
# All that the controller is told, so that it inherits no proxy and no address to send telemetry to.
_ENVIRONMENT = {"LEADER_ELECTION_DISABLE": "true", "DEFAULT_REQUEUE_TIME": "1s"}


class Argo:
    def __init__(self, sandbox, process, repository):
        self._repository = repository
        self.sandbox = sandbox
        self._process = process

    def answer(self, case):
        workflow, pods = run_to_end(self.sandbox, case, self._repository)
        if self._process.poll() is not None:
            raise SandboxError(f"Argo's controller ended:{last_lines(self.sandbox.log('argo'))}")
        return answer_from(case, workflow, pods)


@contextmanager
def running_argo(folder, controller, executor):
    with Sandbox.up(folder, controller=False, migrate=False, tied=True) as sandbox:
        define_kinds(sandbox)
        repository = furnish(sandbox)
        _give_the_agent_a_token(sandbox)
        load_executor(sandbox, executor)
        _configure(sandbox, repository)
        # Its health port cannot be moved off every interface, so it runs in the sandbox's closed network.
        argv = sandbox.enter(
            [str(controller), f"--kubeconfig={sandbox.kubeconfig}", "--qps=200", "--burst=300"]
        )
        argv[0] = shutil.which(argv[0])
        with (
            sandbox.log("argo").open("wb") as log,
            subprocess.Popen(argv, env=_ENVIRONMENT, stdout=log, stderr=log) as process,
        ):
            try:
                _set_limits(sandbox)
                yield Argo(sandbox, process, repository)
            finally:
                process.kill()


def define_kinds(sandbox):
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": {"openAPIV3Schema": anything}}
    for kind in _KINDS:
        plural = f"{kind.lower()}s"
        names = {"kind": kind, "plural": plural}
        reported = {"subresources": {"status": {}}} if kind != "WorkflowTaskResult" else {}
        definition = {
            "metadata": {"name": f"{plural}.argoproj.io"},
            "spec": {
                "group": "argoproj.io",
                "scope": "Namespaced",
                "names": names,
                "versions": [version | reported],
            },
        }
        sandbox.request("POST", _CRDS, definition)
        wait_until(partial(_is_served, sandbox, plural), f"the kind {kind}")


def _is_served(sandbox, plural):
    served = sandbox.request("GET", "/apis/argoproj.io/v1alpha1")["resources"]
    return any(resource["name"] == plural for resource in served)


def _give_the_agent_a_token(sandbox):
    """The pod that runs Argo's http templates mounts it by this name."""
    metadata = {
        "name": "default.service-account-token",
        "annotations": {"kubernetes.io/service-account.name": "default"},
    }
    sandbox.request("POST", _SECRETS, {"metadata": metadata, "type": "kubernetes.io/service-account-token"})


def _database(sandbox):
    """Where Argo keeps its database locks."""
    url = urlsplit(sandbox.database_url)
    # The sandbox hashes its password once, to log in fast, and Argo's driver refuses that.
    rehash = f"ALTER ROLE CURRENT_USER PASSWORD ''{url.password}''"
    sql(sandbox.database_url, f"DO $$ BEGIN SET scram_iterations = 4096; EXECUTE '{rehash}'; END $$")
    login = {"user": url.username, "password": url.password}
    sandbox.request("POST", _SECRETS, {"metadata": {"name": "postgres"}, "stringData": login})
    return {
        "host": url.hostname,
        "port": url.port,
        "database": url.path[1:],
        "userNameSecret": {"name": "postgres", "key": "user"},
        "passwordSecret": {"name": "postgres", "key": "password"},
    }


def _set_limits(sandbox):
    url = sandbox.database_url
    wait_until(lambda: sql(url, "SELECT FROM pg_tables WHERE tablename = 'sync_lock'"), "Argo's tables")
    for key, size in SEMAPHORES.items():
        sql(url, "INSERT INTO sync_limit (name, sizelimit) VALUES ($1, $2)", f"default/{key}", size)


def load_executor(sandbox, executor):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        binary = shutil.copy(executor, folder / "argoexec")
        if shutil.which("strip"):  # Every pod copies it, so its symbols would slow each one down.
            subprocess.run(["strip", binary], check=True)
        layer = Layer.write(folder, {"bin/argoexec": File(binary.read_bytes(), 0o755)})
        image = Image(tags=(EXECUTOR_IMAGE,), layers=(busybox_layer(), layer), entrypoint=("argoexec",))
        sandbox.load_image(image.save(folder / "image.tar"))


def _configure(sandbox, repository):
    """With the entrypoints that Tallyflow is given, so that neither asks a registry."""
    off = {"enabled": False}
    settings = {
        "executor": {"image": EXECUTOR_IMAGE, "imagePullPolicy": "Never"},
        "images": yaml.safe_load(sandbox.settings_file.read_text())["images"],
        "artifactRepository": repository,
        "synchronization": {"controllerName": "argo", "postgresql": _database(sandbox)},
        **dict.fromkeys(("metricsConfig", "telemetryConfig", "nodeEvents", "workflowEvents"), off),
    }
    config_map = {
        "metadata": {"name": "workflow-controller-configmap"},
        "data": {"config": json.dumps(settings)},
    }
    sandbox.request("POST", "/api/v1/namespaces/default/configmaps", config_map)
