"""The real runtime and engine under faults. A failure prints its seed, which replays it exactly."""

from collections import Counter

import pytest
from msgspec.structs import replace

from tally_controller.engine import belongings, effects, endings, pod_protocol, recovery
from tally_controller.engine.arbitration import admission, deadlocks
from tally_controller.engine.arbitration.board import Board
from tally_controller.engine.turn import Turn
from tally_controller.runtime import feeds, runner
from tally_ledger.events import StrayPodFound, WorkflowRecovered
from tally_ledger.model import ClaimStage, Workflow
from tests.simulation.checkers import Violation
from tests.simulation.contention import Contention
from tests.simulation.ledger import MemoryStore
from tests.simulation.restoration import Restoration
from tests.simulation.scenario import FAULTS, Scenario

CHUNK = 100


@pytest.mark.parametrize("first", range(0, 400, CHUNK))
def test_the_invariants_hold(first):
    happened = sum((Scenario(seed).run().happened for seed in range(first, first + CHUNK)), Counter())
    assert happened.keys() >= set(FAULTS)


def test_the_limits_hold_under_contention():
    happened = sum((Contention(seed).run().happened for seed in range(CHUNK)), Counter())
    assert all(happened[each] for each in ("deadlock", "retry", "waiter_is_ended", "holder_is_ended"))
    assert happened["pods"] > 3 * CHUNK


def test_the_invariants_hold_when_etcd_is_restored():
    streams = (rows for seed in range(CHUNK) for rows in Restoration(seed).run().store.streams.values())
    assert {type(each.event) for rows in streams for each in rows.records} > {
        StrayPodFound,
        WorkflowRecovered,
    }


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        pytest.param(Scenario, 1140, id="the object goes missing after a final write with no answer"),
        pytest.param(Scenario, 94388, id="the create of a pod that was written off lands late"),
        pytest.param(Contention, 326, id="a retry runs a kept step's hook again, inside a lock"),
        pytest.param(Restoration, 3048, id="a pod ends while it is on record as vanished"),
        pytest.param(Restoration, 4213, id="an older object gets the version of the final write"),
    ],
)
def test_a_story_that_once_broke_them(kind, seed):
    assert not kind(seed).run().checkers.violations


@pytest.mark.parametrize("kind", [Scenario, Contention, Restoration])
def test_a_seed_tells_the_same_story_every_time(kind):
    def story(seed):
        return [rows.records for rows in kind(seed).run().store.streams.values()]

    assert all(story(seed) == story(seed) for seed in range(10))


@pytest.mark.parametrize("seed", [1, 2])
def test_a_crash_at_every_commit_and_request_in_turn(seed):
    point = 0
    while Scenario(seed, crash_at=point).run().happened["crash"]:
        point += 1
    assert point > 20


def _wrap(patch, owner, name, change):
    """Replace a function with `change(the original, its arguments)`."""
    original = getattr(owner, name)
    patch.setattr(owner, name, lambda *arguments, **options: change(original, *arguments, **options))


def act_before_the_commit(patch):
    def decide(original, self, inputs):
        decision = original(self, inputs)
        self._act([], decision.entries)
        return decision

    _wrap(patch, runner.Runner, "_decide", decide)


def release_without_waiting_for_a_late_create(patch):
    def effect(original, *arguments, **options):
        found = original(*arguments, **options)
        if isinstance(found, effects.ReleasePod):
            return effects.ReleasePod(node=found.node, name=found.name, uid=found.uid, delete=True)
        return found

    _wrap(patch, effects, "_pod_effect", effect)


def release_a_pod_that_is_still_running(patch):
    def effect(original, run, node, *arguments):
        if node.pod and node.pod.start and not node.pod.released:
            return effects.ReleasePod(node=node.id, name=node.pod.name, uid=node.pod.uid, delete=False)
        return original(run, node, *arguments)

    _wrap(patch, effects, "_pod_effect", effect)


def take_any_exit_0_for_a_success(patch):
    patch.setattr(endings, "_disruption", lambda _: ("", None))


def forget_the_exit_code(patch):
    def end_of(original, *arguments, **options):
        end = original(*arguments, **options)
        return end and replace(end, exit_code=None)

    _wrap(patch, endings, "end_of", end_of)


def lose_the_last_event_of_a_commit(patch):
    def commit(original, self, workflow, live, wake_at, entries, *rest):
        original(self, workflow, live, wake_at, entries[:-1] if workflow.finished else entries, *rest)

    _wrap(patch, MemoryStore, "_commit", commit)


def never_sweep(patch):
    async def sweep(_):
        pass

    patch.setattr(feeds.Feed, "_sweep", sweep)


def ignore_the_fence(patch):
    patch.setattr(MemoryStore, "fenced", lambda *_: False)


def change_a_row_behind_the_logs_back(patch):
    def commit(original, self, workflow, *rest):
        original(self, workflow, *rest)
        nodes = self.streams[workflow.stream].nodes
        if workflow.finished and workflow.name in nodes:
            nodes[workflow.name] = replace(nodes[workflow.name], message="not in the log")

    _wrap(patch, MemoryStore, "_commit", commit)


def write_the_status_for_every_step(patch):
    patch.setattr("tally_controller.engine.status.PROGRESS_SECONDS", 0)
    patch.setattr("tally_controller.engine.status.PROGRESS_BYTES_PER_SECOND", 10**9)


@pytest.mark.parametrize(
    ("plant", "invariant"),
    [
        (act_before_the_commit, "visible before committed"),
        (release_without_waiting_for_a_late_create, "ran twice"),
        (release_a_pod_that_is_still_running, "released before recorded"),
        (take_any_exit_0_for_a_success, "wrong result"),
        (forget_the_exit_code, "lost result"),
        (lose_the_last_event_of_a_commit, "gap in the log"),
        (never_sweep, "stuck"),
        (ignore_the_fence, "two owners"),
        (change_a_row_behind_the_logs_back, "rows differ from the log"),
        (write_the_status_for_every_step, "too many writes"),
    ],
)
def test_a_planted_bug_is_found(monkeypatch, plant, invariant):
    plant(monkeypatch)
    _hunt(Scenario, invariant)


def count_one_holder_too_few(patch):
    _wrap(patch, Board, "free", lambda original, self, lock: original(self, lock) + (lock in self.sizes))


def count_no_running_workflow(patch):
    _wrap(patch, admission, "admit", lambda original, queues, _, settings: original(queues, {}, settings))


def keep_a_withdrawn_waiter_in_the_queue(patch):
    def release(original, self, claim):
        if claim and claim.stage is ClaimStage.HELD:
            original(self, claim)

    _wrap(patch, Turn, "release", release)


def overlook_deadlocks(patch):
    patch.setattr(deadlocks, "untangle", lambda *_: [])


def start_before_the_volumes_exist(patch):
    patch.setattr(Workflow, "under_way", property(lambda self: self.started_at is not None))


def never_discard_a_volume(patch):
    patch.setattr(belongings, "discard", lambda _: None)


@pytest.mark.parametrize(
    ("plant", "invariant"),
    [
        (count_one_holder_too_few, "over the limit"),
        (count_no_running_workflow, "too many admitted"),
        (keep_a_withdrawn_waiter_in_the_queue, "leaked claim"),
        (overlook_deadlocks, "stuck"),
        (start_before_the_volumes_exist, "volume missing"),
        (never_discard_a_volume, "leaked volume"),
    ],
)
def test_a_planted_bug_is_found_under_contention(monkeypatch, plant, invariant):
    plant(monkeypatch)
    _hunt(Contention, invariant)


def trust_that_a_released_pod_stays_released(patch):
    patch.setattr(pod_protocol, "done_with", lambda *_: False)


def trust_that_a_missing_object_stays_missing(patch):
    patch.setattr(recovery, "can_return", lambda *_: False)


@pytest.mark.parametrize(
    ("plant", "invariant"),
    [
        (trust_that_a_released_pod_stays_released, "leaked finalizer"),
        (trust_that_a_missing_object_stays_missing, "stuck"),
    ],
)
def test_a_planted_bug_is_found_when_etcd_is_restored(monkeypatch, plant, invariant):
    plant(monkeypatch)
    _hunt(Restoration, invariant)


def _hunt(kind, invariant):
    for seed in range(1000):
        scenario = kind(seed)
        try:
            scenario.run()
        except Violation:
            if invariant in {violation.invariant for violation in scenario.checkers.violations}:
                print("found with seed", seed)
                return
    pytest.fail(f"no seed found that {invariant!r}")
