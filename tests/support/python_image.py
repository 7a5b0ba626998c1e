"""A layer with conda-forge's Python, for the stand-in of the python image."""

import os
import re
import struct
from pathlib import Path

from tally_controller.sandbox.base_images import cached_layer
from tally_controller.sandbox.images import Entry, File, Layer, Link
from tally_controller.sandbox.tools import Progress, conda_prefix, quiet, run

PYTHON_ENV = ("LANG=C.UTF-8", "SSL_CERT_FILE=/usr/local/ssl/cacert.pem")

_PYTHON_VERSION = "3.12"
_STANDARD_LIBRARY = f"lib/python{_PYTHON_VERSION}"
_UNWANTED = re.compile(
    r"(test|idlelib|tkinter|turtledemo|ensurepip|lib2to3|pydoc_data|site-packages|config-[^/]+)/"
    r"|lib-dynload/(_tkinter|_\w*test|xx)"
)


def python_layer(progress: Progress = quiet) -> Layer:
    """Python under /usr/local, with the libraries that it links to. Use it with `PYTHON_ENV`."""
    return cached_layer(
        "python", lambda: _python_entries(conda_prefix(f"python={_PYTHON_VERSION}", progress=progress))
    )


def _python_entries(prefix: Path) -> dict[str, Entry]:
    python = prefix / f"bin/python{_PYTHON_VERSION}"
    library = prefix / _STANDARD_LIBRARY
    modules = [
        path
        for path in library.rglob("*")
        if path.is_file() and not _UNWANTED.match(str(path.relative_to(library)))
    ]
    linked = _linked_libraries([python, *(path for path in modules if path.suffix == ".so")])
    entries: dict[str, Entry] = {f"usr/local/bin/{name}": Link(python.name) for name in ("python", "python3")}
    for path in (python, prefix / "ssl/cacert.pem", *modules, *linked):
        name = f"usr/local/{path.relative_to(prefix)}" if path.is_relative_to(prefix) else str(path)
        entries[name] = _image_file(path)
    return entries


def _linked_libraries(programs: list[Path]) -> set[Path]:
    listing = run(["ldd", *programs], failure="cannot list Python's libraries", env={"PATH": os.defpath})
    return {Path(os.path.normpath(path)) for path in re.findall(r"(/.*) \(0x", listing)}


def _image_file(path: Path) -> File:
    content = path.read_bytes()
    if content.startswith(b"\x7fELF\x02\x01"):
        return File(_without_debug_symbols(content), 0o755)
    if path.suffix == ".pyc":
        # Marked "unchecked" (PEP 552), or Python would compile it again because a layer keeps no file times.
        return File(content[:4] + struct.pack("<I", 1) + content[8:])
    return File(content)


def _without_debug_symbols(elf: bytes) -> bytes:
    """Keeps only the segments, which are all that a loader reads. Symbols are most of Python's size."""
    (table,) = struct.unpack_from("<Q", elf, 32)
    stride, count = struct.unpack_from("<HH", elf, 54)
    segments = [struct.unpack_from("<8xQ16xQ", elf, table + index * stride) for index in range(count)]
    return elf[: max(offset + size for offset, size in segments)]
