"""What is kept of a manifest, or of an object that has run, when it is submitted."""

from tally_controller.engine import names
from tally_controller.engine.interruptions import INTERRUPTIBLE
from tally_controller.operations.remaking import RECOVERS
from tally_controller.operations.submitting import as_new


def test_the_marks_of_a_run_go_and_what_the_author_declared_stays():
    declared = {INTERRUPTIBLE: "true", "team": "data"}
    ours = (names.ORIGIN, names.BOUND, names.MEMOIZED_FROM, names.STORED_SPEC, RECOVERS)
    metadata = {
        "name": "wf",
        "uid": "1",
        "labels": {names.PHASE: "Failed", names.COMPLETED: "true"},
        "annotations": declared | dict.fromkeys(ours, "x"),
    }
    assert as_new({"metadata": metadata, "spec": {}, "status": {"phase": "Failed"}}, "team") == {
        "metadata": {"name": "wf", "namespace": "team", "labels": {}, "annotations": declared},
        "spec": {},
    }
