"""The images of busybox alone that every sandbox has: its own, and the one that holds a pod's namespaces."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from tally_controller.sandbox.images import Entry, File, Folder, Image, Layer, Link
from tally_controller.sandbox.system_packages import system_programs
from tally_controller.sandbox.tools import Progress, cache_directory, cached, quiet, run

PAUSE_IMAGE = "docker.io/tallyflow/pause:1"


def base_images() -> list[Image]:
    busybox = busybox_layer()
    release = run([system_programs().busybox], failure="cannot run busybox").split()[1].removeprefix("v")
    return [
        Image(
            tags=(PAUSE_IMAGE,),
            layers=(busybox,),
            cmd=("sh", "-c", "trap exit TERM; while :; do sleep 86400 & wait; done"),
        ),
        Image(
            tags=("docker.io/library/busybox:latest", f"docker.io/library/busybox:{release}"),
            layers=(busybox,),
            cmd=("sh",),
        ),
    ]


def busybox_layer(progress: Progress = quiet) -> Layer:
    busybox = system_programs(progress).busybox
    return cached_layer(f"busybox-{Path(busybox).stat().st_size}", lambda: _busybox_entries(busybox))


def cached_layer(name: str, entries: Callable[[], dict[str, Entry]]) -> Layer:
    def write(folder: Path) -> None:
        Layer.write(folder, entries())

    recipe = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    folder = cached(cache_directory() / "layers" / f"{name}-{recipe}", write)
    return Layer(next(folder.glob("[0-9a-f]*")))


def _busybox_entries(busybox: str) -> dict[str, Entry]:
    applets = run([busybox, "--list"], failure="cannot run busybox").split()
    return {
        **{f"bin/{applet}": Link("busybox") for applet in applets},
        "bin/busybox": File(Path(busybox).read_bytes(), 0o755),
        "usr/bin/env": Link("/bin/busybox"),
        "etc/passwd": File(b"root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/home:/bin/false\n"),
        "etc/group": File(b"root:x:0:\nnogroup:x:65534:\n"),
        "home": Folder(),
        "root": Folder(0o700),
        "tmp": Folder(0o1777),
        "var/tmp": Folder(0o1777),
    }
