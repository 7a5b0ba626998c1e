from datetime import timedelta

import pytest

from tally_controller.explain.tree import Others, rows
from tally_controller.explain.words import span
from tests.support.manifests import call, fan_out, shell, spec, steps
from tests.support.world import Outcome, World


def drawn(state, limit=None):
    return [
        row.guide + ("…" if isinstance(row.subject, Others) else row.subject.plan.display_name)
        for row in rows(state, limit)
    ]


def test_steps_that_run_side_by_side_hang_from_one_branch():
    main = steps(call("a"), [call("b"), call("c", "inner")], call("d"))
    world = World(spec(main, steps(call("e"), name="inner"), shell("work"), onExit="work")).advance()
    assert drawn(world.state) == [
        "wf",
        "├───a",
        "├─┬─b",
        "│ └─c",
        "│   └───e",
        "├───d",
        "└─wf.onExit",
    ]


def test_a_workflow_that_never_started_has_no_rows():
    assert rows(World(spec(shell("main"), entrypoint="nope")).advance().state) == []


@pytest.mark.parametrize("limit", [10, 25, 100])
def test_a_huge_tree_keeps_what_failed_and_what_runs_and_counts_the_rest(limit):
    outcomes = {170: Outcome(exit_code=1), 250: Outcome(seconds=None)}
    world = World(fan_out(300), lambda node, _: outcomes.get(node.plan.index, Outcome())).advance(10)
    found = rows(world.state, limit)
    assert len(found) <= limit
    items = [row.subject.plan.index for row in found[1:-1]]
    assert {170, 250} <= set(items)
    assert found[-1].subject.phases == {"Succeeded": 300 - len(items)}


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-1, "0.0s"), (1.26, "1.3s"), (9.97, "10s"), (59.6, "1m0s"), (3725, "1h2m"), (90000, "1d1h")],
)
def test_a_duration_has_two_units_at_most(seconds, text):
    assert span(timedelta(seconds=seconds)) == text
