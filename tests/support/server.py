"""`tally server` beside an Installation, and callers with tokens of their own."""

import json
import os
import secrets
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support.argo_cli import argo
from tests.support.databases import blocking
from tests.support.history import login
from tests.support.installation import TALLY, Installation
from tests.support.waiting import until

ARGO_KINDS = ["workflows", "workflowtemplates", "cronworkflows", "workfloweventbindings"]
VIEW = [
    {"apiGroups": ["argoproj.io"], "resources": ARGO_KINDS, "verbs": ["get", "list", "watch"]},
    {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]},
]
EDIT = [
    {"apiGroups": ["argoproj.io"], "resources": ARGO_KINDS, "verbs": ["*"]},
    {"apiGroups": [""], "resources": ["pods/log", "configmaps", "secrets", "events"], "verbs": ["*"]},
]


@dataclass
class Account:
    name: str
    namespace: str
    token: str

    @property
    def user(self):
        return f"system:serviceaccount:{self.namespace}:{self.name}"


def new_account(installation, rules=EDIT, namespace=None, cluster_rules=None):
    """A service account with these rules in one namespace. Its role and binding have its name."""
    namespace, name = namespace or installation.namespace, f"caller-{secrets.token_hex(4)}"
    rbac, named = "/apis/rbac.authorization.k8s.io/v1", {"metadata": {"name": name}}
    request = installation.sandbox.request
    request("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts", named)
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": namespace}]
    for kind, path, granted in (
        ("Role", f"{rbac}/namespaces/{namespace}/role", rules),
        ("ClusterRole", f"{rbac}/clusterrole", cluster_rules),
    ):
        if granted:
            request("POST", f"{path}s", named | {"rules": granted})
            request(
                "POST",
                f"{path}bindings",
                named | {"roleRef": {"kind": kind, "name": name}, "subjects": subjects},
            )
    issued = request("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token", {"spec": {}})
    return Account(name, namespace, issued["status"]["token"])


class Server:
    """Plain HTTP on a port of its own, unless `flags` say otherwise. Use it in a `with` block."""

    def __init__(self, installation, *flags, secure=False, until_logged="server started", **settings):
        self.log = installation.folder / f"server-{secrets.token_hex(4)}.log"
        command = [*TALLY, "server", "--port=0", f"--secure={str(secure).lower()}", *map(str, flags)]
        with self.log.open("w") as output:
            self.process = subprocess.Popen(
                command, env=installation.env(**settings), stdout=output, stderr=output
            )
        try:
            self.url = until(lambda: self.lines(until_logged), "the server to start")[0].get("url", "")
        except BaseException:
            self.close()
            raise
        self.address = self.url.partition("://")[2]

    def lines(self, event=""):
        assert self.process.poll() is None, self.log.read_text()
        whole = self.log.read_text().split("\n")[:-1]
        return [
            each for line in whole if line.startswith("{") and event in (each := json.loads(line))["event"]
        ]

    def open(self, method, path, account=None, body=None, headers=None):
        """The answer, whatever its status, before its body has been read."""
        headers = ({"Authorization": f"Bearer {account.token}"} if account else {}) | (headers or {})
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            return urllib.request.urlopen(
                urllib.request.Request(self.url + path, data, headers, method=method), timeout=120
            )
        except urllib.error.HTTPError as refusal:
            return refusal

    def call(self, method, path, account=None, body=None, *, status=200):
        """The JSON of an answer that must have this status."""
        with self.open(method, path, account, body) as answer:
            text = answer.read()
        assert answer.status == status, text
        return json.loads(text)

    def argo(self, account, *arguments, **options):
        """The real command, which has no kubeconfig to fall back on."""
        env = os.environ | {
            "KUBECONFIG": os.devnull,
            "ARGO_SERVER": self.address,
            "ARGO_HTTP1": "true",
            "ARGO_SECURE": str(self.url.startswith("https")).lower(),
            "ARGO_INSECURE_SKIP_VERIFY": "true",
            "ARGO_TOKEN": f"Bearer {account.token}",
            "ARGO_NAMESPACE": account.namespace,
        }
        return argo(*arguments, env=env, **options)

    def close(self):
        self.process.kill()
        self.process.wait()
        print(f"--- {self.log.name}\n{self.log.read_text()[-6000:]}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


@contextmanager
def served(sandbox, role, folder, route, *flags, level="serve", settings=None, **options):
    """An Installation with a controller, a `server`, and an `editor` of its namespace.

    The server's database role has this `level`, or owns the database if that is None.
    """
    installation = Installation(sandbox, role, folder, route)
    try:
        shared = {"settings_file": folder / "settings.yaml"} if settings else {}
        for path in shared.values():
            path.write_text(json.dumps(settings))
        controller = installation.start(wait=False, **shared)
        url = blocking(login(installation.database_url, level)) if level else installation.database_url
        with Server(installation, *flags, database_url=url, **shared, **options) as installation.server:
            installation.editor = new_account(installation)
            controller.ready()
            yield installation
    finally:
        installation.close()
