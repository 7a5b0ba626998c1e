from itertools import product

import pytest

from tally_controller.lang import depends
from tally_controller.lang.errors import LangError


def holds(text, **results):
    return depends.parse(text).holds(lambda task, result: results[task] == result)


def test_lists_tasks_once_and_terms_as_written():
    parsed = depends.parse("(b-1.Failed || 2a) &&\n !b-1.AllFailed")
    assert parsed.tasks == ("b-1", "2a")
    assert parsed.terms == (("b-1", "Failed"), ("2a", None), ("b-1", "AllFailed"))


def test_a_bare_task_succeeded_was_skipped_or_is_a_daemon():
    assert [result for result in depends.RESULTS if holds("a", a=result)] == [
        "Succeeded",
        "Skipped",
        "Daemoned",
    ]


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a || b && c", lambda a, b, c: a or (b and c)),
        ("(a || b) && c", lambda a, b, c: (a or b) and c),
        ("!a && b || !!c", lambda a, b, c: (not a and b) or c),
        ("!(a && b) && c", lambda a, b, c: not (a and b) and c),
        ("a != b && c", lambda a, b, c: a != b and c),
        ("a == b != c", lambda a, b, c: (a == b) != c),
    ],
)
def test_operators_bind_as_in_go(text, meaning):
    for verdicts in product([True, False], repeat=3):
        results = {
            task: "Succeeded" if good else "Failed" for task, good in zip("abc", verdicts, strict=True)
        }
        assert holds(text, **results) == meaning(*verdicts)


def test_no_task_at_all_holds():
    assert holds(" ")


@pytest.mark.parametrize(("operator", "verdict"), [(" && ", False), (" || ", True)])
def test_ten_thousand_terms_are_all_read(operator, verdict):
    parsed = depends.parse(operator.join(f"task-{number}" for number in range(10_000)))
    assert len(parsed.tasks) == 10_000
    assert parsed.holds(lambda task, result: (task == "task-9999") == verdict) is verdict


@pytest.mark.parametrize(
    ("text", "message", "position"),
    [
        ("a.Done", "task result 'Done' for task 'a' is invalid; use one of Succeeded, ", 2),
        ("a b", "expected && or || in depends, found 'b'", 2),
        ("a & b", "expected && or || in depends, found '&'", 2),
        ("a &&", "expected a task's name in depends, found the end", 4),
        ("(a", "expected &&, || or ) in depends, found the end", 2),
    ],
)
def test_errors_say_what_and_where(text, message, position):
    with pytest.raises(LangError) as caught:
        depends.parse(text)
    assert caught.value.message.startswith(message)
    assert caught.value.position == position
