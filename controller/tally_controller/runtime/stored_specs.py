"""Tells submitters the threshold for large specs and the workflowDefaults, and clears away unused specs."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import Any

from tally_controller.runtime.fleet import Fleet
from tally_controller.runtime.services import Services
from tally_ledger.postgres import specs
from tally_ledger.postgres.database import Database
from tally_ledger.store import Unavailable

UNCLAIMED_FOR = timedelta(days=7)
"""How long a spec waits for a workflow, whose object may have been created while no controller ran."""
_ROUND = timedelta(hours=1)
_SETTINGS_SECONDS = 2


def duty(database: Database) -> Callable[[Services, Fleet], Coroutine[Any, Any, None]]:
    async def mind_specs(services: Services, _: Fleet) -> None:
        announced, next_round = None, services.now()
        while True:
            settings, now = services.environment.settings, services.now()
            news = settings.ledger_spec_bytes, settings.workflow_defaults.get("spec", {})
            with suppress(Unavailable):  # the lease's renewal reports it
                # Each round too, in case a replica with older settings had the last word.
                if news != announced or now >= next_round:
                    await specs.announce(database, *news)
                    announced = news
                if now >= next_round:
                    next_round = now + _ROUND
                    await specs.prune(database, now - UNCLAIMED_FOR)
            await asyncio.sleep(_SETTINGS_SECONDS)

    return mind_specs
