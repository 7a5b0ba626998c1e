"""Image references, such as `busybox` or `registry.example:5000/team/app:v1@sha256:...`."""

import re

from msgspec import Struct

from tally_controller.registry.errors import LookupFailed

DOCKER_HUB = "docker.io"
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")

_HUB_API = "registry-1.docker.io"
_HOST = re.compile(r"([a-z0-9-]+(\.[a-z0-9-]+)*|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
_COMPONENT = re.compile(r"[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*")
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_MAX_LENGTH = 1024


class Reference(Struct, frozen=True):
    registry: str
    repository: str
    version: str
    """A digest if the reference has one, or else its tag."""

    @property
    def api_host(self) -> str:
        return _HUB_API if self.registry == DOCKER_HUB else self.registry


def canonical_registry(host: str) -> str:
    host = host.lower()
    return DOCKER_HUB if host in ("index.docker.io", _HUB_API) else host


def parse_reference(image: str) -> Reference:
    name, pinned, digest = image.partition("@")
    first, slash, rest = name.partition("/")
    if slash and ("." in first or ":" in first or first == "localhost"):
        registry, name = canonical_registry(first), rest
    else:
        registry = DOCKER_HUB
    repository, tagged, tag = name.partition(":")
    if not (
        len(image) <= _MAX_LENGTH
        and _HOST.fullmatch(registry)
        and all(map(_COMPONENT.fullmatch, repository.split("/")))
        and (not tagged or _TAG.fullmatch(tag))
        and (not pinned or DIGEST.fullmatch(digest))
    ):
        raise LookupFailed("it is not a valid image reference")
    if registry == DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    return Reference(registry, repository, digest or tag or "latest")
