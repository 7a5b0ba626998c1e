"""An init container that was killed is the cause, and one that ran as a sidecar and was stopped is not."""

from datetime import UTC, datetime

import msgspec
import pytest

from tally_controller.engine.endings import end_of
from tally_controller.engine.observed import PodObject

KILLED = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
STOPPED = {"terminated": {"exitCode": 143, "reason": "Error"}}
WAITING = {"waiting": {"reason": "PodInitializing"}}


@pytest.mark.parametrize(
    ("phase", "inits", "main", "message"),
    [
        ("Failed", {"prep": KILLED}, WAITING, "prep: OOMKilled (exit code 137)"),
        (
            "Failed",
            {"proxy": STOPPED, "prep": KILLED, "next": WAITING},
            WAITING,
            "prep: OOMKilled (exit code 137)",
        ),
        ("Succeeded", {"proxy": STOPPED}, {"terminated": {"exitCode": 0}}, ""),
    ],
)
def test_the_init_container_that_the_pod_never_got_past_is_the_cause(phase, inits, main, message):
    status = {
        "phase": phase,
        "initContainerStatuses": [{"name": name, "state": state} for name, state in inits.items()],
        "containerStatuses": [{"name": "main", "state": main}],
    }
    pod = msgspec.convert({"metadata": {}, "status": status}, PodObject)
    assert end_of(pod, datetime(2030, 1, 1, tzinfo=UTC), hurry=True).message == message
