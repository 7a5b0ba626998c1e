"""Tallyflow's side of a comparison, on real pods."""

import asyncio
from contextlib import contextmanager

from tally_controller.engine.view import argo_workflow
from tally_controller.sandbox.api import Sandbox
from tally_ledger.postgres import semaphores
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.store import PostgresStore
from tests.conformance.answers import answer_from
from tests.conformance.submitting import run_to_end
from tests.conformance.surroundings import SEMAPHORES, furnish


class Tallyflow:
    def __init__(self, sandbox, repository):
        self._repository = repository
        self.sandbox = sandbox

    def answer(self, case):
        """The object has no nodes, so they come from the ledger, as they do for `tally get`."""
        workflow, pods = run_to_end(self.sandbox, case, self._repository)
        state = asyncio.run(self._load(workflow["metadata"]["uid"]))
        return answer_from(case, argo_workflow(state) if state else workflow, pods)

    async def _load(self, uid):
        async with Database.open(self.sandbox.database_url, size=1) as database:
            return await PostgresStore(database).load(uid)


@contextmanager
def running_tallyflow(folder):
    with Sandbox.up(folder, tied=True) as sandbox:
        repository = furnish(sandbox)
        asyncio.run(_set_limits(sandbox))
        yield Tallyflow(sandbox, repository)


async def _set_limits(sandbox):
    async with Database.open(sandbox.database_url, size=1) as database:
        for key, size in SEMAPHORES.items():
            await semaphores.set_limit(database, "default", key, size)
