from collections.abc import Mapping
from datetime import UTC, datetime

import pytest

from tally_controller.lang.context import Context, Reference
from tally_controller.lang.errors import LangError, Unresolved
from tally_controller.lang.tags import has_tags, references, substitute


def context(variables):
    return Context(variables, datetime(2026, 1, 1, tzinfo=UTC), "seed")


def always(name):
    return True


class Unlistable(Mapping):
    """A scope too large to list. A value that is an exception is raised."""

    def __init__(self, values):
        self.known = values

    def __getitem__(self, name):
        if isinstance(self.known[name], Exception):
            raise self.known[name]
        return self.known[name]

    def __iter__(self):
        raise AssertionError("the names were listed")

    def __len__(self):
        raise AssertionError("the names were counted")


@pytest.mark.parametrize("text", ["{{a}}", "{{=a}}", "{{p.{{k}}}}"])
def test_a_value_stays_text_whatever_it_holds(text):
    value = '"}} {{b}} {{=1+1}} \\n \0'
    assert substitute(text, context({"a": value, "p.x": value, "k": "x", "b": "read again"})) == value


def test_a_value_inside_a_name_cannot_start_a_tag_or_an_expression():
    variables = {"k": "x}} {{secret", "e": "=secret", "secret": "read"}
    assert substitute("{{p.{{k}}}} {{ {{e}}}}", context(variables)) == "{{p.x}} {{secret}} {{ =secret}}"


def test_names_nest_to_several_levels():
    variables = {"a": "1", "b.1": "2", "c.2.1": "found"}
    assert substitute("<{{c.{{b.{{a}}}}.{{a}}}}>", context(variables)) == "<found>"


@pytest.mark.parametrize("text", ["a {{ b", "a }} b", "}}{{", "{ {a} }"])
def test_braces_that_make_no_tag_are_text(text):
    assert not has_tags(text)
    assert substitute(text, context({"a": "1"}), strict=always) == text


def test_values_that_are_not_text_are_spelled_as_in_go():
    variables = {"i": 3, "f": 1.0, "b": True, "m": {"b": [1.5], "a": None}}
    assert substitute("{{i}} {{f}} {{b}} {{m}}", context(variables)) == '3 1 true {"a":null,"b":[1.5]}'


@pytest.mark.parametrize(
    ("tag", "position"),
    [
        ("{{ tasks.b.id }}", 2),
        ("{{=tasks['b'].id + 'x'}}", 5),
        ("{{=tasks.b.id ?? 'x'}}", 5),
        ("{{tasks.{{k}}.id}}", 10),
    ],
)
def test_an_unknown_variable_is_an_error_only_if_its_name_is_strict(tag, position):
    scope = context({"tasks.a.id": "1", "k": "b"})
    assert substitute(tag, scope, strict=lambda name: name.startswith("steps.")) == tag.replace("{{k}}", "b")
    with pytest.raises(Unresolved) as caught:
        substitute("a " + tag, scope, strict=lambda name: name.startswith("tasks."))
    assert (caught.value.name, caught.value.position, caught.value.absent) == ("tasks.b.id", position, False)


@pytest.mark.parametrize("text", ["{{steps.a.out}}", "{{=steps.a.out}}"])
def test_an_absent_output_is_an_error_even_if_not_strict(text):
    with pytest.raises(Unresolved, match="skipped or omitted") as caught:
        substitute(text, context({"steps.a.out": None}))
    assert (caught.value.name, caught.value.absent) == ("steps.a.out", True)


def test_a_fallback_covers_an_absent_or_unknown_output_even_if_strict():
    text = "{{=steps.a.out ?? 'x'}}{{=steps.a.other ?? 'y'}}{{=steps.b?.out ?? 'z'}}"
    assert substitute(text, context({"steps.a.out": None}), strict=always) == "xyz"


def test_a_failing_expression_is_located_in_the_whole_text():
    with pytest.raises(LangError) as caught:
        substitute("echo\nx={{= 1 + asInt(n) }}\n", context({"n": "ten"}))
    assert not isinstance(caught.value, Unresolved)
    assert str(caught.value) == (
        "failed to evaluate expression: asInt: cannot make an integer of string 'ten'"
        " (at line 2, column 11 of 'x={{= 1 + asInt(n) }}')"
    )


def test_known_names_are_found_without_listing_the_scope():
    scope = Unlistable(
        {"tasks.a-b.out": "1", "tasks.c.out": None, "which": "a-b", "item": {"k": [5]}, "n": "x"}
    )
    text = "{{n}}{{nope}}{{=tasks['a-b'].out}}{{=tasks.c.out ?? 2}}{{=item.k[0]}}{{=item.other ?? 6}}"
    assert substitute(text, context(scope)) == "x{{nope}}1256"


@pytest.mark.parametrize("error", [ValueError("later"), LangError("elsewhere", 7, "other text")])
@pytest.mark.parametrize("text", ["{{a.b}}", "{{=a.b}}", "{{=map([1], upper(a.b ?? ''))}}"])
def test_an_exception_from_the_scope_passes_through_untouched(text, error):
    before = str(error)
    with pytest.raises(type(error)) as caught:
        substitute(text, context(Unlistable({"a.b": error})))
    assert caught.value is error
    assert str(error) == before


def test_one_tag_cannot_change_what_the_next_one_or_the_caller_sees():
    item = {"k": 1}
    text = "{{=sprig.set(item, 'k', 2).k}}{{=item.k}}{{=sprig.set(p, 'k', 3).k}}{{=let m = p; m.k}}"
    assert substitute(text, context({"item": item, "p.k": "4"})) == "2134"
    assert item == {"k": 1}


def test_references_give_each_name_with_its_place():
    assert references("{{ a.b }} {{= c['d-e'][f] + (g.h ?? '') }} {{p.{{q}}}}") == [
        Reference("a.b", 0),
        Reference("c.d-e", 14, in_expression=True),
        Reference("f", 23, in_expression=True),
        Reference("g.h", 29, in_expression=True, optional=True),
        Reference("q", 47),
    ]


def test_references_refuse_an_expression_that_can_never_run():
    with pytest.raises(LangError, match=r"sprig\.bcrypt is not supported") as caught:
        references("ab {{=sprig.bcrypt(x)}}")
    assert caught.value.position == 6
