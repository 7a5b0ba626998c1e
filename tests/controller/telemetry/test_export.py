"""Export follows the log from a durable position, and goes only where it is told to."""

import asyncio
import json
import os
import subprocess
from collections import defaultdict

import pytest

from tally_controller.telemetry.otlp import destination
from tally_controller.telemetry.sdk import NotAccepted
from tally_ledger import fold
from tally_ledger.postgres import audit, outbox
from tally_ledger.postgres.rows import arguments, prepare
from tally_ledger.shards import SHARDS
from tally_schema.errors import BadInput
from tests.support.collector import PROTOCOLS, Trace
from tests.support.installation import TALLY
from tests.support.manifests import call, fan_out, shell, spec, steps
from tests.support.streams import finished_world
from tests.support.waiting import eventually
from tests.support.world import Outcome, World

ALL = range(SHARDS)


def by_trace(collector):
    traces = defaultdict(list)
    for span in collector.spans:
        traces[span.trace].append(span)
    return [Trace(spans) for spans in traces.values()]


@pytest.mark.parametrize("collector", PROTOCOLS, indirect=True)
async def test_a_collector_that_is_down_loses_nothing(pipeline, collector):
    world = finished_world()
    await pipeline.save(world)
    before, collector.down = await pipeline.rows(), True
    with pytest.raises(NotAccepted, match="did not take the spans"):
        await pipeline.exporter(exporter_otlp_timeout=0.5).export_batch(ALL)
    assert await pipeline.rows() == before
    assert await pipeline.outbox.backlog(ALL) == (len(world.entries), world.entries[0].record.at)

    collector.down = False
    await pipeline.drain(exporter_otlp_timeout=60, exporter_otlp_headers="team=blue", service_name="ours")
    trace = Trace(collector.spans)
    assert all(trace.of_node(node).end == node.finished_at for node in world.state.nodes.values())
    assert (trace.root.service, collector.headers["team"]) == ("ours", "blue")
    assert await pipeline.rows() == []


async def test_a_trace_is_the_same_wherever_the_log_is_cut(pipeline, collector):
    flaky = shell("work", retryStrategy={"limit": 1, "backoff": {"duration": "3s"}})
    world = finished_world(
        fan_out(2, flaky, parallelism=1), lambda node, _: Outcome(int(not node.plan.index))
    )
    for end in range(1, len(world.entries) + 1):
        await pipeline.save(world, end - 1, end)
        await pipeline.drain()
    piecemeal, collector.batches = collector.spans, []
    await pipeline.exporter().export_batch(ALL)
    assert collector.spans == []

    async with pipeline.database.connection() as connection:
        await connection.execute(
            "INSERT INTO ledger.outbox SELECT stream, born, shard, 0, seq, created_at FROM ledger.workflows"
        )
    await pipeline.drain()
    assert len(piecemeal) == len(collector.spans)
    assert Trace(piecemeal).spans == Trace(collector.spans).spans
    assert {"waiting: backoff", "waiting: parallelism"} <= {span.name for span in piecemeal}


async def test_nothing_is_queued_without_an_exporter(pipeline):
    await pipeline.save(finished_world(), traced=False)
    assert await pipeline.rows() == []


async def test_a_rebuild_leaves_the_positions_alone(pipeline):
    done, waiting = finished_world(), finished_world()
    await pipeline.trace(done)
    await pipeline.save(waiting)
    before = await pipeline.rows()
    assert len([checked async for checked in audit.rebuild(pipeline.database)]) == 2
    assert await pipeline.rows() == before != []


async def test_a_replica_exports_its_own_shards_alone(pipeline, collector):
    ours, theirs = finished_world(name="ours"), finished_world(name="theirs")
    assert ours.workflow.shard != theirs.workflow.shard
    await pipeline.save(ours)
    await pipeline.save(theirs)
    await pipeline.drain([ours.workflow.shard])
    assert Trace(collector.spans).root.attributes["tallyflow.workflow.name"] == "ours"
    assert [str(row["stream"]) for row in await pipeline.rows()] == [theirs.workflow.stream]


async def test_a_wide_workflow_goes_in_bounded_batches_and_lets_others_pass(pipeline, collector):
    wide, small = finished_world(fan_out(200)), finished_world()
    assert len(wide.entries) > outbox.BATCH_EVENTS
    await pipeline.save(wide)
    await pipeline.save(small)
    await pipeline.exporter().export_batch(ALL)
    [row] = await pipeline.rows()
    assert (str(row["stream"]), row["exported"]) == (wide.workflow.stream, outbox.STRETCH_EVENTS)
    await pipeline.drain()
    traces = by_trace(collector)
    assert sum(len(trace.spans) for trace in traces) == len(collector.spans)
    assert sum(span.name == "running" for span in collector.spans) == 204


@pytest.mark.parametrize("collector", ["grpc"], indirect=True)
async def test_spans_full_of_values_stay_under_the_size_that_grpc_accepts(pipeline, collector):
    values = {f"p{index}": "語" * 512 for index in range(16)}
    pause = {"name": "pause", "suspend": {"duration": "1"}}
    pause["inputs"] = {"parameters": [{"name": name, "value": value} for name, value in values.items()]}
    world = World(spec(steps(call("each", "pause", withSequence={"count": "250"})), pause)).advance()
    trace = await pipeline.trace(world, values=True)
    assert sum("tallyflow.input.p0" in span.attributes for span in trace.spans.values()) == 250


async def test_events_that_commit_while_a_position_moves_are_not_passed_over(pipeline, collector):
    world = finished_world()
    await pipeline.save(world, 0, 20)
    state, entries = fold.replay(entry.record for entry in world.entries)
    async with pipeline.database.transaction() as appending:
        write = arguments([prepare(state, entries[20:], traced=True)])
        await appending.execute("SELECT ledger.write($1::text::jsonb, $2, $3, $4)", *write)
        exporting = asyncio.create_task(pipeline.exporter().export_batch(ALL))
        await eventually(lambda: appending.fetch("SELECT 1 FROM pg_locks WHERE NOT granted"), "the exporter")
    await exporting
    assert [(row["exported"], row["head"]) for row in await pipeline.rows()] == [(20, len(entries))]
    await pipeline.drain()
    assert len(Trace(collector.spans).spans) == len(collector.spans)


async def test_a_stream_that_cannot_be_read_holds_up_no_other(pipeline, collector):
    broken, sound = finished_world(), finished_world(name="sound")
    await pipeline.save(broken)
    await pipeline.save(sound)
    async with pipeline.database.connection() as connection:
        await connection.execute(
            "UPDATE ledger.events SET data = '{}' WHERE stream = $1 AND seq = 1", broken.workflow.stream
        )
    await pipeline.drain()
    assert Trace(collector.spans).root.attributes["tallyflow.workflow.name"] == "sound"


async def test_a_sampler_keeps_or_drops_whole_traces(pipeline, collector):
    for number in range(12):
        await pipeline.save(
            World(spec(shell("work")), name=f"wf-{number}", uid=f"{number + 1:032x}").advance()
        )
    await pipeline.drain(traces_sampler="traceidratio", traces_sampler_arg=0.5)
    assert 0 < len(by_trace(collector)) < 12


def tally_trace(database_url, *arguments, env=None):
    env = os.environ | {"TALLY_DATABASE_URL": database_url} | (env or {})
    command = [*TALLY, "trace", "-n", "default", *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


async def test_tally_trace_sends_a_past_run_again_or_writes_it(pipeline, collector, database_url, tmp_path):
    first = await pipeline.trace(finished_world(name="past"))
    collector.batches = []
    sent = tally_trace(database_url, "past", env=collector.env())
    assert sent.stderr == f"Sent {len(first.spans)} spans of trace {first.root.trace}.\n"
    assert Trace(collector.spans).spans == first.spans

    knocks, file = collector.knocks, tmp_path / "trace.jsonl"
    assert tally_trace(database_url, "past", "--file", file, env=collector.env()).returncode == 0
    [request] = map(json.loads, file.read_text().splitlines())
    written = request["resourceSpans"][0]["scopeSpans"][0]["spans"]
    assert {
        (span["traceId"], span["spanId"], span.get("parentSpanId", ""), span["name"]) for span in written
    } == {(span.trace, span.id, span.parent, span.name) for span in first.spans.values()}
    assert collector.knocks == knocks


async def test_tally_trace_says_why_it_cannot(pipeline, database_url):
    await pipeline.save(finished_world(name="going"), 0, 5)
    nowhere, early = tally_trace(database_url, "going"), tally_trace(database_url, "going", "-f", "-")
    assert (nowhere.returncode, early.returncode, early.stdout) == (2, 1, "")
    assert "set OTEL_EXPORTER_OTLP_ENDPOINT, or pass --file" in nowhere.stderr
    assert "has not finished" in early.stderr


SHARED = {"OTEL_EXPORTER_OTLP_ENDPOINT": "https://collector.invalid/otlp/"}


@pytest.mark.parametrize(
    ("environ", "endpoint"),
    [
        ({}, None),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, None),
        ({"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": "https://collector.invalid"}, None),
        (SHARED | {"OTEL_SDK_DISABLED": "TRUE"}, None),
        (SHARED | {"OTEL_TRACES_EXPORTER": "none"}, None),
        (SHARED, "https://collector.invalid/otlp/v1/traces"),
        (SHARED | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "https://collector.invalid/otlp/"),
        (SHARED | {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://own.invalid/x"}, "http://own.invalid/x"),
    ],
)
def test_traces_go_only_where_a_variable_names(environ, endpoint):
    found = destination("traces", environ)
    assert (found and found.endpoint) == endpoint


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "collector.invalid:4318"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector.invalid:port"),
        ("OTEL_TRACES_EXPORTER", "zipkin"),
        ("OTEL_BSP_SCHEDULE_DELAY", "5s"),
        ("OTEL_BSP_SCHEDULE_DELAY", "0"),
    ],
)
def test_a_bad_setting_is_refused_by_name(variable, value):
    with pytest.raises(BadInput, match=variable):
        destination("traces", SHARED | {variable: value})
