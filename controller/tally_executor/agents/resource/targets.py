"""Which objects a step is about: those of its manifest, or those that its flags name."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from tally_executor.agents.orders import AgentError, ResourceOrder
from tally_executor.agents.resource.api import Api
from tally_executor.agents.resource.discovery import Discovery, Type, segment
from tally_executor.agents.resource.flags import Flags
from tally_schema.problems import quote
from tally_schema.reading import read_bytes, read_value
from tally_schema.reading.documents import MAX_BYTES

_PAGE = "500"


class Target(Struct, frozen=True):
    type: Type
    namespace: str
    name: str
    body: Any = None

    @property
    def collection(self) -> str:
        return self.type.collection(self.namespace)

    @property
    def path(self) -> str:
        return f"{self.collection}/{segment(self.name)}"

    def __str__(self) -> str:
        return f"{self.type.kind.lower()}/{self.name}"


class Targets:
    def __init__(self, api: Api, order: ResourceOrder, flags: Flags) -> None:
        self._api, self._order, self._flags = api, order, flags
        self._discovery = Discovery(api)
        self._namespace = flags["--namespace"] or order.namespace

    def find(self) -> list[Target]:
        """All of them, before any is touched, so that a mistake in the last leaves nothing half done."""
        action, manifest, words = self._order.action, self._manifest(), self._flags.words
        if not manifest.strip():
            if action not in ("get", "delete") or not words:
                raise AgentError(f"there is nothing to {action}: the manifest is empty")
            return list(self._named())
        if action == "patch" and words:
            patch = self._owned(read_value(manifest.decode(errors="replace")), self._namespace)
            return list(self._named(patch))
        if words or self._flags.selects:
            raise AgentError(f"give {action} a manifest, or name its objects in resource.flags, but not both")
        if action == "patch" and self._order.merge_strategy == "json":
            raise AgentError("a JSON patch needs the object's type and name in resource.flags")
        return [self._described(each.body) for each in read_bytes(manifest, "resource.manifest")]

    def _manifest(self) -> bytes:
        if not self._order.manifest_file:
            return self._order.manifest.encode()
        try:
            with Path(self._order.manifest_file).open("rb") as file:
                return file.read(MAX_BYTES + 1)
        except OSError as error:
            raise AgentError(
                f"cannot read manifestFrom's artifact at {error.filename}: {error.strerror}"
            ) from None

    def _described(self, body: dict[str, Any]) -> Target:
        metadata = body.get("metadata") or {}
        if not isinstance(metadata, dict):
            raise AgentError("the manifest's metadata must be a map")
        found = self._discovery.of_kind(_text(body, "apiVersion"), _text(body, "kind"))
        namespace = _text(metadata, "namespace", self._namespace)
        if self._flags["--namespace"] not in ("", namespace):
            raise AgentError(f"the manifest's namespace is {quote(namespace)}, and --namespace names another")
        name = _text(metadata, "name", "" if self._order.action == "create" else None)
        return Target(found, namespace, name, self._owned(body, namespace if found.namespaced else None))

    def _owned(self, body: Any, namespace: str | None) -> Any:
        if self._order.owner is None or self._order.action in ("get", "delete"):
            return body
        if namespace not in (None, self._order.namespace):
            raise AgentError(
                "setOwnerReference: Kubernetes deletes an object whose owner is in another namespace"
            )
        try:
            metadata = body.get("metadata") or {}
            owners = [*(metadata.get("ownerReferences") or ()), self._order.owner]
        except (AttributeError, TypeError):
            raise AgentError("setOwnerReference needs a manifest that is an object") from None
        return body | {"metadata": metadata | {"ownerReferences": owners}}

    def _named(self, body: Any = None) -> Iterator[Target]:
        first, *names = words = self._flags.words
        if self._flags.selects and (names or "/" in first):
            raise AgentError("resource.flags may name objects or select them, but not both")
        if "/" in first:
            for word in words:
                kind, _, name = word.partition("/")
                yield self._one(self._discovery.named(kind), name, body)
            return
        if not (names or self._flags.selects or self._order.action == "get"):
            raise AgentError(f"resource.flags names the type {quote(first)}, but no object and no selector")
        for found in map(self._discovery.named, first.split(",")):
            yield from (self._one(found, name, body) for name in names or self._selected(found))

    def _one(self, found: Type, name: str, body: Any) -> Target:
        segment(name)
        return Target(found, self._namespace, name, body)

    def _selected(self, found: Type) -> Iterator[str]:
        query = {
            "labelSelector": self._flags["--selector"],
            "fieldSelector": self._flags["--field-selector"],
            "limit": _PAGE,
        }
        while True:
            page = self._api.request("GET", found.collection(self._namespace), query)
            yield from (each["metadata"]["name"] for each in page["items"] or ())
            if not (rest := page["metadata"].get("continue")):
                return
            query["continue"] = rest


def _text(holder: dict[str, Any], field: str, default: str | None = None) -> str:
    value = default if holder.get(field) in (None, "") else holder[field]
    if not isinstance(value, str):
        raise AgentError(
            f"the manifest's {field} " + ("is missing" if value is None else "must be text: quote it")
        )
    return value
