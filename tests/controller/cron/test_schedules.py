"""When a schedule is due."""

import json
from datetime import datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from tally_controller.lang import cron
from tally_controller.lang.errors import LangError
from tests.controller.cron.record import CORPUS


def unix(text):
    return int(datetime.fromisoformat(text).timestamp())


def answer(source, after):
    try:
        schedule = cron.parse(source, origin=after)
    except LangError:
        return None
    times = []
    while len(times) < 4 and (after := schedule.after(after)) is not None:
        times.append(after)
    return times


def test_it_agrees_with_the_go_library_except_where_the_corpus_says_why_not():
    cases = [json.loads(line) for line in CORPUS.read_text().splitlines()]
    assert len(cases) > 300
    for case in cases:
        expected = case.get("ours", case.get("next"))
        assert answer(case["source"], unix(case["after"])) == (expected and list(map(unix, expected))), case
        assert "ours" not in case or (case["because"] and case["ours"] != case.get("next")), case


def test_a_time_that_two_schedules_name_is_one_tick():
    timetable = cron.Timetable(
        (cron.parse("*/2 * * * *"), cron.parse("*/3 * * * *"), cron.parse("0 0 30 2 *"))
    )
    assert [at // 60 for at in timetable.between(0, 8 * 60)] == [2, 3, 4, 6, 8]


@settings(max_examples=40, deadline=None)
@given(st.integers(-200_000, 50_000), st.integers(0, 200_000))
def test_halving_finds_the_last_tick(offset, length):
    zone, after = cron.zone_named("Europe/London"), unix("2026-10-25T01:00:00Z") + offset
    timetable = cron.Timetable((cron.parse("30 1 * * *", zone), cron.parse("@every 17h", origin=5)))
    assert timetable.last(after, after + length) == max(
        timetable.between(after, after + length), default=None
    )
