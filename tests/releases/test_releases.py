"""Each folder here holds a ledger that a release wrote. This version must open it whole and carry on."""

import json

import pytest

from tests.releases.formats import breaks, formats
from tests.releases.snapshot import Snapshot, answers, dump, load
from tests.support import etcd
from tests.support.waiting import until

SNAPSHOTS = pytest.mark.parametrize("snapshot", Snapshot.all(), ids=lambda snapshot: snapshot.version)

_DEFINITIONS = """
    WITH ours AS (SELECT oid FROM pg_namespace WHERE nspname IN ('ledger', 'history')),
         tables AS (SELECT * FROM pg_class WHERE relnamespace IN (TABLE ours) AND NOT relispartition)
    SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace IN (TABLE ours) AND prokind IN ('f', 'p')
    UNION ALL
    SELECT concat_ws(' ', attrelid::regclass, attname, format_type(atttypid, atttypmod), attnotnull)
    FROM pg_attribute WHERE attrelid IN (SELECT oid FROM tables) AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid IN (SELECT oid FROM tables)
    UNION ALL
    SELECT pg_get_viewdef(oid) FROM tables WHERE relkind = 'v'
    UNION ALL
    SELECT concat_ws(' ', conrelid::regclass, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE conrelid IN (SELECT oid FROM tables) AND conparentid = 0
    UNION ALL
    SELECT pg_get_triggerdef(oid) FROM pg_trigger
    WHERE tgrelid IN (SELECT oid FROM tables) AND NOT tgisinternal
    UNION ALL
    SELECT concat_ws(' ', adrelid::regclass, attname, pg_get_expr(adbin, adrelid))
    FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    WHERE adrelid IN (SELECT oid FROM tables)
"""
_PUBLIC = """
    SELECT concat_ws(' ', attrelid::regclass, attname, format_type(atttypid, atttypmod))
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid WHERE relnamespace = 'history'::regnamespace
    UNION ALL
    SELECT concat_ws(' ', oid::regprocedure, pg_get_function_result(oid))
    FROM pg_proc WHERE pronamespace = 'history'::regnamespace
"""


def migrated(site, snapshot):
    load(site, snapshot.read("ledger.sql"))
    site.tally("migrate").check_returncode()


def schema(site):
    load(site, dump(site))  # Postgres words a view differently once it has been through a dump.
    return {row[0] for row in site.sql(_DEFINITIONS)}


def within(old, new):
    """A later version may add fields and columns."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(name in new and within(value, new[name]) for name, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def same_answer(old, new):
    """Rows may come in another order."""
    if isinstance(old, list):
        return len(old) == len(new) and all(any(within(was, each) for each in new) for was in old)
    return within(old, new)


def test_there_is_a_snapshot_and_a_changed_answer_is_noticed():
    given = json.loads(Snapshot.all()[0].read("answers.json"))
    assert all(given.values())
    nodes = given["nodes"]
    assert same_answer(nodes, [row | {"new": 1} for row in reversed(nodes)])
    assert not same_answer(nodes, [nodes[0] | {"phase": "?"}, *nodes[1:]])
    assert not same_answer([{"children": [1, 2]}], [{"children": [2, 1]}])


def test_a_changed_format_is_noticed():
    changed = formats()
    changed["Phase"]["enum"].remove("Failed")
    changed["Fact"]["properties"]["text"] = changed["Fact"]["properties"].pop("value")
    changed["WorkflowSubmitted"]["properties"]["imported"]["default"] = True
    changed["Node"]["required"].append("new")
    changed["Workflow"]["properties"]["new"] = {"type": "string", "default": ""}
    assert sorted(breaks(formats(), changed)) == [
        "Fact.value lost its name, type or default",
        "Node.new needs a default",
        "Phase lost the value Failed",
        "WorkflowSubmitted.imported lost its name, type or default",
    ]


@SNAPSHOTS
def test_whatever_it_could_have_stored_reads_the_same(snapshot):
    assert list(breaks(json.loads(snapshot.read("formats.json")), formats())) == []


@SNAPSHOTS
def test_its_migrated_schema_is_that_of_a_new_database_and_keeps_what_was_public(snapshot, simulated):
    """It fails when a released migration is edited in place of adding one."""
    fresh = schema(simulated)
    load(simulated, snapshot.read("ledger.sql"))
    public = {row[0] for row in simulated.sql(_PUBLIC)}
    simulated.tally("migrate").check_returncode()
    assert "history.workflows uid uuid" in public
    assert public <= {row[0] for row in simulated.sql(_PUBLIC)}
    assert schema(simulated) == fresh


@SNAPSHOTS
def test_its_history_replays_and_gives_the_same_answers(snapshot, simulated):
    migrated(simulated, snapshot)
    simulated.namespace = snapshot.namespace
    for verb in ("verify", "rebuild"):
        simulated.tally(verb).check_returncode()
        now = answers(simulated)
        for question, answer in json.loads(snapshot.read("answers.json")).items():
            assert same_answer(answer, now[question]), f"{question}, after {verb}"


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
