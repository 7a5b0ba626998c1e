"""The few requests that the sandbox itself makes of its API server, as its administrator."""

import http.client
import json
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from tally_controller.sandbox.errors import SandboxError
from tally_controller.sandbox.plan import Layout, Plan

_WATCH_SECONDS = 30


class Refused(SandboxError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Cluster:
    def __init__(self, layout: Layout, plan: Plan) -> None:
        self._plan = plan
        self._tls = ssl.create_default_context(cafile=layout.authority)

    def request(self, method: str, path: str, body: object = None, accept: str = "*/*") -> Any:
        """Gives the decoded reply, or its text when that is not JSON."""
        with self._exchange(method, path, body, accept) as response:
            return _decoded(response)

    def ensure(self, collection: str, body: object) -> None:
        """Creates an object unless one of its name is there."""
        try:
            self.request("POST", collection, body)
        except Refused as error:
            if error.status != 409:
                raise

    def watch(self, collection: str) -> Iterator[Any]:
        """Every object there is, and then each that appears or changes, for a while."""
        path = f"{collection}?watch=true&resourceVersion=0&timeoutSeconds={_WATCH_SECONDS}"
        with self._exchange("GET", path) as response:
            for line in response:
                if line.endswith(b"\n") and (event := json.loads(line))["type"] in ("ADDED", "MODIFIED"):
                    yield event["object"]

    @contextmanager
    def _exchange(
        self, method: str, path: str, body: object = None, accept: str = "*/*"
    ) -> Iterator[http.client.HTTPResponse]:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {
            "Authorization": f"Bearer {self._plan.token}",
            "Content-Type": content_type,
            "Accept": accept,
        }
        port = self._plan.ports.apiserver
        try:
            with closing(
                http.client.HTTPSConnection("127.0.0.1", port, timeout=60, context=self._tls)
            ) as api:
                api.request(method, path, None if body is None else json.dumps(body), headers)
                response = api.getresponse()
                if response.status >= 300:
                    reply = _decoded(response)
                    reason = reply.get("message") if isinstance(reply, dict) else reply
                    raise Refused(
                        f"the sandbox's API server refused {method} {path}: {reason}", response.status
                    )
                yield response
        except (OSError, http.client.HTTPException) as error:
            raise SandboxError(f"cannot reach the sandbox's API server: {error}") from error

    def find(self, path: str) -> Any:
        """What is at `path`, or None while the server is not ready to give it."""
        try:
            return self.request("GET", path)
        except SandboxError:
            return None

    def discovers(self, group: str) -> set[str]:
        """The resources of a group in the document that kubectl reads, and then caches for hours."""
        accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        groups = self.request("GET", "/apis", accept=accept)["items"]
        versions = (
            version for each in groups if each["metadata"]["name"] == group for version in each["versions"]
        )
        return {found["resource"] for version in versions for found in version.get("resources", ())}

    def has_condition(self, path: str, condition: str) -> bool:
        conditions = (self.find(path) or {}).get("status", {}).get("conditions") or []
        return any(found["type"] == condition and found["status"] == "True" for found in conditions)


def _decoded(response: http.client.HTTPResponse) -> Any:
    text = response.read().decode(errors="replace")
    return json.loads(text) if response.headers.get_content_type() == "application/json" else text
