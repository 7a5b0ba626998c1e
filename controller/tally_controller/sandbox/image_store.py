"""The images that a sandbox has, as files that its mirror serves.

Kubernetes pulls an untagged or `:latest` image for every pod, even one that the node holds. So a closed
sandbox needs a registry for `image: busybox` to work.
"""

import hashlib
import io
import json
import re
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import IO, Any

import msgspec

from tally_controller.registry.errors import LookupFailed
from tally_controller.registry.reference import parse_reference
from tally_controller.sandbox.images import Image
from tally_controller.sandbox.plan import MIRROR_PORT
from tally_schema.errors import BadInput
from tally_schema.settings import Entrypoint

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"

_CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"
_LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar"
_COMPRESSIONS = {b"\x1f\x8b": "+gzip", b"\x28\xb5": "+zstd"}
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


class _Saved(msgspec.Struct, rename="pascal"):
    config: str
    layers: list[str]
    repo_tags: list[str] | None = None


class _Defaults(msgspec.Struct, rename="pascal"):
    entrypoint: tuple[str, ...] | None = None
    cmd: tuple[str, ...] | None = None


class _Config(msgspec.Struct):
    config: _Defaults = msgspec.field(default_factory=_Defaults)


class ImageStore:
    def __init__(self, folder: Path) -> None:
        self.blobs = folder / "blobs"
        self.hosts = folder / "hosts"
        self._tags = folder / "tags"
        for part in (self.blobs, self.hosts, self._tags):
            part.mkdir(parents=True, exist_ok=True)

    def blob(self, digest: str) -> Path | None:
        path = self.blobs / digest.removeprefix("sha256:")
        return path if _DIGEST.fullmatch(digest) and path.exists() else None

    def manifest(self, registry: str, repository: str, tag_or_digest: str) -> Path | None:
        if _DIGEST.fullmatch(tag_or_digest):
            return self.blob(tag_or_digest)
        tag = self._tag_file(f"{registry}/{repository}:{tag_or_digest}")
        return self.blob(tag.read_text()) if tag.exists() else None

    def add(self, image: Image) -> dict[str, Entrypoint]:
        """Gives what the image runs, under each of its full names."""
        layers = [self.blobs / layer.path.name for layer in image.layers]
        for layer, blob in zip(image.layers, layers, strict=True):
            if not blob.exists():
                blob.symlink_to(layer.path)
        return self._publish(list(image.tags), self._put(io.BytesIO(image.config())), layers)

    def add_archive(self, archive: Path) -> dict[str, Entrypoint]:
        """Like `add`, for each tagged image of a `docker save` archive."""
        names: dict[str, Entrypoint] = {}
        try:
            with tarfile.open(archive) as tar:
                for saved in msgspec.json.decode(_member(tar, "manifest.json").read(), type=list[_Saved]):
                    config = self._put(_member(tar, saved.config))
                    layers = [self._put(_member(tar, layer)) for layer in saved.layers]
                    names |= self._publish(saved.repo_tags or [], config, layers)
        except OSError as error:
            raise BadInput(f"cannot read {archive}: {error.strerror or error}") from error
        except (tarfile.TarError, EOFError, KeyError, msgspec.DecodeError) as error:
            raise BadInput(f"{archive} is not an image archive; make one with `docker save`") from error
        if not names:
            raise BadInput(f"{archive} holds no tagged image; save it by its name, not by its id")
        return names

    def _publish(self, tags: list[str], config: Path, layers: list[Path]) -> dict[str, Entrypoint]:
        runs = msgspec.json.decode(config.read_bytes(), type=_Config).config
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": _descriptor(config, _CONFIG_TYPE),
            "layers": [_descriptor(layer, _LAYER_TYPE + _compression(layer)) for layer in layers],
        }
        digest = f"sha256:{self._put(io.BytesIO(json.dumps(manifest).encode())).name}"
        names = [full_name(tag) for tag in tags]
        for name in names:
            self._mirror(name.partition("/")[0])
            draft = self._tag_file(name).with_suffix(".new")
            draft.write_text(digest)
            draft.replace(self._tag_file(name))
        return dict.fromkeys(names, Entrypoint(runs.entrypoint or (), runs.cmd or ()))

    def _mirror(self, registry: str) -> None:
        """Has containerd, which reads this at each pull, ask us before it asks the registry."""
        hosts = self.hosts / registry / "hosts.toml"
        if not hosts.exists():
            hosts.parent.mkdir(exist_ok=True)
            hosts.write_text(f'[host."http://127.0.0.1:{MIRROR_PORT}"]\ncapabilities = ["pull", "resolve"]\n')

    def _tag_file(self, name: str) -> Path:
        return self._tags / hashlib.sha256(name.encode()).hexdigest()

    def _put(self, content: IO[bytes]) -> Path:
        with tempfile.NamedTemporaryFile(dir=self.blobs, delete=False) as draft:
            shutil.copyfileobj(content, draft)
        with open(draft.name, "rb") as written:
            digest = hashlib.file_digest(written, "sha256").hexdigest()
        return Path(draft.name).replace(self.blobs / digest)


def full_name(reference: str) -> str:
    """Fills in Docker's defaults: `busybox` is `docker.io/library/busybox:latest`."""
    try:
        parts = parse_reference(reference)
    except LookupFailed as error:
        raise BadInput(f"{reference!r} is not an image name, such as example.com/team/tool:1.0") from error
    return f"{parts.registry}/{parts.repository}:{parts.version}"


def _member(tar: tarfile.TarFile, name: str) -> IO[bytes]:
    content = tar.extractfile(name)
    if content is None:
        raise KeyError(name)
    return content


def _descriptor(blob: Path, media_type: str) -> dict[str, Any]:
    return {"mediaType": media_type, "digest": f"sha256:{blob.name}", "size": blob.stat().st_size}


def _compression(layer: Path) -> str:
    with layer.open("rb") as content:
        return _COMPRESSIONS.get(content.read(2), "")
