"""From an image's name, through its index and manifest, to the entrypoint in its configuration."""

import asyncio
import hashlib
import platform
from collections.abc import Sequence
from typing import TypeVar

import aiohttp
import msgspec

from tally_controller.registry.allow_list import AllowList
from tally_controller.registry.client import Repository
from tally_controller.registry.errors import AccessDenied, LookupFailed
from tally_controller.registry.reference import DIGEST, Reference
from tally_schema.settings import Entrypoint

T = TypeVar("T")

TIMEOUT_SECONDS = 30.0
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())

_MAX_NESTING = 3
_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json, "
    "application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json"
)
_MAX_COMMAND_LENGTH = 64 * 1024


class _Platform(msgspec.Struct):
    os: str = "linux"
    architecture: str = ""


class _Descriptor(msgspec.Struct):
    digest: str
    platform: _Platform | None = None


class _Manifest(msgspec.Struct):
    """An image's manifest has `config`; an index has `manifests`."""

    config: _Descriptor | None = None
    manifests: list[_Descriptor] | None = None


class _Process(msgspec.Struct, rename="pascal"):
    entrypoint: tuple[str, ...] | None = None
    cmd: tuple[str, ...] | None = None


class _Configuration(msgspec.Struct):
    config: _Process | None = None


async def fetch_entrypoint(reference: Reference, allowed: AllowList, logins: Sequence[str]) -> Entrypoint:
    """Tries each login, and then none: a stale Secret should not hide a public image."""
    # Without decompression, the limit on a reply's size is also a limit on memory.
    session = aiohttp.ClientSession(
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        headers={"Accept-Encoding": "identity", "User-Agent": "tallyflow"},
    )
    try:
        async with session, asyncio.timeout(TIMEOUT_SECONDS):
            refusal = None
            for login in (*logins, None):
                try:
                    return await _entrypoint(Repository(session, allowed, reference, login), reference)
                except AccessDenied as error:
                    refusal = refusal or error
            raise LookupFailed(str(refusal) + ("" if logins else ", and no pull Secret was used"))
    except TimeoutError as error:
        raise LookupFailed(f"no answer came within {TIMEOUT_SECONDS:g} s", transient=True) from error
    except aiohttp.ClientSSLError as error:
        raise LookupFailed(str(error)) from error
    except aiohttp.ClientConnectorError as error:
        raise LookupFailed(str(error), transient=True) from error
    except aiohttp.ClientError as error:
        # The text of these can hold a signed URL, or a proxy's password.
        raise LookupFailed(f"the exchange broke off ({type(error).__name__})", transient=True) from error


async def _entrypoint(repository: Repository, reference: Reference) -> Entrypoint:
    manifest = await _manifest(repository, reference.version)
    if manifest.config is None:
        raise LookupFailed("its manifest is not that of an OCI or Docker v2 image")
    digest = _digest_of(manifest.config)
    document = _verified(await repository.read(f"blobs/{digest}"), digest)
    process = _decoded(document, _Configuration, "configuration").config or _Process()
    found = Entrypoint(process.entrypoint or (), process.cmd or ())
    if len(msgspec.json.encode(found)) > _MAX_COMMAND_LENGTH:
        raise LookupFailed(f"its entrypoint and cmd are longer than {_MAX_COMMAND_LENGTH:,} bytes")
    return found


async def _manifest(repository: Repository, version: str) -> _Manifest:
    for _ in range(_MAX_NESTING):
        document = await repository.read(f"manifests/{version}", _MANIFEST_TYPES)
        if DIGEST.fullmatch(version):
            _verified(document, version)
        manifest = _decoded(document, _Manifest, "manifest")
        if manifest.manifests is None:
            return manifest
        version = _digest_of(_for_linux(manifest.manifests))
    raise LookupFailed(f"its indexes are nested more than {_MAX_NESTING - 1} deep")


def _for_linux(entries: list[_Descriptor]) -> _Descriptor:
    """The pod's node is not known yet. Ours is a guess, but entrypoints seldom differ by architecture."""
    linux = [entry for entry in entries if entry.platform is None or entry.platform.os == "linux"]
    if not linux:
        raise LookupFailed("it has no build for Linux")
    ours = (entry for entry in linux if entry.platform and entry.platform.architecture == ARCHITECTURE)
    return next(ours, linux[0])


def _digest_of(descriptor: _Descriptor) -> str:
    if not DIGEST.fullmatch(descriptor.digest):
        raise LookupFailed("its manifest holds a malformed digest")
    return descriptor.digest


def _verified(document: bytes, digest: str) -> bytes:
    algorithm, _, expected = digest.partition(":")
    if hashlib.new(algorithm, document).hexdigest() != expected:
        raise LookupFailed(f"what its registry sent for {digest} does not have that digest")
    return document


def _decoded(document: bytes, shape: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(document, type=shape)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise LookupFailed(f"its {what} is malformed: {error}") from error
