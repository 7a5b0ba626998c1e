"""The executor's image: busybox, and this machine's own Python with the packages that it has installed.

Copied into layers they would take seconds to unpack at each start, and go stale at each edit of the source.
So the node mounts them read-only under `_MACHINE`, and the image holds only a virtual environment of links.
"""

import importlib.util
import json
import os
import re
import site
import ssl
import sys
import sysconfig
from functools import cache
from pathlib import Path

from tally_controller.sandbox.base_images import busybox_layer
from tally_controller.sandbox.images import DEFAULT_PATH, Entry, File, Image, Layer, Link
from tally_controller.sandbox.plan import Layout, Plan
from tally_controller.sandbox.tools import run
from tally_schema.settings import default_executor_image

# containerd cannot give mounts to one image alone. Under /dev they stay out of every other image's files.
_MACHINE = "/dev/machine"
_PACKAGES = ("tally_schema", "tally_ledger", "tally_controller", "tally_executor")
_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
_PYTHON = Path(sys.executable).resolve()


def executor_image(folder: Path) -> Image:
    """Has `python3` on its PATH, as the image of deploy/Dockerfile does. Writes a layer in `folder`."""
    packages = sysconfig.get_path("purelib", "venv", {"base": "/app"})
    entries: dict[str, Entry] = {
        "app/pyvenv.cfg": File(f"home = {_inside(_PYTHON.parent)}\n".encode()),
        **{f"app/bin/{name}": Link(_inside(_PYTHON)) for name in ("python", "python3")},
        **{f"{packages}/{name}": Link(_inside(path)) for name, path in _our_packages().items()},
        f"{packages}/machine.pth": File("".join(f"{_inside(path)}\n" for path in _site_folders()).encode()),
        **{str(path): Link(_inside(path.resolve())) for path in _linked() if path.name.startswith("ld-")},
    }
    if authorities := ssl.get_default_verify_paths().cafile:
        entries[_AUTHORITIES] = File(Path(authorities).read_bytes())
    return Image(
        tags=(default_executor_image(),),
        layers=(busybox_layer(), Layer.write(folder, entries)),
        cmd=("sh",),
        env=(
            DEFAULT_PATH.replace("=", "=/app/bin:"),
            f"LD_LIBRARY_PATH={':'.join(map(_inside, _library_folders()))}",
            f"SSL_CERT_FILE={_AUTHORITIES}",
            "PYTHONUNBUFFERED=1",
        ),
    )


def base_runtime_spec(layout: Layout, plan: Plan, env: dict[str, str]) -> Path:
    """What containerd starts every container's spec from: its own default, and the mounts."""
    spec = json.loads(run([plan.ctr or "ctr", "oci", "spec"], env=env, failure="cannot run ctr"))
    del spec["process"]["rlimits"]  # Kubernetes' containers have none, but containerd drops only its own.
    spec["mounts"] += [
        {"type": "bind", "source": path, "destination": _inside(path), "options": ["bind", "ro", "nosuid"]}
        for path in _mounted()
    ]
    return layout.write_config("container-spec.json", spec)


def _mounted() -> list[Path]:
    standard = {Path(sysconfig.get_path("stdlib")), Path(sysconfig.get_config_var("DESTSHARED"))}
    wanted = {_PYTHON, *_library_folders(), *_site_folders(), *_our_packages().values()}
    wanted |= {path.resolve() for path in standard if path.exists()}
    return sorted(path for path in wanted if wanted.isdisjoint(path.parents))


def _our_packages() -> dict[str, Path]:
    specs = (importlib.util.find_spec(name) for name in _PACKAGES)
    return {spec.name: Path(spec.origin).resolve().parent for spec in specs if spec and spec.origin}


def _site_folders() -> list[Path]:
    folders = [site.getusersitepackages(), *site.getsitepackages()]
    return [Path(folder).resolve() for folder in sys.path if folder in folders and os.path.isdir(folder)]


def _library_folders() -> list[Path]:
    return list(dict.fromkeys(path.resolve().parent for path in _linked()))


@cache
def _linked() -> list[Path]:
    """The loader, and libraries enough to show in which folders the interpreter finds its own."""
    tls = importlib.util.find_spec("_ssl")
    programs = [str(_PYTHON), *([tls.origin] if tls and tls.origin and tls.has_location else [])]
    listing = run(["ldd", *programs], failure="cannot list Python's libraries")
    return [Path(path) for path in re.findall(r"(/.*) \(0x", listing)]


def _inside(path: Path) -> str:
    return f"{_MACHINE}{path}"
