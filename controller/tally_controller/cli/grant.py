"""`tally grant`."""

import os
from typing import Annotated, Literal

from cyclopts import Parameter

_MEANING = {
    "operate": "may read the whole ledger and post commands",
    "serve": "may run the server",
    "run": "may run the controller",
    "none": "has no access",
}


def grant(
    level: Literal["read", "operate", "serve", "run", "none"],
    role: str,
    /,
    *,
    namespace: Annotated[list[str] | None, Parameter(name=["--namespace", "-n"], negative=())] = None,
) -> None:
    """Set what a Postgres role may do, in place of whatever it could before.

    TALLY_DATABASE_URL must name the role that runs `tally migrate`.

    Parameters
    ----------
    level
        read: the `history` schema alone. operate: the command line. serve: the server. run: the controller.
    role
        An existing role.
    namespace
        Hold a reader to this namespace. Repeat it for more. By default a reader sees them all.
    """
    import asyncio

    from tally_controller.runtime.options import database_url
    from tally_ledger.postgres.database import Database
    from tally_ledger.postgres.roles import set_access

    async def apply() -> None:
        async with Database.open(database_url(os.environ), size=1) as database:
            await set_access(database, role, level, namespace)

    asyncio.run(apply())
    reading = f"may read the history of {', '.join(namespace) if namespace else 'all namespaces'}"
    print(f"The role {role} {_MEANING.get(level, reading)}.")
