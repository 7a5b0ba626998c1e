"""Each folder here holds a ledger that a release wrote. This version must open it whole and carry on."""

import json

import pytest

from tests.releases.snapshot import Snapshot, answers, dump, load
from tests.support import etcd
from tests.support.waiting import until

SNAPSHOTS = pytest.mark.parametrize("snapshot", Snapshot.all(), ids=lambda snapshot: snapshot.version)

_DEFINITIONS = """
    WITH ours AS (SELECT oid FROM pg_namespace WHERE nspname IN ('ledger', 'history')),
         tables AS (SELECT * FROM pg_class WHERE relnamespace IN (TABLE ours) AND NOT relispartition)
    SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace IN (TABLE ours) AND prokind = 'f'
    UNION ALL
    SELECT concat_ws(' ', attrelid::regclass, attname, format_type(atttypid, atttypmod), attnotnull)
    FROM pg_attribute WHERE attrelid IN (SELECT oid FROM tables) AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid IN (SELECT oid FROM tables)
    UNION ALL
    SELECT pg_get_viewdef(oid) FROM tables WHERE relkind = 'v'
"""


def migrated(site, snapshot):
    load(site, snapshot.read("ledger.sql"))
    site.tally("migrate").check_returncode()


def schema(site):
    load(site, dump(site))  # Postgres words a view differently once it has been through a dump.
    return {row[0] for row in site.sql(_DEFINITIONS)}


def within(old, new):
    """A later version may add fields and columns, and give rows in another order."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(name in new and within(value, new[name]) for name, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(any(within(was, each) for each in new) for was in old)
    return old == new


def test_there_is_a_snapshot_and_a_changed_answer_is_noticed():
    given = json.loads(Snapshot.all()[0].read("answers.json"))["nodes"]
    assert within(given, [row | {"new": 1} for row in reversed(given)])
    assert not within(given, [given[0] | {"phase": "?"}, *given[1:]])


@SNAPSHOTS
def test_its_migrated_schema_is_that_of_a_new_database(snapshot, simulated):
    """It fails when a released migration is edited in place of adding one."""
    fresh = schema(simulated)
    migrated(simulated, snapshot)
    assert schema(simulated) == fresh


@SNAPSHOTS
def test_its_history_replays_and_gives_the_same_answers(snapshot, simulated):
    migrated(simulated, snapshot)
    simulated.namespace = snapshot.namespace
    simulated.tally("verify").check_returncode()
    simulated.tally("rebuild").check_returncode()
    now = answers(simulated)
    for question, answer in json.loads(snapshot.read("answers.json")).items():
        assert within(answer, now[question]), question


@SNAPSHOTS
def test_its_workflows_carry_on_and_no_step_runs_again(snapshot, simulated):
    migrated(simulated, snapshot)
    simulated.namespace = simulated.new_namespace(snapshot.namespace)
    etcd.restore(simulated.sandbox, json.loads(snapshot.read("objects.json")))
    simulated.sql("DELETE FROM ledger.cursors")  # they are positions in another etcd
    simulated.start()

    simulated.let_go("running")
    simulated.tally("resume", "suspended", "-n", simulated.namespace).check_returncode()
    simulated.tally("retry", "failed", "-n", simulated.namespace, "-p", "code=0").check_returncode()
    for name in ("running", "queued", "suspended", "failed"):
        until(
            lambda name=name: simulated.object(name)["status"]["phase"] == "Succeeded", f"{name} to succeed"
        )
    simulated.at_rest()

    made_for = sorted(pod.partition("-")[0] for pod in simulated.pods_created())
    assert made_for == ["failed", "failed", "queued", "running", "suspended"]
    simulated.tally("verify").check_returncode()
