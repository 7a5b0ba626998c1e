"""The sandbox's S3 server. `python -m ... DIRECTORY` installs MinIO, if need be, and becomes it."""

import os
import sys
from pathlib import Path
from typing import Any

from tally_controller.sandbox.errors import SandboxError
from tally_controller.sandbox.plan import NODE_ADDRESS, Layout, Plan, flags
from tally_controller.sandbox.tools import conda_tool
from tally_controller.sandbox.waiting import answers_ok

COMPONENT = "object-store"

# The names in Argo's quick start, which manifests written against it use.
BUCKET = "my-bucket"
SECRET = "my-minio-cred"


def repository(plan: Plan) -> dict[str, Any]:
    """The `artifactRepository` setting. Its endpoint is the one that pods reach."""
    return {
        "s3": {
            "endpoint": f"{NODE_ADDRESS}:{plan.ports.object_store}",
            "insecure": True,
            "bucket": BUCKET,
            "accessKeySecret": {"name": SECRET, "key": "accesskey"},
            "secretKeySecret": {"name": SECRET, "key": "secretkey"},
        }
    }


def secret(plan: Plan) -> dict[str, Any]:
    login = plan.store_login
    return {
        "metadata": {"name": SECRET},
        "stringData": {"accesskey": login.access_key, "secretkey": login.secret_key},
    }


def is_ready(plan: Plan) -> bool:
    return answers_ok(plan.ports.object_store_backend, "/minio/health/cluster")


def _become_server(layout: Layout) -> None:
    plan = layout.read_plan()
    minio = conda_tool("minio-server", "minio")
    home = layout.private / COMPONENT
    (home / "data" / BUCKET).mkdir(parents=True, exist_ok=True)
    env = {
        "HOME": str(home),
        "MINIO_ROOT_USER": plan.store_login.access_key,
        "MINIO_ROOT_PASSWORD": plan.store_login.secret_key,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",  # Or it asks its makers for a newer version.
        "MINIO_CI_CD": "on",  # Or it sets aside gigabytes for buffers.
    }
    address = flags(address=f"127.0.0.1:{plan.ports.object_store_backend}")
    os.execve(minio, [str(minio), "server", "--quiet", *address, str(home / "data")], env)


if __name__ == "__main__":
    try:
        _become_server(Layout(Path(sys.argv[1])))
    except SandboxError as error:
        sys.exit(str(error))
