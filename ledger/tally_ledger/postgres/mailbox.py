"""The sender's side of the mailbox. Only a shard's owner appends; everyone else posts here."""

import asyncio

import asyncpg
import msgspec

from tally_ledger.commands import Command
from tally_ledger.model import Workflow
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.queries import statements
from tally_ledger.shards import shard_of
from tally_schema.errors import TallyError

SQL = statements("mailbox")
_POLL_SECONDS = 0.1


class Addressee(msgspec.Struct, frozen=True):
    stream: str
    shard: int


async def addressee_of(database: Database, namespace: str, name: str, uid: str) -> Addressee:
    """For a Workflow object. One that no controller has seen yet will have a stream with its own UID."""
    async with database.connection() as connection:
        stream = await connection.fetchval(SQL["stream_of"], namespace, name, uid)
    return Addressee(stream or uid, shard_of(namespace, name))


async def post(
    database: Database, to: Workflow | Addressee, command: Command, *, key: str, actor: str | None = None
) -> int:
    """Leave a command for the workflow's owner. Posting the same key again gives the first posting's id.

    Postgres records our login as its actor, after the name of the `actor` whom we vouch for, if any.
    """
    letter = (to.stream, to.shard, key, msgspec.json.encode(command))
    query, arguments = ("post", letter) if actor is None else ("post_on_behalf", (*letter, actor))
    try:
        async with database.connection() as connection:
            posted: int = await connection.fetchval(SQL[query], *arguments)
    except asyncpg.InsufficientPrivilegeError:
        what = "post commands" if actor is None else "post commands in another's name"
        raise TallyError(f"This database role may not {what}: see `tally grant`.") from None
    return posted


async def answer(database: Database, posted: int) -> str:
    """Wait until the command has been consumed. Gives the reason for a refusal, or an empty text."""
    while True:
        async with database.connection() as connection:
            refusal: str | None = await connection.fetchval(SQL["answer"], posted)
        if refusal is not None:
            return refusal
        await asyncio.sleep(_POLL_SECONDS)
