import json
import tarfile

import pytest

from tally_controller.sandbox.image_store import ImageStore, full_name
from tally_controller.sandbox.images import File, Image, Layer, Link
from tally_schema.errors import BadInput
from tally_schema.settings import Entrypoint


@pytest.fixture
def store(tmp_path):
    return ImageStore(tmp_path / "store")


def test_a_layer_has_its_parent_folders_and_ignores_the_order_of_entries(tmp_path):
    entries = {"/a/b/file": File(b"text"), "link": Link("a")}
    layer = Layer.write(tmp_path, entries)
    assert layer == Layer.write(tmp_path, dict(reversed(entries.items())))
    with tarfile.open(layer.path) as tar:
        assert tar.getnames() == ["a", "a/b", "a/b/file", "link"]


def test_a_saved_image_is_served_under_its_full_name(store, tmp_path):
    layer = Layer.write(tmp_path, {"file": File(b"text")})
    archive = Image(tags=("tool",), layers=(layer,), entrypoint=("/tool",)).save(tmp_path / "image.tar")
    assert store.add_archive(archive) == {"docker.io/library/tool:latest": Entrypoint(("/tool",))}
    (served,) = json.loads(store.manifest("docker.io", "library/tool", "latest").read_text())["layers"]
    assert store.blob(served["digest"]).read_bytes() == layer.path.read_bytes()
    assert store.manifest("registry.invalid", "library/tool", "latest") is None
    assert store.blob("../tags") is None


def test_what_is_not_a_tagged_image_is_refused_with_the_cause(store, tmp_path):
    (tmp_path / "text").write_text("not a tar file")
    causes = {
        tmp_path / "absent": "No such file",
        tmp_path / "text": "not an image archive",
        Layer.write(tmp_path, {"file": File(b"")}).path: "not an image archive",
        Image(tags=(), layers=()).save(tmp_path / "untagged"): "no tagged image",
        Image(tags=("../up:1",), layers=()).save(tmp_path / "misnamed"): "not an image name",
    }
    for archive, cause in causes.items():
        with pytest.raises(BadInput, match=cause):
            store.add_archive(archive)


def test_a_registrys_port_is_not_taken_for_a_tag():
    assert full_name("localhost:5000/tool") == "localhost:5000/tool:latest"
