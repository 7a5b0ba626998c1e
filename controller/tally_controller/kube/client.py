"""The API server over HTTP. kubernetes-asyncio supplies configuration, credentials and the transport.

Its generated methods are not used: they overwrite `Accept`, hide errors when asked for raw bodies, and take a
hundred times as long to decode a pod as msgspec does.
"""

import copy
import logging
import os
import random
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Generic, Self
from urllib.parse import quote
from urllib.request import getproxies

import aiohttp
import msgspec
import yaml

from tally_controller.engine.observed import Heading
from tally_controller.kube.api import (
    PODS,
    Change,
    H,
    Listing,
    Refused,
    Resource,
    Selection,
    T,
    Unanswered,
    is_name,
)
from tally_controller.kube.library import Configuration, RESTClientObject, config
from tally_controller.telemetry.requests import Request
from tally_schema.errors import BadInput

_JSON = "application/json"
_METADATA = f"{_JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_METADATA_LIST = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_IN_CLUSTER_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_PAGE = 2000
_PATIENCE = 5.0
"""Seconds that we wait beyond the time that the API server was given."""


class _Status(msgspec.Struct):
    code: int = 0
    reason: str = ""
    message: str = ""


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    following: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct, Generic[H]):
    metadata: _ListMetadata
    items: list[H] | None = None


class _Line(msgspec.Struct):
    type: str
    object: msgspec.Raw


class Client:
    def __init__(
        self, configuration: Configuration, namespace: str, request_seconds: float, watch_seconds: float
    ) -> None:
        configuration.connection_pool_maxsize = 0  # no shared limit, or one slow namespace could use it all
        # With this on, aiohttp reads ~/.netrc and the environment in a thread, twice for each request.
        configuration.trust_env = bool(getproxies().keys() & {"http", "https"})
        self._configuration = configuration
        self._transport = RESTClientObject(configuration)
        self._request_seconds = request_seconds
        self._watch_seconds = watch_seconds
        self._token = ""
        self.namespace = namespace
        """That of the context, or of the pod in which this runs."""

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        *,
        kubeconfig: str | None = None,
        context: str | None = None,
        request_seconds: float = 60,
        watch_seconds: float = 30,
        anonymous: bool = False,
    ) -> AsyncIterator[Self]:
        """An `anonymous` client keeps the cluster's address and authority, and none of the credentials."""
        configuration, namespace = await _configure(kubeconfig or os.environ.get("KUBECONFIG"), context)
        if anonymous:
            configuration.cert_file = configuration.key_file = configuration.refresh_api_key_hook = None
            configuration.api_key = {}
        client = cls(configuration, namespace, request_seconds, watch_seconds)
        # The loader copies certificates and keys into files that a kill would leave. TLS has read them now.
        config.kube_config._cleanup_temp_files()
        try:
            yield client
        finally:
            await client._transport.close()

    def presenting(self, token: str) -> Self:
        """A client with this token's rights alone, on the same connections."""
        assert not self._configuration.cert_file, "the API server would go by the certificate"
        client = copy.copy(self)
        client._token = f"Bearer {token}"
        return client

    async def authorization(self) -> str:
        """The header that carries its token, or nothing if it has none."""
        return self._token or await self._configuration.get_api_key_with_prefix("BearerToken") or ""

    async def get(self, resource: Resource, namespace: str, name: str, kind: type[T]) -> T | None:
        if not is_name(name):
            return None
        return await self._unless_missing("GET", resource.path(namespace, quote(name, safe="")), kind)

    async def create(self, resource: Resource, namespace: str, body: object, kind: type[T]) -> T:
        return await self.request(
            "POST", resource.path(namespace), kind, body, query={"fieldValidation": "Strict"}
        )

    async def patch(
        self, resource: Resource, namespace: str, name: str, patch: object, kind: type[T]
    ) -> T | None:
        style = "json" if isinstance(patch, list) else "strategic-merge" if resource == PODS else "merge"
        return await self._unless_missing(
            "PATCH", resource.path(namespace, name), kind, patch, f"application/{style}-patch+json"
        )

    async def delete(self, resource: Resource, namespace: str, name: str, uid: str) -> None:
        options = {"preconditions": {"uid": uid}, "propagationPolicy": "Background"}
        try:
            await self.request("DELETE", resource.path(namespace, name), msgspec.Raw, options)
        except Refused as refused:
            if refused.status not in (404, 409):
                raise

    async def list(self, selection: Selection, kind: type[H], not_older_than: str = "") -> Listing[H]:
        """With a position, the watch cache answers. Without, etcd does, and reads every object to do so."""
        query = {"labelSelector": selection.labels}
        if not_older_than:
            try:
                return await self._pages(
                    selection,
                    kind,
                    query | {"resourceVersion": not_older_than, "resourceVersionMatch": "NotOlderThan"},
                )
            except Refused as refused:
                if refused.status != 504:  # the position is in the future, as after a restore of etcd
                    raise
        return await self._pages(selection, kind, query | {"limit": str(_PAGE)})

    async def watch(
        self, selection: Selection, kind: type[H], position: str
    ) -> AsyncGenerator[Change[H], None]:
        # A bookmark comes just before the end, so a short watch keeps the cursor fresh on a quiet resource.
        seconds = max(1, round(self._watch_seconds * random.uniform(1, 1.2)))
        query = {
            "watch": "true",
            "labelSelector": selection.labels,
            "resourceVersion": position,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        path = selection.resource.path(selection.namespace)
        timeout = aiohttp.ClientTimeout(total=seconds + _PATIENCE)
        async with self._exchange("GET", path, query, _accept(kind), timeout) as response:
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(None, lines):
                    event = msgspec.json.decode(line, type=_Line)
                    if event.type == "ERROR":
                        status = msgspec.json.decode(event.object, type=_Status)
                        raise Refused(status.code, status.message, reason=status.reason)
                    yield Change(event.type, msgspec.json.decode(event.object, type=kind))

    def log(
        self, namespace: str, pod: str, container: str, *, follow: bool = False, tail: int | None = None
    ) -> AsyncGenerator[bytes, None]:
        query = {"container": container, "follow": "true" if follow else ""}
        query["tailLines"] = "" if tail is None else str(tail)
        return self.stream(f"{PODS.path(namespace, pod)}/log", query, endless=follow)

    async def stream(
        self, path: str, query: Mapping[str, str], *, endless: bool
    ) -> AsyncGenerator[bytes, None]:
        timeout = aiohttp.ClientTimeout(
            total=None if endless else self._request_seconds, sock_connect=_PATIENCE
        )
        async with self._exchange("GET", path, query, "*/*", timeout) as response:
            async for chunk in response.content.iter_any():
                yield chunk

    async def request(
        self,
        method: str,
        path: str,
        kind: type[T],
        body: object = None,
        content_type: str = _JSON,
        *,
        query: Mapping[str, str] | None = None,
        accept: str = "",
    ) -> T:
        # The server gives up when we do, which bounds how late a request can land.
        query = {**(query or {}), "timeout": f"{self._request_seconds:g}s"}
        timeout = aiohttp.ClientTimeout(total=self._request_seconds + _PATIENCE, sock_connect=_PATIENCE)
        async with self._exchange(
            method, path, query, accept or _accept(kind), timeout, body, content_type
        ) as response:
            return msgspec.json.decode(await response.read(), type=kind)

    async def _unless_missing(
        self, method: str, path: str, kind: type[T], body: object = None, content_type: str = _JSON
    ) -> T | None:
        try:
            return await self.request(method, path, kind, body, content_type)
        except Refused as refused:
            if refused.status == 404:
                return None
            raise

    async def _pages(self, selection: Selection, kind: type[H], query: dict[str, str]) -> Listing[H]:
        path, accept = (
            selection.resource.path(selection.namespace),
            _METADATA_LIST if kind is Heading else _JSON,
        )
        page_of: Any = _Page
        items: list[H] = []
        while True:
            page = await self.request("GET", path, page_of[kind], query=query, accept=accept)
            items += page.items or ()
            if not page.metadata.following:
                return Listing(items, page.metadata.resource_version)
            query = query | {"continue": page.metadata.following}

    @asynccontextmanager
    async def _exchange(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        accept: str,
        timeout: aiohttp.ClientTimeout,
        body: object = None,
        content_type: str = _JSON,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = {"Accept": accept, "Content-Type": content_type, "User-Agent": "tallyflow"}
        if token := await self.authorization():
            headers["Authorization"] = token
        transport, host = self._transport, self._configuration.host
        measured = Request(method, path, query)
        try:
            async with transport.pool_manager.request(
                method,
                f"{host}{path}",
                params={name: value for name, value in query.items() if value},
                data=None if body is None else msgspec.json.encode(body),
                headers=headers,
                timeout=timeout,
                proxy=transport.proxy,
                proxy_headers=transport.proxy_headers,
                server_hostname=transport.server_hostname,
                allow_redirects=False,
            ) as response:
                measured.ended(response.status)
                if response.status >= 300:
                    refused = await _refusal(response)
                    if refused.denied and await self._is_starting():
                        refused = Refused(503, f"the API server is not ready, and says: {refused}")
                    raise refused
                yield response
        except (aiohttp.ClientError, OSError, msgspec.DecodeError) as error:
            measured.ended(None)
            cause = str(error) or type(error).__name__
            raise Unanswered(f"The Kubernetes API server at {host} did not answer: {cause}") from error

    async def _is_starting(self) -> bool:
        """An API server takes requests before it has read its roles, and until then denies them all."""
        timeout = aiohttp.ClientTimeout(total=_PATIENCE)
        try:
            async with self._exchange("GET", "/readyz", {}, "*/*", timeout):
                return False
        except Refused as refused:
            return refused.status == 403 or refused.status >= 500


def _accept(kind: object) -> str:
    return _METADATA if kind is Heading else _JSON


async def _refusal(response: aiohttp.ClientResponse) -> Refused:
    body = await response.read()
    status = _Status(message=body[:500].decode(errors="replace").strip())
    with suppress(msgspec.DecodeError):
        status = msgspec.json.decode(body, type=_Status)
    pause = response.headers.get("Retry-After", "")
    message = status.message or f"HTTP {response.status}"
    return Refused(
        response.status, message, reason=status.reason, retry_after=int(pause) if pause.isdecimal() else 0
    )


async def _configure(kubeconfig: str | None, context: str | None) -> tuple[Configuration, str]:
    configuration = Configuration()
    logging.getLogger("kubernetes_asyncio").setLevel(logging.ERROR)  # it warns of what it then raises
    try:
        if not kubeconfig and not context and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(configuration)
            return configuration, _IN_CLUSTER_NAMESPACE.read_text().strip()
        loader: Any = await config.load_kube_config(kubeconfig, context, configuration, persist_config=False)
    except (config.ConfigException, OSError, yaml.YAMLError, TypeError) as error:  # the last: an empty file
        cause = "not a kubeconfig" if isinstance(error, TypeError) else " ".join(str(error).split())
        raise BadInput(
            f"Cannot find a Kubernetes cluster ({cause}): set KUBECONFIG, or pass --context."
        ) from None

    async def renew(_: Configuration) -> None:
        await loader.load_from_exec_plugin()  # which does nothing until the token has expired
        configuration.api_key["BearerToken"] = loader.token

    if hasattr(loader, "exec_plugin_expiry"):
        configuration.refresh_api_key_hook = renew
    return configuration, loader.current_context["context"].get("namespace", "default")
