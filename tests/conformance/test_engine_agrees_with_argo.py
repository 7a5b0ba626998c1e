"""The engine, given the exit codes and outputs that Argo's pods had, builds the tree that Argo built."""

import pytest
from msgspec.structs import replace

from tests.conformance.answers import Shelf
from tests.conformance.comparison import allowances_for, compare
from tests.conformance.corpus import OWN, find_cases
from tests.conformance.eligibility import reasons_to_leave_out
from tests.conformance.replay import replay

CASES = find_cases(OWN)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_tree_is_argos_but_for_the_listed_differences(case):
    argo = Shelf().get(case)
    assert argo, (
        "Argo has not answered this version of the manifest: run the differential runner with --record"
    )
    assert compare(argo, replay(case, argo), replace(allowances_for(case), varies=None)).faults == []


def test_the_runner_leaves_out_none_of_them():
    left_out = {case.name: reasons for case in CASES if (reasons := reasons_to_leave_out(case))}
    assert left_out == {}
