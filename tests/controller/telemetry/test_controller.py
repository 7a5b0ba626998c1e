"""Telemetry from real controllers, on the real API server and Postgres."""

import asyncio
import re
from contextlib import aclosing
from datetime import UTC, datetime

import pytest

from tally_controller.engine.run import Environment
from tally_controller.kube.api import Refused
from tally_controller.kube.client import Client
from tally_controller.runtime.controller import Controller
from tally_controller.runtime.options import Options
from tally_controller.telemetry import metrics
from tally_controller.telemetry.prometheus import exposition
from tally_controller.telemetry.vitals import collect
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.store import PostgresStore
from tally_schema.settings import Settings
from tests.support.collector import Scrape, Trace, attributes
from tests.support.installation import REPOSITORY
from tests.support.manifests import call, fan_out, simulated_step, spec, steps
from tests.support.streams import leases
from tests.support.waiting import eventually, until


def running(installation, count):
    """Waits until this many pods have been created and the last of them runs."""

    def reached():
        pods = installation.pods()
        return len(pods) == count and any(pod["status"]["phase"] == "Running" for pod in pods)

    until(reached, f"pod {count} to run")


def scrape(controller):
    return Scrape(until(lambda: controller.get("/metrics")))


def test_a_trace_is_whole_after_two_kills_and_an_outage_of_the_collector(simulated, collector):
    env = collector.env(metrics_exporter="none")
    main = steps(call("a"), call("b"), call("c"), call("d", "flaky", continueOn={"failed": True}))
    flaky = simulated_step("flaky", exit_code=1, retryStrategy={"limit": 1, "backoff": {"duration": "1s"}})
    controller = simulated.start(env=env)
    name = simulated.submit(spec(main, simulated_step("work", hold=True), flaky))
    running(simulated, 1)
    simulated.let_go()
    running(simulated, 2)
    until(lambda: any(span.name == "a" for span in collector.spans), "the first step's span")
    collector.down = True
    controller.kill()
    simulated.let_go()

    controller = simulated.start(env=env)
    running(simulated, 3)
    until(lambda: collector.knocks > len(collector.batches), "an export that fails")
    until(lambda: scrape(controller)("tallyflow_trace_backlog_age_seconds"), "the backlog to show")
    controller.kill()

    collector.answering.clear()
    controller = simulated.start(env=env)
    simulated.let_go()
    assert simulated.finished(name)["status"]["phase"] == "Succeeded"
    assert not any(span.name == "b" for span in collector.spans)
    collector.down = False
    collector.answering.set()
    simulated.at_rest()
    until(lambda: not simulated.sql("SELECT FROM ledger.outbox"), "the outbox to empty")

    trace, state = Trace(collector.spans), simulated.state(name)
    times = {
        (row["type"], row["node"]): row["at"]
        for row in simulated.sql("SELECT type, node, at FROM ledger.events")
    }
    assert (trace.root.parent, trace.root.start) == ("", state.workflow.created_at)
    assert trace.root.end == times["WorkflowFinished", None]
    for node in state.nodes.values():
        span = trace.of_node(node)
        assert (span.start, span.end) == (times["NodeStarted", node.id], times["NodeFinished", node.id])
        assert (
            span.parent
            == (trace.of_node(state.nodes[node.plan.parent]) if node.plan.parent else trace.root).id
        )
        if node.pod:
            stages = trace.under(span)
            assert list(stages) == ["creating pod", "scheduling", "starting", "running", "finishing"]
            assert stages["creating pod"].start == times["NodeScheduled", node.id]
            assert sum(stage.seconds for stage in stages.values()) == pytest.approx(span.seconds)
    assert "waiting: backoff" in trace.under(trace.named("d"))
    given = {
        each["value"]
        for pod in simulated.pods()
        for each in pod["spec"]["containers"][0]["env"]
        if each["name"] == "TRACEPARENT"
    }
    assert given == {f"00-{trace.root.trace}-{trace.of_node(n).id}-01" for n in state.nodes.values() if n.pod}


@pytest.mark.parametrize("collector", ["grpc"], indirect=True)
def test_metrics_reach_a_scraper_and_a_collector_alike(simulated, collector):
    declared = {"name": "steps", "help": "Steps.", "counter": {"value": "1"}}
    work = simulated_step("work", hold=True, metrics={"prometheus": [declared]})
    controller = simulated.start(env=collector.env(metric_export_interval=200), watch_seconds=1)
    name = simulated.submit(spec(steps(call("a"), call("b")), work))
    until(lambda: scrape(controller)("tallyflow_pods", phase="Running") == 1, "a running pod")
    shown = scrape(controller)
    assert shown("tallyflow_workflows", phase="Running") == shown("tallyflow_workflows") == 1
    assert [shown(f"tallyflow_{each}") for each in ("ready", "lease_valid", "shards_owned")] == [1, 1, 64]
    simulated.let_go()
    running(simulated, 2)
    simulated.let_go()
    simulated.finished(name)
    simulated.at_rest()
    until(lambda: scrape(controller)("tallyflow_watch_restarts_total", reason="timeout"), "a watch to end")
    until(lambda: scrape(controller)("tallyflow_spans_exported_total") == 17, "the spans")

    shown = scrape(controller)
    assert shown("tallyflow_workflows") == shown("tallyflow_pods") == 0
    assert shown("tallyflow_workflows_finished_total", phase="Succeeded") == 1
    assert shown("tallyflow_pods_finished_total", phase="Succeeded") == shown("argo_workflows_steps") == 2
    assert shown("tallyflow_api_requests_total", verb="create", resource="pods", code="201") == 2
    assert shown("tallyflow_events_total") == len(simulated.sql("SELECT FROM ledger.events"))
    assert (
        shown("tallyflow_handoff_seconds_count") == shown("tallyflow_catch_ups_total", resource="pods") == 1
    )
    assert shown("tallyflow_commit_seconds_count") > 0
    assert name not in repr(shown.samples)

    assert controller.stop() == 0
    assert all(line.startswith("{") for line in controller.log.read_text().splitlines())
    assert [point.as_double for point in collector.metrics["argo_workflows_steps"].sum.data_points] == [2]
    [hand_offs] = collector.metrics["tallyflow_handoff_seconds"].histogram.data_points
    assert (hand_offs.count, hand_offs.sum) == (1, shown("tallyflow_handoff_seconds_sum"))
    assert len(hand_offs.bucket_counts) == len(hand_offs.explicit_bounds) + 1
    phases = collector.metrics["tallyflow_workflows"].gauge.data_points
    assert [attributes(point.attributes) for point in phases] == [{"phase": "Pending"}, {"phase": "Running"}]


def test_with_no_endpoint_opentelemetry_is_not_even_imported(simulated):
    controller = simulated.start(env={"PYTHONPROFILEIMPORTTIME": "1"})
    simulated.finished(simulated.submit(spec(simulated_step("work"))))
    assert scrape(controller)("tallyflow_workflows_finished_total") == 1
    imported = set(re.findall(r"^import time:.*\| +(\w+)", controller.log.read_text(), re.MULTILINE))
    assert "asyncpg" in imported
    assert not imported & {"opentelemetry", "grpc"}
    assert simulated.sql("SELECT FROM ledger.outbox") == []


class Unreliable:
    """The real API server, whose watches can lose what they carry and whose creates can be turned away."""

    def __init__(self, client):
        self._client, self.deaf, self.full = client, False, False

    def __getattr__(self, name):
        return getattr(self._client, name)

    async def watch(self, *arguments):
        async with aclosing(self._client.watch(*arguments)) as changes:
            async for change in changes:
                if not self.deaf:
                    yield change

    async def create(self, *arguments):
        if self.full:
            raise Refused(403, "exceeded quota: pods")
        return await self._client.create(*arguments)


@pytest.fixture
async def inside(simulated):
    """A controller in this process that sweeps often, with how far each metric has moved since it started."""
    async with (
        Database.open(simulated.database_url) as database,
        Client.open(kubeconfig=str(simulated.controller_kubeconfig)) as client,
    ):
        cluster, stop = Unreliable(client), asyncio.Event()
        controller = Controller(
            now=lambda: datetime.now(UTC),
            store=PostgresStore(database),
            leases=leases(database),
            cluster=cluster,
            options=Options(
                namespace=simulated.namespace, sweep_seconds=0.2, lease_seconds=60, concurrency=1
            ),
            environment=Environment(database.ledger_id, Settings()),
        )

        def read():
            return Scrape(exposition(collect(controller.vitals())).decode())

        def moved(name, **labels):
            return read()(f"tallyflow_{name}", **labels) - before(f"tallyflow_{name}", **labels)

        async def reaches(name, amount, **labels):
            async def reached():
                return moved(name, **labels) >= amount

            await eventually(reached, f"{name} {labels} to reach {amount}")

        before = read()
        serving = asyncio.create_task(controller.run(stop))
        await reaches("ready", 1)
        yield cluster, moved, reaches
        stop.set()
        await serving


async def test_drift_counts_what_the_watch_lost_and_not_what_a_sweep_merely_saw(simulated, inside):
    cluster, moved, reaches = inside
    simulated.submit(spec(simulated_step("work", hold=True)))
    await reaches("pod_start_seconds_count", 1)
    cluster.deaf, before = True, {each: moved("drift_total", resource=each) for each in ("pods", "workflows")}

    def drift():
        return [moved("drift_total", resource=each) - count for each, count in before.items()]

    await asyncio.to_thread(simulated.kubectl, "annotate", "pods", "--all", "note=of no consequence")
    await reaches("sweeps_total", moved("sweeps_total", resource="pods") + 3, resource="pods")
    assert drift() == [0, 0]
    await asyncio.to_thread(simulated.let_go)
    await reaches("workflows_finished_total", 1)
    assert drift() == [1, 0]
    simulated.submit(spec({"name": "pause", "suspend": {}}))
    await reaches("workflows_submitted_total", 2)
    assert drift() == [1, 1]


async def test_creates_that_a_quota_holds_up_show_as_a_queue(simulated, inside):
    cluster, moved, reaches = inside
    cluster.full = True
    simulated.submit(fan_out(3, simulated_step("work")))
    await reaches("nodes_waiting", 3, kind="admission")
    await reaches("queue_depth", 3, queue="creates")
    assert moved("queue_age_seconds", queue="creates") > 0
    assert moved("pods", phase="Creating") == 3
    cluster.full = False
    await reaches("workflows_finished_total", 1)
    assert moved("queue_depth", queue="creates") == moved("queue_age_seconds", queue="creates") == 0


def test_the_manual_lists_every_metric_with_its_labels():
    rows = re.findall(
        r"^\| `(\w+)` \| (counter|gauge|histogram) \|(.*?)\|",
        (REPOSITORY / "docs/telemetry.md").read_text(),
        re.MULTILINE,
    )
    assert [(name, kind, re.findall(r"`(\w+)`", labels)) for name, kind, labels in rows] == [
        (each.name, each.kind, list(each.labels)) for each in metrics.CATALOGUE
    ]
