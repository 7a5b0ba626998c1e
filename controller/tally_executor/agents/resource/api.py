"""Requests to the API server, as the pod's service account."""

import http.client
import os
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import msgspec

from tally_executor.agents.orders import AgentError

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_PATIENCE_SECONDS = 75  # Longer than the API server takes to give up on a request itself.
_RETRY_PAUSES = (0.5, 1, 2, 4, 8)


class ApiError(AgentError):
    """`status` is 0 if no answer came. `unheard` says that the request certainly had no effect."""

    def __init__(self, message: str, status: int = 0, *, unheard: bool = False) -> None:
        super().__init__(message)
        self.status, self.unheard = status, unheard

    @property
    def passing(self) -> bool:
        return self.status in (0, 429, 500, 502, 503, 504)


class Api:
    def __init__(self, host: str, port: int, authority: Path, token: Path) -> None:
        self._host, self._port, self._token = host, port, token
        self._tls = ssl.create_default_context(cafile=authority)

    @classmethod
    def of_this_pod(cls) -> Self:
        if not (_ACCOUNT / "token").exists():
            raise AgentError(
                "a resource template acts as its pod's service account, and this pod has no token: "
                "set automountServiceAccountToken: true on the template"
            )
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
        return cls(host, port, _ACCOUNT / "ca.crt", _ACCOUNT / "token")

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: object = None,
        content_type: str = "application/json",
    ) -> Any:
        """A write is sent again only if the server cannot have carried it out."""
        target = f"{path}?{urlencode({key: value for key, value in (query or {}).items() if value})}"
        content = None if body is None else msgspec.json.encode(body)
        for pause in _RETRY_PAUSES:
            try:
                return self._exchange(method, target, content, content_type)
            except ApiError as error:
                if not (error.unheard or (error.passing and method == "GET")):
                    raise
                print(f"{error}; trying again")
                time.sleep(pause)
        return self._exchange(method, target, content, content_type)

    def find(self, path: str) -> Any:
        """What is at `path`, or None."""
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def poll(self, path: str) -> Iterator[Any]:
        """What `find` gives, again and again, through any outage of the server."""
        pause = 0.25
        while True:
            try:
                yield self.find(path)
            except ApiError as error:
                if not error.passing:
                    raise
            time.sleep(pause)
            pause = min(pause * 1.5, 5)

    def _exchange(self, method: str, target: str, content: bytes | None, content_type: str) -> Any:
        headers = {
            "Authorization": f"Bearer {self._token.read_text().strip()}",  # The kubelet renews the file.
            "Accept": "application/json",
            "Content-Type": content_type,
            "User-Agent": "tallyflow-resource",
        }
        server = http.client.HTTPSConnection(
            self._host, self._port, timeout=_PATIENCE_SECONDS, context=self._tls
        )
        with closing(server):
            try:
                server.connect()
            except OSError as error:
                raise ApiError(f"cannot reach the API server: {error}", unheard=True) from None
            try:
                server.request(method, target, content, headers)
                response = server.getresponse()
                answer = response.read()
            except (OSError, http.client.HTTPException) as error:
                doubt = "" if method == "GET" else ", and may have carried it out"
                raise ApiError(f"the API server did not answer {method} {target}{doubt}: {error}") from None
        for warning in response.headers.get_all("Warning", ()):
            print(f"Warning: {warning.removeprefix('299 - ')}")
        return _decoded(response, answer)


def _decoded(response: http.client.HTTPResponse, answer: bytes) -> Any:
    is_json = response.headers.get_content_type() == "application/json"
    reply = msgspec.json.decode(answer) if is_json else {"message": answer.decode(errors="replace")}
    if response.status >= 300:
        message = f"Error from server ({reply.get('reason') or response.reason}): {reply.get('message')}"
        raise ApiError(message, response.status, unheard=response.status == 429)
    return reply
