"""Far more work than any buffer holds, and a workflow that breaks the engine. On the simulation's clock."""

import asyncio

from tally_controller.engine.kinds import KINDS, Kind
from tally_controller.kube.api import WORKFLOWS, Refused
from tally_ledger.model import NodeType
from tally_schema.settings import Settings
from tests.simulation.replica import Replica
from tests.simulation.scenario import Scenario
from tests.support.manifests import call, fan_out, shell, spec, steps


class Backlog(Scenario):
    """The workflows are all there before a controller starts, and no fault strikes."""

    def __init__(self, specs):
        super().__init__(0, crash_at=-1)
        self._specs, self.replica = specs, None

    async def _story(self):
        for name, body in self._specs.items():
            self.cluster.insert(
                WORKFLOWS, "a", {"kind": "Workflow", "metadata": {"name": name}, "spec": body}
            )
        replica = self.replica = Replica(self, "only")
        async with asyncio.timeout(3600):
            while not (self.store.streams and self._at_rest()):
                await asyncio.sleep(5)
        self.checkers.violations = [
            each for each in self.checkers.violations if each.invariant != "set aside"
        ]
        self.checkers.at_rest()
        assert not replica.task.done()
        self.in_memory = len(replica.controller.fleet)
        replica.kill()


def test_a_start_against_a_large_backlog_finishes_it_all_and_keeps_none_in_memory():
    backlog = Backlog({f"wf-{index}": fan_out(1) for index in range(500)} | {"wide": fan_out(600)}).run()
    assert len(backlog.store.streams) == 501
    assert backlog.in_memory == 0


def test_a_flood_of_workflows_that_must_queue_is_not_all_in_memory_at_once():
    class Flood(Backlog):
        most = 0

        def _cluster_changed(self, *change):
            super()._cluster_changed(*change)
            if self.replica and self.replica.controller:
                self.most = max(self.most, len(list(self.replica.controller.fleet.states())))

    flood = Flood({f"wf-{index}": fan_out(1) for index in range(200)})
    flood.settings = Settings(parallelism=10)
    assert 10 < flood.run().most < 100


def test_pods_that_do_not_fit_a_quota_do_not_hold_up_those_that_do():
    class Gpus(Backlog):
        def _admit(self, body):
            plain = [rows.workflow for rows in self.store.streams.values() if rows.workflow.name == "plain"]
            if body["kind"] == "Pod" and "gpu" in str(body["spec"]) and not (plain and plain[0].finished):
                raise Refused(403, "exceeded quota: gpus")

    hungry = shell("main")
    hungry["container"]["resources"] = {"limits": {"example.com/gpu": "1"}}
    specs = {f"hungry-{index}": spec(hungry) for index in range(20)} | {"plain": fan_out(4, parallelism=1)}
    [plain] = [rows for rows in Gpus(specs).run().store.streams.values() if rows.workflow.name == "plain"]
    assert "exceeded quota" not in str(plain.records)


def test_a_workflow_that_crashes_decide_is_set_aside_and_harms_no_other(monkeypatch):
    def broken(turn, node):
        raise ZeroDivisionError("planted")

    monkeypatch.setitem(KINDS, NodeType.SUSPEND, Kind(broken))
    late = steps(call("first"), call("pause", "pause"), name="late")
    wide = call("wide", withSequence={"count": 20})
    poison = spec(steps([wide, call("late", "late")]), late, shell("work"), {"name": "pause", "suspend": {}})
    poison["retryStrategy"] = {"limit": 9}
    backlog = Backlog({"poison": poison, "sound": spec(shell("main", retryStrategy={"limit": 9}))}).run()
    statuses = {each["metadata"]["name"]: each["status"] for each in backlog.cluster.workflows()}
    assert (statuses["poison"]["phase"], statuses["sound"]["phase"]) == ("Error", "Succeeded")
    assert "ZeroDivisionError('planted')" in statuses["poison"]["message"]
