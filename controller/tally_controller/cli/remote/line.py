"""HTTP to a server: where the token may go, and how the server's errors become ours."""

import json
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from ipaddress import ip_address
from typing import Any, Self
from urllib.parse import urlsplit

import aiohttp

from tally_controller.cli.session import Target
from tally_controller.kube.api import Refused, Unanswered
from tally_ledger.store import Unavailable
from tally_schema.errors import BadInput, TallyError

_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=120)

Query = Mapping[str, str]
Credential = Callable[[], Awaitable[str]]


class Unreachable(Unavailable, Unanswered):
    """The server stands for the database and the cluster alike, so whoever waits for either waits for it."""


class Line:
    def __init__(self, url: str, http: aiohttp.ClientSession, credential: Credential) -> None:
        self._url, self._http, self._credential = url, http, credential

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str, target: Target) -> AsyncIterator[Self]:
        url = checked_url(url)
        trust = _trust(target.server_ca or os.environ.get("TALLY_SERVER_CA_FILE"))
        async with AsyncExitStack() as held:
            credential = await _credential(target, held)
            # No shared limit: followed logs would use it up. No proxy for plain HTTP: it would see the token.
            connector = aiohttp.TCPConnector(ssl=trust or True, limit=0)
            http = aiohttp.ClientSession(connector=connector, trust_env=url.startswith("https:"))
            yield cls(url, await held.enter_async_context(http), credential)

    async def call(self, method: str, path: str, query: Query | None = None, body: object = None) -> Any:
        async with self.exchange(method, path, query or {}, body) as response:
            answer = await response.read()
        try:
            return json.loads(answer)  # msgspec refuses the escapes that carry bytes which are not UTF-8
        except ValueError:
            raise self._foreign(response) from None

    @asynccontextmanager
    async def exchange(
        self, method: str, path: str, query: Query, body: object, timeout: aiohttp.ClientTimeout = _TIMEOUT
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._http.request(
                method,
                self._url + path,
                params={name: value for name, value in query.items() if value},
                json=body,
                headers={"Authorization": await self._credential(), "User-Agent": "tallyflow"},
                timeout=timeout,
                allow_redirects=False,
            ) as response:
                if response.status != 200:
                    raise await self._refusal(response)
                yield response
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", error.certificate_error)
            raise TallyError(
                f"The certificate of {self._url} is not trusted ({cause}): "
                "name its authority with --server-ca or TALLY_SERVER_CA_FILE."
            ) from None
        except (aiohttp.ClientError, OSError) as error:
            cause = str(error) or type(error).__name__
            raise Unreachable(f"The server at {self._url} did not answer: {cause}") from error

    async def _refusal(self, response: aiohttp.ClientResponse) -> TallyError:
        message = ""
        with suppress(ValueError, TypeError, KeyError):
            message = str(json.loads(await response.read())["message"])
        if response.status in (502, 503, 504):
            said = message or f"The server at {self._url} did not answer: HTTP {response.status}"
            return Unreachable(said)
        if not message:
            return self._foreign(response)
        if response.headers.get("Tally-Fault") == "input":
            return BadInput(message)
        return Refused(response.status, message)

    def _foreign(self, response: aiohttp.ClientResponse) -> TallyError:
        return TallyError(
            f"{self._url} does not answer as `tally server` does (HTTP {response.status}): check the URL."
        )


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # The URL is not repeated, in case it holds a password.
    if not usable or "@" in parts.netloc or parts.query or parts.fragment or "\\" in url:
        raise BadInput(
            "The server must be a URL such as https://tally.example.com:2746, with no login in it."
        )
    if parts.scheme == "http" and not _is_loopback(parts.hostname or ""):
        raise BadInput(f"A token sent to {url} could be read on the way: use https, or a loopback address.")
    return parts.geturl().rstrip("/")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _trust(ca_file: str | None) -> ssl.SSLContext | None:
    try:
        return ssl.create_default_context(cafile=ca_file) if ca_file else None
    except OSError as error:
        raise BadInput(f"Cannot read the server's authority from {ca_file}: {error.strerror}.") from None


async def _credential(target: Target, held: AsyncExitStack) -> Credential:
    """Asked at each request, since a kubeconfig's plugin renews its token."""
    if token := os.environ.get("TALLY_TOKEN", "").strip().removeprefix("Bearer "):
        if not (token.isascii() and token.isprintable()):
            raise BadInput("TALLY_TOKEN holds a character that no token has.")

        async def fixed() -> str:
            return f"Bearer {token}"

        return fixed
    with suppress(BadInput):
        cluster = await held.enter_async_context(replace(target, server=None).cluster())
        if (await cluster.authorization()).startswith("Bearer "):
            return cluster.authorization
    raise BadInput(
        "The server needs a Kubernetes token, and no kubeconfig has one: "
        "set TALLY_TOKEN, as from `kubectl create token ACCOUNT`."
    )
