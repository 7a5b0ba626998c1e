from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from tally_controller.lang import expr, tags
from tally_controller.lang.context import Context
from tally_controller.lang.errors import LangError, Unresolved
from tally_controller.lang.expr.sprig import LEFT_OUT


def context(seed="seed", **variables):
    return Context(variables, datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC), seed)


def test_results_are_plain_python_values():
    value = expr.evaluate("[1, 2 / 1, 'a', nil, {k: true}]", context())
    assert repr(value) == "[1, 2.0, 'a', None, {'k': True}]"


def test_the_only_clock_is_the_contexts_and_it_reads_as_utc():
    elsewhere = Context({}, datetime(2026, 3, 4, 7, 6, 7, tzinfo=timezone(timedelta(hours=2))), "")
    source = "[now(), sprig.date('15:04', sprig.now()), sprig.ago(date('2026-03-04'))]"
    assert expr.to_text(expr.evaluate(source, elsewhere)) == '["2026-03-04T05:06:07Z","05:06","5h6m7s"]'


def test_random_values_repeat_with_the_seed_and_differ_within_a_text():
    text = (
        "{{=sprig.uuidv4()}} {{=sprig.uuidv4()}} {{=sprig.randAlpha(12)}} {{=sprig.randInt(0, 1000000000)}}"
    )
    first, again, other = (tags.substitute(text, context(seed)).split() for seed in "aab")
    assert first == again
    assert len({*first, *other}) == 8


def test_random_integers_cover_the_range_without_its_end():
    assert set(expr.evaluate("map(1..200, sprig.randInt(-1, 3))", context())) == {-1, 0, 1, 2}


def test_a_condition_must_be_true_or_false():
    assert expr.condition("asInt(code) > 1", context(code="2")) is True
    with pytest.raises(LangError, match="must give true or false, not string 'true'"):
        expr.condition("flag", context(flag="true"))


@pytest.mark.parametrize(("source", "name"), [("true || nope.x", "nope.x"), ("a.nope.x == 1", "a.nope.x")])
def test_an_unknown_variable_is_named(source, name):
    with pytest.raises(Unresolved) as caught:
        expr.evaluate(source, context(**{"a.b": "1"}))
    assert caught.value.name == name


def test_references_leave_out_functions_locals_and_elements():
    source = "let n = asInt(a.b); filter(c[n].d, .e > n && sprig.empty(#.f)) | map(g?.h.i) | concat(j.k ?? l)"
    found = [(reference.name, reference.optional) for reference in expr.references(source)]
    assert found == [("a.b", False), ("c", False), ("g.h.i", True), ("j.k", True), ("l", False)]


@pytest.mark.parametrize(
    ("source", "message", "position"),
    [
        ("1 + toJsn(a)", "unknown function toJsn; did you mean toJson?", 4),
        ("b64enc(a)", "unknown function b64enc; did you mean sprig.b64enc?", 0),
        ("now().Fromat('')", "unknown method Fromat; did you mean Format?", 6),
        ("sprig.trunc(a)", "sprig.trunc takes 2 arguments, not 1", 0),
        ("a | filter()", "filter takes 2 arguments", 4),
        ("[1, 2", "expected a comma or ], found the end", 5),
        ("a matches '\\d'", "\\d is not an escape; double the backslash, or put the text in backquotes", 11),
    ],
)
def test_mistakes_are_found_without_running(source, message, position):
    with pytest.raises(LangError) as caught:
        expr.references(source)
    assert (caught.value.message, caught.value.position) == (f"invalid expression: {message}", position)


def test_functions_that_are_left_out_are_refused_by_name_and_in_the_manual():
    manual = (Path(__file__).parents[3] / "docs" / "expressions.md").read_text()
    for name in LEFT_OUT:
        assert f"`{name}`" in manual
        with pytest.raises(LangError, match=rf"sprig\.{name} is not supported: "):
            expr.references(f"false ? sprig.{name}('a') : 1")


def test_arithmetic_on_a_parameter_says_how_to_convert_it():
    with pytest.raises(LangError, match=r"string '3' \+ int 1; convert one side with asInt"):
        expr.evaluate("n + 1", context(n="3"))


def test_half_a_character_never_leaves_as_text_that_cannot_be_stored():
    assert expr.evaluate("'é'[:1]", context()) == "\ufffd"
    with pytest.raises(LangError) as caught:
        expr.evaluate("sprig.fail('é'[:1])", context())
    assert str(caught.value).encode()
