"""The chart, rendered or installed with Helm."""

import json
import os
import secrets
import subprocess

import yaml

from tally_controller.sandbox.tools import conda_tool
from tests.support.installation import API, FINAL, REPOSITORY, kubectl
from tests.support.waiting import until

CHART = REPOSITORY / "deploy" / "chart"

# What docs/operations.md tells the operator of a `restricted` namespace to set.
RESTRICTED_STEPS = {
    "workflowDefaults": {
        "spec": {
            "serviceAccountName": "step",
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": 1000,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        }
    },
    "mainContainer": {
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    },
}


def helm(*arguments, values=None, kubeconfig=os.devnull, major=4, check=True):
    done = subprocess.run(
        [
            conda_tool(f"kubernetes-helm={major}", "helm"),
            *map(str, arguments),
            *(["--values=-"] if values else []),
        ],
        input=json.dumps(values),
        env=os.environ | {"KUBECONFIG": str(kubeconfig)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0 or not check, done.stderr
    return done


def render(**values):
    """The chart's objects, by kind and name."""
    text = helm("template", "tallyflow", CHART, "--namespace=ops", values=values).stdout
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text) if each}


class Release:
    """A release, in a new `restricted` namespace whose account `step` has no rights."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.name = self.namespace = f"tallyflow-{secrets.token_hex(4)}"
        self.kubeconfig = sandbox.kubeconfig
        self.values = {}
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        sandbox.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.name, "labels": labels}})
        self.kubectl("create", "serviceaccount", "step")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        print(self.kubectl("get", "pods,events", check=False)[-6000:])
        ours = "--selector=app.kubernetes.io/name=tallyflow"
        print(self.kubectl("logs", ours, "--all-containers", "--prefix", "--ignore-errors", check=False))
        self.helm("uninstall", self.name, "--no-hooks", "--ignore-not-found")
        self.sandbox.request("DELETE", f"/api/v1/namespaces/{self.namespace}")

    def kubectl(self, *arguments, **options):
        return kubectl(self.sandbox, "--namespace", self.namespace, *arguments, **options)

    def helm(self, *arguments, **options):
        return helm(*arguments, f"--namespace={self.namespace}", kubeconfig=self.kubeconfig, **options)

    def deploy(self, *flags, major=4, **values):
        """Installs or upgrades. Each top-level value replaces the one given before."""
        self.values |= values
        self.helm("upgrade", "--install", self.name, CHART, *flags, values=self.values, major=major)

    def rolled_out(self):
        """The controller's pods, once they are all new and ready and the old ones have gone."""
        self.kubectl("rollout", "status", f"deployment/{self.name}", "--timeout=240s")
        until(lambda: len(self.pods("controller")) == self.values.get("replicas", 2), "the old pods to go")
        return self.pods("controller")

    def pods(self, component=None):
        query = f"?labelSelector=app.kubernetes.io/component%3D{component}" if component else ""
        return self.sandbox.request("GET", f"/api/v1/namespaces/{self.namespace}/pods{query}")["items"]

    def set_secret(self, name, **keys):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": keys}
        self.kubectl("apply", "-f", "-", stdin=json.dumps(secret))

    def refresh_mounts(self):
        """The kubelet would within a minute or two. It does at once for a pod that has changed."""
        self.kubectl("annotate", "pods", "--all", "--overwrite", f"touched={secrets.token_hex(4)}")

    def submit(self, name, spec):
        instance = self.values["settings"].get("instanceID")
        labels = {"workflows.argoproj.io/controller-instanceid": instance} if instance else {}
        body = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "spec": spec}
        path = f"{API}/namespaces/{self.namespace}/workflows"
        self.sandbox.request("POST", path, body | {"metadata": {"name": name, "labels": labels}})

    def status(self, name):
        path = f"{API}/namespaces/{self.namespace}/workflows/{name}"
        return self.sandbox.request("GET", path).get("status", {})

    def outputs(self, name):
        """The global outputs of a workflow, which must succeed."""
        until(lambda: self.status(name).get("phase") in FINAL, f"workflow {name} to finish", 240)
        status = self.status(name)
        assert status["phase"] == "Succeeded", status
        return {each["name"]: each["value"] for each in status["outputs"]["parameters"]}

    def step_pods(self, workflow):
        label = "workflows.argoproj.io/workflow"
        return [pod for pod in self.pods() if pod["metadata"].get("labels", {}).get(label) == workflow]

    def running_pod(self, workflow, template):
        def running():
            for pod in self.step_pods(workflow):
                if f"-{template}-" in pod["metadata"]["name"] and pod["status"]["phase"] == "Running":
                    return pod["metadata"]["name"]

        return until(running, f"{template} of {workflow} to run")

    def pods_created(self, workflow):
        """Each create that succeeded, by the API server's account."""
        lines = self.sandbox.audit_log.read_text().splitlines()
        entries = (json.loads(line) for line in lines if self.namespace in line and line.endswith("}"))
        return [
            entry["objectRef"]["name"]
            for entry in entries
            if (entry["verb"], entry["stage"]) == ("create", "ResponseComplete")
            and entry["user"]["username"] == f"system:serviceaccount:{self.namespace}:{self.name}"
            and entry["responseStatus"]["code"] == 201
            and entry["objectRef"]["name"].startswith(f"{workflow}-")
        ]
