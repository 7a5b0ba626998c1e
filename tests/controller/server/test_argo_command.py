"""The real `argo` command, with ARGO_SERVER and ARGO_HTTP1, over TLS. It has no other way to the cluster."""

import json
import re
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support.installation import API
from tests.support.manifests import call, diamond, simulated_step, spec, steps
from tests.support.server import new_account, served
from tests.support.waiting import until

QUICK = spec(simulated_step("work"), arguments={"parameters": [{"name": "who", "value": "world"}]})
HELD = spec(simulated_step("work", hold=True))
FAILING = spec(
    steps(call("first"), call("second", "bad")), simulated_step("work"), simulated_step("bad", exit_code=3)
)
BROKEN = spec(steps(call("a", "nowhere")))
APPROVAL = spec(
    steps(call("approve", "gate")),
    {
        "name": "gate",
        "suspend": {},
        "outputs": {"parameters": [{"name": "by", "valueFrom": {"supplied": {}}}]},
    },
)
SIMULATED_LOG = "This pod is on a simulated node: nothing really ran."


@pytest.fixture(scope="module")
def site(simulated_sandbox, simulated_role, tmp_path_factory, route):
    folder = tmp_path_factory.mktemp("argo")
    with served(
        simulated_sandbox, simulated_role, folder, route, "--allow-forget", secure=True, level=None
    ) as site:
        yield site


@pytest.fixture(scope="module")
def argo(site):
    def run(*arguments, fails=False, account=site.editor):
        done = site.server.argo(account, *arguments, check=not fails)
        assert not fails or done.returncode == 1, done.stdout
        return re.sub(r"\x1b\[[\d;]*\w", "", done.stdout + done.stderr if fails else done.stdout)

    return run


@pytest.fixture
def file(tmp_path):
    def write(body, name, kind="Workflow", **metadata):
        path = tmp_path / f"{secrets.token_hex(4)}.yaml"
        heading = {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": name, **metadata}}
        path.write_text(yaml.safe_dump(heading | {"spec": body}))
        return path

    return write


def has_nodes(site, name, kind, phase):
    def found():
        return [
            each for each in site.state(name).nodes.values() if (each.plan.type, each.phase) == (kind, phase)
        ]

    return until(lambda: site.state(name) and found(), f"a {phase} {kind} node in {name}")


def test_submit_waits_and_get_draws_the_nodes_that_the_object_lacks(site, argo, file):
    assert "diamond Succeeded" in argo("submit", "--wait", file(diamond(), "diamond"))
    drawn = argo("get", "diamond")
    assert re.findall(r"[├└]─✔ (\w)", drawn) == ["a", "b", "c", "d"]
    assert re.search(r"Progress: +4/4", drawn)
    assert "nodes" not in site.finished("diamond")["status"]
    shown = json.loads(argo("get", "@latest", "-o", "json"))
    assert shown["metadata"]["labels"]["workflows.argoproj.io/creator"].endswith(site.editor.name)
    assert "not found" in argo("get", "nothing", fails=True)


def test_lint_and_dry_runs_create_nothing_and_a_bad_manifest_is_refused_by_its_field(site, argo, file):
    assert "no linting errors" in argo("lint", file(QUICK, "good"))
    assert "nowhere" in argo("lint", file(BROKEN, "bad"), fails=True)
    assert "steps[0][0].template" in argo("submit", file(BROKEN, "bad"), fails=True)
    assert "uid" not in json.loads(argo("submit", "--dry-run", "-o", "json", file(QUICK, "dry")))["metadata"]
    assert json.loads(argo("submit", "--server-dry-run", "-o", "json", file(QUICK, "dry")))["metadata"]["uid"]
    assert not {"dry", "bad", "good"} & set(site.kubectl("get", "workflows").split())


def test_list_filters_and_pages_and_delete_leaves_the_history(site, argo, file):
    for name, body in (("list-a", QUICK), ("list-b", QUICK), ("list-held", HELD)):
        argo("submit", file(body, name, labels={"group": "listed"}))
    argo("wait", "list-a", "list-b")

    def names(*flags):
        return sorted(argo("list", "-l", "group=listed", "-o", "name", *flags).split())

    assert names("--chunk-size=1") == names("-A") == ["list-a", "list-b", "list-held"]
    assert names("--running") == names("--field-selector=metadata.name=list-held") == ["list-held"]
    assert names("--status=Succeeded") == ["list-a", "list-b"]
    assert re.search(r"list-a +Succeeded .* 0/0/1 +who=world", argo("list", "-o", "wide", "--prefix=list-a"))

    assert "'list-a' deleted" in argo("delete", "list-a")
    assert "'list-held' deleted" in argo("delete", "--force", "list-held")
    assert "not found" in argo("delete", "list-a")
    assert "list-a" not in site.kubectl("get", "workflows")
    assert "✔ list-a" in argo("get", "list-a")
    assert "list-a Succeeded" in argo("wait", "list-a")


def test_watch_wait_and_followed_logs_last_until_the_end(site, argo, file):
    two = spec(
        steps(call("one", "held"), call("two")), simulated_step("held", hold=True), simulated_step("work")
    )
    argo("submit", file(two, "followed"))
    (first,) = has_nodes(site, "followed", "Pod", "Running")
    with ThreadPoolExecutor() as pool:
        commands = (["watch"], ["wait"], ["logs", "--follow", "--no-color"])
        watch, wait, logs = running = [pool.submit(argo, *each, "followed") for each in commands]
        assert argo("logs", "--no-color", "followed") == f"{first.pod.name}: {SIMULATED_LOG}\n"
        assert not any(each.done() for each in running)
        site.let_go("followed")
    assert "✔ two" in watch.result()
    assert "followed Succeeded" in wait.result()
    pods = sorted(each["metadata"]["name"] for each in site.pods("followed"))
    assert logs.result().splitlines() == [f"{pod}: {SIMULATED_LOG}" for pod in pods]
    assert argo("logs", "--no-color", "--since=400h", "followed", pods[1]) == f"{pods[1]}: {SIMULATED_LOG}\n"
    assert argo("logs", "--grep=^nothing", "followed") == ""


def test_suspend_resume_stop_and_terminate_are_on_record_under_the_caller(site, argo, file):
    for name in ("stopped", "terminated"):
        argo("submit", file(HELD, name))
        has_nodes(site, name, "Pod", "Running")
    argo("suspend", "stopped")
    until(lambda: "Running (Suspended)" in argo("list", "--prefix=stopped"), "the suspension to show")
    argo("resume", "stopped")
    assert not site.object("stopped")["spec"].get("suspend")
    argo("stop", "stopped")
    argo("terminate", "terminated")
    assert argo("wait", "stopped", "terminated", fails=True).count("Failed") == 2
    assert "strategy 'Stop'" in argo("get", "stopped")
    assert "strategy 'Terminate'" in site.view("terminated")["status"]["message"]
    acts = "SELECT FROM history.events WHERE workflow_name = 'stopped' AND actor LIKE $1"
    until(lambda: len(site.sql(acts, f"%{site.editor.user}%")) >= 4, "submit, suspend, resume and stop")


def test_node_set_supplies_an_output_and_a_selector_resumes_or_stops_one_step(site, argo, file):
    selector = "--node-field-selector=displayName=approve"
    for name in ("approved", "declined"):
        argo("submit", file(APPROVAL, name))
        has_nodes(site, name, "Suspend", "Running")
    argo("node", "set", "approved", selector, "--output-parameter=by=ada")
    argo("resume", "approved", selector)
    argo("stop", "declined", selector, "--message=not today")
    argo("wait", "approved")
    assert has_nodes(site, "approved", "Suspend", "Succeeded")[0].outputs.parameters == {"by": "ada"}
    assert has_nodes(site, "declined", "Suspend", "Failed")[0].message == "not today"


def test_retry_and_resubmit_work_on_the_object_and_from_the_archive(site, argo, file):
    argo("submit", "--wait", file(FAILING, "again"), fails=True)
    kept = site.state("again").named("again[0].first")
    argo("retry", "--wait", "again", fails=True)
    assert site.state("again").workflow.run == 2
    assert site.state("again").named("again[0].first").started_at == kept.started_at
    copy = argo("resubmit", "--memoized", "again", "-o", "name").strip()
    assert (
        site.object(copy)["metadata"]["labels"]["workflows.argoproj.io/resubmitted-from-workflow"] == "again"
    )

    uid = site.finished("again")["metadata"]["uid"]
    argo("delete", "again")
    until(lambda: site.state("again").workflow.gone and not site.pods("again"), "the deletion")
    assert re.search(r"Name: +again-\w{5}\n", argo("archive", "resubmit", uid))
    argo("archive", "retry", uid, "--wait", fails=True)
    assert site.state("again").workflow.run == 3
    later_uid = site.object("again")["metadata"]["uid"]
    assert later_uid != uid
    assert re.search(r"Name: +again\n", argo("archive", "get", later_uid))


def test_retry_runs_a_selected_step_again_although_it_succeeded(site, argo, file):
    three = spec(steps(call("first"), call("second"), call("third")), simulated_step("work"))
    argo("submit", "--wait", file(three, "redone"))
    argo("retry", "--wait", "--restart-successful", "--node-field-selector=displayName=second", "redone")
    state = site.state("redone")
    assert state.workflow.phase == "Succeeded"
    assert [state.named(f"redone{step}").run for step in ("[0].first", "[1].second", "[2].third")] == [
        1,
        2,
        2,
    ]


def test_the_archive_lists_labels_and_forgets(site, argo, file):
    argo("submit", "--wait", file(QUICK, "archived", labels={"shelf": "top"}))
    (listed,) = json.loads(argo("archive", "list", "-l", "shelf=top", "-o", "json"))
    uid = listed["metadata"]["uid"]
    assert json.loads(argo("archive", "get", uid, "-o", "json"))["status"]["nodes"]
    assert "shelf" in argo("archive", "list-label-keys").split()
    assert argo("archive", "list-label-values", "-l", "shelf") == "top\n"
    until(lambda: not site.state("archived").live, "the controller to have done")
    argo("archive", "delete", uid)
    assert "no workflow with the UID" in argo("archive", "get", uid, fails=True)
    assert site.editor.user in site.sql("SELECT reason FROM ledger.tombstones")[0]["reason"]


@pytest.mark.parametrize(
    ("verb", "kind"),
    [
        ("template", "WorkflowTemplate"),
        ("cluster-template", "ClusterWorkflowTemplate"),
        ("cron", "CronWorkflow"),
    ],
)
def test_templates_and_cron_workflows_are_kept_and_submitted_from(site, argo, file, verb, kind):
    name = f"{site.namespace}-{verb}"
    everywhere = [{"apiGroups": ["argoproj.io"], "resources": ["clusterworkflowtemplates"], "verbs": ["*"]}]
    account = new_account(site, cluster_rules=everywhere)

    def run(*arguments, **options):
        return argo(verb, *arguments, account=account, **options)

    def manifest(body):
        return file(
            {"schedules": ["0 0 29 2 *"], "workflowSpec": body} if verb == "cron" else body, name, kind
        )

    assert "nowhere" in run("lint", manifest(BROKEN), fails=True)
    assert "nowhere" in run("create", manifest(BROKEN), fails=True)
    run("lint", manifest(HELD))
    run("create", manifest(HELD))
    assert "already exists" in run("create", manifest(HELD), fails=True)
    run("update", manifest(QUICK))
    assert name in run("list").split()
    assert "world" in run("get", name, "-o", "json")
    flags = ("--parameter=who=ada", f"--name=from-{verb}", "--labels=a=b", "--wait")
    argo("submit", f"--from={kind.lower()}/{name}", *flags, account=account)
    assert site.state(f"from-{verb}").texts("parameter") == {"who": "ada"}
    for action, suspended in (("suspend", True), ("resume", False)) if verb == "cron" else ():
        run(action, name)
        kept = site.sandbox.request("GET", f"{API}/namespaces/{site.namespace}/cronworkflows/{name}")
        assert kept["spec"]["suspend"] is suspended
    run("delete", name)
    assert "not found" in run("get", name, fails=True)


def test_cron_backfill_submits_the_workflow_that_makes_the_past_runs(site, argo, file):
    argo(
        "cron", "create", file({"schedules": ["0 0 1 1 *"], "workflowSpec": QUICK}, "yearly", "CronWorkflow")
    )
    period = ("--start=Mon, 01 Jan 2018 00:00:00 GMT", "--end=Thu, 02 Jan 2020 00:00:00 GMT")
    argo("cron", "backfill", "yearly", "--name=past", *period)
    (name,) = argo("list", "--prefix=backfill-wf-", "-o", "name").split()
    assert "2019" in json.dumps(site.object(name)["spec"])
    assert until(lambda: site.pods(name), "a pod that creates a run")


@pytest.mark.parametrize("where", [["--type=database"], ["--type=configmap", "--cm-name=limits"]])
def test_sync_keeps_a_semaphores_limit(argo, where):
    argo("sync", "create", "slots", *where, "--limit=2")
    assert "exists already" in argo("sync", "create", "slots", *where, "--limit=3", fails=True)
    argo("sync", "update", "slots", *where, "--limit=5")
    assert re.search(r"Limit: +5", argo("sync", "get", "slots", *where))
    argo("sync", "delete", "slots", *where)
    assert "not found" in argo("sync", "get", "slots", *where, fails=True)


def test_version_names_the_server(argo):
    assert re.search(r"argo-server: v[\d.]+\+tallyflow", argo("version"))
