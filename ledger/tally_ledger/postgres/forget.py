"""Erases one finished workflow, for when something went into it that must not be kept."""

import asyncpg
import msgspec

from tally_ledger.model import Workflow
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.queries import statements
from tally_schema.errors import BadInput, TallyError

SQL = statements("forget")

REASON_LIMIT = 500


class Erasure(msgspec.Struct, frozen=True):
    events: int
    blobs_erased: int
    blobs_kept: int
    """Stored values that other workflows use too."""
    sharers: list[str]
    """The names of up to 20 of those workflows."""
    artifacts_kept: int
    """Those that any of its runs wrote, and that are still in their stores."""
    artifacts: list[str]
    """Where up to 20 of them are."""


async def forget(database: Database, workflow: Workflow, reason: str = "") -> Erasure:
    """Leaves a tombstone, which also keeps the workflow's object from ever being run again."""
    if len(reason) > REASON_LIMIT or not reason.isprintable():
        raise BadInput(f"The reason must be one line of up to {REASON_LIMIT} printable characters.")
    what = f"workflow {workflow.namespace}/{workflow.name}"
    async with database.connection() as connection:
        try:
            row = await connection.fetchrow(SQL["forget"], workflow.stream, reason)
        except asyncpg.ObjectInUseError as error:
            problem = f"Cannot forget {what}: {error}, and try again."
        except asyncpg.InsufficientPrivilegeError:
            problem = f"Cannot forget {what}: connect as the role that runs `tally migrate`."
        else:
            if row is not None:
                return Erasure(*row)
            problem = f"The {what} is no longer in the history."
    raise TallyError(problem)
