"""Reads stored artifacts from an event loop, as the server does."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

from tally_executor.artifacts.buckets import Bucket
from tally_executor.artifacts.contract import Location, secret_references
from tally_executor.artifacts.stores import File, Store, open_store


class Reader:
    """Raises `TransferError`, or its kind `NotFoundError`. It never uses the process's own cloud identity."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @classmethod
    async def open(cls, location: Location, secret: Callable[[str, str], Awaitable[str]]) -> "Reader":
        """`secret` is given a Secret's name and a key."""
        values = {reference: await secret(*reference) for reference in set(secret_references(location))}
        return cls(await asyncio.to_thread(open_store, location, lambda *key: values[key], ambient=False))

    async def chunks(self, name: str = "") -> AsyncIterator[bytes]:
        """The object as it is stored, or the file `name` in the folder."""
        chunks = self._store.read(name)
        while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
            yield chunk

    async def files(self, folder: str = "", most: int | None = None) -> list[File]:
        """Empty unless the location is a folder in a bucket. The store is not asked for more than `most`."""
        if not isinstance(self._store, Bucket):
            return []
        return await asyncio.to_thread(self._store.files, folder, most)
