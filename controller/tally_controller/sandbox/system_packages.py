"""The programs that conda-forge lacks: containerd, nft and a static busybox.

One that the machine has is used as it is. The others are downloaded with apt and unpacked into the
cache, since installing them would start services on the user's machine.
"""

import os
import shutil
import subprocess
from pathlib import Path

import msgspec

from tally_controller.sandbox.errors import SandboxError
from tally_controller.sandbox.tools import Progress, cache_directory, cached, quiet, run

_PACKAGE_OF = {"containerd": "containerd", "nft": "nftables", "busybox": "busybox-static"}
_PROGRAM_FOLDERS = ("usr/local/sbin", "usr/local/bin", "usr/sbin", "usr/bin", "sbin", "bin")


class SystemPrograms(msgspec.Struct, frozen=True):
    search_path: str
    library_path: str
    busybox: str


def system_programs(progress: Progress = quiet) -> SystemPrograms:
    search_path = os.pathsep.join([*_program_folders(Path("/")), *os.get_exec_path()])
    libraries: list[Path] = []
    if missing := [package for name, package in _PACKAGE_OF.items() if not _find(name, search_path)]:
        root = cached(cache_directory() / "+".join(missing), lambda root: unpack(missing, root, progress))
        search_path = os.pathsep.join([*_program_folders(root), search_path])
        libraries = [*root.glob("usr/lib/*-linux-gnu"), *root.glob("lib/*-linux-gnu")]
    busybox = _find("busybox", search_path)
    if busybox is None:
        raise SandboxError("the package busybox-static held no static busybox; put one on PATH")
    return SystemPrograms(search_path, os.pathsep.join(map(str, libraries)), busybox)


def _program_folders(root: Path) -> list[str]:
    return [str(root / folder) for folder in _PROGRAM_FOLDERS]


def _find(program: str, search_path: str) -> str | None:
    for folder in search_path.split(os.pathsep):
        path = shutil.which(program, path=folder)
        if path and (program != "busybox" or _is_static(path)):
            return path
    return None


def _is_static(program: str) -> bool:
    return b"=>" not in subprocess.run(["ldd", program], capture_output=True, check=False).stdout


def unpack(packages: list[str], root: Path, progress: Progress) -> None:
    names = ", ".join(packages)
    by_hand = f"install {names} with your system's package manager and try again"
    if not shutil.which("apt-get"):
        raise SandboxError(f"a real node needs programs that this machine lacks: {by_hand}")
    progress(f"Unpacking {names} into {root.parent}")
    archives = root / "archives"
    (archives / "partial").mkdir(parents=True)
    download = [
        *("apt-get", "install", "--download-only", "--reinstall", "--no-install-recommends", "--yes", "-qq"),
        *("-o", f"Dir::Cache::archives={archives}", "-o", "Debug::NoLocking=true", *packages),
    ]
    failure = f"apt cannot download what a real node needs; {by_hand}"
    try:
        run(download, failure=failure)
    except SandboxError:  # A new machine has no package lists, and an old one has stale ones.
        run(["apt-get", "update", "-qq"], failure=failure)
        run(download, failure=failure)
    for archive in archives.glob("*.deb"):
        run(["dpkg", "--extract", archive, root], failure=f"cannot unpack {archive.name}")
    shutil.rmtree(archives)
