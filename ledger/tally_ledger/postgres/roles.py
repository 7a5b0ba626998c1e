"""Gives an existing Postgres role its level of access. The privileges are listed in `ledger.set_access`."""

import re
from collections.abc import Sequence
from typing import Literal

import asyncpg

from tally_ledger.postgres.database import Connection, Database
from tally_ledger.postgres.queries import statements
from tally_schema.errors import BadInput, TallyError

SQL = statements("roles")

Level = Literal["read", "operate", "serve", "run", "none"]

_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


async def set_access(
    database: Database, role: str, level: Level, namespaces: Sequence[str] | None = None
) -> None:
    """Replaces whatever the role had. A reader with no `namespaces` sees them all."""
    if namespaces is not None and level != "read":
        raise BadInput(f"Only `read` can be held to namespaces, not `{level}`.")
    for namespace in namespaces or ():
        if not _NAMESPACE.fullmatch(namespace):
            raise BadInput(f"{namespace!r} is not a namespace: use lower-case letters, digits and dashes.")
    if not role.isprintable():
        raise BadInput(f"{role!r} is not the name of a role.")
    try:
        async with database.transaction() as connection:
            await _set_access(connection, role, level, namespaces)
    except asyncpg.InsufficientPrivilegeError:
        raise TallyError("Only the role that runs `tally migrate` can grant access: connect as it.") from None


async def _set_access(
    connection: Connection, role: str, level: Level, namespaces: Sequence[str] | None
) -> None:
    found = await connection.fetchrow(SQL["role"], role)
    if found is None:
        raise BadInput(
            f"There is no role {role!r}: make it first, with CREATE ROLE ... LOGIN PASSWORD '...'."
        )
    if found["owns"]:
        raise BadInput(
            f"The role {role!r} has the rights of the schema's owner, which no level can add to or limit."
        )
    if level == "read" and not found["can_log_in"]:
        raise BadInput(
            f"The role {role!r} cannot log in. What a reader sees goes by login, so name each login."
        )
    await connection.execute(SQL["set_access"], found["oid"], level, namespaces)
    if level == "read" and (wider := await connection.fetchval(SQL["way_round"], found["oid"])):
        raise BadInput(
            f"The role {role!r} can read the whole ledger as a member of {wider!r}: revoke that first."
        )
