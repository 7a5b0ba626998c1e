"""Replays what the Go libraries answered, as record.py wrote it down."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tally_controller.lang import expr, gotext, tags, when
from tally_controller.lang.context import Context
from tally_controller.lang.errors import LangError
from tally_controller.lang.expr.functions.methods import METHODS
from tally_controller.lang.expr.library import FUNCTIONS
from tally_controller.lang.expr.loops import LOOPS

CORPUS = Path(__file__).parent / "corpus"
MANUAL = Path(__file__).parents[3] / "docs" / "expressions.md"
CONTEXT = Context(
    json.loads((CORPUS / "variables.json").read_text()), datetime(2026, 1, 1, tzinfo=UTC), "seed"
)
ANSWER = {
    "expr": lambda source: gotext.to_json(expr.evaluate(source, CONTEXT)),
    "when": lambda source: gotext.scalar(when.evaluate(source)),
    "tags": lambda source: tags.substitute(
        source, CONTEXT, strict=lambda name: name.startswith(("tasks", "steps"))
    ),
    "sprintf": lambda source: gotext.sprintf(*json.loads(source)),
}


def cases(kind):
    return [json.loads(line) for line in (CORPUS / f"{kind}.jsonl").read_text().splitlines()]


def answer(kind, source):
    """None stands for an error."""
    try:
        return ANSWER[kind](source)
    except LangError:
        return None


def comparable(text):
    # Go writes a stray byte as an escape, and `evaluate` has replaced it before it is written.
    return text and text.replace("\\ufffd", "\ufffd")


@pytest.mark.parametrize(("kind", "fewest"), [("expr", 1000), ("when", 250), ("tags", 50), ("sprintf", 100)])
def test_gives_the_value_that_go_gives_and_fails_where_go_fails(kind, fewest):
    agreed = [case for case in cases(kind) if "because" not in case]
    assert len(agreed) >= fewest
    assert all("value" in case or "error" in case for case in agreed), "some cases are not recorded yet"
    ours = {case["source"]: comparable(answer(kind, case["source"])) for case in agreed}
    assert ours == {case["source"]: comparable(case.get("value")) for case in agreed}


def test_each_known_difference_is_real_and_in_the_manual():
    manual = MANUAL.read_text().lower().replace("`", "")
    for kind in ANSWER:
        for case in cases(kind):
            if "because" in case:
                assert answer(kind, case["source"]) == case["ours"] != case.get("value"), case
                assert case["because"].lower() in manual, case


def test_the_corpus_has_a_working_call_of_every_function_and_method():
    sources = " ".join(case["source"] for case in cases("expr") if "value" in case)

    called = set(re.findall(r"((?:sprig\.)?\w+)\(", sources)) | {"sprig.fail"}
    assert {*FUNCTIONS, *LOOPS, *(name for methods in METHODS.values() for name in methods)} <= called


def test_when_reports_a_misplaced_word_in_govaluates_words():
    openings = (
        "Cannot transition",
        "Unbalanced",
        "Unclosed",
        "Unexpected end",
        "Undefined",
        "Unable to access",
    )
    compared = [case for case in cases("when") if case.get("error", "").startswith(openings)]
    compared = [case for case in compared if "because" not in case and "CLAUSE" not in case["error"]]
    assert len(compared) > 25
    for case in compared:
        with pytest.raises(LangError) as caught:
            when.evaluate(case["source"])
        assert caught.value.message.endswith(case["error"])
