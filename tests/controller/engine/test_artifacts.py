"""Where artifacts go, how they pass between templates, and when they are deleted."""

import json

import pytest

from tally_controller.engine import inputs
from tally_ledger.commands import Retry
from tally_ledger.model import ARTIFACT_FINALIZER
from tally_schema.settings import Settings
from tests.support.manifests import call, dag, shell, spec, steps
from tests.support.world import Outcome, World

BUCKET = {"endpoint": "store:9000", "bucket": "b"}


def writer(name="write", **artifact):
    return shell(name, outputs={"artifacts": [{"name": "out", "path": "/data/out.txt", **artifact}]})


def reader(**artifact):
    return shell("read") | {"inputs": {"artifacts": [{"name": "in", "path": "/in", **artifact}]}}


def reading(name="r", **argument):
    return call(name, "read") | {"arguments": {"artifacts": [{"name": "in", **argument}]}}


def run(workflow, *, saved=("out",), gc_exit_code=0, **repository):
    def script(node, _):
        return Outcome(gc_exit_code) if node.plan.type == "ArtifactGC" else Outcome(saved=saved)

    settings = Settings(artifact_repository={"s3": BUCKET} | repository)
    return World(workflow, script, settings=settings).advance()


def key(artifact):
    return artifact.location["s3"]["key"]


@pytest.mark.parametrize(
    ("artifact", "repository", "expected"),
    [
        ({}, {}, "wf/wf/out.tgz"),
        ({"archive": {"zip": {}}}, {}, "wf/wf/out.zip"),
        ({"archive": {"none": {}}}, {"keyFormat": "{{workflow.namespace}}/x"}, "default/x/out.txt"),
        ({"s3": {"key": "mine/{{workflow.name}}"}}, {}, "mine/wf"),
    ],
)
def test_an_output_lands_in_the_repository_under_argos_key(artifact, repository, expected):
    written = run(spec(writer(**artifact)), s3=BUCKET | repository).node("wf").outputs.artifacts["out"]
    assert (written.location["s3"], written.size) == (BUCKET | {"key": expected}, 3)


def test_with_no_repository_the_step_says_what_to_set():
    assert "set artifactRepository" in World(spec(writer())).advance().workflow.message


def test_a_plain_step_never_asks_for_the_repository():
    assert [subject.kind for subject in run(spec(shell("a")), saved=()).state.facts] == ["manifest"]


def test_an_artifact_passes_through_templates_global_names_and_sub_paths():
    exported = {"name": "up", "from": "{{steps.w.outputs.artifacts.out}}", "globalName": "shared"}
    inner = steps(call("w", "write"), name="inner", outputs={"artifacts": [exported]})
    main = steps(
        call("i", "inner"),
        reading("near", subPath="a/b", **{"from": "{{steps.i.outputs.artifacts.up}}"}),
        reading("far", **{"from": "{{workflow.outputs.artifacts.shared}}"}),
    )
    world = run(spec(main, inner, writer(), reader()))
    written = key(world.node("w").outputs.artifacts["out"])
    assert [key(world.node(name).plan.artifacts["in"]) for name in ("near", "far")] == [
        f"{written}/a/b",
        written,
    ]
    assert written in json.dumps(world.pods[world.node("far").id])
    assert world.view()["status"]["outputs"]["artifacts"][0]["name"] == "shared"


def test_an_expression_chooses_the_artifact_of_the_task_that_ran():
    choice = (
        "tasks.no.status == 'Succeeded' ? tasks.no.outputs.artifacts.out : tasks['yes'].outputs.artifacts.out"
    )
    tasks = call("no", "write", when="false"), call("yes", "write")
    main = dag(*tasks, reading(fromExpression=choice) | {"depends": "no && yes"})
    world = run(spec(main, writer(), reader()))
    assert key(world.node("r").plan.artifacts["in"]) == key(world.node("yes").outputs.artifacts["out"])


@pytest.mark.parametrize(("optional", "phase"), [(True, "Succeeded"), (False, "Error")])
def test_an_artifact_that_was_not_written_is_an_error_unless_the_input_is_optional(optional, phase):
    main = steps(call("w", "write"), reading(**{"from": "{{steps.w.outputs.artifacts.out}}"}))
    node = run(spec(main, writer(optional=True), reader(optional=optional)), saved=()).node("r")
    assert (node.phase, "did not write it" in node.message) == (phase, not optional)


def test_an_archived_log_is_an_artifact():
    world = run(spec(shell("a"), archiveLogs=True), saved=["main-logs"])
    assert key(world.node("wf").outputs.artifacts["main-logs"]) == "wf/wf/main.log"


def test_artifacts_are_deleted_at_the_end_or_with_the_workflow_as_each_says():
    main = steps([call("a", "soon"), call("b", "late"), call("c", "never")])
    rules = {"late": "OnWorkflowDeletion", "never": "Never"}
    templates = [
        writer("soon"),
        *(writer(name, artifactGC={"strategy": rule}) for name, rule in rules.items()),
    ]
    world = run(spec(main, *templates, artifactGC={"strategy": "OnWorkflowCompletion"}))

    def deleted():
        return [world.node(name).outputs.artifacts["out"].deleted for name in "abc"]

    assert (deleted(), world.metadata["finalizers"], world.state.live) == (
        [True, False, False],
        [ARTIFACT_FINALIZER],
        False,
    )
    world.give(inputs.WorkflowMissing(deletion_seen=True))
    assert (world.metadata["finalizers"], world.state.live) == ([ARTIFACT_FINALIZER], True)
    world.restart().advance()
    assert (deleted(), world.metadata["finalizers"], world.state.live) == ([True, True, False], [], False)
    assert len(world.deleted_pods) == world.created.count("artifactGC") == 2
    assert len(world.view()["status"]["nodes"]) == 5


def test_a_workflow_that_was_lost_rather_than_deleted_keeps_its_artifacts():
    world = run(spec(writer(), artifactGC={"strategy": "OnWorkflowDeletion"}))
    assert world.give(inputs.WorkflowMissing(deletion_seen=False)).advance().created == ["wf"]


def test_a_deletion_that_keeps_failing_is_given_up_with_its_cause():
    world = run(spec(writer(), artifactGC={"strategy": "OnWorkflowCompletion"}), gc_exit_code=1)
    assert (world.created.count("artifactGC"), world.workflow.phase, world.state.live) == (
        3,
        "Succeeded",
        False,
    )
    assert "exit code 1" in world.status["conditions"][1]["message"]


@pytest.mark.parametrize("strategy", ["OnWorkflowDeletion", "OnWorkflowCompletion"])
def test_a_retry_leaks_no_artifact_and_names_one_that_is_gone(strategy):
    second = reading(**{"from": "{{steps.w.outputs.artifacts.out}}"})
    workflow = spec(
        steps(call("w", "write"), second), writer(), writer() | reader(), artifactGC={"strategy": strategy}
    )

    def script(node, _):
        return Outcome(int((node.run, node.plan.call) == (1, "r")), saved=("out",) * node.pod.reports)

    world = World(workflow, script, settings=Settings(artifact_repository={"s3": BUCKET})).advance()
    world.send(Retry())
    world.advance()
    if strategy == "OnWorkflowDeletion":
        assert (world.created, world.workflow.phase) == (["w", "r", "artifactGC", "r"], "Succeeded")
    else:
        assert "artifactGC has deleted" in world.node("r").message


@pytest.mark.parametrize("folders", [(), ("out",)])
def test_the_pod_that_deletes_is_told_whether_a_folder_was_written(folders):
    orders = []

    def script(node, manifest):
        if node.plan.type == "ArtifactGC":
            orders[:] = json.loads(manifest["spec"]["containers"][0]["command"][-1])
        return Outcome(saved=("out",), folders=folders)

    workflow = spec(writer(archive={"none": {}}), artifactGC={"strategy": "OnWorkflowCompletion"})
    World(workflow, script, settings=Settings(artifact_repository={"s3": BUCKET})).advance()
    assert [each["folder"] for each in orders] == [bool(folders)]
