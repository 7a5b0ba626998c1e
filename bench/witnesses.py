"""How many pods there have been under each name, by two accounts that owe nothing to the ledger."""

import base64
import json
import secrets
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support.etcd import etcdctl


def audited_pods(site):
    """A create whose client was killed can succeed and be logged as a failure, and a killed API server logs
    nothing. But a pod runs only once it is bound, and a binding names its UID."""
    entries = site.audited("pods")
    named = {
        (target["name"], target["uid"])
        for target in (entry["objectRef"] for entry in entries)
        if target.get("subresource") == "binding" and target.get("uid")
    }
    created = Counter(
        entry["objectRef"]["name"]
        for entry in entries
        if (entry["verb"], entry["responseStatus"]["code"]) == ("create", 201)
        and "subresource" not in entry["objectRef"]
    )
    return created | Counter(name for name, _ in named)


@contextmanager
def stored_pods(site):
    """Watches etcd itself, which misses no write whatever is killed. Gives a function that ends the watch and
    gives the counts."""
    command, folder = etcdctl(site.sandbox)
    prefix, last = f"/registry/pods/{site.namespace}/", f"last-{secrets.token_hex(4)}"
    now = json.loads(subprocess.check_output([*command, "get", prefix], cwd=folder))["header"]

    def read():
        made = Counter()
        for line in watch.stdout:
            for write in (event["kv"] for event in json.loads(line)["Events"]):
                name = base64.b64decode(write["key"]).decode().removeprefix(prefix)
                if name == last:
                    return made
                if write.get("version") == 1:
                    made[name] += 1
        raise RuntimeError("The watch on etcd ended early.")

    def counts():
        """Writes arrive in order, so once one more pod has been seen, all have."""
        container = {"name": "main", "image": "busybox"}
        pod = {"metadata": {"name": last}, "spec": {"containers": [container], "nodeName": "nowhere"}}
        site.sandbox.request("POST", f"/api/v1/namespaces/{site.namespace}/pods", pod)
        return reading.result(120)

    watching = [*command, "watch", "--prefix", prefix, f"--rev={now['revision']}"]
    with (
        subprocess.Popen(watching, cwd=folder, stdout=subprocess.PIPE) as watch,
        ThreadPoolExecutor(1) as thread,
    ):
        reading = thread.submit(read)
        try:
            yield counts
        finally:
            watch.kill()
