"""What manifests expect around them, the same for both systems: rights, Secrets, a volume, a store, a web.

The sandbox's network is closed, so each outside address in a manifest is pointed at one of these instead.
"""

import json
import re

from tally_controller.sandbox.plan import NODE_ADDRESS
from tally_controller.sandbox.waiting import wait_until
from tests.support.images import load_stand_ins
from tests.support.object_store import bucket, object_store

SECRETS = {"my-secret": {"mypassword": "not a secret"}}
CLAIMS = ("my-existing-volume",)
SEMAPHORES = {"template": 2, "workflow": 1}
"""The limits in a ConfigMap, and in each system's database."""

_DEFAULT = "/api/v1/namespaces/default"
_RBAC = "/apis/rbac.authorization.k8s.io/v1/namespaces/default"
_WEB_PORT = 8080
_WEB = f"""
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Anything(BaseHTTPRequestHandler):
    def do_GET(self):
        _, asks, status = self.path.partition("/status/")
        body = b"#!/bin/sh\\necho a stand-in for google, and for any program\\n"
        self.send_response(int(status) if asks else 404 if "thisisnot" in self.path else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

ThreadingHTTPServer(("{NODE_ADDRESS}", {_WEB_PORT}), Anything).serve_forever()
"""


def furnish(sandbox):
    """Gives the artifact repository."""
    load_stand_ins(sandbox)
    repository = object_store(sandbox, "default")
    bucket(sandbox).put("path/in/bucket", b"an object that was there before\n")
    named = {"metadata": {"name": "artifact-repositories"}, "data": {"my-key": json.dumps(repository)}}
    sandbox.request("POST", f"{_DEFAULT}/configmaps", named)
    limits = {"metadata": {"name": "my-config"}, "data": {key: str(size) for key, size in SEMAPHORES.items()}}
    sandbox.request("POST", f"{_DEFAULT}/configmaps", limits)
    for name, data in SECRETS.items():
        sandbox.request("POST", f"{_DEFAULT}/secrets", {"metadata": {"name": name}, "stringData": data})
    for name in CLAIMS:
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
        sandbox.request(
            "POST", f"{_DEFAULT}/persistentvolumeclaims", {"metadata": {"name": name}, "spec": spec}
        )
    _empower_pods(sandbox)
    _serve_the_web(sandbox)
    return repository


def localised(value, repository):
    if isinstance(value, list):
        return [localised(item, repository) for item in value]
    if isinstance(value, str):
        return re.sub(r"^https://[^/\s]+(?=\S*$)", f"http://{NODE_ADDRESS}:{_WEB_PORT}", value)
    if not isinstance(value, dict):
        return value
    if "endpoint" in value.get("s3", ()):
        return value | {"s3": repository["s3"] | {"key": value["s3"]["key"]}}
    return {field: localised(item, repository) for field, item in value.items()}


def _empower_pods(sandbox):
    metadata = {"name": "steps"}
    binding = {
        "metadata": metadata,
        "roleRef": {"kind": "Role", **metadata},
        "subjects": [{"kind": "Group", "name": "system:serviceaccounts:default"}],
    }
    everything = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}
    sandbox.request("POST", f"{_RBAC}/roles", {"metadata": metadata, "rules": [everything]})
    sandbox.request("POST", f"{_RBAC}/rolebindings", binding)
    sandbox.request("POST", f"{_DEFAULT}/serviceaccounts", {"metadata": {"name": "argo-server"}})


def _serve_the_web(sandbox):
    container = {
        "name": "web",
        "image": "python:alpine3.23",
        "command": ["python3", "-c", _WEB],
        "readinessProbe": {"tcpSocket": {"host": NODE_ADDRESS, "port": _WEB_PORT}, "periodSeconds": 5},
    }
    pod = {"metadata": {"name": "web"}, "spec": {"hostNetwork": True, "containers": [container]}}
    sandbox.request("POST", f"{_DEFAULT}/pods", pod)

    def serving():
        statuses = sandbox.request("GET", f"{_DEFAULT}/pods/web")["status"].get("containerStatuses", ())
        return any(each["ready"] for each in statuses)

    wait_until(serving, "the stand-in for the web")
