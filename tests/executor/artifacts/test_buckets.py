"""What needs no server: which keys a removal takes, and which region a request is signed for."""

import obstore
import pytest
from obstore.store import MemoryStore

from tally_executor.artifacts import clouds
from tally_executor.artifacts.__main__ import remove_all
from tally_executor.artifacts.outcome import Outcome
from tally_executor.artifacts.secrets import Credentials
from tests.support.stores import secret, secrets_of


@pytest.mark.parametrize(("fields", "kept"), [({}, "reports/x.csv"), ({"folder": True}, "reports")])
def test_a_removal_takes_the_object_or_the_folder_however_often_it_is_repeated(monkeypatch, fields, kept):
    store, outcome = MemoryStore(), Outcome()
    monkeypatch.setitem(clouds.CLIENTS, "s3", lambda *_: store)
    for key in ("reports", "reports/x.csv", "reports2"):
        obstore.put(store, key, b"1")
    remove_all([{"s3": {"bucket": "b", "key": "reports"}, **fields}] * 2, None, None, outcome)
    assert [each["path"] for each in obstore.list(store).collect()] == [kept, "reports2"]
    assert not outcome.failure


@pytest.mark.parametrize(
    ("endpoint", "given", "region"),
    [
        ("s3.eu-west-1.amazonaws.com", "", "eu-west-1"),
        ("s3-us-gov-west-1.amazonaws.com:443", "", "us-gov-west-1"),
        ("s3-fips.dualstack.us-east-2.amazonaws.com", "", "us-east-2"),
        ("s3.cn-north-1.amazonaws.com.cn", "", "cn-north-1"),
        ("bucket.vpce-1a2b.s3.eu-west-2.vpce.amazonaws.com", "", "eu-west-2"),
        ("s3.eu-west-1.amazonaws.com", "chosen", "chosen"),
        ("minio.eu-west-1.example:9000", "", "us-east-1"),
    ],
)
def test_a_regional_aws_endpoint_gives_the_region(endpoint, given, region):
    login = {"accessKeySecret": secret("key"), "secretKeySecret": secret("key")}
    fields = {"bucket": "b", "endpoint": endpoint, "region": given, **login}
    assert clouds.s3(fields, Credentials(secrets_of(key="abcdef")), False).config["region"] == region
