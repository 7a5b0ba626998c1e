"""Nothing is open: every route asks the API server about its caller."""

import http.client
import json
import re
import ssl

import asyncpg
import pytest

from tally_controller.server import access, keys, tls
from tally_controller.server.app import build_app
from tests.support.history import connected, login
from tests.support.installation import API
from tests.support.manifests import simulated_step, spec
from tests.support.server import ARGO_KINDS, VIEW, Account, Server, new_account, served
from tests.support.waiting import until

NAME = "confidential"
WORK = spec(simulated_step("work", hold=True))
APP = build_app(None, None, None, "", keys.Limits(), keys.Policy())
ROUTES = [route for route in APP.router.routes() if route.method != "HEAD"]
GUARDED = [route for route in ROUTES if route not in APP[access.PUBLIC]]
ABOUT_THE_CALLER = ("/api/v1/info", "/api/v1/version", "/api/v1/userinfo", "/api/v1/tracking/event")
NOT_SERVED = "/api/v1/{service}/{rest}"


@pytest.fixture(scope="module")
def site(simulated_sandbox, simulated_role, tmp_path_factory, route):
    flags = ("--access-seconds=0.5", "--max-streams-per-user=3", "--max-body-bytes=100000", "--allow-forget")
    with served(simulated_sandbox, simulated_role, tmp_path_factory.mktemp("access"), route, *flags) as site:
        for plural, kind, body in (
            ("workflows", "Workflow", WORK),
            ("workflowtemplates", "WorkflowTemplate", WORK),
            ("cronworkflows", "CronWorkflow", {"schedules": ["0 0 29 2 *"], "workflowSpec": WORK}),
            ("workfloweventbindings", "WorkflowEventBinding", {"event": {"selector": "false"}}),
        ):
            heading = {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": NAME}}
            site.sandbox.request(
                "POST", f"{API}/namespaces/{site.namespace}/{plural}", heading | {"spec": body}
            )
        site.submit(spec(simulated_step("work")), f"{NAME}-ended", labels={NAME: NAME})
        site.finished(f"{NAME}-ended")
        site.uid = site.object(NAME)["metadata"]["uid"]
        site.stranger = new_account(site, namespace=site.new_namespace())
        yield site


def visit(site, route, account, *, query=None, **parts):
    """Calls a route about the confidential workflow. Gives the status, and the body unless it streams."""
    parts = {
        **dict.fromkeys(("name", "node", "pod", "key", "artifact", "file", "discriminator", "rest"), NAME),
        "namespace": site.namespace,
        "uid": site.uid,
        "by": "workflows",
        "side": "outputs" if "{by}" in route.resource.canonical else "",
        "service": "sensors",
    } | parts
    if query is None:
        query = f"namespace={site.namespace}&type=DATABASE&listOptions.labelSelector={NAME}"
    method = "GET" if route.method == "*" else route.method
    path = f"{route.resource.canonical.format(**parts)}?{query}"
    with site.server.open(method, path, account, None if method == "GET" else {}) as answer:
        return answer.status, "" if answer.headers["Transfer-Encoding"] else answer.read().decode()


def label(route):
    return f"{route.method} {route.resource.canonical}"


def test_only_the_pages_files_the_probe_and_signing_in_need_no_token(site):
    bad_token = Account("nobody", "", "not-a-token")
    for account in (None, bad_token):
        answers = {label(route): visit(site, route, account) for route in GUARDED}
        assert {route: status for route, (status, _) in answers.items() if status != 401} == {}
        assert {json.loads(body)["code"] for _, body in answers.values()} == {16}
    assert len(GUARDED) > 70
    for route in set(ROUTES) - set(GUARDED):
        assert not re.match("/(api|.*artifact)", route.resource.canonical)
        if route.method == "GET" and "{file}" not in route.resource.canonical:
            assert NAME not in visit(site, route, None)[1]


def test_every_route_refuses_another_namespaces_token(site):
    let_in = {}
    for route in GUARDED:
        path = route.resource.canonical
        if path in (*ABOUT_THE_CALLER, NOT_SERVED):
            continue
        status, body = visit(site, route, site.stranger)
        # A UID does not tell its namespace. A list across namespaces holds those that the caller may see.
        hidden = status == 404 and "{uid}" in path and site.namespace not in body
        filtered = status == 200 and "{" not in path and route.method == "GET"
        if status != 403 and not hidden and not filtered:
            let_in[label(route)] = status, body
    assert let_in == {}
    assert "shutdown" not in site.object(NAME)["spec"]


def test_a_list_across_namespaces_shows_only_what_the_caller_may_see(site):
    lists = [route for route in GUARDED if route.method == "GET" and "{" not in route.resource.canonical]
    lists = [route for route in lists if route.resource.canonical not in ABOUT_THE_CALLER]

    def telling(account):
        bodies = {label(route): visit(site, route, account, query="")[1] for route in lists}
        return {route for route, body in bodies.items() if NAME in body or f'"{site.namespace}"' in body}

    expected = ("workflows/", "archived-workflows", "workflow-templates/", "cron-workflows/")
    until(lambda: {f"GET /api/v1/{each}" for each in expected} <= telling(site.editor), "the owner's lists")
    assert telling(site.stranger) == set()


def test_a_uid_leads_nowhere_from_the_callers_own_namespace(site):
    for route in (each for each in GUARDED if {"namespace", "name"} <= set(re.findall(r"\w+", label(each)))):
        status, body = visit(
            site, route, site.stranger, query="", namespace=site.stranger.namespace, name=site.uid
        )
        assert status in (400, 404) or json.loads(body) == {"items": []}, (label(route), body)
    own = f"/api/v1/workflows/{site.stranger.namespace}/{NAME}?uid={site.uid}"
    site.server.call("GET", own, site.stranger, status=404)


def test_a_viewer_changes_nothing_not_even_through_the_mailbox(site):
    viewer = new_account(site, VIEW)
    site.server.call("GET", f"/api/v1/workflows/{site.namespace}/{NAME}", viewer)
    writes = [route for route in GUARDED if route.method in ("POST", "PUT", "DELETE")]
    writes = [route for route in writes if not re.search("/lint$|/tracking/|/events/", label(route))]
    assert {label(route): got for route in writes if (got := visit(site, route, viewer))[0] != 403} == {}
    assert not site.sql("SELECT FROM ledger.mailbox")


def test_logs_and_single_workflows_go_by_their_own_rights(site):
    rule = {"apiGroups": ["argoproj.io"], "resources": ARGO_KINDS, "verbs": ["get"], "resourceNames": [NAME]}
    narrow, workflows = new_account(site, [rule]), f"/api/v1/workflows/{site.namespace}"
    assert site.server.call("GET", f"{workflows}/{NAME}", narrow)["metadata"]["uid"] == site.uid
    for path in ("", f"/{NAME}-ended", "/@latest"):
        site.server.call("GET", workflows + path, narrow, status=403)
    assert "get pods/log" in site.server.call("GET", f"{workflows}/{NAME}/log", narrow, status=403)["message"]


def test_an_open_stream_ends_when_its_right_is_taken_away(site):
    viewer = new_account(site, VIEW)
    watch = f"/api/v1/workflow-events/{site.namespace}?listOptions.fieldSelector=metadata.name={NAME}"
    log = f"/api/v1/workflows/{site.namespace}/{NAME}/log?logOptions.follow=true&grep=^$"
    quiet = site.submit(spec({"name": "gate", "suspend": {}}))
    with (
        site.server.open("GET", watch, viewer) as watching,
        site.server.open("GET", log.replace(NAME, quiet), viewer) as following,
    ):
        assert json.loads(watching.readline())["result"]["type"] == "ADDED"
        assert following.status == 200
        site.kubectl("delete", "rolebinding", viewer.name)
        watching.read()
        with pytest.raises(http.client.IncompleteRead):  # so that it is not taken for the whole log
            following.read()
    site.server.call("GET", watch, viewer, status=403)


def test_a_user_has_only_so_many_streams_and_gets_their_places_back(site):
    viewer, watch = new_account(site, VIEW), f"/api/v1/workflow-events/{site.namespace}"
    opened = [site.server.open("GET", watch, viewer) for _ in range(3)]
    assert "3 streams open" in site.server.call("GET", watch, viewer, status=429)["message"]
    with site.server.open("GET", watch, site.editor) as anothers:
        assert anothers.status == 200
    for each in opened:
        each.close()
    until(lambda: site.server.open("GET", watch, viewer).status == 200, "a place")


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("", b" " * 100_001, 413, "100000 bytes"),
        ("", b"[" * 5000 + b"]" * 5000, 400, "nested"),
        ("", b'{"workflow": \xff}', 400, "JSON"),
        ("", {"workflow": []}, 400, "$.workflow"),
        ("", {"workflow": {"spec": 3}}, 400, "spec"),
        ("", {"workflow": {"metadata": {"name": NAME}, "spec": WORK}}, 409, "already exists"),
        ("/submit", {"resourceKind": "WorkflowTemplate", "resourceName": "none"}, 404, "no WorkflowTemplate"),
        ("?listOptions.labelSelector=a%20b", None, 400, "selector"),
        ("?listOptions.fieldSelector=status.phase=x", None, 400, "not supported"),
        ("?listOptions.fieldSelector=metadata.name=%00", None, 400, "cannot be printed"),
        ("?listOptions.limit=-1", None, 400, "whole number"),
        ("?listOptions.continue=1_x", None, 400, "continue"),
        ("?createdAfter=yesterday", None, 400, "createdAfter"),
        ("%2F..%2Fother", None, 400, "not a namespace"),
        ("/%00", None, 404, "not found"),
        ("/..%2F..%2Fsecrets", None, 404, "not found"),
        (f"/{NAME}/log?grep=(", None, 400, "regular expression"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_bad_input_is_refused_with_its_cause(site, path, body, status, cause):
    path, method = f"/api/v1/workflows/{site.namespace}{path}", "GET" if body is None else "POST"
    assert cause in site.server.call(method, path, site.editor, body, status=status)["message"]


def test_a_cookie_works_from_our_own_page_alone(site):
    server, ours = site.server, {"Origin": site.server.url}
    token = {"token": site.editor.token}
    assert server.open("POST", "/auth/sign-in", body={"token": "guess"}, headers=ours).status == 401
    assert (
        server.open("POST", "/auth/sign-in", body=token, headers={"Origin": "http://localhost:1"}).status
        == 403
    )
    cookie, *attributes = (
        server.open("POST", "/auth/sign-in", body=token, headers=ours).headers["Set-Cookie"].split("; ")
    )
    assert {"HttpOnly", "SameSite=Strict"} <= set(attributes)

    def status(method, path, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()} | {"Cookie": cookie}
        return server.open(method, path, headers=headers).status

    suspend = f"/api/v1/cron-workflows/{site.namespace}/{NAME}/suspend"
    assert status("GET", "/api/v1/userinfo") == 200
    assert status("PUT", suspend) == status("PUT", suspend, Origin="null") == 403
    assert status("PUT", suspend, Sec_Fetch_Site="same-site", **ours) == 403
    assert status("PUT", suspend, Sec_Fetch_Site="same-origin") == status("PUT", suspend, **ours) == 200
    assert "Max-Age=0" in server.open("POST", "/auth/sign-out", body={}, headers=ours).headers["Set-Cookie"]
    for path in ("/", "/api/v1/userinfo", "/nowhere"):
        headers = server.open("GET", path).headers
        assert headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert "Access-Control-Allow-Origin" not in headers


def test_a_renewed_certificate_is_taken_up_and_a_stop_ends_the_watches(site, tmp_path):
    def issue():
        certificate, key = tls.new_certificate()
        (tmp_path / "tls.key").write_bytes(key)
        (tmp_path / "tls.crt").write_bytes(certificate)
        return ssl.create_default_context(cadata=certificate.decode())

    def connect(trust):
        return http.client.HTTPSConnection(server.address, context=trust, timeout=60)

    first = issue()
    with Server(site, f"--tls-dir={tmp_path}", secure=True) as server:
        watch = connect(first)
        watch.request(
            "GET",
            f"/api/v1/workflow-events/{site.namespace}",
            headers={"Authorization": f"Bearer {site.editor.token}"},
        )
        watching = watch.getresponse()
        signing_in = connect(issue())
        signing_in.request(
            "POST", "/auth/sign-in", json.dumps({"token": site.editor.token}), {"Origin": server.url}
        )
        assert re.fullmatch("__Host-.*; Secure.*", signing_in.getresponse().headers["Set-Cookie"])
        with pytest.raises(ssl.SSLCertVerificationError):
            connect(first).connect()
        server.process.terminate()
        assert watching.status == 200
        watching.read()
        assert server.process.wait(60) == 0


async def test_the_servers_database_role_cannot_write_history(database_url):
    async with connected(await login(database_url, "serve")) as connection:
        for statement in (
            "INSERT INTO ledger.events SELECT * FROM ledger.events",
            "UPDATE ledger.workflows SET phase = 'Failed'",
            "UPDATE ledger.specs SET body = ''",
            "UPDATE ledger.mailbox SET on_behalf_of = 'another'",
            "SELECT ledger.forget(gen_random_uuid(), '')",
        ):
            with pytest.raises(asyncpg.InsufficientPrivilegeError):
                await connection.execute(statement)


def test_no_request_made_the_server_fail_or_log_a_token(site):
    assert site.server.lines("failed") == []
    assert not any(each in site.server.log.read_text() for each in (site.editor.token, "Traceback"))
