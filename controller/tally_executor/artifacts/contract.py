"""What the controller and the executor agree on. It does no I/O, so that the engine can import it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

FOLDER = "/var/run/tallyflow"
SECRETS_FOLDER = "/var/run/tallyflow-secrets"
REPORT_MARK = "tallyflow-report/1 "

Location = Mapping[str, Any]
"""Argo's spelling, such as `{"s3": {"bucket": ..., "key": ...}}`. A whole artifact will do."""
Secrets = Callable[[str, str], str]
"""Gives the value of a Secret's key."""

KEY_FIELDS = {"s3": "key", "gcs": "key", "azure": "blob", "http": "url", "artifactory": "url"}
KINDS = (*KEY_FIELDS, "git", "raw")

_UNSUPPORTED = {
    ("hdfs",): "use S3, GCS, Azure or HTTP",
    ("oss",): "use its S3-compatible endpoint",
    ("plugin",): "use S3, GCS, Azure or HTTP",
    ("git", "sshPrivateKeySecret"): "use an https URL with usernameSecret and passwordSecret",
    ("s3", "roleARN"): "give the role to the workflow's service account",
    ("s3", "encryptionOptions", "kmsEncryptionContext"): "leave it out",
    ("s3", "encryptionOptions", "serverSideCustomerKeySecret"): "use kmsKeyId, or the bucket's own key",
    ("s3", "createBucketIfNotPresent", "objectLocking"): "create the bucket beforehand",
}


class TransferError(Exception):
    """An artifact could not be moved. The text names the cause, and holds no credential."""


class NotFoundError(TransferError):
    """There is nothing at that key or path."""


class Moved(NamedTuple):
    size: int
    digest: str
    """SHA-256 in hex, of the object as stored. For a folder, of its files' lines in `sha256sum` form."""


def kind_of(location: Location) -> str:
    for kind in KINDS:
        if location.get(kind) is not None:
            return kind
    raise TransferError("it names no store")


def unsupported(location: Location) -> Iterator[tuple[str, str]]:
    """The path of each field that the executor cannot honour, and what to do instead."""
    for path, advice in _UNSUPPORTED.items():
        value: Any = location
        for field in path:
            value = value.get(field) if isinstance(value, Mapping) else None
        if value:
            yield ".".join(path), advice


def secret_references(location: Location) -> Iterator[tuple[str, str]]:
    """The name and key of each Secret value that a location needs."""
    for field, value in location.items():
        if not isinstance(value, Mapping):
            continue
        if not field.endswith("Secret"):
            yield from secret_references(value)
        elif value.get("name") and value.get("key"):
            yield value["name"], value["key"]


def beneath(location: Location, name: str) -> dict[str, Any]:
    """The location of a file in the folder at `location`."""
    kind = kind_of(location)
    field, fields = KEY_FIELDS[kind], location[kind]
    return {kind: {**fields, field: f"{fields.get(field, '').rstrip('/')}/{name}"}}
