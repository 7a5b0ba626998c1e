"""Damaged and lost reports. Sound ones come from the real wrapper, in tests/executor."""

import base64
import gzip
import hashlib

import pytest

from tally_controller.engine.podspec import HELPER, Report, ReportError, read_log, read_progress, read_report

FRAMES = b"result 3 -\nhi\n"


def packed(frames):
    return base64.b64encode(gzip.compress(frames, mtime=0))


def head(body):
    return f"tallyflow-report/1 {len(body)} {hashlib.sha256(body).hexdigest()}\n"


def message(body):
    return head(body) + body.decode()


def test_only_the_message_of_main_or_of_our_own_container_can_be_a_report():
    assert read_report({}) is None
    assert read_report({"main": "failed to start", "sidecar": message(packed(FRAMES))}) is None
    assert read_report({"main": "the runtime's words: " + message(packed(FRAMES))}) == Report(result="hi")


def test_the_helpers_report_takes_the_place_of_mains():
    saved = f"saved 66 a%20b\n7 {'0' * 64}failure 4 -\ndown".encode()
    report = read_report(
        {"main": message(packed(FRAMES)), HELPER: "down\n" + message(packed(FRAMES + saved))}
    )
    assert report == Report(result="hi", saved={"a b": (7, "0" * 64)}, failure="down")


def test_progress_and_a_report_share_the_helpers_log():
    body = packed(FRAMES)
    log = b"progress 1/3\nKilled\nprogress 2/3\nprogress 4/3\nprogress 0/0\n" + body + b"\n"
    assert read_log(read_report({"main": head(body)}), log) == Report(result="hi")
    assert (read_progress(log), read_progress(b"ss 1/3\nprogress 2/3")) == ("2/3", "")


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (head(b"x")[:40], "first line is malformed"),
        (head(packed(FRAMES)) + packed(b"result 3 -\nho\n").decode(), "checksum does not match"),
        (message(b"!!!!"), "cannot be decoded"),
        (message(base64.b64encode(gzip.compress(FRAMES)[:-4])), "cut short"),
        (message(packed(b"\0" * 5_000_000)), "holds more than"),
        (message(packed(b"result 9 -\nhi")), "parts is malformed"),
        (message(packed(b"novelty 0 -\n")), "unknown kind"),
        (message(packed(b"parameter 0 a\n" * 20_000)), "too many parts"),
    ],
    ids=lambda value: value[-20:] if " " in value[-20:] else "",
)
def test_a_damaged_report_is_an_error(text, why):
    with pytest.raises(ReportError, match=f"damaged: .*{why}"):
        read_report({"main": text})


@pytest.mark.parametrize(
    "log", [b"", packed(FRAMES)[:-1], b"unable to retrieve container logs for containerd://" + b"0" * 64]
)
def test_a_log_that_is_gone_or_short_is_a_loss(log):
    with pytest.raises(ReportError, match="outputs were lost"):
        read_log(read_report({"main": head(packed(FRAMES))}), log)
