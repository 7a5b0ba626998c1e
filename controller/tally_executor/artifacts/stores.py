"""One interface to every place where an artifact can be kept."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from tally_executor.artifacts.contract import Location, Secrets, TransferError, kind_of, unsupported
from tally_executor.artifacts.secrets import Credentials


class File(NamedTuple):
    name: str
    """Relative to the folder that was listed."""
    size: int


class Store(Protocol):
    """A store, opened at one key. A `name` is that of a file in the folder at this key.

    Every method raises `TransferError`, and gives up on a silent or unreachable server in bounded time.
    """

    address: str

    def read(self, name: str = "") -> Iterator[bytes]: ...

    def files(self) -> list[File]:
        """All that is beneath the key, at any depth, in order of name."""

    def keys(self) -> list[str]:
        """The same, as whole keys."""

    def write(self, chunks: Iterator[bytes], name: str = "") -> None:
        """If `chunks` raises, that is passed on and nothing is stored."""

    def remove(self, *, folder: bool = False) -> None:
        """Deletes the object at the key, or else all beneath it. It is no error that there is nothing.

        The store cannot say which: once an object is gone, others' keys beneath it look like a folder.
        """


def open_store(location: Location, secrets: Secrets, *, ambient: bool) -> Store:
    """With `ambient`, a location that names no credential is reached with this process's cloud identity."""
    for field, advice in unsupported(location):
        raise TransferError(f"{field} is not supported: {advice}")
    kind, credentials = kind_of(location), Credentials(secrets)
    # Each library takes a tenth of a second to import, and most pods need only one.
    if kind in ("s3", "gcs", "azure"):
        from tally_executor.artifacts.buckets import Bucket

        return Bucket(kind, location[kind], credentials, ambient=ambient)
    if kind in ("http", "artifactory"):
        from tally_executor.artifacts.web import WebFile

        return WebFile(location[kind], credentials)
    raise TransferError(f"a {kind} artifact can only be a step's input")
