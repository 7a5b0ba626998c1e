"""CronWorkflows on the real API server and Postgres, with replicas that are killed."""

import json
from collections import Counter

from tests.support.installation import API
from tests.support.manifests import simulated_step, spec
from tests.support.waiting import until

INSTANT = spec({"name": "main", "suspend": {"duration": "0"}}, ttlStrategy={"secondsAfterCompletion": 0})
HELD = spec(simulated_step("main", hold=True))


def test_each_tick_gets_one_workflow_whenever_a_replica_is_killed(simulated):
    crons = f"{API}/namespaces/{simulated.namespace}/cronworkflows"

    def create(name, workflow, schedule="@every 3s", **fields):
        body = {"apiVersion": "argoproj.io/v1alpha1", "kind": "CronWorkflow", "metadata": {"name": name}}
        simulated.sandbox.request(
            "POST", crons, body | {"spec": {"schedules": [schedule], "workflowSpec": workflow, **fields}}
        )

    def status(name):
        return simulated.sandbox.request("GET", f"{crons}/{name}").get("status", {})

    def rows(name, outcome):
        query = (
            "SELECT * FROM history.cron_ticks WHERE (cron_workflow, outcome) = ($1, $2) ORDER BY scheduled_at"
        )
        return simulated.sql(query, name, outcome)

    def start(name):
        return simulated.start(replica_name=name, request_seconds=5, lease_seconds=8, wait=False)

    def cron(*arguments):
        done = simulated.tally("cron", *arguments, "-n", simulated.namespace)
        assert done.returncode == 0, done.stderr
        return done.stdout

    replicas = {name: start(name) for name in ("first", "second")}
    create("brief", INSTANT)
    create("forbid", HELD, concurrencyPolicy="Forbid")
    create(
        "replace",
        HELD,
        "@every 8s",
        concurrencyPolicy="Replace",
        failedJobsHistoryLimit=0,
        stopStrategy={"expression": "cronworkflow.failed >= 1"},
    )
    create("bad", INSTANT, "61 * * * *")
    create("yearly", spec(simulated_step("main")), "@yearly", successfulJobsHistoryLimit=1)
    until(lambda: rows("brief", "ran"), "a first tick")

    # Whoever has the CronWorkflow dies after a create, unable to record it. The workflow may run and go.
    until(lambda: simulated.shards_owned() == {"first": 32, "second": 32}, "an even split")
    simulated.sql(
        "CREATE FUNCTION public.refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not now'; END $$"
    )
    simulated.sql(
        "CREATE TRIGGER refuse BEFORE UPDATE ON ledger.ticks FOR EACH ROW WHEN (NEW.name = 'brief')"
        " EXECUTE FUNCTION public.refuse()"
    )
    unrecorded = (
        "SELECT FROM history.cron_ticks JOIN history.workflows"
        " ON name = 'brief-' || extract(epoch FROM scheduled_at)::bigint"
        " WHERE (cron_workflow, outcome) = ('brief', 'starting') AND deleted_at IS NOT NULL"
    )
    until(lambda: simulated.sql(unrecorded), "a workflow to come and go unrecorded")
    for replica in replicas.values():
        replica.kill()
    simulated.sql("DROP TRIGGER refuse ON ledger.ticks")
    replicas = {name: start(name) for name in replicas}
    # Then one dies as a tick goes by, and the other takes over.
    count = len(rows("brief", "ran"))
    until(lambda: len(rows("brief", "ran")) > count + 1, "further ticks")
    [(owner,)] = simulated.sql(
        "SELECT replica.name FROM ledger.crons AS cron JOIN ledger.leases USING (shard)"
        " JOIN ledger.replicas AS replica ON replica.id = owner WHERE cron.name = 'brief'"
    ) or [("first",)]  # the shard may be changing hands
    replicas[owner].kill()

    backfill = (
        "backfill",
        "yearly",
        "--start=2020-01-01T00:00Z",
        "--end=2022-01-01T00:00Z",
        "--parallelism=2",
    )
    assert "Queued 3 of 3 ticks." in cron(*backfill)
    until(lambda: status("yearly").get("succeeded") == 3, "the backfill")
    cron("suspend", "brief")
    until(lambda: rows("brief", "skipped") and not rows("brief", "starting"), "the suspension")
    until(lambda: status("brief")["succeeded"] == len(rows("brief", "ran")), "every workflow to be counted")
    until(lambda: status("replace").get("phase") == "Stopped", "a replaced workflow to stop its CronWorkflow")

    def yearly():
        return simulated.kubectl(
            "get", "wf", "-l", "workflows.argoproj.io/cron-workflow=yearly", "-o", "name"
        ).split()

    until(lambda: len(yearly()) == 1, "the history limit")
    creates = (each for each in simulated.requests("workflows") if each["verb"] == "create")
    created = Counter(each["objectRef"]["name"] for each in creates if each["responseStatus"]["code"] == 201)
    assert created == {
        row["workflow_name"]: 1
        for name in ("brief", "forbid", "replace", "yearly")
        for row in rows(name, "ran")
    }
    [only] = rows("forbid", "ran")
    assert [each["name"] for each in status("forbid")["active"]] == [only["workflow_name"]]
    assert "Forbid" in rows("forbid", "skipped")[0]["reason"]
    assert "the minute must be 0 to 59" in status("bad")["conditions"][0]["message"]
    ticks = json.loads(cron("ticks", "yearly", "-o", "json"))
    assert [(tick["source"], tick["phase"]) for tick in ticks] == [("backfill", "Succeeded")] * 3
    states = {line.split()[0]: line.split()[1] for line in cron("list").splitlines()[1:]}
    assert states == {
        "bad": "Invalid",
        "brief": "Suspended",
        "forbid": "Active",
        "replace": "Stopped",
        "yearly": "Active",
    }

    simulated.kubectl("delete", "cronworkflows", "--all")
    until(lambda: not simulated.sql("SELECT FROM ledger.crons"), "their state to be dropped")
