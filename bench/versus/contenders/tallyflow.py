"""Tallyflow at its defaults, on a new database."""

import json
from dataclasses import dataclass

import yaml

from tally_controller.operations.large_specs import set_aside
from tally_ledger.postgres.database import Database
from tests.support.databases import new_database
from tests.support.installation import TALLY


@dataclass
class Tallyflow:
    name: str
    ledger_spec_bytes: int = 0
    database_url: str = ""
    """Of the trial under way."""

    async def install(self, trial, settings):
        self.database_url = new_database(trial.sandbox.database_url)
        settings = settings | {"ledgerSpecBytes": self.ledger_spec_bytes}
        sandboxes = yaml.safe_load(trial.sandbox.settings_file.read_text())
        _settings_file(trial).write_text(json.dumps(sandboxes | settings))
        database = None
        if self.ledger_spec_bytes:
            database = await trial.cleanup.enter_async_context(Database.open(self.database_url))

        async def submit(work):
            body = await set_aside(database, trial.namespace, work.manifest())
            await trial.api.send("POST", trial.workflows, body)

        return submit

    def start(self, trial, replica="controller"):
        env = {
            "KUBECONFIG": str(trial.kubeconfig(replica)),
            "TALLY_DATABASE_URL": self.database_url,
            "TALLY_NAMESPACE": trial.namespace,
            "TALLY_SETTINGS_FILE": str(_settings_file(trial)),
            "TALLY_REPLICA_NAME": replica,
            "TALLY_HEALTH_ADDRESS": "",
        }
        trial.spawn([*TALLY, "controller"], env)


def _settings_file(trial):
    return trial.sandbox.directory / f"{trial.namespace}.json"
