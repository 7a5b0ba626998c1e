"""Artifacts, sidecars, daemons and container sets, on a real kubelet and a real S3 server.

The workflows run side by side, and each test then looks at its own nodes.
"""

import hashlib
import io
import json
import tarfile
from pathlib import Path

import pytest
import yaml

from tests.support.installation import Installation
from tests.support.object_store import bucket, object_store
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def cluster(real_sandbox, real_role, tmp_path_factory, route):
    cluster = Installation(real_sandbox, real_role, tmp_path_factory.mktemp("pipelines"), route)
    store = json.dumps(object_store(real_sandbox, cluster.namespace)["s3"])
    spec = yaml.safe_load(Path(__file__).with_name("pipelines.yaml").read_text().replace("STORE", store))
    cluster.start()
    for name in ("files", "services", "progress", "failures"):
        cluster.submit(spec | {"entrypoint": name}, name)
    yield cluster
    cluster.close()


def nodes(cluster, name, phase="Succeeded"):
    status = cluster.finished(name, seconds=500)["status"]
    found = {each["displayName"]: each for each in cluster.view(name)["status"]["nodes"].values()}
    assert status["phase"] == phase, {name: each.get("message") for name, each in found.items()}
    return found


def log(cluster, node, container="main"):
    marked = (each["metadata"] for each in cluster.pods())
    pod = next(each for each in marked if each["annotations"]["workflows.argoproj.io/node-id"] == node["id"])
    return cluster.kubectl("logs", pod["name"], "-c", container)


def stored(cluster, node):
    """Each of a node's output artifacts that is one object, by name."""
    keys = {each["name"]: each["s3"]["key"] for each in node["outputs"]["artifacts"]}
    return {
        name: bytes(bucket(cluster.sandbox).get(key).bytes()) for name, key in keys.items() if name != "loose"
    }


def entries(packed):
    with tarfile.open(fileobj=io.BytesIO(packed), mode="r:gz") as archive:
        return {each.name: each.type for each in archive}


def test_files_and_folders_arrive_in_every_form_and_place(cluster):
    lines = log(cluster, nodes(cluster, "files")["read"]).splitlines()
    assert lines == [*["one"] * 4, "alone", "$(HOME) $$", "400 0", "750 0", "600 0"]


def test_archives_and_logs_are_stored_as_argo_stores_them(cluster):
    write = nodes(cluster, "files")["write"]
    objects = stored(cluster, write)
    assert set(objects) == {"tarred", "zipped", "single", "main-logs"}
    assert sorted(objects["main-logs"].splitlines()) == [b"to stderr", b"to stdout"]
    assert entries(objects["tarred"]) == {
        **dict.fromkeys(["tree", "tree/sub", "tree/empty"], tarfile.DIRTYPE),
        **dict.fromkeys(["tree/sub/file", "tree/twin", "tree/noise"], tarfile.REGTYPE),
        "tree/link": tarfile.SYMTYPE,
    }
    assert entries(objects["single"]) == {"single": tarfile.REGTYPE}
    assert len(write["outputs"]["parameters"][0]["value"]) == 8000


def test_what_was_written_and_what_was_read_have_one_size_and_digest(cluster):
    found, state = nodes(cluster, "files"), cluster.state("files")
    written, read = (
        state.nodes[found["write"]["id"]].outputs.artifacts,
        state.nodes[found["read"]["id"]].outputs.loaded,
    )
    for name, content in stored(cluster, found["write"]).items():
        assert (written[name].size, written[name].digest) == (
            len(content),
            hashlib.sha256(content).hexdigest(),
        )
    assert set(read) == {"tarred", "zipped", "loose", "single", "raw"}
    for name in set(read) - {"raw"}:
        assert (read[name].size, read[name].digest) == (written[name].size, written[name].digest)


def test_a_daemon_is_used_once_ready_and_sidecars_are_stopped_after_main(cluster):
    client = nodes(cluster, "services")["client"]
    assert log(cluster, client) == "served\n"
    assert "flushed" in log(cluster, client, "polite").splitlines()


def test_a_set_runs_in_order_with_retries_and_its_outputs_wait_for_every_member(cluster):
    found = nodes(cluster, "services")
    assert found["set"]["outputs"]["parameters"][0]["value"].split() == ["try", "try", "try", "main", "last"]
    assert {found[name]["phase"] for name in ("flaky", "main", "last")} == {"Succeeded"}


def test_an_argument_too_long_for_linux_arrives_as_a_file(cluster):
    assert log(cluster, nodes(cluster, "services")["long"]) == "@/tmp/argo_arg_2.txt\n140000\n"


@pytest.mark.parametrize(
    ("step", "phase", "words"),
    [
        ("missing-input", "Error", ["input artifact 'in'", "s3://my-bucket/no/such/key", "404"]),
        ("missing-output", "Error", ["output artifact 'out'", "/tmp/out: no such file"]),
        ("wrong-credential", "Error", ["credentials were refused", "SignatureDoesNotMatch"]),
        ("missing-secret", "Error", ["Secret 'nobody' does not exist"]),
        ("store-down", "Error", ["127.0.0.1:9000", "cannot be reached", "Connection refused"]),
        ("failed-upload", "Error", ["output artifact 'out' failed to save", "NoSuchBucket"]),
        ("failed-step", "Failed", ["main: Error (exit code 3)"]),
        ("failed-sidecar", "Failed", ["rude: Error (exit code 5)"]),
        ("failed-set", "Failed", ["broken: Error (exit code 7)"]),
        ("after", "Error", ['dependency "broken" exited with non-zero code: 7']),
        ("beside", "Failed", ["exit code 143"]),
    ],
)
def test_a_failure_ends_the_step_and_names_its_cause(cluster, step, phase, words):
    node = nodes(cluster, "failures", "Failed")[step]
    print(node["message"])
    assert (node["phase"], [each for each in words if each not in node["message"]]) == (phase, [])


def test_a_failed_steps_outputs_are_kept_and_no_credential_reaches_a_step_or_the_ledger(cluster):
    assert set(stored(cluster, nodes(cluster, "failures", "Failed")["failed-step"])) == {"clue"}
    events = str(cluster.sql("SELECT data::text FROM history.events")) + json.dumps(cluster.pods())
    assert "my-minio-cred" in events
    assert cluster.sandbox.store_login.secret_key not in events


def test_a_step_reports_its_own_progress(cluster):
    until(lambda: cluster.state("progress"), "the workflow to start")
    until(
        lambda: cluster.view("progress")["status"]["nodes"]["progress"].get("progress") == "3/10", "progress"
    )
    cluster.kubectl("patch", "workflow", "progress", "--type=merge", '--patch={"spec": {"shutdown": "Stop"}}')
    cluster.finished("progress")
