"""GCS and Azure, against stand-ins. `make test-stores` runs it, which takes npm and curl."""

import base64
import hashlib
import hmac
import json
import os
import socket
import subprocess
import urllib.request
from contextlib import contextmanager
from email.utils import formatdate
from secrets import token_hex

import pytest

from tally_controller.sandbox.tools import cache_directory, cached
from tally_executor.artifacts.contract import TransferError
from tally_executor.artifacts.stores import open_store
from tests.support.stores import check_bucket, secret, secrets_of
from tests.support.waiting import free_port, until

pytestmark = pytest.mark.timeout(1800)
AZURITE = "azurite@3.37.0"


@contextmanager
def serving(command, port, **env):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        list(map(str, command)), env=os.environ | env, stdout=subprocess.DEVNULL
    ) as process:
        try:
            until(listens, "the emulator to listen", 300)
            yield
        finally:
            process.kill()


def make_container(endpoint, account, key, name):
    """obstore has no call for it."""
    headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
    lines = [
        "PUT",
        *[""] * 11,
        *map(":".join, headers.items()),
        f"/{account}/{account}/{name}",
        "restype:container",
    ]
    signature = base64.b64encode(hmac.digest(key, "\n".join(lines).encode(), hashlib.sha256)).decode()
    headers["Authorization"] = f"SharedKey {account}:{signature}"
    urllib.request.urlopen(
        urllib.request.Request(f"{endpoint}/{name}?restype=container", None, headers, method="PUT")
    ).close()


def test_azure(tmp_path):
    install = [
        "npm",
        "install",
        "--no-audit",
        "--no-fund",
        "--ignore-scripts",
        "--prefer-offline",
        "--prefix",
    ]
    home = cached(
        cache_directory() / AZURITE, lambda folder: subprocess.run([*install, folder, AZURITE], check=True)
    )
    port, key = free_port(), os.urandom(32)
    endpoint, spelled = f"http://127.0.0.1:{port}/account", base64.b64encode(key).decode()
    program = home / "node_modules" / ".bin" / "azurite-blob"
    command = [program, "--blobPort", port, "--location", tmp_path, "--disableTelemetry", "--silent"]
    location = {
        "azure": {"endpoint": endpoint, "container": "box", "blob": "top", "accountKeySecret": secret("key")}
    }
    with serving(command, port, AZURITE_ACCOUNTS=f"account:{spelled}"):
        make_container(endpoint, "account", key, "box")
        check_bucket(location, secrets_of(key=spelled), tmp_path)
        with pytest.raises(TransferError, match="credentials were refused"):
            open_store(location, secrets_of(key="d3Jvbmc="), ambient=False).write(iter([b"x"]))


def test_gcs(real_sandbox, tmp_path):
    """GCS's XML API is S3's but for the login, so MinIO stands in, with a bucket that asks for none."""
    real_sandbox.start("object-store")
    name, login = f"gcs{token_hex(4)}", real_sandbox.store_login
    allowed = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": f"arn:aws:s3:::{name}*"}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
    for query, body in (("", ""), ("?policy=", policy)):
        digest = f"x-amz-content-sha256: {hashlib.sha256(body.encode()).hexdigest()}"
        signed = [
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            f"{login.access_key}:{login.secret_key}",
            "-H",
            digest,
        ]
        url = f"{real_sandbox.store_url}/{name}{query}"
        subprocess.run(["curl", "-sS", "--fail-with-body", "-X", "PUT", *signed, "-d", body, url], check=True)
    key = dict.fromkeys(("private_key", "private_key_id", "client_email"), "")
    key |= {"gcs_base_url": real_sandbox.store_url, "disable_oauth": True}
    location = {"gcs": {"bucket": name, "key": "top", "serviceAccountKeySecret": secret("key")}}
    check_bucket(location, secrets_of(key=json.dumps(key)), tmp_path)
