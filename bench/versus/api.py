"""The benchmark's own requests. It shares two cores with what it measures, so it decodes little."""

import asyncio
import ssl
from contextlib import asynccontextmanager

import aiohttp
import msgspec

from tally_controller.sandbox.plan import Layout

AT_ONCE = 32
_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


class Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[dict] = []


class Status(msgspec.Struct):
    phase: str = ""


class Object(msgspec.Struct):
    metadata: Metadata
    status: Status | str = msgspec.field(default_factory=Status)


class _Change(msgspec.Struct):
    type: str
    object: Object


class Api:
    def __init__(self, session):
        self._session = session
        self._turns = asyncio.Semaphore(AT_ONCE)

    @classmethod
    @asynccontextmanager
    async def open(cls, sandbox):
        layout = Layout(sandbox.directory)
        plan = layout.read_plan()
        async with aiohttp.ClientSession(
            plan.server,
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=layout.authority)),
            headers={"Authorization": f"Bearer {plan.token}"},
            timeout=aiohttp.ClientTimeout(),
            read_bufsize=2**22,
        ) as session:
            yield cls(session)

    async def send(self, method, path, body=None, *, whole=False, tolerate=()):
        """PATCH is a merge patch. The answer is only metadata, unless `whole` is set."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind, "Accept": "application/json" if whole else _METADATA}
        data = None if body is None else msgspec.json.encode(body)
        async with self._turns, self._session.request(method, path, data=data, headers=headers) as response:
            answer = await response.read()
        if response.status in tolerate:
            return None
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {answer.decode()}")
        return msgspec.json.decode(answer, type=Object)

    async def count(self, path, selector=""):
        headers = {"Accept": _METADATA.replace("Metadata", "MetadataList")}
        async with self._session.get(path, params={"labelSelector": selector}, headers=headers) as response:
            response.raise_for_status()
            return len(msgspec.json.decode(await response.read())["items"] or ())

    async def watch(self, path, selector="", *, whole=False):
        """Every object that matches, and then each that changes. After a break it gives them all again."""
        query = {"watch": "true", "resourceVersion": "0", "labelSelector": selector}
        headers = {"Accept": "application/json" if whole else _METADATA}
        while True:
            async with self._session.get(path, params=query, headers=headers) as lines:
                if lines.status == 429:  # The watch cache is still filling.
                    await asyncio.sleep(1)
                    continue
                lines.raise_for_status()
                async for line in lines.content:
                    change = msgspec.json.decode(line, type=_Change)
                    if change.type in ("ADDED", "MODIFIED"):
                        yield change.object
