"""Laying one document over another: pod patches, joined workflow specs and template defaults.

No function here changes its arguments, though a result may share the parts that did not change.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from tally_schema.errors import BadInput
from tally_schema.manifest import TEMPLATE_KINDS, Template
from tally_schema.manifest.argo_fields import STORES
from tally_schema.problems import quote

Document = dict[str, Any]

# Lists whose items are matched by a key. Every other list is replaced whole.
_CONTAINER_KEYS = {
    "env": "name",
    "ports": "containerPort",
    "volumeDevices": "devicePath",
    "volumeMounts": "mountPath",
}
_SHARED_KEYS = _CONTAINER_KEYS | {
    "hostAliases": "ip",
    "imagePullSecrets": "name",
    "initContainers": "name",
    "volumes": "name",
}
_POD_KEYS = _SHARED_KEYS | {
    "containers": "name",
    "ephemeralContainers": "name",
    "resourceClaims": "name",
    "schedulingGates": "name",
    "topologySpreadConstraints": "topologyKey",
}
_MANIFEST_KEYS = _SHARED_KEYS | {
    "artifacts": "name",
    "parameters": "name",
    "sidecars": "name",
    "tasks": "name",
    "templates": "name",
    "tolerations": "key",
}

# In a manifest an empty string means "not set", except in these maps and these fields.
_TEXT_MAPS = frozenset({"annotations", "labels", "matchLabels", "nodeSelector"})
_MAY_BE_EMPTY = frozenset({"default", "value"})

_PARAMETER_SOURCES = ("value", "default", "valueFrom")

_ORDER = "$setElementOrder/"
_REMOVE = "$deleteFromPrimitiveList/"


class MergeError(BadInput):
    """A patch that cannot be applied."""


def strategic_merge(base: Document, patch: Document) -> Document:
    """Applies a Kubernetes strategic merge patch to a pod spec, or to one container."""
    directive = patch.get("$patch", "merge")
    if directive == "delete":
        return {}
    if directive not in ("merge", "replace"):
        raise MergeError(f"$patch is {quote(directive)}, but must be merge, replace or delete")
    merged = {} if directive == "replace" else dict(base)
    if "$retainKeys" in patch:
        kept = _directive_list(patch, "$retainKeys")
        merged = {field: value for field, value in merged.items() if field in kept}
    for field, value in patch.items():
        if not field.startswith("$"):
            _patch_field(merged, field, value)
    for field in patch:
        if field.startswith((_ORDER, _REMOVE)):
            _rearrange(merged, field, _directive_list(patch, field))
        elif field.startswith("$") and field not in ("$patch", "$retainKeys"):
            raise MergeError(f"{quote(field)} is not a patch directive")
    return merged


def _patch_field(merged: Document, field: str, value: Any) -> None:
    old = merged.get(field)
    if value is None or (isinstance(value, dict) and value.get("$patch") == "delete"):
        merged.pop(field, None)
    elif isinstance(value, dict):
        merged[field] = strategic_merge(old if isinstance(old, dict) else {}, value)
    elif isinstance(value, list) and field in _POD_KEYS:
        merged[field] = _patch_list(old if isinstance(old, list) else [], value, field)
    else:
        merged[field] = value


def _patch_list(base: list[Document], patch: list[Any], field: str) -> list[Document]:
    key = _POD_KEYS[field]
    if {"$patch": "replace"} in patch:
        base, patch = [], [item for item in patch if item != {"$patch": "replace"}]
    changes = []
    for item in patch:
        if not isinstance(item, dict) or not isinstance(item.get(key), str | int):
            raise MergeError(f"each item of {field} needs a {key}, but {quote(item)} has none")
        if item.get("$patch") == "delete":
            base = [old for old in base if old.get(key) != item[key]]
        else:
            changes.append(item)
    places = _places(base, key)
    patched: dict[object, Document] = {}
    for item in changes:
        old = base[places[item[key]]] if item[key] in places else {}
        patched[item[key]] = strategic_merge(patched.get(item[key], old), item)
    return _interleave(base, [(places.get(name), item) for name, item in patched.items()])


def _directive_list(patch: Document, directive: str) -> list[Any]:
    items = patch[directive]
    if not isinstance(items, list):
        raise MergeError(f"{directive} must be a list")
    return items


def _rearrange(merged: Document, directive: str, named: list[Any]) -> None:
    field = directive.partition("/")[2]
    items = merged.get(field)
    if not isinstance(items, list):
        return
    if directive.startswith(_REMOVE):
        merged[field] = [item for item in items if item not in named]
        return
    key = _POD_KEYS.get(field)

    def identity(item: Any) -> Any:
        return item.get(key) if key and isinstance(item, dict) else item

    order = [identity(item) for item in named]
    listed = [(place, item) for place, item in enumerate(items) if identity(item) in order]
    merged[field] = _interleave(items, sorted(listed, key=lambda pair: order.index(identity(pair[1]))))


def _places(items: list[Document], key: str) -> dict[object, int]:
    return {item.get(key): place for place, item in enumerate(items)}


def _interleave(base: list[Any], changed: list[tuple[int | None, Any]] | list[tuple[int, Any]]) -> list[Any]:
    """Orders a merged list as Kubernetes does, which matters for variables and init containers.

    `changed` holds the patch's items, each with its place in `base` if it has one. They keep their order, and
    an untouched item goes before one of them only if it did so in `base`. So new items tend to come first.
    """
    taken = {place for place, _ in changed}
    untouched = [place for place in reversed(range(len(base))) if place not in taken]
    ordered = []
    for place, item in changed:
        while untouched and place is not None and untouched[-1] < place:
            ordered.append(base[untouched.pop()])
        ordered.append(item)
    return ordered + [base[place] for place in reversed(untouched)]


def overlay(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> Document:
    """Merges two pieces of a manifest. Unlike in a patch, a null or empty field leaves the lower one be."""
    merged = dict(lower)
    for field, value in upper.items():
        old = merged.get(field)
        if old is None:
            merged[field] = value
        elif isinstance(value, dict) and isinstance(old, dict):
            # A hook is taken whole: half of one and half of another would call two templates.
            whole = field in _TEXT_MAPS or field == "hooks"
            merged[field] = old | value if whole else overlay(old, value)
        elif field in _MANIFEST_KEYS and _is_keyed(old, field) and _is_keyed(value, field):
            merged[field] = _overlay_list(old, value, _MANIFEST_KEYS[field])
        elif value not in (None, "", []) or (value == "" and field in _MAY_BE_EMPTY):
            merged[field] = value
    return merged


def _is_keyed(items: object, field: str) -> bool:
    key = _MANIFEST_KEYS[field]
    return isinstance(items, list) and all(
        isinstance(item, dict) and isinstance(item.get(key), str | int | None) for item in items
    )


def _overlay_list(lower: list[Document], upper: list[Document], key: str) -> list[Document]:
    places = _places(lower, key)
    changed: list[tuple[int | None, Any]] = []
    for item in upper:
        place = places.pop(item.get(key), None)
        changed.append((place, item if place is None else overlay(lower[place], item)))
    return _interleave(lower, changed)


def merge_specs(*raw_specs: Document) -> Document:
    """Joins workflow specs, lowest priority first: the defaults, a referenced template's, one's own."""
    merged: Document = {}
    for spec in raw_specs:
        merged = overlay(_without_outranked_arguments(merged, spec), spec)
    # Only the workflow itself can be resumed, so it alone says whether it is suspended.
    if raw_specs and raw_specs[-1].get("suspend") is None:
        merged.pop("suspend", None)
    return merged


def _without_outranked_arguments(lower: Document, upper: Document) -> Document:
    """An argument has one source. Where `upper` gives it one, only the name's place in `lower` is kept."""
    given = {
        parameter.get("name")
        for parameter in _arguments(upper, "parameters")
        if any(parameter.get(source) is not None for source in _PARAMETER_SOURCES)
    }
    artifacts = {artifact.get("name"): artifact for artifact in _arguments(upper, "artifacts")}
    kept: Document = {}
    if given and (old := _arguments(lower, "parameters")):
        kept["parameters"] = [{"name": p.get("name")} if p.get("name") in given else p for p in old]
    if artifacts and (old := _arguments(lower, "artifacts")):
        kept["artifacts"] = [
            _shared_store(a, artifacts[a.get("name")]) if a.get("name") in artifacts else a for a in old
        ]
    return lower | {"arguments": lower["arguments"] | kept} if kept else lower


def _shared_store(lower: Document, upper: Document) -> Document:
    """An artifact may inherit a bucket or an endpoint, but only from one in the same kind of store."""
    stores = {store: lower[store] for store in STORES if store in lower and store in upper}
    return {"name": lower.get("name"), **stores}


def _arguments(spec: Document, field: str) -> list[Document]:
    # Specs are joined before they are checked, so a wrong shape is passed on for the checker to name.
    arguments = spec.get("arguments")
    items = arguments.get(field) if isinstance(arguments, dict) else None
    return items if items and _is_keyed(items, field) else []


def with_defaults(template: Template, defaults: Template | None) -> Template:
    """Fills in `templateDefaults`. Their `container` or `script` reaches only templates of that kind."""
    if defaults is None:
        return template
    lower = {
        field: value
        for field, value in msgspec.to_builtins(defaults).items()
        if field not in TEMPLATE_KINDS or field == template.kind
    }
    return msgspec.convert(overlay(lower, msgspec.to_builtins(template)), Template)
