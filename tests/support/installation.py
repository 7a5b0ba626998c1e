"""One Tallyflow in a sandbox: its own namespace and database, and controllers under the role from deploy/."""

import json
import os
import secrets
import signal
import subprocess
import sys
import urllib.request
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from tally_controller.engine.view import argo_workflow
from tally_controller.sandbox.simulated_pod import HOLD
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.store import PostgresStore
from tests.support.databases import blocking, new_database, sql
from tests.support.waiting import free_port, until

REPOSITORY = Path(__file__).parents[2]
TALLY = [sys.executable, "-m", "tally_controller"]
API = "/apis/argoproj.io/v1alpha1"
ACCOUNT = "system:serviceaccount:tallyflow:tallyflow"
FINAL = ("Succeeded", "Failed", "Error")


def kubectl(sandbox, *arguments, stdin=None, check=True):
    done = subprocess.run(
        ["kubectl", *arguments],
        env=os.environ | sandbox.env(),
        input=stdin,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout


def grant_controller_role(sandbox):
    """Gives the kubeconfig of the account that deploy/ makes for the controller."""
    kinds = ("ServiceAccount", "ClusterRole", "ClusterRoleBinding")
    files = sorted((REPOSITORY / "deploy" / "manifests").rglob("*.yaml"))
    rbac = [
        each
        for path in files
        for each in yaml.safe_load_all(path.read_text())
        if each and each.get("kind") in kinds
    ]
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "tallyflow"}}
    kubectl(sandbox, "apply", "-f", "-", stdin=yaml.safe_dump_all([namespace, *rbac]))
    return sandbox.kubeconfig_for("tallyflow", "tallyflow")


class ControllerProcess:
    def __init__(self, env, log):
        self.port, self.log = free_port(), log
        env = env | {"TALLY_HEALTH_ADDRESS": f"127.0.0.1:{self.port}"}
        with log.open("w") as output:
            self.process = subprocess.Popen([*TALLY, "controller"], env=env, stdout=output, stderr=output)

    def get(self, path):
        """The body of a probe's answer, or None unless it is a success."""
        assert self.process.poll() is None, self.log.read_text()
        with (
            suppress(OSError),
            urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as answer,
        ):
            return answer.read().decode()
        return None

    def ready(self):
        until(lambda: self.get("/readyz"), "the controller to be ready")
        return self

    def lines(self, event=""):
        logged = [json.loads(line) for line in self.log.read_text().splitlines() if line.startswith("{")]
        return [line for line in logged if event in line["event"]]

    def signal(self, number):
        self.process.send_signal(number)

    def stop(self):
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGTERM)
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Installation:
    def __init__(self, sandbox, controller_kubeconfig, folder, route=lambda url: url):
        self.sandbox, self.folder = sandbox, folder
        self.controller_kubeconfig = controller_kubeconfig
        self.database_url = route(new_database(sandbox.database_url))
        self.controllers = []
        self._audited_before = sandbox.audit_log.stat().st_size if sandbox.audit_log.exists() else 0
        self.namespace = self.new_namespace()

    def new_namespace(self, name=None):
        name = name or f"test-{secrets.token_hex(4)}"
        self.sandbox.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        accounts = f"/api/v1/namespaces/{name}/serviceaccounts"
        until(lambda: self.sandbox.request("GET", accounts)["items"], "the default service account")
        return name

    def env(self, **settings):
        """Keywords are TALLY_* variables, in lower case and without the prefix."""
        env = os.environ | self.sandbox.env() | {"TALLY_DATABASE_URL": self.database_url}
        return env | {f"TALLY_{name.upper()}": str(value) for name, value in settings.items()}

    def start(self, *, wait=True, env=None, **settings):
        """A controller for this namespace. By default it takes the place of the one before it."""
        settings = {"namespace": self.namespace, "replica_name": "only", "lease_seconds": 30, **settings}
        env = self.env(**settings) | {"KUBECONFIG": str(self.controller_kubeconfig)} | (env or {})
        self.controllers.append(
            ControllerProcess(env, self.folder / f"controller-{len(self.controllers)}.log")
        )
        return self.controllers[-1].ready() if wait else self.controllers[-1]

    def close(self):
        for controller in self.controllers:
            controller.kill()
            print(f"--- {controller.log.name}\n{controller.log.read_text()[-6000:]}")

    def tally(self, *arguments, **options):
        return subprocess.run(
            [*TALLY, *map(str, arguments)],
            env=self.env(),
            capture_output=True,
            text=True,
            check=False,
            **options,
        )

    def kubectl(self, *arguments, **options):
        return kubectl(self.sandbox, "--namespace", self.namespace, *arguments, **options)

    def submit(self, spec, name=None, *, namespace=None, **metadata):
        """Takes a spec or a whole Workflow, as YAML or as data. Gives the name."""
        body = yaml.safe_load(spec) if isinstance(spec, str) else spec
        body = body if "spec" in body else {"spec": body}
        metadata = {
            "generateName": "wf-",
            **body.get("metadata", {}),
            **metadata,
            **({"name": name} if name else {}),
        }
        body = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", **body, "metadata": metadata}
        path = f"{API}/namespaces/{namespace or self.namespace}/workflows"
        return self.sandbox.request("POST", path, body)["metadata"]["name"]

    def object(self, name, namespace=None):
        return self.sandbox.request("GET", f"{API}/namespaces/{namespace or self.namespace}/workflows/{name}")

    def finished(self, name, namespace=None, seconds=180):
        """The object, once it has a final phase."""

        def ended():
            found = self.object(name, namespace)
            return found if found.get("status", {}).get("phase") in FINAL else None

        return until(ended, f"workflow {name} to finish", seconds)

    def pods(self, name=None, namespace=None):
        query = f"?labelSelector=workflows.argoproj.io/workflow%3D{name}" if name else ""
        return self.sandbox.request("GET", f"/api/v1/namespaces/{namespace or self.namespace}/pods{query}")[
            "items"
        ]

    def let_go(self, name=None, namespace=None):
        """Let the pods that the simulated node holds, of one workflow or of all, run to their end."""
        for metadata in (pod["metadata"] for pod in self.pods(name, namespace)):
            if HOLD in metadata.get("annotations", {}):
                path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
                self.sandbox.request("PATCH", path, {"metadata": {"annotations": {HOLD: None}}})

    def sql(self, query, *arguments):
        return sql(self.database_url, query, *arguments)

    @contextmanager
    def locking(self, statement):
        """Holds a lock in an open transaction. Gives a function that counts the sessions that wait for
        any."""
        waiting = (
            "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        )
        command = ["psql", "--quiet", "--tuples-only", "--set=ON_ERROR_STOP=1", self.database_url]
        with subprocess.Popen(
            command, env=self.env(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as psql:
            psql.stdin.write(f"BEGIN; {statement}; SELECT 'locked';\n")
            psql.stdin.flush()
            assert psql.stdout.readline().strip() == "locked"
            yield lambda: len(self.sql(waiting))

    def state(self, name):
        """Of the latest workflow with this name, or None."""

        async def load(stream):
            async with Database.open(self.database_url, size=1) as database:
                return await PostgresStore(database).load(stream)

        newest_first = "ORDER BY created_at DESC, started_at DESC"  # creation times are in whole seconds
        rows = self.sql(f"SELECT uid::text FROM history.workflows WHERE name = $1 {newest_first}", name)
        return blocking(load(rows[0]["uid"])) if rows else None

    def view(self, name):
        return argo_workflow(self.state(name))

    def shards_owned(self):
        """By the replica's name."""
        rows = self.sql("SELECT name FROM ledger.leases JOIN ledger.replicas ON id = owner")
        return Counter(row["name"] for row in rows)

    def at_rest(self, seconds=120):
        """Wait until no workflow has work left."""
        until(lambda: not self.sql("SELECT FROM ledger.workflows WHERE live"), "all work to end", seconds)

    def audited(self, resource):
        """What the API server's audit log says that anyone asked for in this namespace."""
        with self.sandbox.audit_log.open("rb") as log:
            log.seek(self._audited_before)
            ours = self.namespace.encode()
            entries = [json.loads(line) for line in log if ours in line and line.endswith(b"}\n")]
        return [each for each in entries if each.get("objectRef", {}).get("resource") == resource]

    def requests(self, resource):
        """Those of controllers that were answered."""
        return [
            entry
            for entry in self.audited(resource)
            if entry["user"]["username"] == ACCOUNT and entry["stage"] == "ResponseComplete"
        ]

    def pods_created(self):
        """Each create by a controller that made a pod, by the API server's account. One whose client died can
        be logged as a failure and still succeed, and then the pod's binding shows it."""
        answered, in_doubt, bound = Counter(), set(), set()
        for entry in self.audited("pods"):
            target, code = entry["objectRef"], entry.get("responseStatus", {}).get("code", 500)
            if target.get("subresource") == "binding" and target.get("uid"):
                bound.add((target["name"], target["uid"]))
            elif (entry["verb"], entry["user"]["username"]) == ("create", ACCOUNT):
                if code == 201:
                    answered[target["name"]] += 1
                elif code >= 500:
                    in_doubt.add(target.get("name"))
        # A request that ended before its body was read is logged with no name.
        shown = Counter(name for name, _ in bound if in_doubt & {name, None})
        return sorted((answered | shown).elements())
