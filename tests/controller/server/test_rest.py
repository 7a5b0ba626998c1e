"""Argo's REST API as other clients use it: Hera, webhooks, watches, and the published schema."""

import json
import re

import jsonschema
import pytest
from hera.exceptions import NotFound
from hera.workflows import DAG, Container, CronWorkflow, Workflow, WorkflowsService, WorkflowTemplate, models

from tally_controller.sandbox.simulated_node import NODE_NAME
from tally_schema.migrations.upgrade import upgrade
from tests.support.databases import blocking, new_database
from tests.support.installation import API
from tests.support.manifests import call, dag, shell, simulated_step, spec
from tests.support.outside import SHARED, needs_shared
from tests.support.server import Server, new_account, served
from tests.support.waiting import until

QUICK = spec(simulated_step("work"))
HELD = spec(simulated_step("work", hold=True))


@pytest.fixture(scope="module")
def site(simulated_sandbox, simulated_role, tmp_path_factory, route):
    folder, settings = tmp_path_factory.mktemp("rest"), {"ledgerSpecBytes": 100_000}
    with served(simulated_sandbox, simulated_role, folder, route, settings=settings) as site:
        yield site
        assert site.server.lines("failed") == []


@pytest.fixture(scope="module")
def ask(site):
    def ask(method, path, body=None, **options):
        return site.server.call(
            method, f"/api/v1/{path}".replace("NS", site.namespace), site.editor, body, **options
        )

    return ask


def apply(site, kind, name, body):
    heading = {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": name}}
    site.sandbox.request(
        "POST", f"{API}/namespaces/{site.namespace}/{kind.lower()}s", heading | {"spec": body}
    )


def watch(site, query, account=None):
    account = account or site.editor
    return site.server.open("GET", f"/api/v1/workflow-events/{account.namespace}?{query}", account)


def read_until(stream, wanted):
    """The type, name and phase of each event, up to the wanted one."""
    seen = []
    while wanted not in seen:
        event = json.loads(stream.readline())["result"]
        seen.append((event["type"], event["object"]["metadata"]["name"], event["object"]["status"]["phase"]))
    return seen


@pytest.mark.filterwarnings("ignore::DeprecationWarning:hera")
def test_hera_creates_waits_for_and_reads_workflows(site, ask):
    service = WorkflowsService(host=site.server.url, token=site.editor.token, namespace=site.namespace)
    where = {"namespace": site.namespace, "workflows_service": service, "entrypoint": "main"}

    def filled(holder):
        with holder:
            work = Container(
                name="work",
                image="busybox",
                command=["true"],
                annotations={"sandbox.tallyflow.dev/seconds": "1"},
            )
            with DAG(name="main"):
                work(name="a") >> work(name="b")
        return holder

    workflow = filled(Workflow(generate_name="hera-", **where))
    workflow.lint()
    # With no first pause to speak of, `wait` returns at once unless the workflow is already Running.
    done = workflow.create(wait=True, poll_interval=0.05)
    assert done.status.phase == "Succeeded"
    assert {node.display_name for node in done.status.nodes.values() if node.type == "Pod"} == {"a", "b"}
    assert workflow.name in [each.metadata.name for each in service.list_workflows().items]
    assert service.get_archived_workflow(done.metadata.uid).metadata.name == workflow.name
    service.delete_workflow(workflow.name)
    with pytest.raises(NotFound):
        service.get_workflow("nothing")

    template = filled(WorkflowTemplate(name="hera", **where))
    for entrypoint in ("main", "work"):  # the first creates it
        template.entrypoint = entrypoint
        template.update()
        assert template.get().spec.entrypoint == entrypoint
    filled(CronWorkflow(name="hera", schedules=["0 0 29 2 *"], **where)).create()
    assert [each.metadata.name for each in service.list_cron_workflows().items] == ["hera"]
    service.create_sync_limit(models.sync.CreateSyncLimitRequest(type="DATABASE", key="hera", limit=4))
    service.get_sync_limit("hera", type_="DATABASE")  # Hera drops the answer
    assert ask("GET", "sync/NS/hera?type=DATABASE")["limit"] == 4
    submitter = "SELECT FROM history.events WHERE workflow_name = $1 AND actor LIKE $2"
    assert site.sql(submitter, workflow.name, f"user:{site.editor.user} via %")


def test_a_workflow_that_no_controller_has_recorded_is_pending_and_can_be_watched(site, ask):
    site.submit(QUICK, "early", labels={"workflows.argoproj.io/controller-instanceid": "another"})
    assert ask("GET", "workflows/NS/early")["status"] == {"phase": "Pending"}
    with watch(site, "listOptions.fieldSelector=metadata.name=early") as stream:
        assert read_until(stream, ("ADDED", "early", "Pending"))
        site.kubectl("label", "workflow", "early", "workflows.argoproj.io/controller-instanceid-")
        assert {kind for kind, _, _ in read_until(stream, ("MODIFIED", "early", "Succeeded"))} == {"MODIFIED"}


def test_a_name_that_is_used_again_means_the_new_workflow_and_a_uid_the_old(site, ask):
    body = {"workflow": {"metadata": {"name": "twice"}, "spec": QUICK}}
    old = ask("POST", "workflows/NS", body)["metadata"]["uid"]
    site.finished("twice")
    ask("DELETE", "workflows/NS/twice")
    body["workflow"]["spec"] = HELD
    new = ask("POST", "workflows/NS", body)["metadata"]["uid"]
    with watch(site, "listOptions.fieldSelector=metadata.name=twice") as stream:
        assert json.loads(stream.readline())["result"]["object"]["metadata"]["uid"] == new
    until(lambda: site.state("twice").workflow.stream == new, "the new one's record")
    assert ask("GET", "workflows/NS/twice?fields=metadata.uid") == {"metadata": {"uid": new}}
    assert ask("GET", f"workflows/NS/twice?uid={old}")["status"]["phase"] == "Succeeded"


def test_watches_follow_a_selection_from_a_list_and_ask_kubernetes_nothing(site, ask):
    selected = "listOptions.labelSelector=team%3Dwatched"
    site.submit(HELD, "before", labels={"team": "watched"})
    until(lambda: site.pods("before"), "a pod")
    version = ask("GET", f"workflows/NS?{selected}")["metadata"]["resourceVersion"]
    queries = [selected] * 20 + [f"{selected}&listOptions.resourceVersion={version}"]
    streams = [watch(site, query) for query in queries]
    running = watch(site, f"{selected},workflows.argoproj.io/completed!%3Dtrue")
    read_until(running, ("ADDED", "before", "Running"))
    site.submit(QUICK, "unselected")
    site.submit(QUICK, "after", labels={"team": "watched"})
    site.finished("after")
    site.let_go("before")
    assert read_until(running, ("DELETED", "before", "Succeeded"))
    site.kubectl("delete", "workflow", "before")
    for stream in streams:
        seen = read_until(stream, ("DELETED", "before", "Succeeded"))
        assert {name for _, name, _ in seen} == {"before", "after"}
        stream.close()
    running.close()
    asked = {
        each["verb"] for each in site.audited("workflows") if each["user"]["username"] == site.editor.user
    }
    assert not asked & {"list", "watch"}


def test_a_spec_too_large_for_etcd_runs_and_is_served_whole(site, ask):
    unused = [shell(f"unused-{number}", "#" * 100_000) for number in range(20)]
    large = QUICK | {"templates": [*QUICK["templates"], *unused]}
    until(lambda: site.sql("SELECT FROM ledger.spec_threshold WHERE bytes > 0"), "the setting to be known")
    ask("POST", "workflows/NS", {"workflow": {"metadata": {"name": "large"}, "spec": large}})
    assert site.finished("large")["status"]["phase"] == "Succeeded"
    assert len(json.dumps(site.object("large"))) < 5000
    [listed] = ask("GET", "archived-workflows?namespace=NS&namePrefix=large")["items"]
    assert ask("GET", "workflows/NS/large")["spec"] == listed["spec"] == large


@pytest.mark.parametrize(
    ("service", "kind"), [("workflows", "Workflow"), ("workflow-templates", "WorkflowTemplate")]
)
def test_a_dry_run_or_a_failed_precondition_deletes_nothing(site, ask, service, kind):
    apply(site, kind, "spared", QUICK)
    path = f"{service}/NS/spared?deleteOptions."
    uid = ask("GET", f"{service}/NS/spared")["metadata"]["uid"]
    ask("DELETE", f"{path}dryRun=All&force=true")
    ask("DELETE", f"{path}preconditions.uid=another", status=409)
    ask("DELETE", f"{path}preconditions.resourceVersion=1", status=409)
    assert "spared" in site.kubectl("get", kind)
    ask("DELETE", f"{path}preconditions.uid={uid}")
    until(lambda: "spared" not in site.kubectl("get", kind), "the deletion")


def test_a_body_is_small_unless_it_is_a_manifest_and_the_caller_has_the_right(site, ask):
    stranger, padded = new_account(site, rules=None), {"x": " " * 20_000}
    for method, path in (("POST", f"sync/{site.namespace}"), ("PUT", "archived-workflows//retry")):
        refusal = site.server.call(method, f"/api/v1/{path}", stranger, padded, status=413)
        assert "16384 bytes" in refusal["message"]
    site.server.call("POST", f"/api/v1/workflows/{site.namespace}", stranger, b"[" * 20_000, status=403)
    assert (
        "brackets" in ask("POST", "workflows/NS/lint", b"[" + b"[]," * 10**6 + b"0]", status=413)["message"]
    )
    for _ in range(3):  # more than there are turns, so a failure must give its own back
        assert "$.workflow" in ask("POST", "workflows/NS", {"workflow": " " * 300_000}, status=400)["message"]


def test_a_download_finds_its_node(site):
    given = {"artifacts": [{"name": "given", "path": "/given", "raw": {"data": "text"}}]}
    site.submit(spec(simulated_step("work", hold=True) | {"inputs": given}), "fed")
    until(lambda: site.pods("fed"), "a pod")
    path = f"/input-artifacts/{site.namespace}/fed"
    with site.server.open("GET", f"{path}/fed/given", site.editor) as answer:
        assert answer.read() == b"text"
    assert "no node" in site.server.call("GET", f"{path}/%00/given", site.editor, status=404)["message"]


def test_a_watch_ends_after_its_timeout(site):
    with watch(site, "listOptions.labelSelector=none&listOptions.timeoutSeconds=1") as stream:
        assert (stream.status, stream.read()) == (200, b"")


def test_a_pod_that_failed_before_main_has_the_log_of_its_init_container(site):
    init = {"name": "prepare", "image": "busybox", "command": ["false"]}
    # No node takes it, so this test can play the kubelet.
    site.submit(spec(shell("work", initContainers=[init], nodeSelector={"on": "none"})), "unstarted")
    until(lambda: site.pods("unstarted"), "a pod")
    status = {
        "phase": "Failed",
        "initContainerStatuses": [{"name": "prepare", "state": {"terminated": {"exitCode": 1}}}],
    }
    site.kubectl("patch", "pod", "unstarted", "--subresource=status", "-p", json.dumps({"status": status}))
    binding = {"metadata": {"name": "unstarted"}, "target": {"name": NODE_NAME}}
    site.sandbox.request("POST", f"/api/v1/namespaces/{site.namespace}/pods/unstarted/binding", binding)
    site.finished("unstarted")
    assert site.state("unstarted").named("unstarted").pod.start is None
    for follow in ("false", "true"):
        query = f"logOptions.container=prepare&logOptions.follow={follow}"
        answer = site.server.call(
            "GET", f"/api/v1/workflows/{site.namespace}/unstarted/log?{query}", site.editor
        )
        assert "simulated node" in answer["result"]["content"]


def test_a_server_that_starts_before_the_migration_waits_for_it(site):
    url = new_database(site.sandbox.database_url, migrated=False)
    with Server(site, "--wait=300", until_logged="waiting for the database", database_url=url) as early:
        blocking(upgrade(url))
        until(lambda: early.lines("server started"), "the server to start")


def test_server_sent_events_are_one_data_line_each(site):
    site.finished(site.submit(QUICK, "framed"))
    path = f"/api/v1/workflow-events/{site.namespace}?listOptions.fieldSelector=metadata.name=framed"
    path += "&fields=result.object.metadata.name"
    with site.server.open("GET", path, site.editor, headers={"Accept": "text/event-stream"}) as stream:
        assert (
            stream.readline() + stream.readline()
            == b'data: {"result":{"type":"ADDED","object":{"metadata":{"name":"framed"}}}}\n\n'
        )


def test_kubernetes_events_are_passed_on(site):
    event = {"metadata": {"name": "noted"}, "involvedObject": {"name": "x", "namespace": site.namespace}}
    site.sandbox.request("POST", f"/api/v1/namespaces/{site.namespace}/events", event)
    path = f"/api/v1/stream/events/{site.namespace}?listOptions.fieldSelector=involvedObject.name=x"
    with site.server.open("GET", path, site.editor) as stream:
        assert json.loads(stream.readline())["result"]["metadata"]["name"] == "noted"


def test_an_event_submits_a_workflow_for_each_binding_that_selects_it(site, ask):
    apply(
        site,
        "WorkflowTemplate",
        "greet",
        QUICK | {"arguments": {"parameters": [{"name": "who"}, {"name": "all"}]}},
    )
    given = [
        {"name": "who", "valueFrom": {"event": "payload.who"}},
        {"name": "all", "valueFrom": {"event": "payload"}},
    ]
    submit = {
        "workflowTemplateRef": {"name": "greet"},
        "metadata": {"name": "'greet-' + payload.who", "labels": {"via": "discriminator"}},
        "arguments": {"parameters": given},
    }
    for name, selector in (
        ("broken", "discriminator == 'mixed' && payload.no.such"),
        ("greeter", "payload.who != nil && metadata['x-source'] == ['ci']"),
    ):
        apply(site, "WorkflowEventBinding", name, {"event": {"selector": selector}, "submit": submit})

    def post(discriminator, payload, source="ci", account=site.editor):
        path = f"/api/v1/events/{site.namespace}/{discriminator}"
        with site.server.open("POST", path, account, payload, {"X-Source": source}) as answer:
            return answer.status, json.load(answer).get("message", "")

    assert post("push", {"who": "ada", "n": 1}) == post("", {"who": "bob"}, source="other") == (200, "")
    assert (
        site.finished("greet-ada")["metadata"]["labels"].items()
        >= {
            "via": "push",
            "workflows.argoproj.io/workflow-event-binding": "greeter",
        }.items()
    )
    assert site.state("greet-ada").texts("parameter") == {"who": "ada", "all": '{"n":1,"who":"ada"}'}
    status, message = post("mixed", {"who": "cy"})
    assert status == 400
    assert "broken: " in message
    assert "greeter" not in message
    listener = new_account(
        site, [{"apiGroups": ["argoproj.io"], "resources": ["workfloweventbindings"], "verbs": ["list"]}]
    )
    assert post("push", {"who": "eve"}, account=listener)[0] == 403
    assert re.findall(r"greet-\w+", site.kubectl("get", "workflows")) == ["greet-ada", "greet-cy"]
    assert len(ask("GET", "workflow-event-bindings/NS")["items"]) == 2


@needs_shared
def test_every_service_of_argos_is_served_and_replies_fit_its_schema(site):
    swagger = json.loads((SHARED / "argo/swagger.json").read_text(), object_hook=_closed)
    work = simulated_step(
        "work", inputs=["a"], memoize={"key": "k", "maxAge": "1h", "cache": {"configMap": {"name": "c"}}}
    )
    tasks = [call(name, arguments={"a": "b"}) for name in "ab"]
    failing = [call("c", "bad", depends="a && b"), call("d", "gate", when="false")]
    bad, gate = (
        simulated_step("bad", exit_code=1, retryStrategy={"limit": "1"}),
        {"name": "gate", "suspend": {}},
    )
    rich = spec(dag(*tasks, *failing), work, bad, gate, onExit="bad")
    apply(site, "WorkflowTemplate", "schema", rich)
    apply(site, "CronWorkflow", "schema", {"schedules": ["0 0 29 2 *"], "workflowSpec": QUICK})
    site.submit({"workflowTemplateRef": {"name": "schema"}}, "schema")
    site.submit(spec(gate), "steered")
    uid = site.finished("schema")["metadata"]["uid"]
    rule = {"apiGroups": ["argoproj.io"], "resources": ["clusterworkflowtemplates"], "verbs": ["list"]}
    account = new_account(site, cluster_rules=[rule])
    parts = {"namespace": site.namespace, "name": "schema", "uid": uid, "key": "schema"}
    parts["podName"] = site.pods("schema")[0]["metadata"]["name"]

    def check(method, path, body=None, query="", **others):
        schema = swagger["paths"][path][method]["responses"]["200"]["schema"]
        with site.server.open(
            method.upper(), f"{path.format(**parts | others)}?{query}", account, body
        ) as answer:
            reply = json.loads(answer.readline(), object_hook=_without_nulls)
            assert answer.status == 200, (path, reply)
        jsonschema.Draft4Validator(schema | {"definitions": swagger["definitions"]}).validate(reply)

    one = "/api/v1/workflows/{namespace}/{name}"
    check("post", "/api/v1/sync/{namespace}", {"type": "DATABASE", "key": "schema", "limit": 1})
    unchecked = "sensors|event-sources|artifact|/stream/events/|cluster-workflow-templates/"
    for path in (path for path, methods in swagger["paths"].items() if "get" in methods):
        if not re.search(unchecked, path):
            check("get", path, query="type=DATABASE&" + "listOptions.labelSelector=a" * ("values" in path))
    check(
        "post",
        "/api/v1/workflows/{namespace}",
        {"workflow": {"metadata": {"generateName": "x-"}, "spec": QUICK}},
    )
    for action in ("suspend", "stop"):
        check("put", f"{one}/{action}", {}, name="steered")
    for action in ("resubmit", "retry"):
        check("put", f"{one}/{action}", {})
    check("delete", one)

    samples = parts | dict.fromkeys(("nodeId", "artifactName", "id", "discriminator"), "x")
    samples |= {"idDiscriminator": "workflows", "artifactDiscriminator": "outputs"}
    for path, methods in swagger["paths"].items():
        for method in methods:  # an unknown route is a 404 even with no token
            assert site.server.open(method.upper(), path.format(**samples)).status == 401, (method, path)


def _closed(schema):
    """A field that Argo does not know is a fault too."""
    return (
        schema | {"additionalProperties": False}
        if schema.get("type") == "object" and "properties" in schema
        else schema
    )


def _without_nulls(value):
    """Go writes an unset time as null, which Argo's schema does not allow for either."""
    return {key: each for key, each in value.items() if each is not None or not key.endswith("At")}
