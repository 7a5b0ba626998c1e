"""Whatever the input, the result is a value or a LangError that points into the input."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tally_controller.lang import depends, durations, expr, gotext, tags, when
from tally_controller.lang.context import Context
from tally_controller.lang.errors import LangError
from tally_controller.lang.expr.library import FUNCTIONS

CORPUS = Path(__file__).parent / "corpus"
CONTEXT = Context(
    json.loads((CORPUS / "variables.json").read_text()), datetime(2026, 1, 1, tzinfo=UTC), "seed"
)
PIECES = [
    *"()[]{}.,:;?!#@$%^&*|/\\+-<>=~'\"`_ \n\0\u00e9\u0663\u00b2\ud800019aehsx",
    *("{{", "}}", "{{=", "??", "?.", "..", "&&", "||", "==", "=~", "**", "//", "/*", "0x", "1e999", "\\u{"),
    *("let", "if", "else", "not", "in", "nil", "true", "item", "sprig.", ".Failed"),
]
AWKWARD = [
    *(
        "nil",
        "true",
        "0",
        "-1",
        "3",
        "9223372036854775807",
        "-9223372036854775807",
        "0.5",
        "1e308",
        "1/0",
        "0/0",
    ),
    *("''", "'a,b'", "'é'[:1]", "'\\x00'", "'('", "'1h'", "'2006'", "'$'", "b'a'"),
    *("[]", "[1, 'a', nil]", "[[1, 2]]", "{}", "{a: {} }", "groupBy([1, 'a', nil], #)", "concat([])"),
    *("now()", "duration('-1h')", "timezone('UTC')"),
]
READERS = {
    "expr": lambda text: expr.to_text(expr.evaluate(text, CONTEXT)).encode(),
    "when": when.evaluate,
    "tags": lambda text: (tags.references(text), tags.substitute(text, CONTEXT)),
    "depends": lambda text: depends.parse(text).holds(lambda *_: False),
    "durations": lambda text: durations.format(durations.parse(text)),
    "sprintf": lambda text: gotext.sprintf(text, 1, "a", 0.5),
}

fuzzed = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
scraps = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def sources(kind):
    samples = {
        "depends": ["(a.Failed || !b-1) && c"],
        "durations": ["1h2.5m", "-30"],
        "sprintf": ["%+05.2[1]d%s"],
    }
    if kind in samples:
        return samples[kind]
    return [json.loads(line)["source"] for line in (CORPUS / f"{kind}.jsonl").read_text().splitlines()]


@st.composite
def damaged(draw, samples):
    sample = draw(samples)
    start = draw(st.integers(0, len(sample)))
    return sample[:start] + draw(st.sampled_from(["", *PIECES])) + sample[start + draw(st.integers(0, 3)) :]


def assert_value_or_located_error(kind, text):
    try:
        READERS[kind](text)
    except LangError as error:
        failure = error
    else:
        return
    assert failure.message
    assert str(failure).encode()
    if not failure.message.startswith("JSON cannot hold"):  # `to_text` is given a value, and no source
        assert failure.source == text
        assert 0 <= failure.position <= len(text)


@pytest.mark.parametrize("kind", READERS)
def test_damaged_and_arbitrary_text(kind):
    @fuzzed
    @given(
        st.lists(
            damaged(st.sampled_from(sources(kind))) | scraps | st.text(max_size=12), min_size=3, max_size=3
        )
    )
    def check(texts):
        for text in texts:
            assert_value_or_located_error(kind, text)

    check()


@fuzzed
@given(damaged(st.sampled_from(["$.staff[?(@.age * 2 > $.size && !@.on)].name", "$..nums[-1:(@.length):2]"])))
def test_damaged_json_paths(path):
    assert_value_or_located_error("expr", f"jsonpath(workflow.parameters.doc, `{path}`)")


def accepts(name, count):
    try:
        expr.references(f"{name}({'0,' * count})")
    except LangError:
        return False
    return True


CALLS = [(name, count) for name in FUNCTIONS for count in range(1, 5) if accepts(name, count)]


@settings(fuzzed, max_examples=25)
@given(st.lists(st.sampled_from(AWKWARD), min_size=4, max_size=4))
def test_every_function_and_operator_with_awkward_arguments(arguments):
    for name, count in CALLS:
        assert_value_or_located_error("expr", f"{name}({', '.join(arguments[:count])})")
    for operator in ("+", "-", "*", "/", "%", "**", "..", "<", "==", "in", "matches", "contains"):
        assert_value_or_located_error("expr", f"({arguments[0]}) {operator} ({arguments[1]})")
