"""The sandbox's S3 server, for tests."""

from obstore.store import S3Store

from tally_controller.sandbox.object_store import BUCKET


def object_store(sandbox, namespace):
    """Starts it, puts its Secret in the namespace, and gives the `artifactRepository` that pods can use."""
    sandbox.start("object-store")
    return sandbox.artifact_repository(namespace)


def bucket(sandbox):
    """The same bucket from this machine: `.put(key, b"...")`, `.get(key).bytes()`, `.list()`."""
    return S3Store(
        BUCKET,
        endpoint=sandbox.store_url,
        region="us-east-1",
        access_key_id=sandbox.store_login.access_key,
        secret_access_key=sandbox.store_login.secret_key,
        client_options={"allow_http": True},
    )
