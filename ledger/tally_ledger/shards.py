"""Which shard a workflow belongs to. The count and the hash are part of the stored format."""

import zlib

SHARDS = 64


def shard_of(namespace: str, name: str) -> int:
    return zlib.crc32(f"{namespace}/{name}".encode()) % SHARDS
