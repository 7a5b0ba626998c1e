"""Artifacts and archived logs that real pods wrote, and the rule for where the server may connect."""

import json
import tarfile
from urllib.parse import urlsplit

import pytest

from tally_controller.server import hosts
from tally_controller.server.errors import Forbidden
from tally_schema.errors import BadInput
from tests.support.installation import Installation
from tests.support.manifests import shell, spec
from tests.support.object_store import object_store
from tests.support.server import VIEW, Server, new_account
from tests.support.waiting import until

PAGE = "<script>alert(1)</script>"
WRITER = shell(
    "write",
    "mkdir -p /tmp/site/in; cp /tmp/given /tmp/site/in/index.html; echo one; echo two; echo three",
    outputs={
        "artifacts": [
            {"name": "packed", "path": "/tmp/site"},
            {"name": "folder", "path": "/tmp/site", "archive": {"none": {}}},
        ]
    },
) | {"inputs": {"artifacts": [{"name": "given", "path": "/tmp/given", "raw": {"data": PAGE}}]}}


@pytest.fixture(scope="module")
def site(real_sandbox, real_role, tmp_path_factory, route):
    site = Installation(real_sandbox, real_role, tmp_path_factory.mktemp("artifacts"), route)
    endpoint = object_store(real_sandbox, site.namespace)["s3"]["endpoint"]
    try:
        site.start(wait=False)
        site.submit(
            spec(
                WRITER, archiveLogs=True, podGC={"strategy": "OnPodCompletion", "deleteDelayDuration": "0s"}
            ),
            "made",
        )
        with Server(
            site, f"--artifact-host={endpoint}={urlsplit(real_sandbox.store_url).netloc}"
        ) as site.server:
            site.editor = new_account(site)
            assert site.finished("made")["status"]["phase"] == "Succeeded", site.view("made")
            until(lambda: not site.pods("made"), "the pod to be collected")
            yield site
    finally:
        site.close()


def test_argo_cp_copies_an_artifact(site, tmp_path):
    site.server.argo(site.editor, "cp", "made", tmp_path, "--artifact-name=packed", "--path=.")
    with tarfile.open(tmp_path / "packed.tgz") as packed:
        assert packed.extractfile("site/in/index.html").read().decode() == PAGE


def test_a_users_page_is_only_ever_a_download(site):
    uid, files = site.object("made")["metadata"]["uid"], f"/artifact-files/{site.namespace}"
    for path in (
        f"/input-artifacts/{site.namespace}/made/made/given",
        f"/input-artifacts-by-uid/{uid}/made/given",
        f"{files}/workflows/made/made/outputs/folder/in/index.html",
        f"{files}/archived-workflows/{uid}/made/outputs/folder/in/index.html",
    ):
        with site.server.open("GET", path, site.editor) as answer:
            assert answer.read().decode() == PAGE
        assert answer.headers["Content-Type"] == "application/octet-stream"
        assert answer.headers["Content-Disposition"].startswith("attachment;")
        assert answer.headers["Content-Security-Policy"].startswith("sandbox;")


def test_a_folder_is_listed_and_nothing_beside_it_is_reached(site):
    folder = f"/artifact-files/{site.namespace}/workflows/made/made/outputs/folder"
    listed = {"files": [{"name": "in/index.html", "size": len(PAGE)}]}
    assert (
        site.server.call("GET", folder, site.editor)
        == site.server.call("GET", f"{folder}/in/", site.editor)
        == listed
    )
    site.server.call("GET", f"{folder}/..%2Fmain.log", site.editor, status=400)
    site.server.call("GET", f"{folder}/absent", site.editor, status=404)
    site.server.call("GET", f"/artifacts/{site.namespace}/made/made/absent", site.editor, status=404)


def test_the_log_of_a_deleted_pod_comes_from_the_archive(site):
    def logs(*flags):
        return site.server.argo(site.editor, "logs", "--no-color", "made", *flags).stdout.splitlines()

    assert logs() == logs("--follow") == ["made: one", "made: two", "made: three"]
    assert logs("--tail=1") == logs("--grep=ee") == ["made: three"]


def test_the_stores_secret_is_not_lent_to_one_who_may_not_read_it(site):
    viewer = new_account(site, VIEW)
    refusal = site.server.call("GET", f"/artifacts/{site.namespace}/made/made/packed", viewer, status=403)
    assert "may not get secrets" in refusal["message"]
    with site.server.open("GET", f"/api/v1/workflows/{site.namespace}/made/log", viewer) as answer:
        assert "may not get secrets" in json.load(answer)["result"]["content"]


REPOSITORY = {"s3": {"endpoint": "minio:9000", "bucket": "ours"}, "archiveLogs": True}
RULES = hosts.read_rules(["storage.googleapis.com", "team.blob.example", "inside:9000=outside:9001"])


@pytest.mark.parametrize(
    ("location", "endpoint"),
    [
        ({"s3": {"endpoint": "minio:9000", "bucket": "any"}}, "minio:9000"),
        ({"s3": {"endpoint": "inside:9000"}}, "outside:9001"),
        ({"azure": {"endpoint": "https://team.blob.example/"}}, "https://team.blob.example/"),
        ({"gcs": {"bucket": "any"}, "http": {"url": "http://other.example"}}, None),
    ],
)
def test_the_default_repository_and_the_named_hosts_may_be_read(location, endpoint):
    [fields] = hosts.reachable(location, REPOSITORY, RULES).values()
    assert fields.get("endpoint") == endpoint


@pytest.mark.parametrize(
    "location",
    [
        {"http": {"url": "http://minio:9000/"}},
        {"git": {"repo": "https://team.blob.example/"}},
        {"s3": {"endpoint": "minio:9001"}},
        {"s3": {"bucket": "on-aws"}},
        {"s3": {"endpoint": "minio:9000", "bucket": "other.example/#"}},
        {"s3": {"endpoint": "minio:9000", "bucket": "a", "region": "other.example/"}},
        {"s3": {"endpoint": "minio:9000", "bucket": "service", "addressingStyle": "virtual-hosted"}},
        {"azure": {"endpoint": "https://team.blob.example@other.example"}},
        {"azure": {"endpoint": "https://team.blob.example.other.example"}},
    ],
)
def test_no_other_place_may(location):
    with pytest.raises(Forbidden):
        hosts.reachable(location, REPOSITORY, RULES)


@pytest.mark.parametrize("key", ['{"gcs_base_url": "http://other.example"}', '{"gcs\\u005fbase_url": "x"}'])
def test_a_gcs_key_cannot_name_a_server(key):
    hosts.check_credential({"gcs": {}}, '{"private_key": "a\\nb\\u003d"}')
    with pytest.raises(Forbidden, match="gcs_base_url"):
        hosts.check_credential({"gcs": {}}, key)


def test_a_rule_is_a_host_and_not_a_url():
    with pytest.raises(BadInput, match="--artifact-host"):
        hosts.read_rules(["https://minio:9000"])
