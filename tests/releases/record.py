"""`python -m tests.releases.record`: keeps a ledger that this version wrote, for all later ones to open."""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path

from tally_controller.sandbox.api import Sandbox
from tests.releases.snapshot import HERE, Snapshot, answers, dump
from tests.support.installation import Installation, grant_controller_role
from tests.support.manifests import call, dag, shell, simulated_step, spec, steps
from tests.support.waiting import until

_WORK = shell("work")
_ONE_AT_A_TIME = {"mutexes": [{"name": "deploy"}]}
_FRAGILE = spec(
    steps(call("before"), call("fragile", "fragile"), call("after")),
    _WORK,
    simulated_step("fragile", exit_code="{{workflow.parameters.code}}", retryStrategy={"limit": 1}),
    arguments={"parameters": [{"name": "code", "value": "3"}]},
)
_ENDING = {
    "finished": spec(
        dag(
            call("greet", "say", arguments={"words": "{{workflow.parameters.long}}"}),
            call("each", "say", arguments={"words": "{{item}}"}, withItems=["a", "b"], depends="greet"),
            call("never", when="false", depends="each"),
        ),
        shell("say", "echo {{inputs.parameters.words}}", inputs=["words"]),
        _WORK,
        arguments={"parameters": [{"name": "long", "value": "grüß " * 600}]},
        onExit="work",
    ),
    "retried": _FRAGILE,
    "failed": _FRAGILE,
}
_RUNNING = spec(
    steps(call("before"), call("held", "held"), call("after")),
    _WORK,
    simulated_step("held", hold=True),
    synchronization=_ONE_AT_A_TIME,
)
_SUSPENDED = spec(
    steps(call("before"), call("approve", "pause"), call("after")), _WORK, {"name": "pause", "suspend": {}}
)


def act(site):
    for name, body in _ENDING.items():
        site.finished(site.submit(body, name))
    site.tally("retry", "retried", "-n", site.namespace, "-p", "code=0").check_returncode()
    site.submit(_RUNNING, "running")
    until(lambda: {pod["status"]["phase"] for pod in site.pods("running")} == {"Succeeded", "Running"})
    site.submit(spec(_WORK, synchronization=_ONE_AT_A_TIME), "queued")
    site.submit(_SUSPENDED, "suspended")
    until(lambda: site.object("queued").get("status", {}).get("message"), "the queue")
    until(lambda: site.object("suspended").get("status", {}).get("nodes"), "the suspension")
    until(lambda: site.object("retried")["status"]["phase"] == "Succeeded", "the retry")


def main():
    snapshot = Snapshot(version("tallyflow"))
    (HERE / snapshot.version).mkdir()  # A release's snapshot is never written again.
    with (
        tempfile.TemporaryDirectory() as folder,
        Sandbox.up(Path(folder, "sandbox"), node="simulated", controller=False, tied=True) as sandbox,
    ):
        site = Installation(sandbox, grant_controller_role(sandbox), Path(folder))
        site.namespace = site.new_namespace(snapshot.namespace)
        controller = site.start()
        try:
            act(site)
        finally:
            controller.stop()
        snapshot.write("ledger.sql", dump(site))
        objects = json.loads(site.kubectl("get", "workflows,pods", "-o", "json"))["items"]
        snapshot.write("objects.json", json.dumps(objects).encode())
        snapshot.write("answers.json", json.dumps(answers(site)).encode())


main()
