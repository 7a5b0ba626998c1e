"""The helper's work: takes each output from the step's container, and stores it.

The outputs come as tar streams through pipes, from carry.sh. So they need no room on disk, and are read with
the step's own rights. The step can write to the shared folder, so no link in it is ever followed.
"""

import base64
import gzip
import io
import os
import posixpath
import select
import stat
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

from tally_executor.artifacts import archives
from tally_executor.artifacts.archives import Entry
from tally_executor.artifacts.contract import Location, Moved, Secrets, TransferError, beneath
from tally_executor.artifacts.outcome import Outcome
from tally_executor.artifacts.stores import Store, open_store
from tally_executor.artifacts.streams import Meter, chunks_of, folder_total

_MAIN_ALIVE = 0
"""Standard input is a pipe that main's wrapper holds open."""
_LARGEST_REPORT = 8 * 1024 * 1024
_DEFAULT_LEVEL = 6


class _AbsentError(TransferError):
    """The step left nothing at the path."""


def save_all(orders: dict[str, Any], folder: Path, secrets: Secrets, outcome: Outcome) -> None:
    pipes = [_listen(folder / f"output.{place}") for place in range(len(orders["artifacts"]))]
    (folder / "listening").touch()
    absent, store_failed = "", False
    for place, (artifact, pipe) in enumerate(zip(orders["artifacts"], pipes, strict=True)):
        what = f"output artifact '{artifact['name']}' failed to save"
        with pipe, outcome.attempting(what):
            try:
                # After one failure the step is lost, and each further try at a dead store takes a minute.
                if not store_failed:
                    entries = _handed_over(pipe, folder / f"sent.{place}", artifact["path"])
                    _save_and_record(artifact, entries, secrets, outcome)
            except _AbsentError as error:
                absent = absent or ("" if artifact.get("optional") else f"{what}: {error}")
        store_failed = bool(outcome.failure)
    for container in orders["steps"] if orders["logs"] else ():
        with outcome.attempting(f"the log of container '{container}' failed to save"):
            if log := _open_shared(folder / f"{container}.log"):
                with log:
                    store = open_store(beneath(orders["logs"], f"{container}.log"), secrets, ambient=True)
                    outcome.record("saved", f"{container}-logs", _write(store, chunks_of(log)))
    outcome.fail(absent)
    select.select([_MAIN_ALIVE], [], [])
    _take_report(folder, outcome, due="main" in orders["steps"])
    outcome.secondary = any(_read_shared(folder / f"{each}.code", 8) != b"0\n" for each in orders["steps"])


def _save_and_record(
    artifact: Location, entries: Iterator[Entry], secrets: Secrets, outcome: Outcome
) -> None:
    top = next(entries)
    outcome.record("saved", artifact["name"], save(artifact, chain((top,), entries), secrets))
    if top.info.isdir() and (artifact.get("archive") or {}).get("none") is not None:
        outcome.record_folder(artifact["name"])


def save(artifact: Location, entries: Iterator[Entry], secrets: Secrets) -> Moved:
    """The first entry is the file or folder itself, under its base name."""
    top = next(entries)
    entries, archive = chain((top,), entries), artifact.get("archive") or {}
    store = open_store(artifact, secrets, ambient=True)
    if archive.get("zip") is not None:
        return _write(store, archives.write_zip(entries))
    if archive.get("none") is None:
        level = (archive.get("tar") or {}).get("compressionLevel")
        return _write(store, archives.write_tgz(entries, _DEFAULT_LEVEL if level is None else int(level)))
    if top.info.isreg():
        return _write(store, chain.from_iterable(each.content for each in entries))
    files = {}
    for info, content in entries:
        name = info.name.partition("/")[2]
        if info.isreg():
            files[name] = _write(store, content, name)
        elif info.issym():
            print(f"'{name}' is a link, and only an archive can hold one")
    return folder_total(files)


def _write(store: Store, chunks: Iterator[bytes], name: str = "") -> Moved:
    meter = Meter(chunks)
    store.write(meter, name)
    return meter.total()


def _listen(path: Path) -> IO[bytes]:
    os.mkfifo(path)
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    os.fchmod(descriptor, 0o666)
    os.set_blocking(descriptor, True)
    return os.fdopen(descriptor, "rb", buffering=0)


def _handed_over(pipe: IO[bytes], receipt: Path, path: str) -> Iterator[Entry]:
    base = posixpath.basename(posixpath.normpath(path)) or "root"
    for place, entry in enumerate(archives.read_tar(_received(pipe, receipt, path), joined=True)):
        entry.info.name = posixpath.normpath(f"{base}/{entry.info.name}") if place else base
        entry.info.mode = stat.S_IMODE(entry.info.mode)
        yield entry


def _received(pipe: IO[bytes], receipt: Path, path: str) -> Iterator[bytes]:
    """Ends in an error unless all was sent, so that part of an output is never stored as the whole."""
    # A pipe that no writer has opened yet reads as empty, but does not poll as ready.
    waiting = select.poll()
    waiting.register(pipe, select.POLLIN)
    waiting.register(_MAIN_ALIVE, select.POLLIN)
    waiting.poll()
    yield from chunks_of(pipe)
    trouble = _read_shared(receipt, 300)
    if trouble is None:
        raise TransferError(f"container 'main' ended before it had handed over {path}")
    if trouble == b"absent\n":
        raise _AbsentError(f"{path}: no such file or directory")
    if trouble:
        raise TransferError(f"{path} cannot be read: {trouble.decode(errors='replace').splitlines()[0]}")


def _take_report(folder: Path, outcome: Outcome, *, due: bool) -> None:
    """Ours takes the place of main's, which the controller checks no less for it."""
    if report := _read_shared(folder / "main.report", _LARGEST_REPORT):
        with outcome.attempting("the report of the step's outputs is damaged"):
            frames = gzip.GzipFile(fileobj=io.BytesIO(base64.b64decode(report))).read(_LARGEST_REPORT)
            outcome.frames = frames + outcome.frames
    elif due:
        outcome.fail("container 'main' left no report of the step's outputs")
    if not report:
        outcome.frames += _read_shared(folder / "loaded", _LARGEST_REPORT) or b""


def _open_shared(path: Path) -> IO[bytes] | None:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        return os.fdopen(descriptor, "rb")
    os.close(descriptor)
    return None


def _read_shared(path: Path, limit: int) -> bytes | None:
    if file := _open_shared(path):
        with file:
            return file.read(limit)
    return None
