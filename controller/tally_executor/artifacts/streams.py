"""Bytes on the move, as iterators of chunks, so that memory does not grow with an artifact."""

import hashlib
import io
import os
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import IO, Any

from tally_executor.artifacts.contract import Moved

CHUNK = 1024 * 1024


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK), b"")


def head(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """At least `size` bytes of the start, unless there are fewer, and the whole stream again."""
    start = bytearray()
    for chunk in chunks:
        start += chunk
        if len(start) >= size:
            break
    whole = bytes(start)
    return whole, chain((whole,), chunks)


class Meter:
    """Measures the chunks that pass through it."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._size, self._hash = chunks, 0, hashlib.sha256()

    def __iter__(self) -> "Meter":
        return self

    def __next__(self) -> bytes:
        chunk = next(self._chunks)
        self._size += len(chunk)
        self._hash.update(chunk)
        return chunk

    def total(self) -> Moved:
        """Reads to the end."""
        for _ in self:
            pass
        return Moved(self._size, self._hash.hexdigest())


def folder_total(files: Mapping[str, Moved]) -> Moved:
    listing = hashlib.sha256()
    for name in sorted(files, key=os.fsencode):
        listing.update(os.fsencode(f"{files[name].digest}  {name}\n"))
    return Moved(sum(each.size for each in files.values()), listing.hexdigest())


class ChunkFile(io.RawIOBase):
    """Chunks, for a library that wants to read a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
