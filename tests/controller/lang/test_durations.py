from datetime import timedelta

import pytest

from tally_controller.lang import durations
from tally_controller.lang.errors import LangError


@pytest.mark.parametrize(
    ("text", "seconds", "spelled"),
    [
        ("90", 90, "1m30s"),
        ("-5", -5, "-5s"),
        ("0", 0, "0s"),
        ("1.5h", 5400, "1h30m0s"),
        ("48h1ms", 172800.001, "48h0m0.001s"),
        ("-1500us", -0.0015, "-1.5ms"),
        ("999ns", 0, "0s"),
    ],
)
def test_reads_and_writes_as_go_with_bare_seconds(text, seconds, spelled):
    assert durations.parse(text) == timedelta(seconds=seconds)
    assert durations.format(timedelta(seconds=seconds)) == spelled


@pytest.mark.parametrize(
    ("text", "reason", "position"),
    [
        ("", "expected a number", 0),
        ("1.5", "expected one of the units", 3),
        ("1h2d", "expected one of the units", 3),
        ("9999999999", "longer than 292 years", 0),
        ("1" * 5000, "longer than 256 characters", 256),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_say_what_and_where(text, reason, position):
    with pytest.raises(LangError, match=reason) as caught:
        durations.parse(text)
    assert caught.value.position == position
