"""Against the sandbox's MinIO."""

from secrets import token_hex

import pytest

from tally_executor.artifacts.contract import NotFoundError, TransferError
from tally_executor.artifacts.reader import Reader
from tally_executor.artifacts.stores import open_store
from tests.support.stores import check_bucket, secret, secrets_of


@pytest.fixture(scope="module")
def login(real_sandbox):
    real_sandbox.start("object-store")
    return {"id": real_sandbox.store_login.access_key, "password": real_sandbox.store_login.secret_key}


@pytest.fixture
def s3(real_sandbox):
    fields = {
        "endpoint": real_sandbox.store_url.removeprefix("http://"),
        "insecure": True,
        "bucket": "my-bucket",
        "key": token_hex(4),
        "accessKeySecret": secret("id"),
        "secretKeySecret": secret("password"),
    }
    return lambda **changes: {"s3": fields | changes}


def test_files_and_folders_go_there_and_back_in_a_bucket_made_on_demand(s3, login, tmp_path):
    check_bucket(
        s3(bucket=f"made-{token_hex(4)}", createBucketIfNotPresent={}), secrets_of(**login), tmp_path
    )


def test_a_refusal_names_its_cause_and_no_credential(s3, login):
    store = open_store(s3(), secrets_of(**login | {"password": "not-the-one"}), ambient=False)
    with pytest.raises(TransferError, match="refused: 403 Forbidden: SignatureDoesNotMatch") as raised:
        store.write(iter([b"x"]))
    assert login["id"] not in str(raised.value)
    with pytest.raises(TransferError, match="NoSuchBucket"):
        open_store(s3(bucket="absent"), secrets_of(**login), ambient=False).write(iter([b"x"]))


def test_a_removal_never_empties_a_bucket(s3, login):
    with pytest.raises(TransferError, match="whole bucket"):
        open_store(s3(bucket="absent", key="/"), secrets_of(**login), ambient=False).remove()


async def test_the_reader_streams_and_lists_but_never_as_its_own_process(s3, login):
    async def value(_, key):
        return login[key]

    open_store(s3(), secrets_of(**login), ambient=False).write(iter([b"content"]), "sub/file")
    reader = await Reader.open(s3(), value)
    assert await reader.files() == [("sub/file", 7)]
    for name in ("sub/later", "another"):
        open_store(s3(), secrets_of(**login), ambient=False).write(iter([b"x"]), name)
    assert await reader.files("sub", most=1) == [("sub/file", 7)]
    assert [chunk async for chunk in reader.chunks("sub/file")] == [b"content"]
    with pytest.raises(NotFoundError):
        await anext(reader.chunks())
    with pytest.raises(TransferError, match="only a workflow's own pod"):
        await Reader.open(s3(accessKeySecret=None), value)
