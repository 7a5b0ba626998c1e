"""Input beyond a limit is refused by the limit's name, and input within it works."""

from datetime import UTC, datetime

import pytest

from tally_controller.lang import depends, expr, tags, when
from tally_controller.lang.context import Context
from tally_controller.lang.errors import LangError
from tally_controller.lang.limits import MAX_CONDITION, MAX_EXPRESSION, MAX_NESTING

CONTEXT = Context({"big": "a" * 2**23, "xs": [1]}, datetime(2026, 1, 1, tzinfo=UTC), "seed")
STEPS, MEMORY, DEPTH = "more than 1,000,000 steps", "more than 64 MiB", "nested more than 100 levels"


def evaluate(source):
    return expr.evaluate(source, CONTEXT)


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("1..1000000000", MEMORY),
        ("repeat('ab', 1000000000)", MEMORY),
        ("replace(big, 'a', big)", MEMORY),
        ("split(big, '')", MEMORY),
        ("join(split(repeat('a', 99), ''), big)", MEMORY),
        ("sprig.until(1000000000)", MEMORY),
        ("sprig.seq(1000000000)", MEMORY),
        ("sprig.indent(1000000000, 'a')", MEMORY),
        ("sprig.randAlpha(1000000000)", MEMORY),
        ("sprig.wrapWith(1, big[:800000], repeat('a', 99))", MEMORY),
        ("sprig.regexReplaceAll('', repeat('a', 99), big)", MEMORY),
        ("sprig.fromJson('[' + repeat('0,', 3000000) + '0]')", MEMORY),
        ("map(1..1000, map(1..1000, #))", STEPS),
        ("map(1..1000, big contains 'b')", STEPS),
        ("reduce(1..100, #acc + #acc, 'a')", STEPS),
        ("reduce(1..60, [#acc, #acc], 0)", STEPS),
        ("let a = reduce(1..60, [#acc, #acc], 0); a == a", STEPS),
        ("big matches '(a|b)*a(a|b){900}c'", STEPS),
        ("sprig.regexMatch('(a|b)*a(a|b){900}c', big)", STEPS),
        ("sprig.snakecase(big)", STEPS),
        ("jsonpath(toJson(1..3000), '$[?($[*])]')", STEPS),
        ("reduce(1..5000, [#acc], 0)", DEPTH),
        ("let m = {}; toJson(sprig.set(m, 'self', m))", DEPTH),
        ("fromJSON(repeat('[', 100000))", DEPTH),
        ("fromJSON(repeat('[', 200) + repeat(']', 200))", DEPTH),
        ("'a' matches big", "longer than 16,384"),
        ("jsonpath('1', '$' + repeat('.a', 100))", "more than 64 levels"),
        ("now().Format(repeat('1', 2000))", "longer than 1,024"),
    ],
)
def test_an_expression_cannot_run_away(source, limit):
    with pytest.raises(LangError, match=limit):
        evaluate(source)


def test_the_tags_of_one_text_share_a_budget():
    tag = "{{=big contains 'b'}}"
    assert tags.substitute(tag, CONTEXT) == "false"
    with pytest.raises(LangError, match=STEPS):
        tags.substitute(tag * 100, CONTEXT)
    with pytest.raises(LangError, match=MEMORY):
        tags.substitute("{{big}}" * 100, CONTEXT)


def test_a_pattern_that_would_backtrack_for_ever_just_fails_to_match():
    assert evaluate("repeat('a', 50000) matches '^(a*)*b'") is False


def test_a_list_of_a_hundred_thousand_can_be_filtered():
    assert evaluate("len(filter(1..100000, # % 2 == 0))") == 50_000


@pytest.mark.parametrize(
    ("source", "value"),
    [("0" + " + 1" * 5000, 5000), ("false ? 0 : " * 2000 + "7", 7), ("'a'" + " | upper()" * 2000, "A")],
    ids=["sum", "choices", "pipes"],
)
def test_a_long_chain_is_not_nesting(source, value):
    assert evaluate(source) == value


@pytest.mark.parametrize(
    ("function", "opener", "core", "closer"),
    [
        (evaluate, "(", "1", ")"),
        (evaluate, "-", "1", ""),
        (evaluate, "1 ** ", "1", ""),
        (evaluate, "any(xs, {1; ", "true", "}) ? true : false"),
        (evaluate, "[", "1", "][0] | abs()"),
        (when.evaluate, "(", "true", ")"),
        (lambda text: depends.parse(text).holds(lambda *_: True), "(a == ", "a", " && a || a)"),
    ],
)
def test_nesting_works_to_the_limit_and_no_further(function, opener, core, closer):
    assert function(opener * MAX_NESTING + core + closer * MAX_NESTING)
    with pytest.raises(LangError, match=f"nested more than {MAX_NESTING} levels"):
        function(opener * (MAX_NESTING + 1) + core + closer * (MAX_NESTING + 1))


@pytest.mark.parametrize(
    ("function", "limit"),
    [(evaluate, MAX_EXPRESSION), (when.evaluate, MAX_CONDITION), (depends.parse, MAX_CONDITION)],
)
def test_a_source_may_be_as_long_as_the_limit_and_no_longer(function, limit):
    assert function("true".ljust(limit))
    with pytest.raises(LangError, match=f"longer than {limit:,} characters"):
        function("true".ljust(limit + 1))
