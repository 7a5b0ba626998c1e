"""An imported workflow folds into the plans that a run here would have, and is shown as Argo showed it."""

import base64
import gzip
import json

import brotli
import msgspec
import pytest

from tally_controller.engine import decide, effects
from tally_controller.engine.inputs import WorkflowMissing
from tally_controller.engine.run import Environment, Run
from tally_controller.engine.view import argo_workflow
from tally_controller.importing import argo
from tally_controller.importing.records import records_of
from tally_ledger.fold import replay
from tally_ledger.model import Role
from tally_schema.errors import BadInput
from tally_schema.settings import Settings
from tests.support.argo_runs import at, finished, node, unusual_dag
from tests.support.manifests import call, dag, diamond, shell, spec, steps
from tests.support.world import EPOCH, Outcome, World

WORK = shell("work")
FLAKY = shell("flaky", retryStrategy={"limit": 2})
HOOKS = {"exit": {"template": "work"}, "begun": {"template": "work", "expression": "true"}}
AWKWARD_ITEMS = ["a.onExit", "b[0].c", "d.hooks.e", {"k": "v", "n": 1}]
SHAPES = {
    "one pod": spec(WORK),
    "diamond": diamond(),
    "nested": diamond(middle=steps(call("x"), [call("y"), call("z", when="false")], name="middle")),
    "step loop": spec(steps([call("each", withItems=AWKWARD_ITEMS), call("one")], call("last")), WORK),
    "task loop": spec(dag(call("each", withItems=AWKWARD_ITEMS), call("last", depends="each")), WORK),
    "retries": spec(
        dag(call("a", "inner"), call("b", "flaky", depends="a", withItems=[1, 2]), call("c", depends="b")),
        steps(call("x", "flaky"), name="inner", retryStrategy={"limit": 1}),
        FLAKY,
        WORK,
    ),
    "retried root": spec(FLAKY),
    "omitted": spec(dag(call("a"), call("b", depends="a.Failed"), call("c", depends="a && b.Omitted")), WORK),
    "hooks": spec(
        dag(call("a", hooks=HOOKS), call("b", "inner", depends="a")),
        steps(call("x", "flaky", hooks=HOOKS), call("onExit"), name="inner"),
        FLAKY,
        WORK,
        onExit="inner",
        hooks={"begun": HOOKS["begun"]},
    ),
}


def records(document):
    workflow = msgspec.convert(document, argo.Workflow)
    return records_of(workflow, argo.nodes_of(workflow.status))


def imported(document):
    return replay(records(document))[0]


@pytest.mark.parametrize("seconds", [0, 1], ids=["all in one second", "over time"])
@pytest.mark.parametrize("shape", SHAPES)
def test_importing_an_export_gives_back_the_plans_and_the_tree(shape, seconds):
    def first_attempts_fail(node, manifest):
        return Outcome(int(node.plan.role is Role.ATTEMPT and not node.plan.index), seconds)

    world = World(SHAPES[shape], first_attempts_fail).advance()
    assert world.workflow.phase == "Succeeded", world.workflow.message
    export = json.loads(json.dumps(world.view(), sort_keys=True))  # as Argo's map, in no useful order

    state = imported(export)

    for part in (export["status"], *export["status"]["nodes"].values()):
        part.pop("resourcesDuration", None)  # docs/migrating.md lists it as not kept
    assert argo_workflow(state)["status"] == export["status"]
    for ran in world.state.nodes.values():
        loaded = state.nodes[ran.id]
        for field in ("parent", "boundary", "role", "call", "index", "exiting"):
            assert getattr(loaded.plan, field) == getattr(ran.plan, field), (ran.plan.name, field)
        assert set(loaded.plan.after) == set(ran.plan.after)
        assert (loaded.pod and loaded.pod.name) == (ran.pod and ran.pod.name)
    times = [record.at for record in records(export)]
    assert times == sorted(times)


def test_kinds_that_we_do_not_run_keep_their_place():
    document = unusual_dag()
    state = imported(document)
    shown = argo_workflow(state)["status"]
    for given in document["status"]["nodes"].values():
        for field in ("type", "children", "boundaryID", "outboundNodes", "startedAt"):
            assert shown["nodes"][given["id"]].get(field) == given.get(field)
    assert (state.nodes["make"].plan.parent, state.nodes["make"].plan.after) == ("pod", ("fetch",))
    assert (state.nodes["http"].plan.role, state.nodes["http"].plan.after) == (Role.MEMBER, ("pod",))
    assert shown["nodes"]["plugin"]["phase"] == "Error"
    assert shown["nodes"]["plugin"]["message"] == "still Running when the workflow finished under Argo"


def test_an_imported_workflow_is_owed_nothing():
    policies = {"entrypoint": "main", "ttlStrategy": {"secondsAfterCompletion": 1}}
    state = imported(unusual_dag(spec=policies | {"podGC": {"strategy": "OnWorkflowCompletion"}}))
    run, environment = Run(state), Environment("ledger", Settings())
    assert (state.live, state.wake_at, state.unreleased) == (False, None, {})
    assert not any(effects.effect_on(run, each, environment) for each in effects.all_targets(state))
    assert decide.decide(run, [WorkflowMissing(deletion_seen=True)], EPOCH, environment).entries == []


def test_after_argo_retry_a_parent_starts_with_its_earliest_member():
    nodes = [
        node("old", "old", "DAG", 20, 30, children=["a"]),
        node("a", "old.a", "Pod", 2, 5, boundary="old", children=["b"]),
        node("b", "old.b", "Pod", 21, 55, boundary="old"),
    ]
    document = finished(nodes=nodes, startedAt=at(20))
    shown = argo_workflow(imported(document))["status"]
    assert (
        shown["startedAt"] == shown["nodes"]["old"]["startedAt"] == shown["nodes"]["a"]["startedAt"] == at(2)
    )
    assert (shown["nodes"]["b"]["finishedAt"], shown["finishedAt"]) == (at(55), at(50))
    times = [record.at for record in records(document)]
    assert times == sorted(times)


def test_an_old_exit_handler_and_old_pod_names_are_understood():
    nodes = [
        node("old", "old", "DAG", 1, 9, children=["old-1"]),
        node("old-1", "old.a", "Pod", 1, 2, boundary="old", children=["old-2"], templateName="work"),
        node("old-2", "a.onExit", "Pod", 3, 4, boundary="old", memoizationStatus={"hit": True}),
    ]
    annotations = {"workflows.argoproj.io/pod-name-format": "v1"}
    state = imported(finished(nodes=nodes, metadata={"annotations": annotations}))
    handler = state.nodes["old-2"]
    assert (handler.plan.parent, handler.plan.role, handler.pod) == ("old-1", Role.EXIT, None)
    assert state.nodes["old-1"].pod.name == "old-1"


def compressed(content, compress=gzip.compress):
    return finished(nodes=[], compressedNodes=base64.b64encode(compress(content)).decode())


@pytest.mark.parametrize("compress", [gzip.compress, argo.zstd.compress, brotli.compress])
def test_compressed_nodes_are_read_up_to_a_limit(compress, monkeypatch):
    plain = unusual_dag()
    document = compressed(json.dumps(plain["status"]["nodes"]).encode(), compress)
    assert imported(document).nodes == imported(plain).nodes
    monkeypatch.setattr(argo, "LARGEST", 100)
    with pytest.raises(BadInput, match="expands to more than"):
        imported(document)


ROOT = node("old", "old", "DAG", 1, 9)


@pytest.mark.parametrize(
    ("document", "complaint"),
    [
        (finished(nodes=[], offloadNodeStatusVersion="fnv:1"), "offloaded to Argo's database"),
        (finished(nodes=[], phase="Failed", progress="1/2"), "status.nodes is missing"),
        (finished(nodes=[], compressedNodes="AAAAnot compressed"), "not base64 of gzip, zstd or brotli"),
        (compressed(b"[1]"), "does not hold nodes"),
        (finished(nodes=[node("x", "x", "Pod", 1, 2)]), "no root"),
        (finished(nodes=[ROOT, node("x", "old", "Pod", 1, 2)]), "the same name"),
        (finished(nodes=[ROOT, node("x", "x", "Pod", 1, 2, children=["x"])]), "inside itself"),
        (finished(nodes=[ROOT, node("g", "old[1]", "StepGroup", 1, 2)]), "lacks the one before"),
        (
            finished(
                nodes=[
                    ROOT,
                    node("a", "old.a", "Pod", 1, 2, boundary="old", children=["b"]),
                    node("b", "old.b", "Pod", 1, 2, boundary="old", children=["a"]),
                ]
            ),
            "in a circle",
        ),
        (finished(metadata={"creationTimestamp": "0001-01-01T00:00:00Z"}), "at which no workflow ran"),
    ],
)
def test_what_cannot_be_history_is_refused_with_the_reason(document, complaint):
    with pytest.raises(BadInput, match=complaint):
        imported(document)


def test_a_workflow_that_failed_for_its_spec_is_history_too():
    state = imported(finished(nodes=[], spec={"entrypoint": 3}, phase="Failed", message="invalid spec"))
    assert (state.workflow.phase, state.workflow.message) == ("Failed", "invalid spec")
