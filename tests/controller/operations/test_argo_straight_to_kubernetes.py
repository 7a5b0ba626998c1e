"""The real `argo` command with no server, where all that it can do is read and edit objects."""

import json

import pytest

from tests.controller.operations.specimens import flaky, gated, held, steps_run
from tests.support import argo_cli
from tests.support.commands import bare_env, manifest
from tests.support.manifests import call, shell, simulated_step, spec, steps
from tests.support.waiting import until

WORKFLOWS = {
    "pausing": spec(steps(call("a", "slow"), call("b")), simulated_step("slow", hold=True), shell("work")),
    "gated": gated(),
    "rejected": gated(),
    "stopped": held(),
    "terminated": held(),
    "retried": flaky(),
    "resubmitted": flaky(),
}


@pytest.fixture(scope="module")
def argo(site):
    """The workflows are all submitted at the start, and run side by side."""
    env = bare_env(KUBECONFIG=site.sandbox.kubeconfig)

    def run(*arguments, **options):
        return argo_cli.argo(*arguments, "-n", site.namespace, env=env, **options)

    files = []
    for name, each in WORKFLOWS.items():
        files.append(manifest(site.folder, each, name=name).rename(site.folder / f"{name}.yaml"))
    run("submit", *files)
    return run


def shown_nodes(site, name):
    return {
        each["displayName"]: each for each in site.object(name).get("status", {}).get("nodes", {}).values()
    }


def test_suspend_holds_the_next_step_until_resume_and_wait_list_and_logs_see_the_end(site, argo):
    until(lambda: site.pods("pausing"))
    argo("suspend", "pausing")
    until(lambda: site.state("pausing").workflow.controls.suspend)
    site.let_go("pausing")
    until(lambda: site.state("pausing").named("pausing[0].a").finished)
    assert steps_run(site, "pausing") == ["a"]
    assert "pausing" in argo("list", "--running", "-o", "name").stdout.split()
    argo("resume", "pausing")
    assert "pausing Succeeded" in argo("wait", "pausing").stdout
    assert steps_run(site, "pausing") == ["a", "b"]
    assert "pausing" in argo("list", "--status", "Succeeded", "-o", "name").stdout.split()
    assert argo("logs", "pausing", "--no-color").stdout.count("nothing really ran") == 2


def test_node_set_and_resume_reach_suspend_steps(site, argo):
    until(lambda: len(shown_nodes(site, "gated")) == 2)
    argo("node", "set", "gated", "--node-field-selector", "displayName=eu", "-p", "verdict=ship")
    argo("resume", "gated", "--node-field-selector", "inputs.parameters.region.value=us")
    until(lambda: shown_nodes(site, "gated").keys() == {"eu"})
    argo("resume", "gated")
    argo("wait", "gated")
    state = site.state("gated")
    verdicts = [state.named(f"gated[0].{each}").outputs.parameters["verdict"] for each in ("eu", "us")]
    assert verdicts == ["ship", "none"]


def test_stop_with_a_selector_fails_suspend_steps(site, argo):
    until(lambda: len(shown_nodes(site, "rejected")) == 2)
    argo("stop", "rejected", "--node-field-selector", "templateName=gate", "--message", "not today")
    assert argo("wait", "rejected", check=False).returncode == 1
    assert site.state("rejected").named("rejected[0].eu").message == "not today"


def test_stop_runs_the_exit_handler_terminate_does_not_and_delete_leaves_the_history(site, argo):
    until(lambda: site.pods("stopped") and site.pods("terminated"))
    argo("stop", "stopped")
    argo("terminate", "terminated")
    assert [site.finished(name)["status"]["phase"] for name in ("stopped", "terminated")] == ["Failed"] * 2
    assert steps_run(site, "stopped") == ["stopped", "stopped.onExit"]
    assert steps_run(site, "terminated") == ["terminated"]
    argo("delete", "stopped")
    until(lambda: site.state("stopped").workflow.gone == "deleted" and not site.pods("stopped"))
    assert "stopped" not in argo("list", "-o", "name").stdout.split()


def test_retry_runs_only_what_failed_and_what_follows_with_the_new_parameters(site, argo):
    assert argo("wait", "retried", check=False).returncode == 1
    argo("retry", "retried", "-p", "code=0", "--wait")
    assert site.state("retried").workflow.run == 2
    assert steps_run(site, "retried") == ["first", "second", "second", "third"]

    # These flags leave no trace, so it looks like a plain retry of a workflow that succeeded.
    argo("retry", "retried", "--restart-successful", "--node-field-selector", "displayName=third")
    status = site.finished("retried")["status"]
    assert (status["phase"], site.state("retried").workflow.run) == ("Succeeded", 2)
    assert "tally retry" in json.dumps(status["conditions"])


@pytest.mark.parametrize(
    ("flags", "run"), [((), ["first", "second", "third"]), (("--memoized",), ["second", "third"])]
)
def test_resubmit_makes_a_new_workflow_which_if_memoized_skips_what_succeeded(site, argo, flags, run):
    site.finished("resubmitted")
    made = json.loads(argo("resubmit", "resubmitted", "-p", "code=0", "-o", "json", *flags).stdout)
    name = made["metadata"]["name"]
    assert site.finished(name)["status"]["phase"] == "Succeeded"
    assert steps_run(site, name) == run
