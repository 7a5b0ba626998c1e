"""When a pod with several containers is over, and whose fault it was."""

from datetime import UTC, datetime

import msgspec
import pytest

from tally_controller.engine import endings
from tally_controller.engine.observed import PodObject
from tally_controller.engine.podspec import HELPER
from tally_controller.engine.podspec.cast import Cast
from tally_ledger.model import Phase

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SIDECAR, SAVES, SET = Cast(sidecars=["side"]), Cast(saves=True), Cast(members={"a": [], "b": ["a"], "c": []})


def pod(cast, phase="Running", unready=(), **states):
    """A state is an exit code, "running" or "waiting"."""

    def state(given):
        times = {"startedAt": NOW, "finishedAt": NOW}
        return {given: times} if isinstance(given, str) else {"terminated": {"exitCode": given, **times}}

    statuses = [
        {"name": HELPER if name == "helper" else name, "state": state(given), "ready": name not in unready}
        for name, given in states.items()
    ]
    status = {"phase": phase, "podIP": "10.0.0.1", "containerStatuses": statuses}
    return msgspec.convert({"metadata": {"annotations": cast.annotations()}, "status": status}, PodObject)


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (pod(SIDECAR, main=0, side="running", helper=0), None),
        (pod(SIDECAR, main=0, side="running", helper=137), (Phase.SUCCEEDED, "", True)),
        (pod(SIDECAR, "Pending", main=0, side="waiting", helper=0), (Phase.SUCCEEDED, "", True)),
        (pod(SIDECAR, main=0, side=143, helper=0, injected="running"), (Phase.SUCCEEDED, "", True)),
        (pod(SAVES, main=0, helper="running"), None),
        (pod(SAVES, "Failed", main=0, helper=137), (Phase.ERROR, HELPER, False)),
        (pod(SAVES, "Failed", main=137, helper=1), (Phase.FAILED, "main", False)),
        (pod(SET, "Pending", a=0, b=0, c="waiting", helper="running"), None),
        (pod(SET, "Pending", a=2, b=64, c="waiting", helper=0), (Phase.FAILED, "a", True)),
        (pod(SET, "Failed", a=143, b=64, c=1, helper=0), (Phase.FAILED, "c", False)),
        (pod(SET, a=0, b=0, c=0, helper=0), (Phase.SUCCEEDED, "", False)),
    ],
)
def test_the_end_names_the_container_at_fault_and_whether_any_is_left_to_stop(seen, expected):
    end = endings.end_of(seen, NOW, hurry=True)
    assert (end and (end.phase, end.message.partition(":")[0], end.lingering)) == expected


def test_a_member_that_waits_for_a_dependency_is_pending():
    seen = pod(SET, a="running", b="running", c=0)
    phases = [each.phase for each in endings.containers_of(seen).values()]
    assert phases == [Phase.RUNNING, Phase.PENDING, Phase.SUCCEEDED]


def test_a_set_has_not_started_while_a_member_cannot():
    assert endings.start_of(pod(SET, "Pending", a=0, b="running", c="waiting")) is None
    assert endings.start_of(pod(SET, a=0, b="running", c="running")).at == NOW


def test_a_daemon_is_ready_when_all_its_containers_are():
    assert endings.ready(pod(SIDECAR, main="running", side="running"))
    assert not endings.ready(pod(SIDECAR, unready=["side"], main="running", side="running"))
