"""Finds where the API server keeps a type of object, from a manifest's kind or from kubectl's word."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote as escape

import msgspec

from tally_executor.agents.orders import AgentError
from tally_executor.agents.resource.api import Api, ApiError
from tally_schema.problems import quote


class Type(msgspec.Struct, frozen=True, rename="camel"):
    name: str
    kind: str
    namespaced: bool
    singular_name: str = ""
    short_names: tuple[str, ...] = ()
    api_version: str = ""

    def collection(self, namespace: str) -> str:
        scope = f"/namespaces/{segment(namespace)}" if self.namespaced else ""
        return f"{_root(self.api_version)}{scope}/{self.name}"


class Discovery:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._types: dict[str, list[Type]] = {}

    def of_kind(self, api_version: str, kind: str) -> Type:
        for each in self._types_in(api_version):
            if each.kind == kind:
                return each
        raise AgentError(
            f"no matches for kind {quote(kind)} in version {quote(api_version)}: is its CRD installed?"
        )

    def named(self, word: str) -> Type:
        """Takes a plural, a singular, a kind or a short name, then perhaps `.GROUP` or `.VERSION.GROUP`."""
        name, _, where = word.lower().partition(".")
        for api_version in self._versions():
            group, _, version = api_version.rpartition("/")
            if where in ("", group, group.partition(".")[0], f"{version}.{group}"):
                for each in self._reachable_types_in(api_version):
                    if name in (each.name, each.singular_name, each.kind.lower(), *each.short_names):
                        return each
        raise AgentError(f"the server doesn't have a resource type {quote(word)}")

    def _versions(self) -> Iterator[str]:
        """In the server's order of preference."""
        yield "v1"
        for group in self._api.request("GET", "/apis")["groups"]:
            yield from (version["groupVersion"] for version in group["versions"])

    def _reachable_types_in(self, api_version: str) -> list[Type]:
        with suppress(ApiError):  # One extension server that is down should not hide the others' types.
            return self._types_in(api_version)
        return []

    def _types_in(self, api_version: str) -> list[Type]:
        if api_version not in self._types:
            listed = (self._api.find(_root(api_version)) or {}).get("resources") or ()
            self._types[api_version] = [
                msgspec.convert(each | {"apiVersion": api_version}, Type)
                for each in listed
                if "/" not in each["name"]
            ]
        return self._types[api_version]


def segment(name: str) -> str:
    """A name as one part of a path. Without one, a request would be about the whole collection."""
    if name in ("", ".", "..") or "/" in name:
        raise AgentError(f"{quote(name)} cannot be the name of an object or a namespace")
    return escape(name, safe="")


def _root(api_version: str) -> str:
    parts = "/".join(map(segment, api_version.split("/", 1)))
    return f"/apis/{parts}" if "/" in api_version else f"/api/{parts}"
