"""The verbs that act, on an installation that is already there."""

import json
import re
import signal

import pytest

from tests.support.commands import in_terminal, is_harmless, manifest, running, tally
from tests.support.installation import REPOSITORY
from tests.support.manifests import call, diamond, fan_out, shell, simulated_step, spec, steps
from tests.support.waiting import until

GATE = {
    "name": "gate",
    "suspend": {},
    "outputs": {"parameters": [{"name": "verdict", "valueFrom": {"supplied": {}}}]},
}


def verbs_of(installation):
    installation.start()

    def verb(*arguments, code=0):
        done = installation.tally(*arguments, "-n", installation.namespace)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return verb


@pytest.fixture
def verb(simulated):
    return verbs_of(simulated)


def test_run_prints_lines_in_a_pipe_and_says_that_nothing_really_ran(simulated, verb, tmp_path):
    done = verb("run", manifest(tmp_path, diamond()))
    assert re.search(r"^\d\d:\d\d:\d\d d Succeeded after", done.stdout, re.MULTILINE)
    assert "wf  Succeeded  4/4" in done.stdout
    assert is_harmless(done.stdout)
    assert "nothing really runs" in done.stderr
    assert simulated.object("wf")["status"]["phase"] == "Succeeded"
    assert "--generate-name" in verb("run", manifest(tmp_path, diamond()), code=2).stderr

    again = tmp_path / "again.yaml"
    again.write_text(verb("get", "wf", "-o", "yaml").stdout)
    assert (
        json.loads(verb("run", again, "--name", "again", "-o", "json").stdout)["status"]["progress"] == "4/4"
    )


def test_run_keeps_a_live_tree_within_the_terminal(simulated, verb, tmp_path):
    file = manifest(tmp_path, fan_out(40, simulated_step("work", seconds=1)))
    code, sent = in_terminal("run", file, "-n", simulated.namespace, env=simulated.env(), rows=15)
    assert code == 0, sent
    assert "●" in sent
    assert re.search(r"… \d+ more", sent)
    assert max(map(len, re.findall(r"(?:\x1b\[1A\x1b\[2K)+", sent))) <= 15 * len("\x1b[1A\x1b[2K")
    assert "40/40" in sent.rpartition("\x1b[?25h")[2]


def test_templates_in_the_file_are_applied_and_can_be_submitted_from(simulated, verb, tmp_path):
    def template(exit_code):
        arguments = {"parameters": [{"name": "day", "value": "mon"}]}
        body = spec(simulated_step("main", exit_code=exit_code), arguments=arguments)
        kind = {"apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowTemplate"}
        return kind | {"metadata": {"name": "nightly"}, "spec": body}

    reference = {"workflowTemplateRef": {"name": "nightly"}}
    verb("submit", manifest(tmp_path, reference, template(1), name="one"), "--wait", code=1)
    verb("submit", manifest(tmp_path, reference, template(0), name="two"), "--watch")
    name = verb(
        "submit", "--from", "wftmpl/nightly", "-p", "day=tue", "-l", "a=b", "-o", "name"
    ).stdout.strip()
    assert name.startswith("nightly-")
    assert simulated.finished(name)["metadata"]["labels"]["a"] == "b"
    assert re.search(r"\(workflow\) day +mon +tue", verb("diff", "two", name).stdout)
    assert (
        "no WorkflowTemplate 'weekly'" in verb("submit", "--from", "workflowtemplate/weekly", code=2).stderr
    )


def test_run_says_when_no_controller_comes_and_ctrl_c_leaves_the_workflow(simulated, tmp_path):
    file = manifest(tmp_path, diamond())
    with running(tmp_path, "run", file, "-n", simulated.namespace, env=simulated.env()) as command:
        command.says("No controller has picked up wf yet: none is running")
        command.process.send_signal(signal.SIGINT)
        assert command.process.wait(60) == 130
    assert "Traceback" not in command.output
    assert f"tally terminate -n {simulated.namespace} wf" in command.output
    # An edit of the object needs neither a controller nor a database.
    env = simulated.env(database_url="")
    assert tally("terminate", "wf", "-n", simulated.namespace, env=env).returncode == 0
    assert simulated.object("wf")["spec"]["shutdown"] == "Terminate"


def test_resume_ends_a_suspend_step_with_its_outputs_and_lifts_a_suspension(simulated, verb):
    simulated.submit(spec(steps(call("approve", "gate"), call("ship")), GATE, shell("work")), "wf")
    until(lambda: (state := simulated.state("wf")) and state.suspended)
    verb("suspend", "@latest")
    until(lambda: simulated.state("wf").workflow.controls.suspend)
    assert "no output parameter 'oops'" in verb("resume", "wf", "-p", "oops=1", code=1).stderr
    assert simulated.object("wf")["spec"]["suspend"] is True
    verb("resume", "wf", "approve", "-p", "verdict=yes")
    assert simulated.finished("wf")["status"]["phase"] == "Succeeded"
    assert simulated.state("wf").named("wf[0].approve").outputs.parameters == {"verdict": "yes"}
    assert "already ended as Succeeded" in verb("stop", "wf", code=1).stderr


def test_stop_runs_the_exit_handler_and_terminate_does_not_and_history_outlives_delete(simulated, verb):
    for name in ("stop", "terminate"):
        simulated.submit(spec(simulated_step("main", hold=True), shell("tidy"), onExit="tidy"), name)
        until(lambda name=name: simulated.pods(name))
    assert "is not suspended" in verb("resume", "stop", code=1).stderr
    for name in ("stop", "terminate"):
        verb(name, name)
        assert simulated.finished(name)["status"]["phase"] == "Failed"
    assert simulated.state("stop").named("stop.onExit").phase == "Succeeded"
    assert "spec.shutdown was set to Terminate" in verb("why", "terminate").stdout
    assert not any(node.pod for node in simulated.state("terminate").nodes.values() if node.plan.parent)

    verb("delete", "stop", "misspelt", code=1)
    assert simulated.object("stop")
    verb("delete", "stop", "terminate")
    assert simulated.kubectl("get", "workflows", "-o", "name") == ""
    assert "Failed" in verb("get", "stop").stdout
    assert "only its history is left" in verb("delete", "stop", code=1).stderr


def test_why_quotes_a_real_quota_and_its_advice_frees_the_workflow(simulated, verb):
    simulated.kubectl("create", "quota", "few", "--hard=count/pods=1")
    until(lambda: simulated.kubectl("get", "quota", "few", "-o", "jsonpath={.status.used}"))
    simulated.submit(spec(steps(call("a"), call("b")), shell("work")), "wf")
    until(lambda: (state := simulated.state("wf")) and (b := state.named("wf[1].b")) and b.wait)
    told = verb("why", "wf").stdout
    assert "exceeded quota: few" in told
    simulated.kubectl(*re.search(r"`kubectl (.*?)`", told)[1].split())
    assert simulated.finished("wf")["status"]["phase"] == "Succeeded"


def test_a_failure_shows_the_tail_of_its_log_and_logs_shows_it_all(real, tmp_path):
    verb = verbs_of(real)
    noisy = shell("work", r"seq 30; printf 'a\0b\377\033[2J[bold]\n'; exit 3")
    done = verb("run", manifest(tmp_path, spec(steps(call("noisy")), noisy)), "-o", "json", code=1)
    assert json.loads(done.stdout)["status"]["phase"] == "Failed"
    assert "✖ noisy: main: Error (exit code 3)\n  │ 22\n" in done.stderr
    assert done.stderr.endswith("  │ a\\x00b\\xff\\x1b[2J[bold]\n")

    pod = real.pods("wf")[0]["metadata"]["name"]
    lines = verb("logs", "wf").stdout.splitlines()
    assert (lines[0], lines[-1]) == (f"{pod}: 1", f"{pod}: a\\x00b\\xff\\x1b[2J[bold]")
    raw = tally(
        "logs",
        "wf",
        pod,
        "--raw",
        "--tail",
        1,
        "-n",
        real.namespace,
        env=real.env(),
        errors="surrogateescape",
    )
    assert raw.stdout == "a\0b\udcff\x1b[2J[bold]\n"
    assert "not valid" in verb("logs", "wf", "noisy", "-c", "nope", code=1).stderr
    assert 'did you mean "noisy"' in verb("logs", "wf", "nosy", code=2).stderr.replace("'", '"')


def test_logs_follows_pods_that_start_later(real, tmp_path):
    verb = verbs_of(real)
    verb("submit", REPOSITORY / "examples" / "approval.yaml", "--name", "wf")
    until(lambda: real.state("wf"))
    with running(tmp_path, "logs", "wf", "-f", "-n", real.namespace, env=real.env()) as command:
        command.says("the unit tests pass")
        until(lambda: real.state("wf").suspended)
        verb("resume", "wf", "-p", "verdict=ship")
        assert command.process.wait(120) == 0
    lines = sorted(line.partition(": ")[2] for line in command.output.splitlines())
    assert lines == ["shipped", "the integration tests pass", "the unit tests pass"]


@pytest.mark.parametrize("command", [{"command": ["true"]}, {}], ids=["pulled", "looked up"])
def test_a_missing_image_ends_the_run_and_names_the_way_online(real, tmp_path, command):
    template = {"name": "main", "container": {"image": "registry.invalid/absent:1", **command}}
    if not command:
        template["outputs"] = {"parameters": [{"name": "out", "valueFrom": {"path": "/out"}}]}
    done = verbs_of(real)("run", manifest(tmp_path, spec(template)), code=1)
    assert "does not have registry.invalid/absent:1" in done.stderr
    assert "--online" in done.stderr
