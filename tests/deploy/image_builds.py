"""Builds Dockerfiles with no registry: on a Debian that debootstrap makes, with buildah.

The base and the layers stay in the user's cache, so a build repeats only the steps whose input changed.
"""

import os
import shutil
import ssl
from pathlib import Path

from tally_controller.sandbox.errors import SandboxError
from tally_controller.sandbox.tools import cache_directory, cached, run

BASE = "localhost/python-on-bookworm:1"
_CACHE = cache_directory() / "image-builds"
_SEARCH_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def apt_get(*arguments, **options):
    command = ["apt-get", "-qq", "--yes", "-o", "DPkg::Lock::Timeout=120"]
    options |= {"failure": "apt-get failed", "env": os.environ | {"DEBIAN_FRONTEND": "noninteractive"}}
    try:
        run([*command, *arguments], **options)
    except SandboxError:  # A new machine has no package lists.
        run([*command, "update"], **options)
        run([*command, *arguments], **options)


def debian_program(name):
    """Debian's own build, installed if it is missing. conda-forge's buildah cannot build without netavark."""
    if not shutil.which(name, path=_SEARCH_PATH):
        apt_get("install", "--no-install-recommends", name)
    return shutil.which(name, path=_SEARCH_PATH)


def buildah(*arguments):
    storage = ["--root", _CACHE / "storage", "--runroot", _CACHE / "run", "--storage-driver", "overlay"]
    return run([debian_program("buildah"), *storage, *arguments], failure=f"buildah {arguments[0]} failed")


def base_image():
    """Stands in for python:3-slim-bookworm."""
    cached(_CACHE / "base-1", _bootstrap)
    return BASE


def _bootstrap(folder):
    root = folder / "root"
    packages = "--include=python3,python3-venv,ca-certificates"
    run(  # among mounts of its own, or an interruption would leave /proc mounted in the cache
        [
            "unshare",
            "--mount",
            debian_program("debootstrap"),
            "--variant=minbase",
            packages,
            "bookworm",
            root,
        ],
        failure="debootstrap failed",
    )
    for unwanted in ("var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale", "dev"):
        shutil.rmtree(root / unwanted)
        (root / unwanted).mkdir()
    container = buildah("from", "scratch").strip()
    buildah("add", "--quiet", container, root, "/")
    buildah("config", "--env", f"PATH=/usr/local/bin:{_SEARCH_PATH}", container)
    buildah("commit", "--quiet", "--rm", container, BASE)
    shutil.rmtree(root)


def build(dockerfile: Path, context: Path, tag: str, archive: Path) -> Path:
    """Writes the image to `archive`, as `docker save` would."""
    # The build's downloads trust what this machine trusts. A mount leaves nothing in the image.
    trusted = ssl.get_default_verify_paths().cafile or "/etc/ssl/certs/ca-certificates.crt"
    buildah(
        *("build", "--isolation=chroot", "--pull-never", "--layers", "--format=docker"),
        f"--volume={trusted}:/etc/ssl/certs/ca-certificates.crt:ro",
        *(f"--build-arg=BASE_IMAGE={base_image()}", f"--file={dockerfile}", f"--tag={tag}", context),
    )
    buildah("push", "--quiet", tag, f"docker-archive:{archive}:{tag}")
    return archive
