"""A comparison that let too much through would make every other test here pass."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.conformance.answers import Shelf
from tests.conformance.comparison import AGREES, DIFFERS, REWORDED, Allowance, Allowances, compare, rules
from tests.conformance.corpus import OWN, find_cases

CASES = {case.name: case for case in find_cases(OWN)}
ARGO = Shelf().get(CASES["output-of-failed-step"])
NONE = Allowances()


def with_pod(**changes):
    return replace(
        ARGO, nodes=[replace(node, **changes) if node.type == "Pod" else node for node in ARGO.nodes]
    )


@pytest.mark.parametrize(
    "field",
    ["name", "id", "display_name", "type", "phase", "template", "boundary", "message", "result", "exit_code"],
)
def test_any_text_of_a_node_counts(field):
    assert compare(ARGO, with_pod(**{field: f"{ARGO.nodes[0].name}.other"}), NONE).faults


@pytest.mark.parametrize(
    "change", [{"children": []}, {"inputs": {"v": "1"}}, {"outputs": {"val": "whole"}}], ids=str
)
def test_edges_inputs_and_outputs_count(change):
    assert len(compare(ARGO, with_pod(**change), NONE).faults) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"phase": "Error"},
        {"message": "x"},
        {"progress": "9/9"},
        {"pods": ARGO.pods * 2},
        {"outputs": {"g": ""}},
        {"nodes": ARGO.nodes[:-1]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_what_is_said_of_the_whole_workflow_counts(change):
    assert compare(ARGO, replace(ARGO, **change), NONE).faults


def test_how_long_a_pod_took_does_not_count():
    assert compare(ARGO, with_pod(seconds=999), NONE).verdict == AGREES


def test_an_allowance_covers_only_its_paths_and_must_still_be_needed():
    allowed = Allowances(
        differs=Allowance("why", at=["node [0].* result"], gives={"node [0].try result": "ours"})
    )
    assert compare(ARGO, with_pod(result="ours"), allowed).verdict == DIFFERS
    assert compare(ARGO, with_pod(result="ours", exit_code="8"), allowed).faults
    assert compare(ARGO, with_pod(result="neither"), allowed).faults
    assert "no longer differs: why" in compare(ARGO, ARGO, allowed).faults


def test_wording_excuses_only_its_part_of_a_message():
    theirs = replace(ARGO, message="error in entry template execution: boom")
    assert compare(theirs, replace(ARGO, message="boom"), NONE).verdict == REWORDED
    assert compare(theirs, replace(ARGO, message="bang"), NONE).faults


def test_an_answer_is_void_once_its_manifest_changes():
    case = CASES["output-of-failed-step"]
    assert Shelf().get(replace(case, workflow=case.workflow | {"spec": {}})) is None


def test_the_manual_names_every_manifest_that_differs():
    manual = (Path(__file__).parents[2] / "docs/compatibility.md").read_text()
    differing = [name for name, allowances in rules().manifests.items() if allowances.differs]
    assert [name for name in differing if f"`{name.removeprefix('examples-')}`" not in manual] == []
