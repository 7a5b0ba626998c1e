"""`python -m tests.releases.record`: keeps a ledger that this version wrote, for all later ones to open."""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path

from tally_controller.sandbox.api import Sandbox
from tests.releases.formats import formats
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
    "remembered": spec(
        shell(
            "work",
            memoize={"key": "once", "cache": {"configMap": {"name": "results"}}},
            outputs={"parameters": [{"name": "total", "value": "7", "globalName": "total"}]},
        ),
        synchronization=_ONE_AT_A_TIME,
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
_SHARED = {"templateRef": {"name": "shared", "template": "work"}}
"""The snapshot leaves out the WorkflowTemplate, so only its frozen copy can serve the last step."""
_SUSPENDED = spec(
    steps({"name": "before", **_SHARED}, call("approve", "pause"), {"name": "after", **_SHARED}),
    {"name": "pause", "suspend": {}},
)


def create(site, kind, name, body):
    body = {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": body}
    site.kubectl("create", "-f", "-", stdin=json.dumps(body))


def tick_and_delete(site):
    create(site, "CronWorkflow", "yearly", {"schedules": ["0 0 1 1 *"], "workflowSpec": spec(_WORK)})
    span = ("--start", "2020-01-01T00:00:00Z", "--end", "2020-06-01T00:00:00Z")
    site.tally("cron", "backfill", "yearly", *span, "-n", site.namespace).check_returncode()
    ticked = "SELECT FROM history.workflows WHERE name LIKE 'yearly-%' AND {} IS NOT NULL"
    until(lambda: site.sql(ticked.format("finished_at")), "the tick's workflow")
    site.kubectl("delete", "cronworkflow", "yearly")
    until(lambda: site.sql(ticked.format("deleted_at")), "its deletion")


def act(site):
    create(site, "WorkflowTemplate", "shared", spec(_WORK))
    tick_and_delete(site)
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
    if (HERE / snapshot.version).exists():
        raise SystemExit(
            f"The snapshot of {snapshot.version} exists, and a release's is never written again."
        )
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
        snapshot.write("formats.json", json.dumps(formats()).encode())
        snapshot.write("ledger.sql", dump(site))
        objects = json.loads(site.kubectl("get", "workflows,pods", "-o", "json"))["items"]
        snapshot.write("objects.json", json.dumps(objects).encode())
        snapshot.write("answers.json", json.dumps(answers(site)).encode())


if __name__ == "__main__":
    main()
