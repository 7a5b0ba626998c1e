"""carry.sh and the helper's Python, as local processes, with a bucket in memory."""

import base64
import gzip
import os
import subprocess

import pytest
from obstore.store import MemoryStore

import tally_executor
from tally_controller.engine.podspec import HELPER, read_report
from tally_controller.sandbox.system_packages import system_programs
from tally_executor.artifacts import clouds, saving
from tally_executor.artifacts.outcome import Outcome


@pytest.fixture
def hand_over(tmp_path):
    """Starts main's side. With `pauses`, they take no time, and the helper turns up after that many."""

    def start(*paths, pauses=0):
        script = f"""
            box() {{
              [ "$1" = usleep ] || {{ "{system_programs().busybox}" "$@"; return; }}
              [ $((paused += 1)) -lt {pauses} ] || true >"$dir/listening"
            }}
            bb="{"box" if pauses else system_programs().busybox}" dir=$0 paused=0
            {tally_executor.script("carry")}
            hand_over "$@"
            echo $paused
        """
        command = [system_programs().busybox, "sh", "-c", script, tmp_path, *paths]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    return start


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setitem(clouds.CLIENTS, "s3", lambda *_: MemoryStore())
    (tmp_path / "main.code").write_text("0\n")
    (tmp_path / "main.report").write_bytes(base64.b64encode(gzip.compress(b"")))

    def saved(main_alive, **artifacts):
        monkeypatch.setattr(saving, "_MAIN_ALIVE", main_alive.fileno())
        orders = [{"name": name, "s3": {"key": name}, **fields} for name, fields in artifacts.items()]
        saving.save_all(
            {"artifacts": orders, "logs": None, "steps": ["main"]}, tmp_path, None, done := Outcome()
        )
        return read_report({HELPER: done.report()[0]})

    return saved


def test_main_gives_up_only_on_a_helper_that_the_kubelet_has_turned_to(hand_over, tmp_path):
    assert hand_over(tmp_path, pauses=2000).communicate(timeout=60)[0] == "2000\n"
    (tmp_path / "listening").unlink()
    (tmp_path / f"{HELPER}.starting").mkdir()
    assert hand_over(tmp_path, pauses=2000).communicate(timeout=60)[0] == "1200\n"


def test_an_optional_output_that_was_never_handed_over_is_a_failure(save):
    with open(os.devnull) as ended:
        assert (
            "ended before it had handed over" in save(ended, out={"path": "/out", "optional": True}).failure
        )


def test_the_report_says_which_outputs_became_a_folder_of_objects(hand_over, save, tmp_path):
    (folder := tmp_path / "made").mkdir()
    for name in "ab":
        (folder / name).write_text(name)
    none = {"archive": {"none": {}}}
    artifacts = {
        "packed": {"path": str(folder)},
        "loose": {"path": str(folder), **none},
        "file": {"path": str(folder / "a"), **none},
        "absent": {"path": str(folder / "c"), "optional": True},
    }
    with hand_over(*(each["path"] for each in artifacts.values())) as main:
        report = save(main.stdout, **artifacts)
        main.communicate(timeout=60)
    assert (report.failure, list(report.saved), report.folders) == (
        "",
        ["packed", "loose", "file"],
        {"loose"},
    )
