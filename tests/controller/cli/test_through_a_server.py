"""With a token and a server's address, and no database or kubeconfig, the verbs do and print the same."""

import json
import os
import re
import socket
import subprocess
from dataclasses import replace

import pytest
import yaml

from tally_controller.cli import cron, get, history, listing, locks, logs, node, rerunning, run, steering
from tally_controller.cli.remote import line
from tally_controller.cli.session import Target
from tally_controller.runtime.options import NOT_THROUGH_A_SERVER
from tally_controller.server import tls
from tally_schema.errors import BadInput, TallyError
from tests.support.databases import blocking
from tests.support.history import login
from tests.support.installation import API, TALLY, Installation
from tests.support.manifests import call, simulated_step, spec, steps
from tests.support.server import VIEW, Server, new_account
from tests.support.waiting import until

DEFAULTS = {"spec": {"arguments": {"parameters": [{"name": "region", "value": "eu"}]}}}
BROKEN = spec(
    steps(call("fetch"), call("load", "bad")), simulated_step("work"), simulated_step("bad", exit_code=3)
)
HELD = spec(simulated_step("work", hold=True))
SUPPLIED = {"parameters": [{"name": "answer", "valueFrom": {"supplied": {}}}]}
GATES = spec(
    steps([call(name, "gate") for name in ("a", "b", "c")]),
    {"name": "gate", "suspend": {}, "outputs": SUPPLIED},
)


@pytest.fixture(scope="module")
def site(simulated_sandbox, simulated_role, tmp_path_factory, route):
    folder = tmp_path_factory.mktemp("remote")
    for name, content in zip(("tls.crt", "tls.key"), tls.new_certificate(), strict=True):
        (folder / name).write_bytes(content)
    (folder / "settings.yaml").write_text(yaml.safe_dump({"workflowDefaults": DEFAULTS}))
    site = Installation(simulated_sandbox, simulated_role, folder, route)
    try:
        controller = site.start(wait=False, settings_file=folder / "settings.yaml")
        url = blocking(login(site.database_url, "serve"))
        with Server(site, f"--tls-dir={folder}", secure=True, database_url=url) as site.server:
            site.editor = new_account(site)
            site.here = Target(namespace=site.namespace)
            site.remotely = {
                "TALLY_SERVER": site.server.url,
                "TALLY_TOKEN": site.editor.token,
                "TALLY_SERVER_CA_FILE": str(folder / "tls.crt"),
                "KUBECONFIG": os.devnull,
            }
            controller.ready()
            for name, body in (("broken", BROKEN), ("fine", spec(simulated_step("work")))):
                site.submit(body, name, labels={"kind": name})
            site.finished("broken"), site.finished("fine")
            site.at_rest()
            yield site
    finally:
        site.close()


@pytest.fixture
def tally(site, monkeypatch, capsys):
    """Calls a verb in this process, which saves starting one. Gives its exit code and all that it printed."""

    def invoke(verb, *arguments, direct=False, env=None, **options):
        with monkeypatch.context() as patch:
            for name in [each for each in os.environ if each.startswith("TALLY_")]:
                patch.delenv(name)
            for name, value in (site.env() if direct else site.remotely | (env or {})).items():
                patch.setenv(name, value)
            capsys.readouterr()
            try:
                code, error = blocking(verb(*arguments, **{"target": site.here} | options)) or 0, ""
            except TallyError as failure:
                code, error = failure.exit_code, str(failure)
        return code, "".join(capsys.readouterr()) + error

    return invoke


def manifest(site, name, body, *others):
    heading = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": name}}
    path = site.folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump_all([heading | each for each in (*others, {"spec": body})]))
    return str(path)


def command(site, *arguments):
    env = {name: value for name, value in os.environ.items() if not name.startswith("TALLY_")}
    return subprocess.run(
        [*TALLY, *arguments], env=env | site.remotely, capture_output=True, text=True, check=False
    )


def ageless(answer):
    return answer[0], re.sub(r"\b\d[\d.]*(ms|s|m)(\d+s)? *", "", answer[1])


def test_reading_gives_the_same_either_way(site, tally):
    midway = site.sql(
        "SELECT min(at) FROM history.events WHERE type = 'NodeFinished' AND node_id ^@ 'broken'"
    )
    for expected, verb, arguments, options in (
        ("broken", listing.list_workflows, (), {}),
        ("fine", listing.list_workflows, (), {"selector": ("kind notin (broken)",), "output": "json"}),
        ("broken", listing.list_workflows, (), {"status": ("Failed",), "all_namespaces": True, "limit": 1}),
        ("exit code 3", get.get, ("broken",), {}),
        ('"nodes"', get.get, (site.object("broken")["metadata"]["uid"],), {"output": "json"}),
        ("As of", get.get, ("broken",), {"at": midway[0][0].isoformat()}),
        ("had not been submitted", get.get, ("broken",), {"at": "2001-01-01"}),
        ("no workflow 'a/../b'", get.get, ("a/../b",), {}),
        ("WorkflowFinished", history.history, ("broken",), {"output": "json"}),
        ("WorkflowFinished", history.history, ("@latest",), {"follow": True}),
        ("exit code 3", history.why, ("broken", "load"), {}),
        ("'lod'", history.why, ("broken", "lod"), {}),
        ("Failed", history.diff, ("broken", "fine"), {}),
        ("would run 1 step", rerunning.retry, ("broken",), {"dry_run": True}),
        ("has already ended", steering.stop, ("fine",), {}),
        ("Skipped", node.set_node, ("fine",), {"selector": "displayName=a", "phase": "Skipped"}),
    ):
        remote, direct = (tally(verb, *arguments, direct=each, **options) for each in (False, True))
        assert expected in remote[1], remote
        assert ageless(remote) == ageless(direct)


def test_logs_are_the_same_either_way(site, tally):
    remote = tally(logs.logs, "broken")
    assert remote == tally(logs.logs, "broken", direct=True) == tally(logs.logs, "broken", follow=True)
    assert "broken-bad-" in remote[1]


def test_run_applies_templates_and_waits_with_the_real_command(site):
    library = {"kind": "WorkflowTemplate", "metadata": {"name": "library"}, "spec": BROKEN}
    site.sandbox.request(
        "POST",
        f"{API}/namespaces/{site.namespace}/workflowtemplates",
        library | {"apiVersion": "argoproj.io/v1alpha1"},
    )
    mended = library | {"spec": spec(simulated_step("work"))}
    file = manifest(site, "ran", {"workflowTemplateRef": {"name": "library"}}, mended)
    done = command(site, "--server", site.server.url, "run", "-n", site.namespace, file, "-o", "json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["status"]["phase"] == "Succeeded"
    assert "Applied WorkflowTemplate library" in done.stderr


def test_suspend_steps_are_steered_under_the_callers_name(site, tally):
    assert tally(run.submit, manifest(site, "gates", GATES)) == (
        0,
        f"Submitted gates in namespace {site.namespace}\n",
    )
    until(lambda: len(site.state("gates").suspended) == 3, "the three gates")
    assert tally(steering.resume, "gates", "a", parameter=("answer=yes",)) == (
        0,
        "Workflow gates is resumed\n",
    )
    options = {"selector": "displayName=b", "output_parameter": ("answer=no",), "phase": "Succeeded"}
    assert tally(node.set_node, "gates", **options)[0] == 0
    assert tally(steering.stop, "gates", selector="displayName=c", message="not today")[0] == 0
    site.finished("gates")
    nodes = {each["displayName"]: each for each in site.view("gates")["status"]["nodes"].values()}
    assert [nodes[name]["outputs"]["parameters"][0]["value"] for name in "ab"] == ["yes", "no"]
    assert (nodes["c"]["phase"], nodes["c"]["message"]) == ("Failed", "not today")
    assert f"user:{site.editor.user}" in tally(history.history, "gates")[1]


def test_whole_workflows_are_steered_and_their_locks_shown(site, tally):
    locked = HELD | {"synchronization": {"mutexes": [{"name": "door"}]}}
    for name in ("first", "second"):
        assert tally(run.submit, manifest(site, name, locked))[0] == 0
    until(lambda: "1 waiting" in tally(locks.show_locks)[1], "one to wait for the other")
    assert tally(locks.show_locks, output="json") == tally(locks.show_locks, output="json", direct=True)
    assert tally(steering.terminate, "first", "frist")[0] == 1
    assert "shutdown" not in site.object("first")["spec"]
    for verb, field, value in (
        (steering.suspend, "suspend", True),
        (steering.resume, "suspend", None),
        (steering.stop, "shutdown", "Stop"),
    ):
        assert tally(verb, "second")[0] == 0
        assert site.object("second")["spec"].get(field) == value
    assert tally(steering.terminate, "first") == (0, "Workflow first is being terminated\n")
    site.finished("first"), site.finished("second")
    assert tally(steering.delete, "first", "second")[0] == 0
    assert "only its history is left" in tally(steering.delete, "first")[1]


def test_a_watched_retry_tells_of_the_new_run_alone(site, tally):
    assert tally(run.submit, manifest(site, "again", BROKEN), wait=True)[0] == 1
    code, told = tally(rerunning.retry, "again", watch=True)
    assert code == 1
    assert "is on run 2" in told
    assert (told.count("load Failed after"), told.count("fetch Succeeded after")) == (1, 0)
    code, told = tally(rerunning.resubmit, "fine", priority=7, wait=True, output="json")
    assert code == 0
    assert json.JSONDecoder().raw_decode(told)[0]["spec"]["priority"] == 7


def test_cron_workflows_are_read_suspended_and_submitted_from(site, tally):
    body = {"schedules": ["0 0 29 2 *"], "workflowSpec": spec(simulated_step("work"))}
    heading = {"apiVersion": "argoproj.io/v1alpha1", "kind": "CronWorkflow", "metadata": {"name": "leap"}}
    site.sandbox.request("POST", f"{API}/namespaces/{site.namespace}/cronworkflows", heading | {"spec": body})
    assert tally(cron.suspend, "leap") == (0, "CronWorkflow leap suspended\n")
    for verb, arguments in ((cron.list_crons, ()), (cron.get, ("leap",))):
        assert "Suspended" in tally(verb, *arguments)[1]
        assert tally(verb, *arguments) == tally(verb, *arguments, direct=True)
    assert "leap" in tally(cron.list_crons, all_namespaces=True)[1]
    assert tally(cron.backfill, "leap", start="2024-02-28", end="2024-03-02", direct=True)[0] == 0
    for output in ("table", "json"):
        assert "queued" in (remote := tally(cron.ticks, "leap", output=output))[1].lower()
        assert remote == tally(cron.ticks, "leap", output=output, direct=True)
    assert tally(run.submit, source="cronwf/leap", output="name")[1].startswith("leap-")


def test_a_spec_may_lean_on_the_controllers_workflow_defaults(site, tally):
    until(lambda: site.sql("SELECT FROM ledger.workflow_defaults"), "the defaults to be published")

    def using(name):
        template = simulated_step("work")
        template["container"]["args"] = ["{{workflow.parameters." + name + "}}"]
        return spec(template)

    for name, direct in (("leaning", False), ("leaning-too", True)):
        assert tally(run.submit, manifest(site, name, using("region")), wait=True, direct=direct)[0] == 0
    code, told = tally(run.submit, manifest(site, "fallen", using("zone")))
    assert code == 2
    assert re.search(r"fallen\.yaml:\d+: spec\.templates\[0\]\.container\.args\[0\]", told)


def test_a_caller_gets_no_more_than_their_rights(site, tally):
    viewer = {"TALLY_TOKEN": new_account(site, VIEW).token}
    assert tally(get.get, "fine", output="name", env=viewer) == (0, "fine\n")
    assert "may not patch workflows" in tally(rerunning.retry, "broken", env=viewer)[1]
    stranger = new_account(site, namespace=site.new_namespace())
    own = {"env": {"TALLY_TOKEN": stranger.token}, "target": Target(namespace=stranger.namespace)}
    for name in ("fine", site.object("fine")["metadata"]["uid"]):
        code, told = tally(get.get, name, **own)
        assert code == 1
        assert "There is no workflow" in told
        assert site.namespace not in told
    assert tally(listing.list_workflows, all_namespaces=True, **own) == (0, "No workflows found.\n")
    assert "does not accept this token" in tally(get.get, "fine", env={"TALLY_TOKEN": "stale"})[1]


def test_with_no_token_given_the_kubeconfigs_is_used(site, tally):
    kubeconfig = site.sandbox.kubeconfig_for(site.namespace, site.editor.name)
    env = {"TALLY_TOKEN": "", "KUBECONFIG": str(kubeconfig)}
    assert tally(get.get, "fine", output="name", env=env) == (0, "fine\n")
    assert "set TALLY_TOKEN" in tally(get.get, "fine", env={"TALLY_TOKEN": ""})[1]


def test_a_server_that_cannot_be_trusted_or_reached_is_named(site, tally):
    assert "--server-ca" in tally(get.get, "fine", env={"TALLY_SERVER_CA_FILE": ""})[1]
    assert "Cannot read" in tally(get.get, "fine", target=replace(site.here, server_ca="/missing"))[1]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert f"{url} did not answer" in tally(get.get, "fine", env={"TALLY_SERVER": url})[1]


@pytest.mark.parametrize(
    "url", ["http://tally.invalid", "http://localhost.invalid", "tally:2746", "https://a:b@tally.invalid", ""]
)
def test_a_token_goes_only_over_tls_or_to_loopback(url):
    with pytest.raises(BadInput, match="https"):
        line.checked_url(url)


def test_a_database_outranks_the_variable_and_the_flag_outranks_both(monkeypatch):
    monkeypatch.setenv("TALLY_SERVER", "https://profile.invalid")
    monkeypatch.setenv("TALLY_DATABASE_URL", "postgresql:///sandbox")
    assert Target().server_url() is None
    assert Target(server="https://flag.invalid").server_url() == "https://flag.invalid"


def test_the_operators_verbs_say_that_they_need_the_database(site, tally):
    assert tally(locks.limit, "key", 3) == (2, NOT_THROUGH_A_SERVER)
    done = command(site, "verify")
    assert (done.returncode, done.stderr) == (2, f"tally: {NOT_THROUGH_A_SERVER}\n")
