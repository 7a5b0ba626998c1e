"""Writes files under names that a stranger chose, and never outside one folder.

The folder is new and nobody else writes to it. No name may go up, and no write passes through a link.
"""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from tally_executor.artifacts.archives import Entry
from tally_executor.artifacts.contract import TransferError


def write_file(root: Path, name: str, chunks: Iterator[bytes], mode: int = 0o644) -> Path:
    path = _vacant(root, name)
    with path.open("xb") as file:
        file.writelines(chunks)
    path.chmod(mode & 0o777)
    return path


def make_folder(root: Path, name: str) -> Path:
    path = root
    for part in _parts(name):
        path /= part
        if path.is_symlink():
            raise TransferError(f"its entry {name!r} would be written through a link")
        path.mkdir(exist_ok=True)
    return path


def unpack(entries: Iterator[Entry], root: Path) -> Path:
    """Returns the artifact: as in Argo, the only top-level entry if there is just one, or else `root`."""
    root.mkdir()
    links = []
    for info, content in entries:
        if info.isdir():
            make_folder(root, info.name)
        elif info.isreg():
            os.utime(write_file(root, info.name, content, info.mode), (info.mtime, info.mtime))
        elif info.issym():
            links.append(_vacant(root, info.name))
            links[-1].symlink_to(info.linkname)
        elif info.islnk():
            original = _within(root, info.linkname)
            if original.is_symlink() or not original.is_file():
                raise TransferError(f"its entry {info.name!r} is a hard link to no file of the archive")
            _vacant(root, info.name).hardlink_to(original)
        # Devices and pipes are left out, as Argo leaves them.
    top = list(root.iterdir())
    artifact = top[0] if len(top) == 1 else root
    for link in links:
        if link.is_symlink() and (link == artifact or _may_leave(link, artifact)):
            name, target = str(link.relative_to(root)), str(link.readlink())
            raise TransferError(
                f"its entry {name!r} is a link to {target!r}, which may lead outside the artifact"
            )
    return artifact


def _may_leave(link: Path, folder: Path) -> bool:
    """A link may climb only at its start: after a name, which may be a link too, `..` could be anywhere."""
    target, depth = link.readlink(), len(link.parent.relative_to(folder).parts)
    climbs = target.parts.count("..")
    return target.is_absolute() or climbs > depth or ".." in target.parts[climbs:]


def move(source: Path, target: Path) -> None:
    """Renames, but adds to a folder that is there already, as on a volume that an earlier attempt used."""
    if _is_folder(source) and _is_folder(target):
        for child in list(source.iterdir()):
            move(child, target / child.name)
        return
    if _is_folder(source):
        target.unlink(missing_ok=True)
    source.replace(target)


def set_mode(path: Path, mode: int, *, recurse: bool) -> None:
    if recurse and _is_folder(path):
        for child in list(path.iterdir()):
            set_mode(child, mode, recurse=True)
    if not path.is_symlink():
        path.chmod(mode & 0o777)


def _is_folder(path: Path) -> bool:
    return os.path.lexists(path) and stat.S_ISDIR(path.lstat().st_mode)


def _parts(name: str) -> list[str]:
    """A leading slash is dropped, as tar drops it."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise TransferError(f"its entry {name!r} leads outside the artifact")
    return parts


def _within(root: Path, name: str) -> Path:
    if not (parts := _parts(name)):
        raise TransferError(f"its entry {name!r} has no name")
    return make_folder(root, "/".join(parts[:-1])) / parts[-1]


def _vacant(root: Path, name: str) -> Path:
    path = _within(root, name)
    path.unlink(missing_ok=True)
    return path
