"""Argo's controller, at its defaults or tuned."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from bench.versus import network
from bench.versus.contenders.argo_executor import stand_in
from tests.conformance.argo import EXECUTOR_IMAGE, define_kinds, load_executor
from tests.support.databases import new_database

_OFF = {"enabled": False}
_TUNED_FLAGS = (
    *("--qps=2000", "--burst=4000", "--workflow-workers=64", "--pod-cleanup-workers=32"),
    "--loglevel=warn",
)


@dataclass(frozen=True)
class Argo:
    name: str
    controller: Path
    executor: Path
    requeue: str = ""
    """Set, it stands for all the tuning."""
    offload: bool = False

    async def install(self, trial, settings):
        _prepare(trial.sandbox, self.executor)
        settings = settings | {
            "executor": {"image": EXECUTOR_IMAGE, "imagePullPolicy": "Never"},
            "images": yaml.safe_load(trial.sandbox.settings_file.read_text()).get("images", {}),
        }
        if self.requeue:
            settings |= {"nodeEvents": _OFF, "workflowEvents": _OFF}
        if self.offload:
            settings["persistence"] = _persistence(trial)
        config = {"config": json.dumps(settings)}
        config_map = {"metadata": {"name": "workflow-controller-configmap"}, "data": config}
        trial.sandbox.request("POST", f"{trial.core}/configmaps", config_map)
        if trial.sandbox.node == "real":
            trial.grant("default")  # Its pods write their results to the API server.
        else:
            trial.tasks.create_task(stand_in(trial))
        return lambda work: trial.api.send("POST", trial.workflows, work.manifest())

    def start(self, trial):
        if not network.is_closed():
            raise RuntimeError("Argo listens on every interface: call close_network first.")
        argv = [str(self.controller), f"--kubeconfig={trial.kubeconfig('controller')}", "--namespaced"]
        env = {"LEADER_ELECTION_DISABLE": "true", "ALWAYS_OFFLOAD_NODE_STATUS": str(self.offload).lower()}
        if self.requeue:
            argv += _TUNED_FLAGS
            env |= {"DEFAULT_REQUEUE_TIME": self.requeue, "SKIP_WORKFLOW_DURATION_ESTIMATION": "true"}
        trial.spawn(argv, env)


def settings_of_argo(controller, executor):
    """Argo's source advises a requeue time of at least 1 s. A shorter one helps a lone chain, and a longer
    one saves work."""
    return [
        Argo("argo-defaults", controller, executor),
        Argo("argo-tuned", controller, executor, "1s"),
        Argo("argo-offload", controller, executor, "1s", offload=True),
        Argo("argo-eager", controller, executor, "100ms"),
        Argo("argo-patient", controller, executor, "10s", offload=True),
    ]


@cache
def _prepare(sandbox, executor):
    define_kinds(sandbox)
    if sandbox.node == "real":
        load_executor(sandbox, executor)


def _persistence(trial):
    url = urlsplit(new_database(trial.sandbox.database_url, migrated=False))
    secret = {
        "metadata": {"name": "postgres"},
        "stringData": {"user": url.username, "password": url.password},
    }
    trial.sandbox.request("POST", f"{trial.core}/secrets", secret)
    return {
        "nodeStatusOffLoad": True,
        "connectionPool": {"maxIdleConns": 64, "maxOpenConns": 64},
        "postgresql": {
            "host": url.hostname,
            "port": url.port,
            "database": url.path[1:],
            "tableName": "argo_workflows",
            **{f"{field}Secret": {"name": "postgres", "key": key} for field, key in _LOGIN.items()},
        },
    }


_LOGIN = {"userName": "user", "password": "password"}
