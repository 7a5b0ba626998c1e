from concurrent.futures import ThreadPoolExecutor

import pytest

from tally_controller.sandbox.errors import SandboxError
from tally_controller.sandbox.tools import cached, conda_tool


def test_callers_at_the_same_time_fill_a_folder_once(tmp_path):
    fills = []
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: cached(tmp_path / "new/tool", fills.append), range(8)))
    assert fills == [tmp_path / "new/tool"]


def test_an_interrupted_install_starts_again_from_nothing(tmp_path):
    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached(tmp_path / "tool", fail)
    folder = cached(tmp_path / "tool", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.glob("[a-z]*")] == ["whole"]


def test_a_cache_that_cannot_be_written_names_the_setting(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SandboxError, match="XDG_CACHE_HOME"):
        cached(tmp_path / "file/tool", print)


def test_a_package_gives_its_programs_and_no_others():
    assert conda_tool("jq", "jq").is_file()
    with pytest.raises(SandboxError, match="no program named yq"):
        conda_tool("jq", "yq")
