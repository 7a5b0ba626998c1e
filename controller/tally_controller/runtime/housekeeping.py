"""Keeps the database in shape with no operator: partitions ahead, expired history and old mail out."""

import asyncio
from collections.abc import Callable
from datetime import datetime, timedelta

import structlog

from tally_controller.runtime.options import Options
from tally_ledger.postgres import retention, ticks
from tally_ledger.postgres.database import Database
from tally_ledger.store import Unavailable

log = structlog.get_logger()


async def keep_house(database: Database, options: Options, now: Callable[[], datetime]) -> None:
    """Until cancelled. Every replica runs this, and no failure of it stops the controller."""
    while True:
        try:
            await _round(database, options, now())
        except Unavailable as error:
            log.warning("housekeeping was put off", error=str(error))
        except Exception:
            log.exception("housekeeping failed")
        await asyncio.sleep(options.housekeeping_seconds)


async def _round(database: Database, options: Options, now: datetime) -> None:
    await retention.add_partitions(database, now)
    if options.retention_days:
        expiry = await retention.expire(database, now - timedelta(days=options.retention_days))
        if expiry.dropped or expiry.thinned:
            log.info("history expired", days=list(map(str, expiry.dropped)), other_workflows=expiry.thinned)
        if expiry.busy:
            log.info(
                "expired days are being read, and will be dropped later", days=list(map(str, expiry.busy))
            )
        await ticks.prune(database, now - timedelta(days=options.retention_days))
    await retention.sweep_blobs(database)
    await retention.prune_mail(database, now - timedelta(days=options.mail_days))
