"""Grants locks and admits workflows. Every replica runs it, and the store lets one ruling count at a time."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress

import structlog

from tally_controller.engine.arbitration import judge
from tally_controller.runtime.arbiter_limits import ConfiguredLimits
from tally_controller.runtime.fleet import Fleet
from tally_controller.runtime.services import Services, pause_after
from tally_ledger.postgres.claims import PostgresQueues
from tally_ledger.postgres.database import Database
from tally_ledger.queues import Queues
from tally_ledger.store import Unavailable

log = structlog.get_logger()

REVIEW_SECONDS = 1.0
"""A review finds what no commit here announces: a new limit, a deadlock, the work of a replica that died."""
_REVIEW_SHARE = 0.05
"""The most of its time that the arbiter spends on reviews."""
_RELISTEN_SECONDS = 5.0


def duty(database: Database) -> Callable[[Services, Fleet], Coroutine[None, None, None]]:
    queues = PostgresQueues(database)

    async def run(services: Services, _: Fleet) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_hear_verdicts(queues, services))
            await arbitrate(queues, services)

    return run


async def arbitrate(queues: Queues, services: Services) -> None:
    """Until cancelled."""
    async with asyncio.TaskGroup() as tasks:
        await _Arbiter(queues, services, tasks).run()


class _Arbiter:
    def __init__(self, queues: Queues, services: Services, tasks: asyncio.TaskGroup) -> None:
        self._queues = queues
        self._services = services
        self._limits = ConfiguredLimits(services.cluster, tasks, self._look_again)
        self._also: set[str] = set()
        self._review_at = 0.0

    async def run(self) -> None:
        changed, setbacks = self._services.claims_changed, 0
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self._review_at):
                    await changed.wait()
            changed.clear()
            try:
                setbacks = 0 if await self._round() else setbacks + 1
            except Unavailable as error:
                setbacks += 1
                log.warning("locks were not granted", error=str(error))
                await asyncio.sleep(REVIEW_SECONDS)
            if setbacks > 1:
                await asyncio.sleep(pause_after(setbacks - 1, REVIEW_SECONDS))

    async def _round(self) -> bool:
        """False if it had verdicts and none counted."""
        clock = asyncio.get_running_loop().time
        began, (also, self._also) = clock(), (self._also, set())
        thorough = began >= self._review_at
        survey = await self._queues.survey(sorted(also), thorough=thorough)
        ruling = judge(survey, self._services.environment.settings, self._limits.of)
        if thorough:
            # The cap is for a process that was frozen, which only seems to have worked for long.
            pause = min((clock() - began) / _REVIEW_SHARE, 5 * REVIEW_SECONDS)
            self._review_at = clock() + max(REVIEW_SECONDS, pause)
            self._limits.prune()
        if not (ruling.verdicts or ruling.sizes):
            return True
        posted = await self._queues.rule(ruling)
        if posted:
            self._services.mail_posted.set()
        # Those behind have moved up, or else another replica ruled first.
        self._look_again(*(lock for each in ruling.verdicts for lock in each.waiter.locks))
        if posted and survey.nested:
            self._review_at = min(self._review_at, clock() + (clock() - began) / _REVIEW_SHARE)
        return bool(posted or not ruling.verdicts)

    def _look_again(self, *locks: str) -> None:
        if locks:
            self._also.update(locks)
            self._services.claims_changed.set()


async def _hear_verdicts(queues: PostgresQueues, services: Services) -> None:
    """Only a hint, since the mailbox is polled too."""
    while True:
        with suppress(Unavailable):
            return await queues.listen(services.mail_posted.set)
        await asyncio.sleep(_RELISTEN_SECONDS)
