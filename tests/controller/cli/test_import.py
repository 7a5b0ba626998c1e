"""`tally import` into a real Postgres, from files and from an archive laid out as Argo's is."""

import asyncio
import json
import os
import subprocess
from datetime import datetime

import asyncpg
import pytest

from tally_controller.engine.view import argo_workflow
from tally_controller.importing import importer
from tally_controller.importing.archive import Archive
from tally_controller.importing.documents import Document
from tally_ledger.postgres import audit
from tally_ledger.postgres.store import PostgresStore
from tally_schema.errors import TallyError
from tests.support.argo_runs import at, finished, node, unusual_dag
from tests.support.databases import new_database, sql
from tests.support.installation import TALLY


@pytest.fixture
def tally_import(database_url):
    def run(*arguments, stdin=""):
        return subprocess.run(
            [*TALLY, "import", *map(str, arguments)],
            env=os.environ | {"TALLY_DATABASE_URL": database_url},
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def names(url):
    return [row["name"] for row in sql(url, "SELECT name FROM history.workflows ORDER BY name")]


async def problems(checks):
    return [each.problem async for each in checks]


async def test_a_list_is_imported_past_its_bad_items_and_only_once(
    tally_import, database, database_url, tmp_path
):
    outputs = {"exitCode": "3", "result": "a\0b", "artifacts": [{"name": "main-logs"}]}
    pod = node("one", "one", "Pod", 1, 9, phase="Failed", templateName="main", outputs=outputs)
    one = finished("one", [pod], phase="Failed", outputs={"parameters": [{"name": "g", "value": "x" * 5000}]})
    items = [
        one,
        finished("offloaded", [], offloadNodeStatusVersion="fnv:1"),
        finished("running", phase="Running"),
        finished("\x1b[31m"),
        {"kind": "Pod"},
        unusual_dag("two"),
        one,
    ]
    file = tmp_path / "workflows.json"
    file.write_text(json.dumps({"apiVersion": "v1", "items": items, "kind": "List"}))

    first = tally_import(file)

    assert first.returncode == 1
    assert first.stdout.splitlines() == [
        "7 workflows: 1 already known, 3 failed, 2 imported, 1 unfinished.",
        "1 had artifacts or archived logs, whose locations are not kept.",
    ]
    assert "team/offloaded was not imported: its nodes are offloaded" in first.stderr
    assert "item 5 was not imported: it is not a Workflow" in first.stderr
    assert "$.metadata.name" in first.stderr
    assert "\x1b" not in first.stderr
    [row] = sql(database_url, "SELECT * FROM history.nodes WHERE name = 'one'")
    assert (row["pod_name"], row["exit_code"], row["phase"]) == ("one", 3, "Failed")
    assert (row["started_at"], row["finished_at"]) == tuple(map(datetime.fromisoformat, (at(1), at(9))))
    assert [row["actor"] for row in sql(database_url, "SELECT DISTINCT actor FROM history.events")] == [
        "import"
    ]
    assert not sql(database_url, "SELECT FROM ledger.workflows WHERE live OR wake_at IS NOT NULL")
    for check in (audit.verify, audit.rebuild, audit.verify):
        assert await problems(check(database)) == ["", ""]
    export = argo_workflow(await PostgresStore(database).load(one["metadata"]["uid"]))
    assert export["status"]["outputs"] == one["status"]["outputs"]
    assert export["status"]["nodes"]["one"]["outputs"]["result"] == "a\0b"

    events = sql(database_url, "SELECT count(*) FROM history.events")
    again = tally_import("-", stdin=json.dumps(one) + json.dumps(items[5]))
    assert (again.returncode, again.stdout) == (0, "2 workflows: 2 already known.\n")
    assert sql(database_url, "SELECT count(*) FROM history.events") == events


def test_a_file_that_is_cut_short_keeps_what_came_before(tally_import, database_url):
    done = tally_import("-", stdin=json.dumps([finished("whole"), finished("half")])[:-40])
    assert done.returncode == 2
    assert "Stopped after 1 workflow: 1 imported." in done.stderr
    assert "standard input, line 1" in done.stderr
    assert names(database_url) == ["whole"]


async def test_imports_at_once_write_each_workflow_once_and_in_slices(database, monkeypatch):
    monkeypatch.setattr(importer, "_SLICE", 4)
    documents = [Document("", make(f"w{n}"), 1) for n, make in enumerate([unusual_dag, finished] * 3)]
    importers = [importer.Importer(database, lambda *_: None, most_days=1) for _ in range(2)]
    await asyncio.gather(*(each.load(documents) for each in importers))
    assert importers[0].fates + importers[1].fates == {"imported": 6, "already known": 6}
    assert await problems(audit.verify(database)) == [""] * 6


async def test_a_forgotten_workflow_stays_forgotten_and_days_are_limited(database, database_url):
    secret = finished("secret")
    earlier = finished("earlier", metadata={"creationTimestamp": "2025-01-01T00:00:00Z"})
    loading = importer.Importer(database, lambda *_: None, most_days=1)
    await loading.load([Document("", secret, 1)])
    sql(database_url, "SELECT ledger.forget($1, 'a password')", secret["metadata"]["uid"])
    await loading.load([Document("", secret, 1)])
    with pytest.raises(TallyError, match="import less with --since"):
        await loading.load([Document("", earlier, 1)])
    assert names(database_url) == []


def test_the_archive_is_read_in_pages_and_can_be_narrowed(tally_import, postgres, database_url):
    url = new_database(postgres.url, migrated=False)
    assert "has no table argo_archived_workflows" in tally_import("--archive", url).stderr
    columns = (
        "clustername varchar(64), uid varchar(128), namespace text, startedat timestamp, finishedat timestamp"
    )
    sql(
        url,
        f"CREATE TABLE argo_archived_workflows ({columns}, workflow jsonb, PRIMARY KEY (clustername, uid))",
    )
    result = {"result": "aARGO_POSTGRES_NULL_REPLACEMENTb"}
    archived = [
        *(finished(f"many-{n}", namespace="busy") for n in range(510)),
        finished("early", metadata={"creationTimestamp": "2025-03-03T23:59:59Z"}),
        finished("nul", [node("nul", "nul", "Pod", 1, 2, outputs=result)]),
    ]
    sql(
        url,
        """INSERT INTO argo_archived_workflows
           SELECT 'default', w #>> '{metadata,uid}', w #>> '{metadata,namespace}',
                  (w #>> '{status,startedAt}')::timestamp, (w #>> '{status,finishedAt}')::timestamp,
                  w - 'kind'
           FROM jsonb_array_elements($1::text::jsonb) AS w""",
        json.dumps(archived),
    )

    assert "more than 0 days" in tally_import("--archive", url, "--max-days", 0).stderr
    narrow = tally_import("--archive", url, "-n", "team", "--since", "2025-03-04")
    assert narrow.stdout == "2 workflows: 1 filtered out, 1 imported.\n", narrow.stderr
    assert sql(database_url, "SELECT FROM ledger.blobs WHERE body = $1", b"a\0b")
    whole = tally_import("--archive", url)
    assert (whole.returncode, whole.stdout) == (0, "512 workflows: 1 already known, 511 imported.\n")
    assert len(names(database_url)) == 512


async def test_a_failure_of_the_ledger_is_not_put_down_to_the_archive(postgres, database_url):
    with pytest.raises(asyncpg.UndefinedTableError, match="absent"):
        async with Archive.open(postgres.url, None, None):
            sql(database_url, "SELECT FROM ledger.absent")
