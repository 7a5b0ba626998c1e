"""What a meter makes of a workflow's commits: hand-offs, drift, turns and failures."""

import asyncio
from time import monotonic

import pytest

from tally_controller.engine import decide as engine
from tally_controller.runtime.inbox import Hint, Inbox, Letter
from tally_controller.telemetry import metrics
from tally_controller.telemetry.meter import Meter
from tally_controller.telemetry.prometheus import exposition
from tally_controller.telemetry.requests import Request
from tally_controller.telemetry.vitals import Vitals, collect
from tally_ledger import events as ev
from tally_ledger.store import Unavailable
from tests.support.collector import Scrape
from tests.support.manifests import call, shell, spec, steps
from tests.support.world import Outcome, World


def read(meters=(), **queues):
    vitals = Vitals(
        ready=True, lease_valid=True, shards=1, foreign=0, states=[], meters=list(meters), queues=queues
    )
    return Scrape(exposition(collect(vitals)).decode())


@pytest.fixture
def moved():
    before = read()
    return lambda name, **labels: read()(name, **labels) - (before(name, **labels) or 0)


def commit(world, meter, *letters):
    """One turn of a runner, as far as sending its creates."""
    decision = engine.decide(world.run, [each.content for each in letters], world.now, world.environment)
    meter.committed(world.run, letters, decision, world.environment)
    for entry in decision.entries:
        if isinstance(entry.record.event, ev.NodeScheduled):
            meter.creating(entry.record.node)


def started(*groups, work=None):
    return World(spec(steps(*groups), work or shell("work")), lambda *_: Outcome(seconds=None)).advance(1)


def test_a_hand_off_runs_from_taking_in_an_end_to_the_first_create_that_follows(moved):
    world = started(call("a"), [call("b"), call("c")])
    commit(world, Meter(), Letter(world.ended(world.node("a").id), at=monotonic() - 1000))
    assert moved("tallyflow_handoff_seconds_count") == 1
    assert moved("tallyflow_handoff_seconds_sum") >= 1000


def test_a_back_off_is_no_hand_off(moved):
    world = started(call("a"), work=shell("work", retryStrategy={"limit": 1, "backoff": {"duration": "5s"}}))
    commit(world, meter := Meter(), Letter(world.ended(world.node("a(0)").id, Outcome(1))))
    world.now = world.run.next_timer()
    commit(world, meter)
    assert world.node("a(1)").pod is not None
    assert moved("tallyflow_handoff_seconds_count") == 0


@pytest.mark.parametrize(("sources", "drift"), [("s", 1), ("ss", 1), ("w", 0), ("ws", 0), ("sw", 0)])
def test_a_change_is_drift_only_if_the_sweep_alone_delivered_it(moved, sources, drift):
    world, meter = started(call("a")), Meter()
    ended = world.ended(world.node("a").id)
    for source in sources:
        meter.delivered(ended, swept=source == "s")
    meter.delivered(Hint("default", "wf", version="9", listed=True), swept=True)
    commit(world, meter, Letter(ended))
    assert moved("tallyflow_drift_total", resource="pods") == moved("tallyflow_drift_total") == drift


async def test_workflows_that_wait_for_a_turn_are_a_queue():
    turns, meters = asyncio.Lock(), [Meter(), Meter(), Meter()]

    async def take(meter):
        async with meter.turn(turns):
            pass

    async with meters[0].turn(turns):
        waiting = asyncio.gather(*map(take, meters[1:]))
        await asyncio.sleep(0)
        assert read(meters)("tallyflow_queue_depth", queue="turns") == 2
    await waiting
    assert read(meters)("tallyflow_queue_depth", queue="turns") == 0


def test_letters_that_merge_are_as_old_as_the_first():
    inbox = Inbox()
    inbox.put("pod", Letter(None, at=monotonic() - 1000))
    inbox.put("pod", Letter(None))
    shown = read(inbox=inbox.arrivals())
    assert shown("tallyflow_queue_depth", queue="inbox") == 1
    assert shown("tallyflow_queue_age_seconds", queue="inbox") >= 1000


def test_a_failed_commit_is_counted_and_not_timed(moved):
    with pytest.raises(Unavailable), Meter().committing():
        raise Unavailable("down")
    assert moved(metrics.COMMIT_FAILURES.name, reason="Unavailable") == 1
    assert moved("tallyflow_commit_seconds_count") == 0


@pytest.mark.parametrize(
    ("method", "path", "query", "verb", "resource"),
    [
        ("GET", "/api/v1/pods", {"watch": "true"}, "watch", "pods"),
        ("GET", "/api/v1/namespaces/team/pods/name/log", {}, "get", "pods/log"),
        ("GET", "/api/v1/namespaces/team", {}, "get", "namespaces"),
        ("GET", "/apis/argoproj.io/v1alpha1/namespaces/team/workflows", {}, "list", "workflows"),
        ("DELETE", "/apis/argoproj.io/v1alpha1/namespaces/team/workflows/name", {}, "delete", "workflows"),
    ],
)
def test_a_request_is_counted_once_and_by_no_name(moved, method, path, query, verb, resource):
    request = Request(method, path, query)
    request.ended(None)
    request.ended(200)
    assert moved("tallyflow_api_requests_total", verb=verb, resource=resource, code="none") == 1
    assert moved("tallyflow_api_requests_total") == 1
