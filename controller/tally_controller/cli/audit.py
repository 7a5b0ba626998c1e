"""`tally verify` and `tally rebuild`."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tally_ledger.postgres.audit import Checked
    from tally_ledger.postgres.database import Database


async def verify() -> int:
    """Check every workflow's rows against a replay of its events. Exit 0 when all is well."""
    from tally_ledger.postgres import audit

    return await _audit(audit.verify, "Verified", "`tally rebuild` writes the rows again from the log.")


async def rebuild() -> int:
    """Write every workflow's rows again from its events. Safe while controllers run."""
    from tally_ledger.postgres import audit

    return await _audit(audit.rebuild, "Rebuilt", "Their rows were left as they were.")


async def _audit(check: Callable[[Database], AsyncIterator[Checked]], done: str, advice: str) -> int:
    from tally_controller.cli.terminal import show
    from tally_controller.explain.words import counted
    from tally_controller.runtime.options import database_url
    from tally_ledger.postgres.database import Database

    sound = events = faulty = 0
    async with Database.open(database_url(os.environ), size=2) as database:
        async for checked in check(database):
            if checked.problem:
                faulty += 1
                show([f"Workflow {checked.stream}: {checked.problem}"])
            else:
                sound, events = sound + 1, events + checked.events
    summary = f"{done} {counted(sound, 'workflow')} from {counted(events, 'event')}"
    show([f"{summary}, and found a problem in {faulty:,} more. {advice}" if faulty else f"{summary}."])
    return 1 if faulty else 0
