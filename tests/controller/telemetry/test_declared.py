"""The `metrics:` of a manifest, from committed entries to what a scrape shows."""

from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from tally_controller.engine import decide as engine
from tally_controller.engine.metrics import Reading
from tally_controller.telemetry import declared, meter
from tally_controller.telemetry.prometheus import exposition
from tests.support.collector import Scrape
from tests.support.manifests import call, fan_out, shell, spec, steps
from tests.support.world import EPOCH, Outcome, World


class Metered(World):
    """Shows each decision to a meter, as a runner does after its commit."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.meter, self._shown = meter.Meter(), 0

    def give(self, *given):
        super().give(*given)
        entries, self._shown = self.entries[self._shown :], len(self.entries)
        self.meter.committed(self.run, (), engine.Decision(entries, [], False), self.environment)
        return self

    def scrape(self):
        meter.DECLARED.tick([each for own in self.meter.ticking.values() for each in own], self.now)
        scrape = Scrape(exposition(meter.DECLARED.read()).decode())
        return lambda name, **labels: scrape(f"argo_workflows_{name}", **labels)


@pytest.fixture(autouse=True)
def series(monkeypatch):
    monkeypatch.setattr(meter, "DECLARED", declared.Declared())
    return meter.DECLARED


def metric(name, labels=None, **fields):
    pairs = [{"key": key, "value": value} for key, value in (labels or {}).items()]
    return {"name": name, "help": "Some\nhelp.", "labels": pairs, **fields}


def counter(name, value="1", labels=None, **fields):
    return metric(name, labels, counter={"value": value}, **fields)


def gauge(name, value, labels=None, **fields):
    return metric(name, labels, gauge={"value": value, **fields})


def declaring(*metrics):
    return {"metrics": {"prometheus": list(metrics)}}


def test_counters_gauges_and_histograms_follow_each_step():
    histogram = metric("took", histogram={"value": "{{duration}}", "buckets": [2, 1]})
    work = shell(
        "work",
        **declaring(
            counter("ends", labels={"status": "{{status}}", "code": "{{exitCode}}"}),
            counter("failures", when="{{status}} == Failed"),
            gauge("last", "{{duration}}"),
            gauge("up", "{{=asFloat(duration) * 2}}", operation="Add"),
            gauge("down", "1", operation="Sub"),
            histogram,
        ),
    )
    world = Metered(
        fan_out(3, work), lambda node, _: Outcome(7 * (node.plan.index == 2), node.plan.index + 1)
    )
    shown = world.advance().scrape()
    assert (shown("ends", status="Succeeded", code="0"), shown("ends", status="Failed", code="7")) == (2, 1)
    assert [shown(name) for name in ("failures", "last", "up", "down")] == [1, 3, 12, -3]
    assert [shown("took_bucket", le=bound) for bound in ("1", "2", "+Inf")] == [1, 2, 3]
    assert (shown("took_sum"), shown("took_count")) == (6, 3)


def test_a_step_sees_its_inputs_and_outputs_and_they_stay_text():
    labels = {
        "in": "{{inputs.parameters.in}}",
        "out": "{{outputs.parameters.out}}",
        "wf": "{{workflow.name}}",
    }
    outputs = {"parameters": [{"name": "out", "valueFrom": {"path": "/out"}}]}
    work = shell(
        "work", inputs=["in"], outputs=outputs, **declaring(gauge("told", "{{outputs.result}}", labels))
    )
    world = Metered(
        spec(steps(call("work", arguments={"in": "x"})), work),
        lambda *_: Outcome(result="4.5", parameters={"out": 'a"} 9\n\\{{status}}\udcff'}),
    )
    assert world.advance().scrape()("told", **{"in": "x", "out": 'a"} 9\n\\{{status}}?', "wf": "wf"}) == 4.5


def test_a_step_whose_metric_uses_its_result_has_it_captured():
    world = Metered(spec(shell("work", **declaring(gauge("told", "{{outputs.result}}"))))).advance()
    assert {"name": "ARGO_INCLUDE_SCRIPT_OUTPUT", "value": "true"} in world.main("wf")["env"]


def test_a_retried_step_reports_once_for_each_attempt():
    tries = counter("tries", labels={"status": "{{status}}", "retries": "{{retries}}"})
    work = shell("work", retryStrategy={"limit": 5}, **declaring(tries))
    shown = Metered(spec(work), lambda node, _: Outcome(int(node.plan.index < 2))).advance().scrape()
    assert shown("tries") == 3
    assert [shown("tries", status="Failed", retries=each) for each in "01"] == [1, 1]
    assert shown("tries", status="Succeeded", retries="2") == 1


def test_a_skipped_step_reports_nothing():
    world = Metered(spec(steps(call("work", when="false")), shell("work", **declaring(counter("runs")))))
    assert world.advance().scrape()("runs") is None


def test_resources_duration_is_estimated_as_argo_does_and_adds_up():
    used = [gauge(f"{name}_used", f"{{{{resourcesDuration.{name}}}}}") for name in ("cpu", "memory")]
    big = shell("big", **declaring(gauge("own", "{{resourcesDuration.cpu}}")))
    big["container"]["resources"] = {"requests": {"cpu": "2000m"}, "limits": {"cpu": "4", "memory": "1Gi"}}
    main = steps(call("big", "big"), call("plain"))
    world = Metered(spec(main, big, shell("work"), **declaring(*used)), lambda *_: Outcome(seconds=180))
    shown = world.advance().scrape()
    assert (shown("own"), shown("cpu_used"), shown("memory_used")) == (360, 360 + 18, 1843 + 180)


def test_the_workflow_reports_its_final_status():
    ended = gauge("ended", "{{workflow.duration}}", {"status": "{{workflow.status}}"})
    workflow = spec(shell("work"), shell("handler"), onExit="handler", **declaring(ended))
    world = Metered(workflow, lambda node, _: Outcome(int(node.plan.exiting), seconds=4))
    assert world.advance().scrape()("ended", status="Failed") == 8


def test_real_time_gauges_run_survive_a_restart_and_stop_with_their_owners():
    work = shell("work", **declaring(gauge("step", "{{duration}}", realtime=True)))
    whole = declaring(gauge("whole", "{{ workflow.duration }}", realtime=True))
    main = steps(call("first", "other"), call("work"), call("last", "other"))
    world = Metered(spec(main, work, shell("other"), **whole), lambda *_: Outcome(seconds=10))

    def shown():
        return world.scrape()("step"), world.scrape()("whole")

    world.advance(4)
    assert shown() == (None, 4)
    world.advance(9)
    assert shown() == (3, 13)
    world.meter = meter.Meter()
    assert shown() == (None, None)
    world.restart().advance(1)
    assert shown() == (4, 14)
    world.advance(100)
    assert shown() == (10, 30)


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        (counter("bad", "{{status}}"), "does not come to a number"),
        (counter("bad", "1e999"), "does not come to a number"),
        (counter("bad", "-1"), "cannot go down"),
        (counter("bad", "{{outputs.parameters.absent}}"), "outputs.parameters.absent"),
        (counter("bad", when="{{status}} +"), "when"),
        (counter("bad", labels={"long": "x" * 257}), "256 characters"),
        (counter("bad", labels={"__name__": "x"}), "is not a name"),
        (counter("not-a-name"), "is not a name"),
        (counter("bad", help=""), "help"),
        (gauge("bad", "1", operation="Multiply"), "Set, Add or Sub"),
        (gauge("bad", "{{duration}}", realtime=True), "can only be {{workflow.duration}}"),
        (metric("bad", {"le": "1"}, histogram={"value": "1"}), "no label named 'le'"),
        (metric("bad"), "needs a counter"),
        (gauge("good", "5"), "already a counter"),
    ],
)
def test_a_bad_metric_is_reported_and_harms_nothing(bad, complaint):
    def errors():
        return sum(sample.value for sample in declared.DECLARED_ERRORS.read().samples)

    before = errors()
    with capture_logs() as logged:
        world = Metered(spec(shell("work"), **declaring(counter("good"), bad, counter("next")))).advance()
    assert (world.workflow.phase, world.scrape()("good"), world.scrape()("next")) == ("Succeeded", 1, 1)
    [line] = logged
    assert (line["event"], line["workflow"]) == ("a declared metric was dropped", "wf")
    assert complaint in line["error"]
    assert errors() > before


def test_metrics_that_take_too_long_are_dropped_and_the_workflow_goes_on(monkeypatch):
    monkeypatch.setattr(meter, "DECLARED_SECONDS", -1)
    work = shell("work", **declaring(counter("done")))
    world = World(spec(steps(call("each", withSequence={"count": "5"})), work)).advance()
    ends = [entry for entry in world.entries if entry.node and entry.node.finished]
    with capture_logs() as logs:
        meter.Meter().committed(world.run, (), engine.Decision(ends, [], False), world.environment)
    assert [family.samples[0].value for family in meter.DECLARED.read()] == [1]
    assert ["take too long" in each["error"] for each in logs] == [True]


def test_one_step_cannot_declare_work_without_end():
    costly = [counter(f"m{index}", "{{= len(map(1..30000, # * 2)) }}") for index in range(50)]
    scrape = Metered(spec(shell("work", **declaring(*costly)))).advance().scrape()
    assert (scrape("m0"), scrape("m49")) == (30000, None)


def reading(name, number, kind="counter", **fields):
    return Reading(name=name, help="h", labels=(("n", str(number)),), kind=kind, value=1, **fields)


def test_a_careless_label_is_capped_and_idle_series_make_room(series):
    for number in range(declared.MOST_LABEL_SETS):
        series.record(reading("wide", number), EPOCH)
    with pytest.raises(declared.Dropped, match="no room"):
        series.record(reading("wide", "more"), EPOCH)
    series.record(reading("other", 0), EPOCH)
    series.record(reading("wide", 0), EPOCH + timedelta(minutes=30))
    series.record(reading("wide", "more"), EPOCH + declared.IDLE)
    assert [(sample.labels[0][1], sample.value) for family in series.read() for sample in family.samples] == [
        ("0", 2),
        ("more", 1),
    ]


def test_the_cap_on_series_counts_buckets(series):
    buckets = tuple(range(47))
    for number in range(declared.MOST_SERIES // 50):
        series.record(reading(f"m{number}", 0, "histogram", buckets=buckets), EPOCH)
    with pytest.raises(declared.Dropped, match="no room"):
        series.record(reading("more", 0), EPOCH)
    assert len(Scrape(exposition(series.read()).decode()).samples) == declared.MOST_SERIES


@pytest.mark.parametrize("order", [1, -1])
def test_a_name_cannot_clash_with_a_histogram(series, order):
    first, second = [reading("x", 0, "histogram"), reading("x_count", 0)][::order]
    series.record(first, EPOCH)
    with pytest.raises(declared.Dropped, match="clashes"):
        series.record(second, EPOCH)
