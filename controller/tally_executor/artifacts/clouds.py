"""From Argo's description of an S3, GCS or Azure location to an obstore client."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from obstore.store import AzureStore, GCSStore, S3Store

from tally_executor.artifacts.contract import TransferError
from tally_executor.artifacts.secrets import Credentials

Fields = Mapping[str, Any]
Client = S3Store | GCSStore | AzureStore

# `timeout` covers a whole body, so it is silence that ends a transfer.
_PATIENCE = {"connect_timeout": "10s", "read_timeout": "120s", "timeout": "24h"}
_RETRIES: Any = {
    "max_retries": 5,
    "retry_timeout": timedelta(seconds=60),
    "backoff": {"init_backoff": timedelta(seconds=0.5), "max_backoff": timedelta(seconds=8), "base": 3},
}
_AWS = "s3.amazonaws.com"
_AWS_REGIONAL = re.compile(
    r"[.-]([a-z]{2}(?:-[a-z]+)+-[0-9]+)\.(?:vpce\.)?amazonaws\.com(?:\.cn)?(?::[0-9]+)?$"
)


def s3(fields: Fields, credentials: Credentials, ambient: bool) -> S3Store:
    config: dict[str, Any] = {"disable_bulk_delete": True}  # Several S3-compatible servers lack it.
    if access_key := credentials.get(fields, "accessKeySecret"):
        config |= {
            "access_key_id": access_key,
            "secret_access_key": credentials.get(fields, "secretKeySecret"),
        }
        if token := credentials.get(fields, "sessionTokenSecret"):
            config["session_token"] = token
    else:
        _require(ambient, "accessKeySecret")
    bucket, host = fields.get("bucket", ""), fields.get("endpoint") or _AWS
    if "://" in host:
        raise TransferError("its endpoint must be a host and port, with `insecure: true` for plain HTTP")
    scheme = "http" if fields.get("insecure") else "https"
    region = fields.get("region") or (_aws_region(bucket) if host == _AWS else _region_in(host))
    if host == _AWS:
        host = f"s3.{region}.amazonaws.com"
    if fields.get("addressingStyle") == "virtual-hosted":
        config["virtual_hosted_style_request"] = True
        host = f"{bucket}.{host}"
    config |= {"region": region, "endpoint": f"{scheme}://{host}", **_encryption(fields)}
    options: Any = _PATIENCE | {"allow_http": scheme == "http"}
    if authority := credentials.get(fields, "caSecret"):
        options["root_certificate"] = authority
    return S3Store(bucket, client_options=options, retry_config=_RETRIES, **config)


def _region_in(host: str) -> str:
    named = _AWS_REGIONAL.search(host.lower())
    return named[1] if named else "us-east-1"


def _aws_region(bucket: str) -> str:
    """AWS tells anyone where a bucket is, even as it refuses them."""
    from tally_executor.artifacts.web import pool_for

    url = f"https://{_AWS}/{bucket}"
    answer = pool_for(url).request("HEAD", url, redirect=False)
    return answer.headers.get("x-amz-bucket-region", "us-east-1")


def _encryption(fields: Fields) -> dict[str, str]:
    options = fields.get("encryptionOptions") or {}
    if not options.get("enableEncryption"):
        return {}
    if options.get("kmsKeyId"):
        return {"server_side_encryption": "aws:kms", "sse_kms_key_id": options["kmsKeyId"]}
    return {"server_side_encryption": "AES256"}


def gcs(fields: Fields, credentials: Credentials, ambient: bool) -> GCSStore:
    config: dict[str, Any] = {}
    options: Any = dict(_PATIENCE)
    if key := credentials.get(fields, "serviceAccountKeySecret"):
        try:
            emulator = json.loads(key).get("gcs_base_url", "")
        except (ValueError, AttributeError):
            raise TransferError("its serviceAccountKeySecret does not hold a JSON key") from None
        config["service_account_key"] = key
        options["allow_http"] = emulator.startswith("http://")
    else:
        _require(ambient, "serviceAccountKeySecret")
    return GCSStore(fields.get("bucket", ""), client_options=options, retry_config=_RETRIES, **config)


def azure(fields: Fields, credentials: Credentials, ambient: bool) -> AzureStore:
    endpoint = fields.get("endpoint", "").rstrip("/")
    parts = urlsplit(endpoint)
    # An emulator has the account in its path, and Azure in its host.
    account = parts.path.strip("/") or (parts.hostname or "").partition(".")[0]
    config: dict[str, Any] = {"endpoint": endpoint, "account_name": account}
    if fields.get("useSDKCreds"):
        _require(ambient, "accountKeySecret")
    elif key := credentials.get(fields, "accountKeySecret"):
        config["sas_key" if "sig=" in key and "&" in key else "account_key"] = key
    else:
        raise TransferError("it needs an accountKeySecret, or useSDKCreds")
    options: Any = _PATIENCE | {"allow_http": parts.scheme == "http"}
    return AzureStore(fields.get("container", ""), client_options=options, retry_config=_RETRIES, **config)


def _require(ambient: bool, field: str) -> None:
    if not ambient:
        raise TransferError(f"it has no {field}, and only a workflow's own pod may use a cloud identity")


CLIENTS: dict[str, Callable[[Fields, Credentials, bool], Client]] = {"s3": s3, "gcs": gcs, "azure": azure}
