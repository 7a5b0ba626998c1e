"""What holds for every verb, with nothing running."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tally_controller.cli import VERBS
from tally_controller.cli.flags import moment
from tally_controller.cli.session import Target
from tally_ledger import labels
from tally_schema.errors import BadInput
from tests.support.commands import HOSTILE, is_harmless, manifest, tally
from tests.support.installation import REPOSITORY
from tests.support.manifests import shell, spec

HELLO = REPOSITORY / "examples" / "hello.yaml"
HEAVY = {"asyncpg", "aiohttp", "kubernetes_asyncio", "sqlalchemy", "opentelemetry", "msgspec", "yaml"}


def test_help_lists_every_verb_and_imports_nothing_heavy():
    done = tally("--help", command=[sys.executable, "-X", "importtime", "-m", "tally_controller"])
    assert done.returncode == 0
    assert [verb for verb in VERBS if f" {verb} " not in done.stdout] == []
    assert not HEAVY & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_every_verb_has_help_and_a_place_in_the_manual():
    script = (
        "import sys, contextlib; from tally_controller.cli import VERBS, main\n"
        "for verb in VERBS:\n"
        "    sys.argv = ['tally', verb, '--help']\n"
        "    with contextlib.suppress(SystemExit): main()"
    )
    helps = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    manual = (REPOSITORY / "docs" / "cli.md").read_text()
    assert [verb for verb in VERBS if f"tally {verb}" not in helps or f"`{verb}" not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["lst"], 'Did you mean "list"'),
        (["get", "wf", "--bo\x1b[2Jgus"], "tally get --help"),
        (["get", "wf", "-o", "xml"], "json"),
        (["get", "wf"], "No database is configured"),
        (["get", "wf", "--at", "teatime"], "--at cannot be 'teatime'"),
        (["list", "--status", "Done"], "choose from Pending"),
        (["stop"], "Name a workflow"),
        (["submit"], "Give either files"),
        (["submit", "--from", "nightly"], "--from takes"),
        (["submit", "--from", "pod/x"], "Cannot submit from"),
        (["retry"], "Name a workflow"),
        (["stop", "wf", "--node-field-selector", ""], "is empty"),
        (["submit", HELLO, "--bogus"], "Unknown option --bogus"),
        (["submit", HELLO], "Cannot find a Kubernetes cluster"),
        (["run", "missing.yaml"], "missing.yaml"),
        (["run", HELLO, "-p", "who"], "NAME=VALUE"),
        (["run", HELLO, "-p", "who=\udcff"], "not UTF-8"),
        (["run", HELLO, "--entrypoint", "gret"], "hello.yaml:9: spec.entrypoint"),
        (["run", HELLO, "-n", "../x"], "is not a namespace"),
        (["run", HELLO, "--context", "nowhere"], "no context 'nowhere'"),
    ],
)
def test_bad_input_exits_2_with_its_cause(arguments, expected):
    done = tally(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert expected in done.stderr
    assert "Traceback" not in done.stderr
    assert is_harmless(done.stderr)


@pytest.mark.parametrize(
    "verb", ["get wf", "locks", "locks limit key 2", "cron list", "node set wf --node-field-selector id=a"]
)
def test_shared_flags_may_come_before_a_verb_of_one_word_or_two(verb):
    done = tally("-n", "Team", "--context=any", *verb.split())
    assert "'Team' is not a namespace" in done.stderr


def test_printed_yaml_is_submitted_again_with_the_same_values():
    printed = tally("submit", HELLO, "--dry-run", "-p", "who=1e3", "-l", "ok=y").stdout
    body = json.loads(tally("submit", "-", "--dry-run", "-ojson", input=printed).stdout)
    assert (body["spec"]["arguments"]["parameters"][0]["value"], body["metadata"]["labels"]) == (
        "1e3",
        {"ok": "y"},
    )


def test_an_object_whose_spec_is_in_a_ledger_is_not_submitted_without_it():
    metadata = {"name": "large", "annotations": {"tallyflow.dev/spec": "0" * 64}}
    body = {"kind": "Workflow", "metadata": metadata, "spec": {"workflowTemplateRef": {"name": "base"}}}
    done = tally("submit", "-", "--dry-run", input=json.dumps({"apiVersion": "argoproj.io/v1alpha1"} | body))
    assert (done.returncode, "tally resubmit" in done.stderr) == (2, True)


def test_a_dry_run_shows_the_flags_applied():
    value = HOSTILE.replace("\0", "").replace("\udcff", "") + "=1,2"
    flags = ["-p", f"who={value}", "-p", "hwo=x", "-l", "a=b,c=d", "--name", "mine", "-ojson"]
    done = tally("-n", "team", "submit", "-", "--dry-run", *flags, input=HELLO.read_text())
    body = json.loads(done.stdout)
    assert body["metadata"] == {"name": "mine", "namespace": "team", "labels": {"a": "b", "c": "d"}}
    assert body["spec"]["arguments"]["parameters"][0] == {"name": "who", "value": value}
    assert "does not use a parameter 'hwo' (it declares who)" in done.stderr
    assert is_harmless(done.stdout)


def test_the_manifest_and_the_flag_must_agree_on_the_namespace(tmp_path):
    done = tally("submit", manifest(tmp_path, spec(shell("main")), name="wf", namespace="a"), "-n", "b")
    assert done.returncode == 2
    assert "not a and b" in done.stderr


def test_the_examples_pass_lint():
    done = tally("lint", REPOSITORY / "examples")
    assert done.returncode == 0, done.stdout
    assert "warning" not in done.stdout


def test_the_namespace_comes_from_the_flag_or_the_context(tmp_path, monkeypatch):
    contexts = [{"name": name, "context": {"namespace": f"of-{name}"}} for name in ("one", "two")]
    (tmp_path / "a").write_text(yaml.safe_dump({"current-context": "one"}))
    (tmp_path / "b").write_text(yaml.safe_dump({"current-context": "two", "contexts": contexts}))
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/a:{tmp_path}/missing:{tmp_path}/b")
    assert Target().resolve_namespace() == "of-one"
    assert Target(context="two").resolve_namespace() == "of-two"
    assert Target(kubeconfig=f"{tmp_path}/b").resolve_namespace() == "of-two"
    assert Target(namespace="mine").resolve_namespace() == "mine"
    with pytest.raises(BadInput, match="Cannot read the kubeconfig"):
        Target(kubeconfig=f"{tmp_path}/missing").resolve_namespace()


@pytest.mark.parametrize(
    ("text", "hours_ago"),
    [
        ("2026-03-01T10:00:00Z", 2),
        ("2026-03-01 12:00+01:00", 1),
        ("9:00Z", 3),
        ("13:00Z", 23),
        ("1h30m", 1.5),
        ("2d", 48),
    ],
)
def test_a_time_may_be_a_date_a_time_of_day_or_an_age(text, hours_ago):
    now = datetime(2026, 3, 1, 12, tzinfo=UTC)
    assert moment("--at", text, now) == now - timedelta(hours=hours_ago)


@pytest.mark.parametrize(
    ("selector", "holds"),
    [
        ("team=data", True),
        ("team==data, !env", True),
        ("team!=data", False),
        ("env!=prod", True),
        ("team in (web, data),tier", True),
        ("team notin (data)", False),
        ("tier=", True),
        ("env", False),
    ],
)
def test_selectors_mean_what_they_do_to_kubectl(selector, holds):
    assert all(each.holds({"team": "data", "tier": ""}) for each in labels.parse(selector)) == holds


@pytest.mark.parametrize("selector", ["=x", "a in b", "a=b c", "a='b'", ","])
def test_a_malformed_selector_is_refused(selector):
    with pytest.raises(BadInput, match="selector cannot be read"):
        labels.parse(selector)
