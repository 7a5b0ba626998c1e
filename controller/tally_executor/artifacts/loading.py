"""The init container's work: puts each input artifact where the step will find it."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tally_executor.artifacts import archives, tree
from tally_executor.artifacts.contract import Location, Moved, NotFoundError, Secrets, kind_of
from tally_executor.artifacts.outcome import Outcome
from tally_executor.artifacts.secrets import Credentials
from tally_executor.artifacts.stores import Store, open_store
from tally_executor.artifacts.streams import Meter, folder_total, head


def load_all(artifacts: list[dict[str, Any]], folder: Path, secrets: Secrets, outcome: Outcome) -> None:
    """Each artifact has `target`: this container's name for the step's `path`, if it has one."""
    arrivals = []
    for place, artifact in enumerate(artifacts):
        with outcome.attempting(f"input artifact '{artifact['name']}' failed to load"):
            target, path = Path(artifact["target"] or "/"), shlex.quote(artifact["path"])
            # A fresh volume often belongs to root, and this container is never root. Then the step copies.
            direct = bool(artifact["target"]) and _can_write_beside(target)
            if not direct:
                target = folder / f"held.{place}"
            try:
                outcome.record("loaded", artifact["name"], load(artifact, target, secrets))
            except NotFoundError as error:
                if not artifact.get("optional"):
                    raise
                print(f"optional artifact '{artifact['name']}' is absent: {error}")
                continue
            arrivals.append(f"adopt {os.getuid()} {path}" if direct else f"deliver {place} {path}")
        if outcome.failure:
            return
    (folder / "arrivals").write_text("".join(f"{line} &&\n" for line in arrivals) + "true\n", "utf-8")
    (folder / "loaded").write_bytes(outcome.frames)


def load(artifact: Location, target: Path, secrets: Secrets) -> Moved:
    """Nothing appears at `target` until all of it has arrived."""
    scratch = Path(tempfile.mkdtemp(prefix=".tallyflow-", dir=target.parent))
    try:
        arrived, moved = _fetch(artifact, scratch / "artifact", secrets)
        tree.move(arrived, target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    if artifact.get("mode") is not None:
        tree.set_mode(target, int(artifact["mode"]), recurse=bool(artifact.get("recurseMode")))
    return moved


def _can_write_beside(target: Path) -> bool:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except PermissionError:
        return False
    return all(os.access(each, os.W_OK) for each in (target.parent, target) if each.is_dir())


def _fetch(artifact: Location, path: Path, secrets: Secrets) -> tuple[Path, Moved]:
    kind = kind_of(artifact)
    if kind == "git":
        from tally_executor.artifacts.git import clone

        return path, clone(artifact["git"], Credentials(secrets), path)
    if kind == "raw":
        return _receive(iter([artifact["raw"].get("data", "").encode()]), artifact, path)
    store = open_store(artifact, secrets, ambient=True)
    try:
        arrived, moved = _receive(store.read(), artifact, path)
    except NotFoundError:
        if not (files := store.files()):
            raise
    else:
        # Some stores answer for a folder with an empty file.
        if moved.size or not (files := store.files()):
            return arrived, moved
        arrived.unlink()
    return path, _receive_folder(store, dict(files), path)


def _receive(chunks: Iterator[bytes], artifact: Location, path: Path) -> tuple[Path, Moved]:
    meter = Meter(chunks)
    start, chunks = head(meter, archives.SNIFFED_BYTES)
    asked = {name for name, options in (artifact.get("archive") or {}).items() if options is not None}
    if "none" in asked or not (asked or archives.is_tgz(start)):
        arrived = tree.write_file(path.parent, path.name, chunks)
    else:
        arrived = tree.unpack(
            archives.read_zip(chunks) if asked == {"zip"} else archives.read_tar(chunks), path
        )
    return arrived, meter.total()


def _receive_folder(store: Store, sizes: dict[str, int], path: Path) -> Moved:
    path.mkdir()
    folders = {str(parent) for name in sizes for parent in Path(name).parents}
    files = {}
    for name, size in sizes.items():
        try:
            if size or name not in folders:
                meter = Meter(head(store.read(name), 1)[1])
                tree.write_file(path, name, meter)
                files[name] = meter.total()
        except NotFoundError:
            if size:
                raise
            tree.make_folder(path, name)  # A console's marker for an empty folder, listed without its slash.
    return folder_total(files)
