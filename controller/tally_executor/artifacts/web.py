"""A file at a URL: `http` and `artifactory` artifacts."""

import json
import os
import ssl
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import quote_plus, unquote, urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from tally_executor.artifacts.contract import NotFoundError, TransferError
from tally_executor.artifacts.secrets import Credentials, public_url
from tally_executor.artifacts.stores import File
from tally_executor.artifacts.streams import CHUNK

_TIMEOUT = urllib3.Timeout(connect=10, read=120)
_RETRIES = urllib3.Retry(
    total=None,
    connect=4,
    read=1,
    status=4,
    other=0,
    redirect=10,
    backoff_factor=0.5,
    status_forcelist=(429, 500, 502, 503, 504),
    respect_retry_after_header=False,
    raise_on_status=False,
)


def pool_for(url: str, **options: Any) -> urllib3.PoolManager:
    """Connections that give up in bounded time, through the environment's proxy if it has one."""
    parts = urlsplit(url)
    options = {"timeout": _TIMEOUT, "retries": _RETRIES, **options}
    proxy = getproxies().get(parts.scheme)
    if proxy and not proxy_bypass(parts.hostname or ""):
        return urllib3.ProxyManager(proxy, **options)
    return urllib3.PoolManager(**options)


class WebFile:
    def __init__(self, fields: Mapping[str, Any], credentials: Credentials) -> None:
        self._url, self._credentials = fields.get("url", ""), credentials
        self._auth = fields.get("auth") or {"basicAuth": fields}  # Artifactory has its login at the top.
        given = [(each["name"], each.get("value", "")) for each in fields.get("headers") or ()]
        self._headers = dict(urllib3.HTTPHeaderDict(given).itermerged())
        self.address = public_url(self._url)
        if urlsplit(self._url).scheme not in ("http", "https"):
            raise TransferError(f"'{self.address}' is not an http or https URL")

    def read(self, name: str = "") -> Iterator[bytes]:
        with self._request("GET", name) as answer:
            yield from answer.stream(CHUNK, decode_content=False)

    def files(self) -> list[File]:
        return []

    def keys(self) -> list[str]:
        raise TransferError(f"{self.address}: a URL cannot be listed")

    def write(self, chunks: Iterator[bytes], name: str = "") -> None:
        if name:
            raise TransferError(f"{self.address}: a folder can be sent to a URL only as a tar or zip archive")
        # Many servers want a length first, and a retry or a redirect needs the body again.
        with tempfile.TemporaryFile() as spool:
            spool.writelines(chunks)
            length = {"Content-Length": str(spool.tell())}
            spool.seek(0)
            with self._request("PUT", "", spool, length):
                pass

    def remove(self, *, folder: bool = False) -> None:
        raise TransferError(f"{self.address}: an artifact at a URL cannot be deleted")

    @contextmanager
    def _request(
        self, method: str, name: str, body: IO[bytes] | None = None, extra: Mapping[str, str] = {}
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        if name:
            raise NotFoundError(f"{self.address} is not a folder")
        try:
            headers = self._headers | self._authorization()
            # Any header of the manifest's may hold a token, so none follows a redirect to another host.
            retries = _RETRIES.new(remove_headers_on_redirect=list(headers))
            with pool_for(self._url, ssl_context=self._tls(), blocksize=CHUNK) as pool:
                answer = pool.request(
                    method,
                    self._url,
                    body,
                    headers={**headers, **extra},
                    retries=retries,
                    body_pos=0 if body else None,  # Unless told, urllib3 rewinds for a retry but no redirect.
                    preload_content=False,
                )
                with answer:
                    _require_success(self.address, answer)
                    yield answer
        except (urllib3.exceptions.HTTPError, ssl.SSLError) as error:
            raise TransferError(self._credentials.scrub(f"{self.address}: {reason_of(error)}")) from None

    def _authorization(self) -> dict[str, str]:
        if grant := self._auth.get("oauth2"):
            return {"Authorization": f"Bearer {self._token(grant)}"}
        return basic_login(self._url, self._auth.get("basicAuth") or {}, self._credentials)

    def _token(self, grant: Mapping[str, Any]) -> str:
        """OAuth 2's client credentials grant. A server may want the login in a header, or in the form."""
        url, client, secret = (
            self._credentials.get(grant, field)
            for field in ("tokenURLSecret", "clientIDSecret", "clientSecretSecret")
        )
        form = [("grant_type", "client_credentials")]
        form += [("scope", " ".join(grant["scopes"]))] if grant.get("scopes") else []
        form += [(each["key"], each.get("value", "")) for each in grant.get("endpointParams") or ()]
        in_header = _basic(quote_plus(client), quote_plus(secret)), form
        in_form: Any = {}, [*form, ("client_id", client), ("client_secret", secret)]
        for login, fields in (in_header, in_form):
            headers = {"Content-Type": "application/x-www-form-urlencoded", **login}
            answer = pool_for(url).request("POST", url, urlencode(fields), headers=headers, redirect=False)
            if answer.status == 200:
                try:
                    return self._credentials.hide(json.loads(answer.data)["access_token"])
                except (ValueError, KeyError, TypeError):
                    break
        raise TransferError(
            f"{self.address}: the OAuth server gave no token: {answer.status} {answer.reason}"
        )

    def _tls(self) -> ssl.SSLContext | None:
        pair = self._auth.get("clientCert") or {}
        pem = "\n".join(self._credentials.get(pair, each) for each in ("clientCertSecret", "clientKeySecret"))
        if not pem.strip():
            return None
        context = ssl.create_default_context()
        # `ssl` reads a key only from a path, and the one folder that we can write is shared with the step.
        with os.fdopen(os.memfd_create("key"), "w") as file:
            print(pem, file=file, flush=True)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        return context


def reason_of(error: BaseException) -> str:
    """The innermost cause, since urllib3's own text repeats the URL with its query."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return f"the server cannot be reached, or broke off: {error}"


def basic_login(url: str, fields: Mapping[str, Any], credentials: Credentials) -> dict[str, str]:
    """The header for the login that the fields name, or else for the one in the URL, if there is any."""
    parts = urlsplit(url)
    user = credentials.get(fields, "usernameSecret") or unquote(parts.username or "")
    password = credentials.get(fields, "passwordSecret") or unquote(parts.password or "")
    return _basic(user, password) if user or password else {}


def _basic(user: str, password: str) -> dict[str, str]:
    return urllib3.make_headers(basic_auth=f"{user}:{password}".encode().decode("latin-1"))


def _require_success(address: str, answer: urllib3.BaseHTTPResponse) -> None:
    if not 200 <= answer.status < 300:
        hint = "the credentials were refused: " if answer.status in (401, 403) else ""
        kind = NotFoundError if answer.status == 404 else TransferError
        raise kind(f"{address}: {hint}{answer.status} {answer.reason}")
