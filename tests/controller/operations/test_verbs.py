"""The operations through `tally`, and as the server calls them."""

import json
from contextlib import asynccontextmanager

import pytest

from tally_controller import operations
from tally_controller.engine.names import STORED_SPEC
from tally_controller.kube.client import Client
from tally_controller.operations import SubmitOptions
from tally_ledger.postgres.database import Database
from tally_schema.errors import BadInput
from tests.controller.operations.specimens import flaky, gated, held, steps_run
from tests.support.commands import manifest, tally
from tests.support.installation import API
from tests.support.manifests import shell, spec
from tests.support.waiting import until

WORKFLOWS = {"again": flaky(), "gone": flaky(), "usurped": flaky(), "gated": gated(), "held": held()}


@pytest.fixture(scope="module")
def verb(site):
    for name, each in WORKFLOWS.items():
        site.submit(each, name)

    def run(*arguments, code=0):
        done = site.tally(*arguments, "-n", site.namespace)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run


@asynccontextmanager
async def reaching(site):
    async with (
        Database.open(site.database_url, size=2) as database,
        Client.open(kubeconfig=str(site.sandbox.kubeconfig)) as cluster,
    ):
        yield database, cluster, site.namespace


def attested(site, name):
    rows = site.sql(
        "SELECT data ->> 'operation' AS operation, actor FROM history.events"
        " WHERE workflow_uid = $1 AND data ? 'operation' ORDER BY seq",
        site.state(name).workflow.stream,
    )
    return [(row["operation"], row["actor"]) for row in rows]


def remove(site, name):
    stream = site.finished(name)["metadata"]["uid"]
    site.sandbox.request("DELETE", f"{API}/namespaces/{site.namespace}/workflows/{name}")
    until(lambda: site.state(name).workflow.gone and not site.pods(name))
    return stream


def test_a_retry_is_previewed_and_then_runs_what_the_preview_named(site, verb):
    site.finished("again")
    assert verb("retry", "again", "--dry-run", "-o", "name").stdout.split() == ["again[1].second"]
    assert site.state("again").workflow.run == 1
    verb("retry", "again", "-p", "code=0", "--wait")
    assert steps_run(site, "again") == ["first", "second", "second", "third"]
    assert site.finished("again")["spec"]["arguments"]["parameters"] == [{"name": "code", "value": "0"}]

    assert "Cannot retry again" in verb("retry", "again", code=1).stderr
    verb("retry", "again", "--restart-successful", "--node-field-selector", "displayName=third", "--wait")
    assert steps_run(site, "again")[4:] == ["third"]


def test_retry_and_resubmit_work_from_the_history_alone(site, verb):
    stream = remove(site, "gone")
    name = verb("resubmit", "gone", "--memoized", "-p", "code=0", "--wait", "-o", "name").stdout.strip()
    assert steps_run(site, name) == ["second", "third"]
    assert (
        site.object(name)["metadata"]["labels"]["workflows.argoproj.io/resubmitted-from-workflow"] == "gone"
    )

    verb("retry", "gone", "-p", "code=0", "--wait")
    assert site.state("gone").workflow.stream == stream
    assert steps_run(site, "gone") == ["first", "second", "second", "third"]
    assert site.object("gone")["status"]["phase"] == "Succeeded"


async def test_a_retry_leaves_a_namesake_alone_and_no_operation_leaves_its_namespace(site, verb):
    stream = remove(site, "usurped")
    site.submit(spec(shell("main")), "usurped")
    namesake = site.finished("usurped")
    async with reaching(site) as (database, cluster, namespace):
        with pytest.raises(operations.WrongState, match="another Workflow has taken its name"):
            await operations.retry(database, cluster, namespace, stream, parameters={"code": "0"})
        for operation in (operations.retry, operations.resubmit, operations.delete):
            with pytest.raises(operations.NotFound, match="There is no workflow"):
                await operation(database, cluster, "default", stream)
    assert site.object("usurped") == namesake


def test_selectors_choose_among_suspend_steps(site, verb):
    until(lambda: (state := site.state("gated")) and len(state.suspended) == 2)
    verb(
        "node", "set", "gated", "--node-field-selector", "displayName=eu", "-p", "verdict=ship", "-m", "seen"
    )
    assert len(site.state("gated").suspended) == 2
    assert site.state("gated").named("gated[0].eu").message == "seen"
    assert "asia" in verb("resume", "gated", "--node-field-selector", "displayName=asia", code=1).stderr
    verb("resume", "gated", "--node-field-selector", "inputs.parameters.region.value=eu")
    verb("stop", "gated", "--node-field-selector", "displayName=us", "--message", "not today")
    assert site.finished("gated")["status"]["phase"] == "Failed"
    eu, us = (site.state("gated").named(f"gated[0].{each}") for each in ("eu", "us"))
    assert (eu.phase, eu.outputs.parameters) == ("Succeeded", {"verdict": "ship"})
    assert (us.phase, us.message) == ("Failed", "not today")


def test_a_workflow_can_be_terminated_while_the_database_is_out_of_reach(site, verb):
    until(lambda: site.pods("held"))
    env = site.env(database_url=site.database_url + "_missing")
    done = tally("terminate", "held", "-n", site.namespace, env=env)
    assert (done.returncode, "your login is not recorded" in done.stderr) == (0, True), done.stderr
    assert site.finished("held")["status"]["phase"] == "Failed"


async def test_each_operation_on_the_object_is_on_record_with_its_actor(site):
    async with reaching(site) as reach:
        body = {"metadata": {"name": "watched"}, "spec": held()}
        created = await operations.submit(*reach, body, actor="ada@example.com")
        assert created["metadata"]["labels"]["workflows.argoproj.io/creator"] == "ada-example.com"
        for operation in (operations.suspend, operations.resume, operations.stop):
            await operation(*reach, "watched", actor="ada@example.com")
        site.finished("watched")
        await operations.delete(*reach, "watched")
    until(lambda: len(attested(site, "watched")) == 5)
    login = f"login:{site.sql('SELECT session_user AS name')[0]['name']}"
    assert attested(site, "watched") == [
        *((each, f"user:ada@example.com via {login}") for each in ("submit", "suspend", "resume", "stop")),
        ("delete", login),
    ]


async def test_a_submission_is_checked_against_the_clusters_templates_and_a_dry_run_creates_nothing(site):
    template = {"apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowTemplate", "metadata": {"name": "lib"}}
    needy = spec(shell("main"), arguments={"parameters": [{"name": "day"}]})
    site.sandbox.request(
        "POST", f"{API}/namespaces/{site.namespace}/workflowtemplates", template | {"spec": needy}
    )
    async with reaching(site) as reach:
        with pytest.raises(BadInput, match='parameter "day" needs a value'):
            await operations.submit_from(*reach, "WorkflowTemplate", "lib")
        with pytest.raises(operations.NoSuchSource):
            await operations.submit_from(*reach, "wftmpl", "absent")
        options = SubmitOptions(parameters={"day": "mon"}, server_dry_run=True)
        name = (await operations.submit_from(*reach, "WorkflowTemplate", "lib", options))["metadata"]["name"]
        assert name.startswith("lib-")
        with pytest.raises(operations.NotFound):
            await operations.find_object(*reach, name)


def test_a_cron_workflow_can_be_run_at_once(site, verb):
    cron = {"apiVersion": "argoproj.io/v1alpha1", "kind": "CronWorkflow", "metadata": {"name": "yearly"}}
    cron["spec"] = {"schedules": ["0 0 1 1 *"], "suspend": True, "workflowSpec": flaky()}
    site.sandbox.request("POST", f"{API}/namespaces/{site.namespace}/cronworkflows", cron)
    name = verb("submit", "--from", "cronwf/yearly", "-p", "code=0", "--wait", "-o", "name").stdout.strip()
    metadata = site.object(name)["metadata"]
    assert metadata["labels"]["workflows.argoproj.io/cron-workflow"] == "yearly"
    assert [each["name"] for each in metadata["ownerReferences"]] == ["yearly"]


def test_a_spec_too_large_for_etcd_runs_from_the_ledger_and_can_be_run_again(site, verb, tmp_path):
    until(lambda: site.sql("SELECT FROM ledger.spec_threshold WHERE bytes > 0"))
    large = flaky()
    large["templates"].append(shell("unused", "#" * 2_000_000))
    verb("submit", manifest(tmp_path, large, name="large"), "--wait", code=1)
    small = site.object("large")
    assert len(json.dumps(small)) < 2500
    assert small["spec"] == {"entrypoint": "main", "arguments": large["arguments"]}

    remove(site, "large")
    name = verb("resubmit", "large", "-p", "code=0", "--wait", "-o", "name").stdout.strip()
    assert (
        site.object(name)["metadata"]["annotations"][STORED_SPEC]
        == small["metadata"]["annotations"][STORED_SPEC]
    )
    verb("retry", "large", "-p", "code=0", "--wait")
    assert steps_run(site, "large") == ["first", "second", "second", "third"]
    assert len(site.sql("SELECT FROM ledger.specs")) == 1

    site.submit(small["spec"], "astray", annotations={STORED_SPEC: "0" * 64})
    assert "0" * 12 in site.finished("astray")["status"]["message"]
