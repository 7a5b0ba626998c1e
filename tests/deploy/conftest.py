import hashlib
from pathlib import Path

import pytest

from tally_controller.sandbox.tools import cache_directory, cached
from tests.deploy.image_builds import build
from tests.support.installation import REPOSITORY


@pytest.fixture(scope="session")
def image(real_sandbox, tmp_path_factory):
    """The chart's `image` values for the real Dockerfile, built from this tree."""
    archive = tmp_path_factory.mktemp("image") / "tallyflow.tar"
    build(REPOSITORY / "deploy" / "Dockerfile", REPOSITORY, "docker.io/library/tallyflow:test", archive)
    real_sandbox.load_image(archive)
    archive.unlink()
    return {"repository": "tallyflow", "tag": "test"}


@pytest.fixture(scope="session")
def postgres_image(real_sandbox):
    dockerfile = Path(__file__).with_name("postgres.Dockerfile")
    name = "docker.io/library/postgres:stand-in"
    folder = cached(
        cache_directory()
        / "image-builds"
        / f"postgres-{hashlib.sha256(dockerfile.read_bytes()).hexdigest()[:12]}",
        lambda folder: build(dockerfile, folder, name, folder / "image.tar"),
    )
    real_sandbox.load_image(folder / "image.tar")
    return name
