"""Reads from one repository of a registry: logs in, follows redirects, and bounds what it takes in."""

import re
import urllib.request

import aiohttp
import msgspec
from yarl import URL

from tally_controller.registry.allow_list import AllowList
from tally_controller.registry.errors import AccessDenied, LookupFailed
from tally_controller.registry.reference import Reference

MAX_BYTES = 4 * 1024 * 1024
_MAX_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_CHALLENGE_FIELD = re.compile(r'\b(realm|service)=(?:"([^"]*)"|([^\s,]*))', re.IGNORECASE)


class _Reply(msgspec.Struct, frozen=True):
    url: URL
    status: int
    challenge: str
    body: bytes


class _Grant(msgspec.Struct):
    token: str = ""
    access_token: str = ""


class Repository:
    def __init__(
        self, session: aiohttp.ClientSession, allowed: AllowList, reference: Reference, login: str | None
    ) -> None:
        self._session = session
        self._allowed = allowed
        self._name = reference.repository
        self._registry = allowed.registry_url(reference.api_host)
        self._login = login
        self._authorization: str | None = None

    async def read(self, path: str, accept: str = "*/*") -> bytes:
        url = self._registry.with_path(f"/v2/{self._name}/{path}")
        reply = await self._get(url, accept, self._authorization)
        # Only the registry itself may ask for a login, not a host that it redirected to.
        if reply.status == 401 and _same_origin(reply.url, url):
            self._authorization = await self._answer(reply.challenge)
            reply = await self._get(url, accept, self._authorization)
        return _body(reply)

    async def _answer(self, challenge: str) -> str:
        if not challenge.lower().startswith("bearer "):
            if self._login is None:
                raise AccessDenied("its registry asks for a login")
            return self._login
        fields = {name.lower(): quoted or bare for name, quoted, bare in _CHALLENGE_FIELD.findall(challenge)}
        realm = self._next_url(self._registry, fields.pop("realm", ""), "its registry's token service")
        fields["scope"] = f"repository:{self._name}:pull"
        body = _body(await self._get(realm.update_query(fields), "application/json", self._login))
        try:
            grant = msgspec.json.decode(body, type=_Grant)
        except (ValueError, msgspec.DecodeError, RecursionError):
            grant = _Grant()
        token = grant.token or grant.access_token
        if not re.fullmatch(r"[!-~]+", token):
            raise LookupFailed("its registry's token service gave no usable token")
        return f"Bearer {token}"

    async def _get(self, url: URL, accept: str, authorization: str | None) -> _Reply:
        first = url
        for _ in range(_MAX_REDIRECTS + 1):
            if not _same_origin(url, first):
                authorization = None
            headers = {"Accept": accept} | ({"Authorization": authorization} if authorization else {})
            async with self._session.get(
                url, headers=headers, allow_redirects=False, proxy=_proxy_for(url)
            ) as response:
                if response.status not in _REDIRECTS:
                    body = await _bounded(response) if response.status == 200 else b""
                    return _Reply(url, response.status, response.headers.get("WWW-Authenticate", ""), body)
                url = self._next_url(url, response.headers.get("Location", ""), "the redirect to")
        raise LookupFailed(f"its registry redirected more than {_MAX_REDIRECTS} times")

    def _next_url(self, current: URL, text: str, role: str) -> URL:
        """Every address but the registry's own comes through here."""
        try:
            # Taken as it is, since quoting it again would break a signed URL.
            url = current.join(URL(text, encoded=True)) if re.fullmatch(r"[!-\[\]-~]+", text) else None
            if url is not None:
                self._allowed.require(url, role)
        except ValueError:
            url = None
        if url is None:
            raise LookupFailed("its registry pointed to a malformed address")
        if (current.scheme, url.scheme) == ("https", "http"):
            raise LookupFailed(f"{role} {url.host} would leave HTTPS for plain HTTP")
        return url


def _same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.raw_host, one.port) == (other.scheme, other.raw_host, other.port)


def _proxy_for(url: URL) -> str | None:
    # aiohttp's own `trust_env` would also send the logins in the controller's ~/.netrc.
    if url.scheme != "https" or urllib.request.proxy_bypass(url.raw_host or ""):
        return None
    return urllib.request.getproxies().get("https")


async def _bounded(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_BYTES:
            raise LookupFailed(f"{response.url.host} sent a document of more than {MAX_BYTES:,} bytes")
    return bytes(body)


def _body(reply: _Reply) -> bytes:
    if reply.status == 200:
        return reply.body
    answer = f"{reply.url.host} answered {reply.status}"
    if reply.status in (401, 403):
        raise AccessDenied(f"access was denied, or there is no such image ({answer})")
    if reply.status == 404:
        raise LookupFailed(f"there is no such image ({answer})")
    raise LookupFailed(answer, transient=reply.status in (408, 429) or reply.status >= 500)
