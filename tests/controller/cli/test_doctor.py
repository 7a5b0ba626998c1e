"""`tally doctor` against a real cluster and database, and collectors on loopback."""

import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import grpc
import pytest

from tally_controller.diagnosis.collector import check_collector
from tally_controller.diagnosis.ledger import check_ledger
from tests.support.databases import new_database, sql
from tests.support.installation import TALLY
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def _no_collector(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


def doctor(env, *arguments):
    """The exit code, and each check's verdict and message."""
    done = subprocess.run(
        [*TALLY, "doctor", *arguments], env=env, capture_output=True, text=True, check=False
    )
    assert done.stderr == ""
    lines = (line.split(maxsplit=2) for line in done.stdout.splitlines())
    return done.returncode, {check: f"{verdict} {message}" for verdict, check, message in lines}


def test_a_sound_installation_passes_under_the_controllers_own_account(real):
    real.start()
    code, found = doctor(real.env(namespace=real.namespace) | {"KUBECONFIG": str(real.controller_kubeconfig)})
    assert code == 0, found
    checks = (
        "CRDs",
        "permissions",
        "database",
        "durability",
        "schema",
        "controllers",
        "settings",
        "executor",
    )
    verdicts = {check: line.split()[0] for check, line in found.items()}
    assert verdicts == dict.fromkeys(checks, "ok") | {"collector": "skip"}
    assert "only has 64 shards" in found["controllers"]
    until(lambda: not real.pods(), "its pod to go")


def test_each_fault_is_named_with_its_remedy(real):
    executor = "--from-literal=executor={image: absent.invalid/executor, imagePullPolicy: Never}"
    real.kubectl("create", "configmap", "settings", executor)
    real.sql(f"ALTER DATABASE {urlsplit(real.database_url).path[1:]} SET synchronous_commit = off")
    here = real.namespace

    code, found = doctor(
        real.env(), "-n", here, "--service-account", f"{here}/default", "--configmap", f"{here}/settings"
    )

    assert code == 1
    assert found["permissions"].startswith(f"FAIL Service account {here}/default may not get workflows")
    assert "set synchronous_commit = on" in found["durability"]
    assert found["controllers"].startswith("FAIL None is running")
    assert "ErrImageNeverPull" in found["executor"]
    assert "set executor.image" in found["executor"]
    _, found = doctor(real.env(), "--service-account", "tallyflow:tallyflow", "--no-pod")
    assert found["permissions"].startswith("ok Service account tallyflow/tallyflow")


def test_with_no_cluster_and_no_database_it_still_checks_the_rest(postgres, tmp_path):
    (tmp_path / "settings.yaml").write_text("instanceId: blue")
    env = {
        "KUBECONFIG": str(tmp_path / "absent"),
        "TALLY_DATABASE_URL": f"{postgres.url}_absent",
        "TALLY_SETTINGS_FILE": str(tmp_path / "settings.yaml"),
    }
    code, found = doctor(os.environ | env)
    assert code == 1
    assert [check for check, line in found.items() if line.startswith("FAIL")] == [
        "cluster",
        "database",
        "settings",
    ]
    assert "instanceID" in found["settings"]
    assert urlsplit(postgres.url).password not in str(found)


async def test_a_missing_schema_a_standby_and_unowned_shards_fail(postgres, route):
    async def failures(url):
        findings = await check_ledger({"TALLY_DATABASE_URL": url})
        return {each.check: each.message for each in findings if each.verdict == "FAIL"}

    assert "run `tally migrate`" in (await failures(new_database(postgres.url, migrated=False)))["schema"]
    # Set up directly: the setting reaches only new sessions, and PgBouncer would keep an older one.
    database_url = new_database(postgres.url)
    replica = "gen_random_uuid(), 'slow', 'all namespaces', now() + interval '1 hour'"
    sql(database_url, f"INSERT INTO ledger.replicas (id, name, scope, expires_at) VALUES ({replica})")
    sql(database_url, "UPDATE ledger.leases SET owner = (SELECT id FROM ledger.replicas) WHERE shard < 60")
    sql(
        database_url,
        f"ALTER DATABASE {urlsplit(database_url).path[1:]} SET default_transaction_read_only = on",
    )
    found = await failures(route(database_url))
    assert found["controllers"].startswith("4 of 64 shards have no live owner")
    assert "connect to the primary" in found["database"]


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200 if (self.path, self.headers["key"]) == ("/v1/traces", "right") else 401)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def test_an_http_collector_is_asked_with_the_configured_headers(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        refused = check_collector()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "key=right")
        accepted = check_collector()
        server.shutdown()
    assert (refused.verdict, accepted.verdict) == ("FAIL", "ok")
    assert "401" in refused.message


def test_a_grpc_collector_must_serve_traces(monkeypatch):
    server = grpc.server(ThreadPoolExecutor(1))
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    try:
        assert "UNIMPLEMENTED" in check_collector().message
        methods = {"Export": grpc.unary_unary_rpc_method_handler(lambda request, context: b"")}
        service = "opentelemetry.proto.collector.trace.v1.TraceService"
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, methods)])
        assert check_collector().verdict == "ok"
    finally:
        server.stop(None)
