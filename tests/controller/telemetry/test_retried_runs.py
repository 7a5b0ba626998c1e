"""Each run of a retried workflow has a whole trace, and every kind of node has its place in one."""

from collections import defaultdict

from tally_controller.engine import metrics as declarations
from tally_controller.engine.decide import Decision
from tally_controller.engine.inputs import WorkflowMissing
from tally_controller.telemetry.meter import Meter
from tally_controller.telemetry.prometheus import exposition
from tally_controller.telemetry.spans import Spans
from tally_controller.telemetry.vitals import Vitals, collect
from tally_ledger.commands import Retry
from tests.support.collector import Scrape, Trace
from tests.support.history import Play
from tests.support.manifests import call, shell, spec, steps
from tests.support.reruns import Thorough, assorted, at, awaiting_retry, retried
from tests.support.world import EPOCH, Outcome


def traces(collector):
    spans = defaultdict(list)
    for span in collector.spans:
        spans[span.trace].append(span)
    return sorted(map(Trace, spans.values()), key=lambda trace: trace.root.start)


def waits(trace):
    return {
        "/".join(trace.path(span)): ((span.start - EPOCH).seconds, (span.end - EPOCH).seconds)
        for span in trace.spans.values()
        if span.name.startswith("waiting")
    }


async def exported_again(outbox, stream):
    unread = await outbox.read(await outbox.whole(stream), values=False)
    return {
        f"{span.id:016x}" for each in unread for run in each.decode() for span in Spans(run, values=False)
    }


async def test_each_run_has_its_own_trace_however_late_it_is_exported(pipeline, collector):
    play = retried()
    await pipeline.save(play)
    await pipeline.drain()
    first, second = traces(collector)
    assert [(each.root.start, each.root.end, each.root.error) for each in (first, second)] == [
        (at(0), at(28), "Failed"),
        (at(100), at(129), ""),
    ]
    assert [each.root.attributes["tallyflow.workflow.run"] for each in (first, second)] == [1, 2]
    assert waits(first) == {"queued/waiting: lock": (0, 5), "main/test/waiting: lock": (15, 18)}
    assert waits(second) == {"queued/waiting: lock": (100, 107), "main/test/waiting: lock": (107, 109)}
    assert sorted(second.under(second.named("main"))) == ["ship", "test"]
    [given] = [each["value"] for each in play.main("test")["env"] if each["name"] == "TRACEPARENT"]
    assert given == f"00-{second.root.trace}-{second.named('test').id}-01"
    assert await exported_again(pipeline.outbox, play.uid) == first.spans.keys() | second.spans.keys()


async def test_a_run_that_failed_is_exported_the_same_before_and_during_its_retry(pipeline, collector):
    play = awaiting_retry()
    for start in range(0, len(play.entries), 9):
        await pipeline.save(play, start, start + 9)
        await pipeline.drain()
    [live] = traces(collector)
    assert await exported_again(pipeline.outbox, play.uid) == live.spans.keys()


async def test_a_kept_node_holds_the_hooks_that_ran_again(pipeline, collector):
    play = Play(
        spec(shell("main"), shell("bye"), onExit="bye"),
        lambda node, _: Outcome(int(node.run == 1 and node.plan.exiting)),
    ).advance(10)
    play.send(Retry())
    await pipeline.save(play.advance())
    await pipeline.drain()
    _, second = traces(collector)
    kept = second.named("main")
    assert (kept.start, kept.seconds, kept.attributes["tallyflow.kept_from_run"]) == (at(10), 0, 1)
    assert (second.under(kept), second.named("exit").seconds) == ({}, 1)


async def test_daemons_containers_memo_hits_and_clean_up_have_their_spans(pipeline):
    trace = await pipeline.trace(assorted().advance())
    assert (trace.named("db").attributes["tallyflow.daemon"], trace.named("db").seconds) == (True, 30)
    assert trace.named("cached").attributes["tallyflow.memo.hit"] is True
    assert trace.under(trace.named("set"))["first"].attributes["k8s.container.name"] == "first"
    cleaning = trace.under(trace.root)["deleting artifacts"]
    assert (cleaning.start, cleaning.end) == (trace.root.end, at(40))


def test_a_container_set_and_a_reopened_attempt_report_each_end_once():
    counted = {"prometheus": [{"name": "ends", "help": "Ends", "counter": {"value": "1"}}]}
    members = [{"name": name, "image": "busybox", "command": ["true"]} for name in ("main", "other")]
    main = steps(call("set", "set"), call("b"), retryStrategy={"limit": 1}, metrics=counted)
    workflow = spec(
        main, {"name": "set", "containerSet": {"containers": members}, "metrics": counted}, shell("work")
    )
    play = Thorough(workflow, lambda node, _: Outcome(int(node.run == 1 and node.plan.call == "b"))).advance()

    def ends(entries):
        return sum(len(each.results) for each in declarations.emissions(play.run, entries, play.environment))

    assert ends(first := list(play.entries)) == 4
    play.send(Retry())
    assert ends(play.advance().entries[len(first) :]) == 1


def test_the_meter_takes_a_retry_in_its_stride_and_lost_workflows_are_counted():
    play, meter = retried(), Meter()
    meter.committed(play.run, [], Decision(play.entries, [], False), play.environment)
    assert meter._complained == set()
    lost = Play().advance(1).give(WorkflowMissing(deletion_seen=False))
    states = [play.state, lost.state, assorted().advance(35).state]
    vitals = Vitals(ready=True, lease_valid=True, shards=1, foreign=0, states=states, meters=[], queues={})
    assert Scrape(exposition(collect(vitals)).decode())("tallyflow_workflows_awaiting_recovery") == 1
