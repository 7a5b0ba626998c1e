"""Opens a stored artifact with Secrets that the caller may read, never with an identity of the server's."""

import base64
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager

import msgspec
from aiohttp import web

from tally_controller.kube.api import SECRETS
from tally_controller.server import access, hosts
from tally_controller.server.errors import BadGateway, NotFound
from tally_controller.server.keys import POLICY, SETTINGS
from tally_executor.artifacts.contract import NotFoundError, TransferError
from tally_executor.artifacts.reader import Reader
from tally_executor.artifacts.stores import File
from tally_ledger.model import Artifact


class _Secret(msgspec.Struct):
    data: dict[str, str] = {}


async def chunks(
    request: web.Request, namespace: str, artifact: Artifact, file: str = ""
) -> AsyncGenerator[bytes, None]:
    """Of the artifact as it is stored, or of a file in it if it is a folder."""
    if raw := artifact.location.get("raw"):
        yield str(raw.get("data", "")).encode(errors="surrogateescape")
        return
    with _explained():
        async for chunk in (await _open(request, namespace, artifact)).chunks(file):
            yield chunk


async def files(
    request: web.Request, namespace: str, artifact: Artifact, folder: str, most: int
) -> list[File]:
    with _explained():
        return await (await _open(request, namespace, artifact)).files(folder, most)


async def _open(request: web.Request, namespace: str, artifact: Artifact) -> Reader:
    repository = request.app[SETTINGS]().artifact_repository
    location = hosts.reachable(artifact.location, repository, request.app[POLICY].artifact_hosts)

    async def secret(name: str, key: str) -> str:
        await access.require(request, "get", SECRETS, namespace, name)
        found = await access.caller(request).cluster.get(SECRETS, namespace, name, _Secret)
        if found is None or key not in found.data:
            raise BadGateway(f"The artifact needs the key {key!r} of Secret {name!r}, which is missing.")
        value = base64.b64decode(found.data[key]).decode(errors="replace")
        hosts.check_credential(location, value)
        return value

    return await Reader.open(location, secret)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except NotFoundError as error:
        raise NotFound(f"The store does not have the artifact: {error}.") from None
    except TransferError as error:
        raise BadGateway(f"The artifact cannot be read: {error}.") from None
