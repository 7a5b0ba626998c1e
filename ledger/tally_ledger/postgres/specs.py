"""Specs that are kept out of etcd, each under its namespace and its SHA-256."""

import hashlib
import json
import re
from datetime import datetime
from typing import Any

import asyncpg

from tally_ledger.postgres.database import Connection, Database, patient
from tally_ledger.postgres.queries import statements
from tally_schema.errors import TallyError

SQL = statements("specs")
_DIGEST = re.compile(r"[0-9a-f]{64}")
_BATCH = 100


def digest_of(spec: bytes) -> str:
    return hashlib.sha256(spec).hexdigest()


async def put(database: Database, namespace: str, spec: bytes) -> str:
    """Gives the digest by which objects of this namespace can name it."""
    try:
        async with database.connection() as connection:
            digest: str = await connection.fetchval(SQL["put"], namespace, spec)
    except asyncpg.InsufficientPrivilegeError:
        raise TallyError("This database role may not store large specs: see `tally grant`.") from None
    return digest


async def get(connection: Connection, namespace: str, digest: str) -> bytes | None:
    """`digest` may be any text, since it comes from an annotation."""
    if not _DIGEST.fullmatch(digest):
        return None
    body: bytes | None = await connection.fetchval(SQL["get"], namespace, digest)
    return body


async def threshold(database: Database) -> int:
    """The size in bytes above which the controller wants a spec stored here, or 0 for never."""
    async with database.connection() as connection:
        size: int = await connection.fetchval(SQL["threshold"])
    return size


async def defaults(database: Database) -> dict[str, Any]:
    """The spec that the controller lays under every workflow's."""
    async with database.connection() as connection:
        text = await connection.fetchval(SQL["defaults"])
    return dict(json.loads(text))


@patient
async def announce(database: Database, size: int, default_spec: dict[str, Any]) -> None:
    async with database.connection() as connection:
        await connection.execute(SQL["announce_defaults"], json.dumps(default_spec))
        await connection.execute(SQL["announce"], size)


@patient
async def prune(database: Database, before: datetime) -> None:
    """Remove those that were last submitted before this time, and that no workflow in the history names."""
    while True:
        async with database.connection() as connection:
            if await connection.fetchval(SQL["prune"], before, _BATCH) < _BATCH:
                return
