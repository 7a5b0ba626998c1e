import pytest

from tally_controller.lang import when
from tally_controller.lang.errors import LangError


def test_no_condition_holds():
    assert when.evaluate("") is True


def test_check_accepts_a_condition_that_is_false():
    when.check("heads == tails")
    assert when.evaluate("heads == tails") is False


@pytest.mark.parametrize("function", [when.evaluate, when.check])
@pytest.mark.parametrize(
    ("text", "message", "position"),
    [
        ("heads", "Expected boolean evaluation for 'heads'. Got heads", 0),
        (
            "a = b",
            "Invalid 'when' expression 'a = b': Invalid token: '='"
            ' (hint: try wrapping the affected expression in quotes ("))',
            2,
        ),
        (
            "x == a-b",
            "Failed to evaluate 'when' expression 'x == a-b':"
            " Value 'a' cannot be used with the modifier '-', it is not a number",
            6,
        ),
    ],
)
def test_errors_read_like_argos_and_have_a_place(function, text, message, position):
    with pytest.raises(LangError) as caught:
        function(text)
    assert (caught.value.message, caught.value.position) == (message, position)


def test_a_large_output_can_be_searched_but_does_not_fill_the_message():
    output = "x" * 256 * 1024
    assert when.evaluate(f"'{output}y' =~ 'x+y$'")
    with pytest.raises(LangError) as caught:
        when.evaluate(f"'{output}' > 1")
    assert len(str(caught.value)) < 1200


def test_thousands_of_alternatives_are_not_nesting():
    assert when.evaluate(" || ".join(f"a4000 == a{number}" for number in range(4001)))
