"""Tar and zip, to and from one stream of entries. Nothing here touches a path that an archive names."""

import gzip
import io
import stat
import tarfile
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, Self

from tally_executor.artifacts.contract import TransferError
from tally_executor.artifacts.streams import ChunkFile, chunks_of

SNIFFED_BYTES = 128 * 1024
_GZIP = 16 + zlib.MAX_WBITS
_GZIP_MAGIC = b"\x1f\x8b"
_ZIP_EPOCH = 315_619_200  # A day into 1980, before which zip has no dates.
_LONGEST_LINK = 4096


class Entry(NamedTuple):
    info: tarfile.TarInfo
    content: Iterator[bytes]
    """To be read before the next entry is taken."""


class _StrictHeader(tarfile.TarInfo):
    """After the first entry, `tarfile` takes whatever it cannot read for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            blank = isinstance(error, tarfile.EOFHeaderError)  # type: ignore[attr-defined]
            if archive.ignore_zeros:
                expected = blank or isinstance(error, tarfile.EmptyHeaderError)  # type: ignore[attr-defined]
            else:
                expected = blank and not any(archive.fileobj.read(tarfile.BLOCKSIZE))
            if expected:
                raise
            raise tarfile.ReadError(f"it is damaged or cut short at byte {archive.offset:,}") from None


def is_tgz(start: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(zlib.decompressobj(_GZIP).decompress(start, 512), "utf-8", "surrogateescape")
    except (zlib.error, tarfile.HeaderError):
        return False
    return True


def read_tar(chunks: Iterator[bytes], *, joined: bool = False) -> Iterator[Entry]:
    """Gzipped or not. With `joined`, several archives may follow one another."""
    with _damage("tar"):
        source: Any = io.BufferedReader(ChunkFile(chunks))
        if source.peek(2).startswith(_GZIP_MAGIC):
            source = gzip.GzipFile(fileobj=source)
        archive: Any = tarfile.open(  # noqa: SIM115
            fileobj=source, mode="r|", bufsize=65536, ignore_zeros=joined, tarinfo=_StrictHeader
        )
        while info := archive.next():
            archive.members.clear()  # Or it would remember every entry.
            yield Entry(info, _content(archive.extractfile(info), "tar") if info.isreg() else iter(()))
        # Gzip's checksum is at the very end.
        for _ in chunks_of(source):
            pass


def read_zip(chunks: Iterator[bytes]) -> Iterator[Entry]:
    """A zip's index is at its end, so it goes to disk first."""
    with tempfile.TemporaryFile() as spool, _damage("zip"):
        spool.writelines(chunks)
        archive = zipfile.ZipFile(spool)
        for member in archive.infolist():
            mode, info = member.external_attr >> 16, tarfile.TarInfo(member.filename)
            info.mode = stat.S_IMODE(mode) or 0o644
            info.mtime = max(_ZIP_EPOCH, int(time.mktime((*member.date_time, 0, 0, -1))))
            with archive.open(member) as file:
                if member.is_dir():
                    info.type = tarfile.DIRTYPE
                elif stat.S_ISLNK(mode):
                    info.type = tarfile.SYMTYPE
                    info.linkname = file.read(_LONGEST_LINK).decode(errors="surrogateescape")
                yield Entry(info, _content(file, "zip"))


def write_tgz(entries: Iterator[Entry], level: int) -> Iterator[bytes]:
    packer = zlib.compressobj(level, wbits=_GZIP)
    for info, content in entries:
        yield packer.compress(info.tobuf(tarfile.PAX_FORMAT))
        yield from map(packer.compress, content)
        yield packer.compress(bytes(-info.size % tarfile.BLOCKSIZE))
    yield packer.compress(bytes(2 * tarfile.BLOCKSIZE)) + packer.flush()


def write_zip(entries: Iterator[Entry]) -> Iterator[bytes]:
    sink: Any = _Sink()
    with zipfile.ZipFile(sink, "w") as archive:
        for info, content in entries:
            kind = stat.S_IFDIR if info.isdir() else stat.S_IFLNK if info.issym() else stat.S_IFREG
            name = info.name.encode(errors="surrogateescape").decode(errors="replace")
            member = zipfile.ZipInfo(
                name + "/" * info.isdir(), time.localtime(max(info.mtime, _ZIP_EPOCH))[:6]
            )
            member.external_attr, member.file_size = (kind | stat.S_IMODE(info.mode)) << 16, info.size
            if info.isdir() or info.issym():
                archive.writestr(member, info.linkname.encode(errors="surrogateescape"))
                continue
            member.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(member, "w") as file:
                for chunk in content:
                    file.write(chunk)
                    yield sink.take()
    yield sink.take()


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: Any) -> int:
        self._written += data
        return len(data)

    def take(self) -> bytes:
        taken, self._written = bytes(self._written), bytearray()
        return taken


def _content(file: IO[bytes], kind: str) -> Iterator[bytes]:
    with _damage(kind):
        yield from chunks_of(file)


@contextmanager
def _damage(kind: str) -> Iterator[None]:
    try:
        yield
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        gzip.BadGzipFile,
        zlib.error,
        EOFError,
        RuntimeError,
    ) as error:
        raise TransferError(f"it is not a whole {kind} archive: {error}") from None
