"""Moves one large artifact to the sandbox's S3 server and back, and prints each transfer's peak memory.

    python -m bench.artifacts SANDBOX_DIRECTORY [GIBIBYTES]

Each transfer is a process of its own, which runs what a pod's init container or helper runs.
"""

import os
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from secrets import token_hex
from typing import Any

from tally_executor.artifacts.archives import read_tar
from tally_executor.artifacts.contract import Moved
from tally_executor.artifacts.loading import load
from tally_executor.artifacts.saving import save
from tally_executor.artifacts.stores import open_store

MIB = 1024 * 1024
LIMIT = 150_000_000
# Level 0 stores as much as it is given, as a higher one does with random bytes, in a tenth of the time.
ARCHIVE = {"tar": {"compressionLevel": 0}}


def _from_the_step(mebibytes: int) -> Iterator[bytes]:
    info = tarfile.TarInfo("large")
    info.size, block = mebibytes * MIB, os.urandom(MIB)
    yield info.tobuf()
    yield from (block for _ in range(mebibytes))
    yield bytes(1024)


def _transfer(artifact: dict[str, Any], login: dict[str, str], upload: int) -> tuple[Moved, int]:
    with tempfile.TemporaryDirectory() as folder:
        if upload:
            moved = save(artifact, read_tar(_from_the_step(upload)), lambda _, key: login[key])
        else:
            moved = load(artifact, Path(folder, "large"), lambda _, key: login[key])
    # `getrusage` would count the memory of the process that started this one.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return moved, int(peak) * 1024


def main(directory: str, gibibytes: str = "2") -> int:
    # Imported here, so that the measured processes load no more than a pod does.
    from tally_controller.sandbox.api import Sandbox
    from tally_controller.sandbox.object_store import BUCKET

    sandbox = Sandbox.open(Path(directory))
    sandbox.start("object-store")
    login = {"id": sandbox.store_login.access_key, "password": sandbox.store_login.secret_key}
    s3 = {
        "endpoint": sandbox.store_url.removeprefix("http://"),
        "insecure": True,
        "bucket": BUCKET,
        "key": f"bench-{token_hex(4)}",
        "accessKeySecret": {"name": "login", "key": "id"},
        "secretKeySecret": {"name": "login", "key": "password"},
    }
    moves, peaks = set(), []
    try:
        for verb, upload in (("save", int(float(gibibytes) * 1024)), ("load", 0)):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                moved, peak = process.submit(
                    _transfer, {"s3": s3, "archive": ARCHIVE}, login, upload
                ).result()
            print(f"{verb}: {moved.size:,} bytes, peak resident memory {peak / 1e6:.0f} MB", flush=True)
            moves.add(moved)
            peaks.append(peak)
    finally:
        open_store({"s3": s3}, lambda _, key: login[key], ambient=False).remove()
    return 0 if len(moves) == 1 and max(peaks) < LIMIT else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
