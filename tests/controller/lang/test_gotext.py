from datetime import UTC, datetime

import pytest

from tally_controller.lang import gotext
from tally_controller.lang.errors import LangError

MOMENT = datetime(2024, 2, 5, 15, 4, 9, 120_000, tzinfo=UTC)


def test_json_is_compact_sorted_and_safe_in_html():
    value = {"b": (1.0, 1e21, 1e-7, True), "a": "<é>&", "c": None}
    assert gotext.to_json(value) == '{"a":"\\u003cé\\u003e\\u0026","b":[1,1e+21,1e-7,true],"c":null}'


def test_json_refuses_what_it_cannot_hold():
    cycle = []
    cycle.append(cycle)
    for value, reason in [(float("nan"), "NaN"), ({1}, "set"), (cycle, "nested more than 100")]:
        with pytest.raises(LangError, match=reason):
            gotext.to_json(value)


def test_scalars_read_as_go_prints_them():
    values = [True, 7, 1.0, 0.25, 1e6, 123456.0, "a"]
    assert " ".join(map(gotext.scalar, values)) == "true 7 1 0.25 1e+06 123456 a"


def test_each_strftime_letter_gives_its_field():
    fields = " ".join(f"{letter}={gotext.strftime(letter, MOMENT)}" for letter in gotext.STRFTIME_LETTERS)
    assert fields == (
        "Y=2024 y=24 B=February b=Feb m=02 A=Monday a=Mon d=05 H=15 I=03 p=PM M=04 S=09 L=.120 Z=UTC z=+0000"
    )
    with pytest.raises(LangError, match="unknown time field 'j'"):
        gotext.strftime("j", MOMENT)


def test_sprintf_refuses_a_huge_width():
    with pytest.raises(LangError, match="above 1024") as caught:
        gotext.sprintf("a%999999999999d", 1)
    assert caught.value.position == 1
