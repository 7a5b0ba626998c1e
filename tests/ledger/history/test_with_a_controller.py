"""The commands and the housekeeping, with a real controller that has only the running role."""

from datetime import UTC, datetime, timedelta

from tally_ledger.postgres.database import Database
from tests.support.databases import blocking
from tests.support.history import Play, Writer, login, role_of
from tests.support.installation import API
from tests.support.manifests import simulated_step, spec
from tests.support.waiting import until


async def store_an_old_run(url):
    async with Database.open(url) as database:
        await Writer(database).save(Play(name="old", at=datetime.now(UTC) - timedelta(days=40)).advance())


def test_history_expires_and_a_forgotten_workflow_never_runs_again(simulated):
    blocking(store_an_old_run(simulated.database_url))
    simulated.sql("DELETE FROM ledger.replicas")
    running = blocking(login(simulated.database_url))
    granted = simulated.tally("grant", "run", role_of(running))
    assert granted.stdout == f"The role {role_of(running)} may run the controller.\n", granted.stderr
    controller = simulated.start(database_url=running, retention_days=30, housekeeping_seconds=0.5)
    until(lambda: controller.lines("history expired"), "the old day to be dropped")

    name = simulated.submit(spec(simulated_step("work")))
    assert simulated.finished(name)["status"]["phase"] == "Succeeded"
    simulated.at_rest()
    assert [row["name"] for row in simulated.sql("SELECT name FROM history.workflows")] == [name]

    command = "forget", name, "-n", simulated.namespace
    unconfirmed = simulated.tally(*command, input="")
    assert (unconfirmed.returncode, "pass --yes" in unconfirmed.stderr) == (2, True)
    forgotten = simulated.tally(*command, "--yes")
    assert f"kubectl delete workflow -n {simulated.namespace} {name}" in forgotten.stdout, forgotten.stderr

    # With no status and no labels, the object looks like a new submission.
    wiped = simulated.object(name)
    del wiped["status"], wiped["metadata"]["labels"], wiped["metadata"]["annotations"]
    simulated.sandbox.request("PUT", f"{API}/namespaces/{simulated.namespace}/workflows/{name}", wiped)
    until(lambda: controller.lines("is left alone"), "the controller to pass it over")
    assert simulated.sql("SELECT FROM history.events") == []
    assert len(simulated.pods_created()) == 1
    assert controller.lines("housekeeping failed") == []
