"""Runs a case in a sandbox as a user would, whichever controller is there."""

import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from urllib.parse import urlencode

from tally_controller.sandbox.errors import SandboxError
from tally_schema.errors import BadInput
from tests.conformance.surroundings import localised

SUPPLIED = "YES"
"""What a person answers when a suspend template asks for an output that has no default."""

_ARGO = "/apis/argoproj.io/v1alpha1"
_COLLECTIONS = {
    "ConfigMap": "/api/v1/namespaces/default/configmaps",
    "Secret": "/api/v1/namespaces/default/secrets",
    "Workflow": f"{_ARGO}/namespaces/default/workflows",
    "WorkflowTemplate": f"{_ARGO}/namespaces/default/workflowtemplates",
    "ClusterWorkflowTemplate": f"{_ARGO}/clusterworkflowtemplates",
}
_FINAL = ("Succeeded", "Failed", "Error")
_HUNG_SECONDS = 100


def create_supports(sandbox, cases):
    supports = {}
    for case in cases:
        for body in case.supports:
            kind, name = body["kind"], body["metadata"]["name"]
            if supports.setdefault((kind, name), body) != body:
                raise BadInput(f"{case.path} needs another {kind} {name!r} than an earlier manifest does")
    for (kind, _), body in supports.items():
        sandbox.request("POST", _COLLECTIONS[kind], body)


def run_to_end(sandbox, case, repository):
    """Gives the object as it ended, or as it stood when it hung, and the names of the pods that it had."""
    with _pods_of(sandbox, case) as pods:
        sandbox.request("POST", _COLLECTIONS["Workflow"], localised(case.workflow, repository))
        workflow = _follow(sandbox, case)
    return workflow, list(pods.values())


def delete(sandbox, case):
    with suppress(SandboxError):  # Its `ttlStrategy` may have been quicker.
        sandbox.request("DELETE", _path(case))


def awaits_person(case, template_name):
    """A workflow that has a deadline is left to meet it."""
    return "activeDeadlineSeconds" not in case.workflow["spec"] and not any(
        template.get("name") == template_name and (template.get("suspend") or {}).get("duration")
        for templates in case.values_of("templates")
        for template in templates
    )


def _path(case):
    return f"{_COLLECTIONS['Workflow']}/{case.name}"


def _follow(sandbox, case):
    """It has hung once the object has not changed, and no pod has been at work, for a long while."""
    version, alive_at = None, time.monotonic()
    while True:
        workflow = sandbox.request("GET", _path(case))
        quiet = time.monotonic() - alive_at
        if workflow.get("status", {}).get("phase") in _FINAL or quiet > _HUNG_SECONDS:
            return workflow
        seen = workflow["metadata"]["resourceVersion"]
        queued = workflow.get("status", {}).get("message", "").startswith("Waiting for")
        if (
            seen != version
            or (queued and _others_are_running(sandbox))
            or (quiet > _HUNG_SECONDS / 2 and _has_pod_at_work(sandbox, case))
        ):
            version, alive_at = seen, time.monotonic()
        if resume(case, workflow):
            with suppress(SandboxError):  # The controller wrote first, so the next round tries again.
                sandbox.request("PUT", _path(case), workflow)
        time.sleep(1)


def _others_are_running(sandbox):
    """Some manifests share a lock."""
    query = urlencode({"labelSelector": "workflows.argoproj.io/phase=Running", "limit": 1})
    return bool(sandbox.request("GET", f"{_COLLECTIONS['Workflow']}?{query}")["items"])


def _has_pod_at_work(sandbox, case):
    query = urlencode({"labelSelector": _selector(case), "fieldSelector": "status.phase=Running"})
    return bool(sandbox.request("GET", f"/api/v1/namespaces/default/pods?{query}")["items"])


def _selector(case):
    return f"workflows.argoproj.io/workflow={case.name}"


def resume(case, workflow):
    """Edits the object as `argo resume` and `argo node set` do. True if there was anything to edit."""
    status = workflow.get("status", {})
    if status.get("phase") == "Running" and workflow["spec"].get("suspend") and awaits_person(case, None):
        workflow["spec"]["suspend"] = False
        return True
    waiting = [
        node
        for node in status.get("nodes", {}).values()
        if (node["type"], node["phase"]) == ("Suspend", "Running")
        and awaits_person(case, node.get("templateName"))
    ]
    for node in waiting:
        node.update(phase="Succeeded", finishedAt=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
        for output in node.get("outputs", {}).get("parameters", []):
            if "supplied" in output.get("valueFrom", {}):
                output["value"] = output.pop("valueFrom").get("default", SUPPLIED)
    return bool(waiting)


@contextmanager
def _pods_of(sandbox, case):
    """Names by UID, filled in at the end. It watches, since `podGC` deletes pods while a workflow runs."""
    command = [
        *("kubectl", "get", "pods", f"--selector={_selector(case)}"),
        f"--cache-dir={sandbox.directory / 'kubectl-cache'}",
        "--output=custom-columns=:metadata.uid,:metadata.name",
        "--no-headers",
    ]
    pods = {}
    with tempfile.TemporaryFile("a+") as seen:
        with subprocess.Popen([*command, "--watch"], env=sandbox.env(), stdout=seen) as watch:
            try:
                yield pods
                subprocess.run(command, env=sandbox.env(), stdout=seen, check=True)
            finally:
                watch.terminate()
        seen.seek(0)
        pods.update(line.split() for line in seen if line.strip())
