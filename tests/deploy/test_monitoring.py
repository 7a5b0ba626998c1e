"""The alert rules and the dashboard."""

import json
import re
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from tally_controller.sandbox.tools import cache_directory, cached, run
from tally_controller.telemetry.metrics import CATALOGUE
from tally_ledger.shards import SHARDS
from tests.deploy.image_builds import apt_get
from tests.deploy.releases import CHART
from tests.support.history import Play, Writer, ask, login
from tests.support.installation import REPOSITORY
from tests.support.manifests import call, shell, spec, steps
from tests.support.world import EPOCH, Outcome

CASES = Path(__file__).with_name("alerts_test.yaml")
RULES = yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())["groups"][0]["rules"]
PANELS = json.loads((CHART / "files" / "dashboard.json").read_text())["panels"]
GRAPHED = [target["expr"] for panel in PANELS for target in panel.get("targets", ()) if "expr" in target]
ADDED_BY_PROMETHEUS = {"job", "namespace", "pod", "le"}


@pytest.fixture(scope="module")
def promtool():
    """conda-forge's prometheus lacks it. Debian's is only unpacked, since installing it starts a server."""

    def unpack(folder):
        apt_get("download", "prometheus", cwd=folder)
        run(["dpkg", "--extract", next(folder.glob("*.deb")), folder], failure="cannot unpack prometheus")

    program = cached(cache_directory() / "debian-prometheus", unpack) / "usr/bin/promtool"
    return lambda *arguments: run([program, *arguments], failure="promtool objects")


def test_each_alert_fires_on_its_trouble_and_not_on_what_resembles_it(promtool):
    promtool("test", "rules", CASES)
    checks = [
        check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["alert_rule_test"]
    ]
    assert {check["alertname"] for check in checks if "exp_alerts" in check} == {
        rule["alert"] for rule in RULES
    }


def test_each_alert_is_in_the_manual():
    manual = (REPOSITORY / "docs" / "operations.md").read_text()
    documented = re.findall(r"^\| `(Tallyflow\w+)` \| (\w+)", manual, re.MULTILINE)
    assert documented == [(rule["alert"], rule["labels"]["severity"]) for rule in RULES]


def test_the_alert_on_shards_knows_how_many_there_are():
    [rule] = [rule for rule in RULES if rule["alert"] == "TallyflowShardsUnserved"]
    assert rule["expr"].endswith(f" < {SHARDS}")


def test_prometheus_accepts_the_dashboard_s_expressions(promtool, tmp_path):
    rules = [
        {
            "record": f"panel_{n}",
            "expr": expr.replace("$__rate_interval", "5m").replace("$installation", ".*"),
        }
        for n, expr in enumerate(GRAPHED)
    ]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(GRAPHED)} rules found" in promtool("check", "rules", tmp_path / "rules.yaml")


def test_every_metric_label_and_value_that_is_named_exists():
    known = {f"{each.name}{'_bucket' if each.kind == 'histogram' else ''}": each.labels for each in CATALOGUE}
    for expr in (*GRAPHED, *(rule["expr"] for rule in RULES if "up{" not in rule["expr"])):
        series = re.findall(r"((?:tallyflow|process)_\w+)(?:\{(.*?)\})?", expr)
        assert series, expr
        for name, matchers in series:
            assert name in known, expr
            for label, pattern in re.findall(r'(\w+)=~?"(.*?)"', matchers):
                if label not in ADDED_BY_PROMETHEUS and (values := known[name][label]):
                    assert set(pattern.split("|")) <= set(values), expr
        grouped = {label for labels in re.findall(r"by \((.*?)\)", expr) for label in labels.split(", ")}
        assert grouped <= ADDED_BY_PROMETHEUS.union(*(known[name] for name, _ in series)), expr


async def test_the_dashboard_s_sql_answers_a_role_that_may_only_read(database, database_url):
    build = spec(steps(call("compile", "compile")), shell("compile"))

    def failing(node, manifest):
        return Outcome(exit_code=1)

    ended = [
        Play(build, name="good"),
        Play(build, failing, name="bad"),
        Play(build, failing, name="long-ago", at=EPOCH - timedelta(days=2)),
    ]
    waiting = Play(
        spec(steps(call("approve", "approve")), {"name": "approve", "suspend": {}}), name="waiting"
    )
    for play in (*ended, waiting):
        play.advance()
    await Writer(database).save(*ended, waiting)
    reader = await login(database_url, "read")

    period = rf"\1 BETWEEN '{EPOCH - timedelta(hours=1)}' AND '{EPOCH + timedelta(hours=1)}'"
    answers = {
        panel["title"]: await ask(reader, re.sub(r"\$__timeFilter\((\w+)\)", period, target["rawSql"]))
        for panel in PANELS
        for target in panel.get("targets", ())
        if "rawSql" in target
    }

    assert [row[2:4] for row in answers.pop("Workflows by template")] == [(3, 1)]
    assert [row[2:4] for row in answers.pop("Latest failures")] == [("bad", "Failed")]
    assert answers.pop("Steps that fail most") == [("default", "compile", 1, 2)]
    assert [row[2:5] for row in answers.pop("Longest waits now")] == [
        ("waiting", "waiting[0].approve", "person")
    ]
    assert not answers
