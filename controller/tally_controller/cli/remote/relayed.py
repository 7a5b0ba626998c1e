"""Kubernetes, as far as the server relays it: templates, CronWorkflows, Workflow objects and pods' logs."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import aiohttp

from tally_controller.cli.remote.line import Line
from tally_controller.kube.client import Client

_ROOT = "/api/tally/v1/kubernetes"


class RelayedClient(Client):
    """It has no transport and no credentials of its own."""

    def __init__(self, line: Line, namespace: str) -> None:
        self._line = line
        self._request_seconds = 60
        self.namespace = namespace

    @asynccontextmanager
    async def _exchange(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        accept: str,
        timeout: aiohttp.ClientTimeout,
        body: object = None,
        content_type: str = "",
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        async with self._line.exchange(method, _ROOT + path, query, body, timeout) as response:
            yield response
