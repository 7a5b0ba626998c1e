"""Checks where an artifact is kept, how it is packed, and when it is removed."""

from typing import Any

from tally_controller.engine.validate import features, policies
from tally_controller.engine.validate.findings import Site
from tally_controller.engine.validate.stores import ADDRESSES
from tally_controller.lang.tags import has_tags
from tally_executor.artifacts.contract import KEY_FIELDS
from tally_schema.manifest.argo_fields import STORES

_GC_STRATEGIES = ("OnWorkflowCompletion", "OnWorkflowDeletion", "Never")
_COMPRESSION_LEVELS = range(-2, 10)


def check_location(location: dict[str, Any], at: Site, *, written: bool = False) -> None:
    """For an artifact or an `archiveLocation`."""
    features.check_stores(location, at)
    stores = [store for store in location if store in STORES]
    if len(stores) > 1:
        at(stores[1]).fail(f"cannot be used together with {stores[0]}; an artifact has one location")
    for store in (each for each in stores if each in ADDRESSES):
        if written and store not in KEY_FIELDS:
            at(store).fail(f"nothing can be saved to {store}; it is for inputs")
        elif store == "git" and not location[store].get("repo"):
            at(store, "repo").refuse("is required")
        elif store == "git" and not _is_web_address(location[store]["repo"]):
            at(store, "repo").fail("must be an http or https URL; git over ssh is not supported")
        elif store == "http" and not location[store].get("url"):
            at(store, "url").fail("is required")
        _check_secrets(location[store], at(store))


def check_archive(archive: dict[str, Any], at: Site) -> None:
    if len(ways := list(archive)) > 1:
        at(ways[1]).fail(f"cannot be used together with {ways[0]}; keep one")
    if archive.get("tar", {}).get("compressionLevel", 0) not in _COMPRESSION_LEVELS:
        at("tar", "compressionLevel").fail("must be from 0 (none) to 9 (the best), or -1 for the default")


def check_artifact_gc(policy: dict[str, Any], at: Site) -> None:
    policies.check_choice(policy.get("strategy", ""), _GC_STRATEGIES, at("strategy"))
    policies.check_labels(policy.get("podMetadata", {}).get("labels", {}), at("podMetadata", "labels"))
    policies.check_patch(policy.get("podSpecPatch", ""), at("podSpecPatch"))


def _is_web_address(text: str) -> bool:
    return has_tags(text) or text.lower().startswith(("http://", "https://"))


def _check_secrets(fields: dict[str, Any], at: Site) -> None:
    """Go clients write an unset reference with both parts empty, so only half of one is a fault."""
    for name, value in fields.items():
        if not isinstance(value, dict):
            continue
        if not name.endswith("Secret"):
            _check_secrets(value, at(name))
        elif bool(value.get("name")) != bool(value.get("key")):
            at(name, "key" if value.get("name") else "name").fail("is required")
