"""What a trace says: its shape, where the time went, and what it keeps to itself."""

from datetime import timedelta
from types import SimpleNamespace

import msgspec
import pytest

from tally_controller.engine import effects as fx
from tally_controller.engine import inputs
from tally_controller.engine.trace_ids import Caller, caller_of
from tally_controller.importing import argo
from tally_controller.importing.records import records_of
from tally_ledger import events as ev
from tally_ledger import fold
from tests.support.argo_runs import unusual_dag
from tests.support.manifests import call, dag, fan_out, shell, spec, steps
from tests.support.streams import finished_world
from tests.support.world import EPOCH, Outcome, World, pod_status

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def traceparent_of(world, name):
    return next(each["value"] for each in world.main(name)["env"] if each["name"] == "TRACEPARENT")


def called_from(traceparent):
    return {"metadata": {"annotations": {"traceparent": traceparent}}, "spec": spec(shell("work"))}


def seconds(span):
    return (span.start - EPOCH).total_seconds(), (span.end - EPOCH).total_seconds()


class SlowCluster(World):
    """The test answers each create itself."""

    def _perform(self, effect):
        if isinstance(effect, fx.CreatePod):
            self.pods[effect.node], self.running[effect.node] = effect.manifest, (None, Outcome())
            return []
        return super()._perform(effect)


async def test_spans_nest_as_the_workflow_does_and_take_their_times_from_it(pipeline):
    flaky = shell("flaky", retryStrategy={"limit": 2, "backoff": {"duration": "7s"}})
    inner = dag(call("try", "flaky", hooks={"exit": {"template": "work"}}), name="inner")
    main = steps(call("first"), [call("nested", "inner"), call("never", when="1 == 2")])
    world = finished_world(
        spec(main, inner, flaky, shell("work"), onExit="work"),
        lambda node, _: Outcome(exit_code=3 * node.plan.name.endswith("try(0)"), seconds=2),
    )
    trace = await pipeline.trace(world)

    assert sorted("/".join(trace.path(trace.of_node(node))) for node in world.state.nodes.values()) == [
        "exit",
        "main",
        "main/group 0",
        "main/group 0/first",
        "main/group 1",
        "main/group 1/nested",
        "main/group 1/nested/try",
        "main/group 1/nested/try/attempt 0",
        "main/group 1/nested/try/attempt 1",
        "main/group 1/nested/try/exit",
        "main/group 1/never",
    ]
    for node in world.state.nodes.values():
        assert (trace.of_node(node).start, trace.of_node(node).end) == (node.started_at, node.finished_at)
    assert (trace.root.name, trace.root.parent, seconds(trace.root)) == ("RUN main", "", (0, 17))
    assert trace.root.attributes["cicd.pipeline.result"] == "success"
    assert seconds(trace.under(trace.named("try"))["waiting: backoff"]) == (4, 11)
    assert trace.named("never").attributes["cicd.pipeline.task.run.result"] == "skip"
    failed = trace.named("attempt 0")
    assert [span for span in trace.spans.values() if span.error] == [failed]
    assert (failed.error, failed.attributes["process.exit.code"]) == ("Failed: Error (exit code 3)", 3)
    assert failed.attributes["k8s.pod.name"] == world.node("try(0)").pod.name


async def test_a_slow_create_is_told_apart_from_scheduling_starting_and_running(pipeline):
    world = SlowCluster(spec(shell("work"))).advance(1)
    world.give(inputs.PodRefused("wf", "exceeded quota: pods", final=False)).advance(4)
    unbound = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room"}
    world.give(world.seen("wf", {"phase": "Pending", "conditions": [unbound]})).advance(20)
    bound = {"conditions": [{"type": "PodScheduled", "status": "True", "lastTransitionTime": world.now}]}
    world.advance(1)
    pulling = [{"name": "main", "state": {"waiting": {"reason": "ErrImagePull"}}}]
    world.give(world.seen("wf", {"phase": "Pending", "containerStatuses": pulling, **bound})).advance(2)
    world.give(world.seen("wf", pod_status("Running", started := world.now) | bound)).advance(12)
    ended = world.now - timedelta(seconds=2)
    world.give(world.seen("wf", pod_status("Succeeded", started, ended) | bound))
    trace = await pipeline.trace(world)

    stages = trace.under(trace.named("work"))
    assert {name: seconds(span) for name, span in stages.items()} == {
        "creating pod": (0, 5),
        "scheduling": (5, 25),
        "starting": (25, 28),
        "running": (28, 38),
        "finishing": (38, 40),
    }
    waits = {
        (stage, name, seconds(wait), wait.attributes["tallyflow.wait.reason"])
        for stage, span in stages.items()
        for name, wait in trace.under(span).items()
    }
    assert waits == {
        ("creating pod", "waiting: admission", (1, 5), "exceeded quota: pods"),
        ("scheduling", "waiting: scheduling", (5, 25), "Unschedulable: no room"),
        ("starting", "waiting: starting", (26, 28), "ErrImagePull"),
    }


async def test_a_pod_that_ran_while_no_controller_did_is_not_blamed_on_its_create(pipeline):
    world = SlowCluster(spec(shell("work"))).advance(60)
    status = pod_status("Succeeded", EPOCH + timedelta(seconds=1), EPOCH + timedelta(seconds=30))
    trace = await pipeline.trace(world.give(world.seen("wf", status)))
    assert trace.named("creating pod").seconds <= 2
    assert seconds(trace.named("running"))[1] == 30
    assert seconds(trace.named("finishing")) == (30, 60)


async def test_the_wait_of_a_pod_that_was_written_off_ends_when_the_next_is_scheduled(pipeline):
    world = SlowCluster(spec(shell("work"))).advance(1)
    world.give(world.seen("wf", pod_status("Running", world.now), deletionTimestamp=world.now)).advance(4)
    record = ev.Record(
        seq=world.workflow.seq + 1, at=world.now, actor="test", cause=None, event=ev.PodWrittenOff(node="wf")
    )
    world.entries.append(fold.apply(world.state, record))
    world.restart().advance(1).give(inputs.PodRefused("wf", "forbidden", final=True))
    parts = (trace := await pipeline.trace(world)).under(trace.named("work"))
    assert {name: seconds(span) for name, span in parts.items()} == {
        "waiting: terminating": (1, 5),
        "creating pod": (5, 6),
        "finishing": (6, 6),
    }


async def test_time_queued_under_a_limit_has_its_span(pipeline):
    trace = await pipeline.trace(finished_world(fan_out(3, parallelism=1), lambda *_: Outcome(seconds=5)))
    assert sum(span.seconds for span in trace.spans.values() if span.name == "waiting: parallelism") == 10


async def test_a_refused_workflow_has_a_trace_too(pipeline):
    trace = await pipeline.trace(finished_world({"entrypoint": "absent", "templates": [shell("work")]}))
    assert (trace.root.error, list(trace.under(trace.root))) == ("Failed", ["queued"])


async def test_a_terminated_workflow_counts_as_cancelled(pipeline):
    world = World(spec(shell("work")), lambda *_: Outcome(seconds=None)).advance(3).edit(shutdown="Terminate")
    trace = await pipeline.trace(world.advance())
    assert trace.root.attributes["cicd.pipeline.result"] == "cancellation"


async def test_a_run_imported_from_argo_has_a_trace(pipeline):
    workflow = msgspec.convert(unusual_dag(), argo.Workflow)
    state, entries = fold.replay(records_of(workflow, argo.nodes_of(workflow.status)))
    trace = await pipeline.trace(SimpleNamespace(entries=entries))
    assert all(trace.of_node(node).end == node.finished_at for node in state.nodes.values())


def secretive():
    output = {"parameters": [{"name": "out", "valueFrom": {"path": "/out"}}]}
    main = steps(
        call("each", arguments={"in": "{{item}}"}, withItems=["hunter2"]),
        call("maybe", arguments={"in": "x"}, when="{{workflow.parameters.password}} == other"),
        call("broken", arguments={"in": "x"}, when="{{workflow.parameters.password}} +"),
    )
    arguments = {"parameters": [{"name": "password", "value": "hunter2"}]}
    return finished_world(
        spec(main, shell("work", inputs=["in"], outputs=output), arguments=arguments),
        lambda *_: Outcome(parameters={"out": "hunter2\0\udcff\x1b[2J"}),
    )


async def test_no_parameter_value_is_sent_by_default(pipeline):
    trace = await pipeline.trace(world := secretive())
    assert "hunter2" in world.workflow.message
    assert trace.root.error == "Failed"
    assert "hunter2" not in repr(trace.spans)


async def test_values_are_sent_when_asked_for_and_odd_bytes_break_nothing(pipeline):
    trace = await pipeline.trace(secretive(), values=True)
    assert trace.named("each").attributes["tallyflow.input.in"] == "hunter2"
    assert trace.named("each").attributes["tallyflow.output.out"] == "(large or binary)"
    assert "hunter2" in trace.named("maybe").attributes["tallyflow.message"]


async def test_a_run_hangs_from_its_caller_and_a_pod_from_its_node(pipeline):
    world = World(called_from(f"00-{TRACE}-{SPAN}-01")).advance()
    trace = await pipeline.trace(world)
    assert (trace.root.trace, trace.root.parent) == (TRACE, SPAN)
    assert traceparent_of(world, "wf") == f"00-{TRACE}-{trace.named('work').id}-01"


async def test_a_run_with_an_invalid_annotation_has_a_trace_of_its_own(pipeline):
    world = World(called_from("\0" + "x" * 5000)).advance()
    trace = await pipeline.trace(world)
    assert trace.root.parent == ""
    assert traceparent_of(world, "wf") == f"00-{trace.root.trace}-{trace.named('work').id}-01"


async def test_a_caller_that_does_not_sample_is_followed(pipeline):
    world = World(called_from(f"00-{TRACE}-{SPAN}-00")).advance()
    await pipeline.save(world)
    await pipeline.drain()
    assert pipeline.collector.knocks == 0
    assert traceparent_of(world, "wf").endswith("-00")


@pytest.mark.parametrize(
    "text",
    [
        "",
        f"00-{TRACE}-{SPAN}",
        f"00-{TRACE}-{SPAN}-01-more",
        f"ff-{TRACE}-{SPAN}-01",
        f"00-{'0' * 32}-{SPAN}-01",
        f"00-{TRACE}-{'0' * 16}-01",
        f"00-{TRACE.upper()}-{SPAN}-01",
    ],
)
def test_an_invalid_traceparent_names_no_caller(text):
    assert caller_of(text) is None


def test_a_later_version_of_traceparent_may_add_fields():
    assert caller_of(f"01-{TRACE}-{SPAN}-03-more") == Caller(int(TRACE, 16), int(SPAN, 16), True)
