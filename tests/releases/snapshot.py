"""What a release left behind: its ledger, its objects in the cluster, and the answers that it gave."""

import gzip
import json
import subprocess
from pathlib import Path

from tests.support.databases import new_database

HERE = Path(__file__).parent
_VIEWS = {"workflows": "uid"} | dict.fromkeys(
    ("nodes", "attempts", "events", "claims", "cron_ticks"), "workflow_uid"
)


class Snapshot:
    def __init__(self, version):
        self.version = version
        self.namespace = f"release-{version.replace('.', '-')}"

    @classmethod
    def all(cls):
        return [cls(dump.parent.name) for dump in sorted(HERE.glob("*/ledger.sql.gz"))]

    def read(self, name):
        return gzip.decompress((HERE / self.version / f"{name}.gz").read_bytes())

    def write(self, name, content):
        (HERE / self.version).mkdir(exist_ok=True)
        (HERE / self.version / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


def dump(site):
    return subprocess.check_output(["pg_dump", "--no-owner", site.database_url], env=site.env())


def load(site, script):
    """Gives the site a new database, made by that dump."""
    site.database_url = new_database(site.sandbox.database_url, migrated=False)
    psql = ["psql", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-", site.database_url]
    subprocess.run(psql, env=site.env(), input=script, stdout=subprocess.DEVNULL, check=True)


def answers(site):
    """Of `tally get` for every workflow, and of `history` for the finished ones, whose rows never age."""
    found = {"get": {}}
    for row in site.sql("SELECT name FROM history.workflows"):
        shown = site.tally("get", row["name"], "-n", site.namespace, "-o", "json")
        found["get"][row["name"]] = json.loads(shown.stdout)
    for view, column in _VIEWS.items():
        finished = "SELECT uid FROM history.workflows WHERE finished_at IS NOT NULL"
        query = f"SELECT to_jsonb(row)::text FROM history.{view} AS row WHERE {column} IN ({finished})"
        found[view] = [json.loads(row[0]) for row in site.sql(query)]
    return found
