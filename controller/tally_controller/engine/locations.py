"""Artifact locations as Argo spells them: a store's name over its fields, one of which is the key."""

import posixpath
from typing import Any

from tally_executor.artifacts.contract import KEY_FIELDS, KINDS
from tally_schema.errors import TallyError

Location = dict[str, Any]

DEFAULT_KEY_FORMAT = "{{workflow.name}}/{{pod.name}}"

_ADDRESS_FIELDS = {"s3": ("endpoint", "bucket"), "gcs": ("bucket",), "azure": ("endpoint", "container")}


def store_of(location: Location) -> str:
    return next((store for store in KINDS if location.get(store) is not None), "")


def location_in(artifact: dict[str, Any]) -> Location:
    """The part of a manifest's artifact that travels with it. Empty if it names no store."""
    store = store_of(artifact)
    return {field: artifact[field] for field in (store, "archive") if field in artifact} if store else {}


def key_of(location: Location) -> str:
    store = store_of(location)
    return str(location[store].get(KEY_FIELDS[store], "")) if store in KEY_FIELDS else ""


def key_only(location: Location) -> bool:
    store = store_of(location)
    return not all(location[store].get(field) for field in _ADDRESS_FIELDS.get(store, ()))


def with_key(location: Location, key: str) -> Location:
    store = store_of(location)
    if store not in KEY_FIELDS:
        raise TallyError(f"a {store} artifact has no key, so nothing can be inside it")
    return location | {store: location[store] | {KEY_FIELDS[store]: key}}


def inside(location: Location, path: str) -> Location:
    key = key_of(location).rstrip("/")
    if "://" in key:
        return with_key(location, f"{key}/{path.lstrip('/')}")
    return with_key(location, posixpath.normpath(f"{key}/{path}".lstrip("/")))


def moved_into(base: Location, location: Location) -> Location:
    """A key-only location, in the store of `base`."""
    store, own = store_of(base), store_of(location)
    rest = {field: value for field, value in location.items() if field != own}
    if store not in _ADDRESS_FIELDS:
        raise TallyError(f"the key {key_of(location)!r} needs a repository with a bucket, and it is {store}")
    fields = base[store] | (location[own] if own == store else {})
    return with_key(rest | {store: fields}, key_of(location))


def folder_in(repository: dict[str, Any]) -> Location:
    """Where a repository puts a pod's files, with the tags of its key format still to be filled in."""
    store = store_of(repository)
    if not store:
        return {}
    fields = dict(repository[store])
    layout = fields.pop("keyFormat", "") or fields.pop("blobNameFormat", "")
    prefix, root = fields.pop("keyPrefix", ""), fields.pop("repoURL", "")
    key = layout or posixpath.join(prefix, DEFAULT_KEY_FORMAT)
    return with_key({store: fields}, f"{root.rstrip('/')}/{key}" if root else key)
