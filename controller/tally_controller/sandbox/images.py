"""Container images from plain files, with no Docker and no registry."""

import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Self

import msgspec

DEFAULT_PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class File(msgspec.Struct, frozen=True):
    content: bytes
    mode: int = 0o644


class Link(msgspec.Struct, frozen=True):
    target: str


class Folder(msgspec.Struct, frozen=True):
    mode: int = 0o755


Entry = File | Link | Folder


class Layer(msgspec.Struct, frozen=True):
    """An uncompressed tar file, named for its SHA-256."""

    path: Path

    @classmethod
    def write(cls, folder: Path, entries: Mapping[str, Entry]) -> Self:
        """Packs entries, keyed by their path in the image. The same entries give the same bytes."""
        by_path = {PurePosixPath(name.lstrip("/")): entry for name, entry in entries.items()}
        parents = {parent: Folder() for path in by_path for parent in path.parents[:-1]}
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as tar:
            for path, entry in sorted((parents | by_path).items()):
                _add(tar, str(path), entry)
        layer = cls(folder / hashlib.sha256(packed.getbuffer()).hexdigest())
        layer.path.write_bytes(packed.getbuffer())
        return layer

    @property
    def digest(self) -> str:
        return f"sha256:{self.path.name}"


class Image(msgspec.Struct, frozen=True, kw_only=True):
    tags: tuple[str, ...]
    layers: tuple[Layer, ...]
    entrypoint: tuple[str, ...] = ()
    cmd: tuple[str, ...] = ()
    env: tuple[str, ...] = ()

    def config(self) -> bytes:
        machine = platform.machine()
        env = {entry.partition("=")[0]: entry for entry in (DEFAULT_PATH, *self.env)}
        config = {
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine),
            "os": "linux",
            "config": {"Env": list(env.values()), "Entrypoint": self.entrypoint, "Cmd": self.cmd},
            "rootfs": {"type": "layers", "diff_ids": [layer.digest for layer in self.layers]},
        }
        return json.dumps(config).encode()

    def save(self, archive: Path) -> Path:
        return save_images([self], archive)


def save_images(images: Sequence[Image], archive: Path) -> Path:
    """Writes what `docker save` would."""
    manifest = [
        {
            "Config": f"{index}.json",
            "RepoTags": image.tags,
            "Layers": [layer.path.name for layer in image.layers],
        }
        for index, image in enumerate(images)
    ]
    layers = {layer.path.name: layer.path for image in images for layer in image.layers}
    with tarfile.open(archive, "w", dereference=True) as tar:
        _add(tar, "manifest.json", File(json.dumps(manifest).encode()))
        for index, image in enumerate(images):
            _add(tar, f"{index}.json", File(image.config()))
        for name, path in layers.items():
            tar.add(path, name)
    return archive


def _add(tar: tarfile.TarFile, name: str, entry: Entry) -> None:
    header = tarfile.TarInfo(name)
    match entry:
        case File(content, mode):
            header.size, header.mode = len(content), mode
            tar.addfile(header, io.BytesIO(content))
        case Link(target):
            header.type, header.linkname, header.mode = tarfile.SYMTYPE, target, 0o777
            tar.addfile(header)
        case Folder(mode):
            header.type, header.mode = tarfile.DIRTYPE, mode
            tar.addfile(header)
