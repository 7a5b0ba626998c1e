"""A sandbox's etcd, behind its API server."""

import json
import subprocess
from pathlib import Path

from tally_controller.sandbox.control_plane import ETCD_SOCKET
from tally_controller.sandbox.plan import Layout


def etcdctl(sandbox):
    """The command, and the folder to run it in."""
    layout = Layout(sandbox.directory)
    program = Path(layout.read_plan().processes["etcd"].argv[0]).with_name("etcdctl")
    options = (f"--endpoints=unix://{ETCD_SOCKET}", "--write-out=json", "--dial-timeout=60s")
    return [program, *options], layout.private


def restore(sandbox, objects):
    """Stores pods and Workflows with their UIDs, which a create would replace."""
    command, folder = etcdctl(sandbox)
    for each in objects:
        metadata = {name: value for name, value in each["metadata"].items() if name != "resourceVersion"}
        resource = {"Pod": "pods", "Workflow": "argoproj.io/workflows"}[each["kind"]]
        key = f"/registry/{resource}/{metadata['namespace']}/{metadata['name']}"
        body = json.dumps(each | {"metadata": metadata}).encode()
        subprocess.run([*command, "put", key], cwd=folder, input=body, capture_output=True, check=True)
