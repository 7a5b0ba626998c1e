import pytest

from tally_controller.engine import inputs
from tally_controller.explain.events import describe
from tally_controller.explain.tree import rows
from tally_controller.explain.why import why
from tally_ledger.commands import Retry
from tally_ledger.recollections import result_of, to_text
from tally_schema.errors import BadInput
from tally_schema.settings import Settings
from tests.simulation.contention import Contention
from tests.support.manifests import call, dag, diamond, fan_out, shell, spec, steps
from tests.support.world import Outcome, World, pod_status


def failing(*names):
    return lambda node, _: Outcome(exit_code=3 if node.plan.call in names else 0)


def endless(*_):
    return Outcome(seconds=None)


def ask(world, node=None, **options):
    return why([entry.record for entry in world.entries], world.now, node, **options)


def every(cause):
    yield cause
    for reason in cause.because:
        yield from every(reason)


def said(cause):
    return "\n".join(f"{each.text} {each.advice}" for each in every(cause))


def deciding(cause):
    return [each for each in every(cause) if not each.because]


class SlowToCreate(World):
    """The API server answers no create, until a test does so in its place."""

    def _perform(self, effect):
        if type(effect).__name__ != "CreatePod":
            return super()._perform(effect)
        self.pods[effect.node] = effect.manifest
        return []


def test_a_failure_leads_to_the_step_its_exit_code_and_its_inputs():
    work = shell("work", inputs=["region"])
    world = World(spec(steps(call("load", arguments={"region": "eu"})), work), failing("load")).advance()
    cause = ask(world)
    assert cause.text.startswith("wf ended as Failed")
    [step] = cause.because
    assert step.text == "load Failed: main: Error (exit code 3)"
    assert step.node == world.node("load").id
    assert "region=eu" in step.because[0].text
    assert f"tally logs wf {world.node('load').pod.name}" in step.advice


def test_a_failure_that_continue_on_excuses_is_not_blamed():
    group = [call("optional", continueOn={"failed": True}), call("vital")]
    world = World(spec(steps(group), shell("work")), failing("optional", "vital")).advance()
    assert "vital Failed" in said(ask(world))
    assert "optional" not in said(ask(world))


def test_a_failed_exit_handler_is_blamed_when_all_else_succeeded():
    world = World(spec(shell("main"), shell("tidy"), onExit="tidy"), failing("exit")).advance()
    assert ask(world).because[0].text.startswith("wf.onExit Failed")


def test_a_skipped_step_shows_its_condition_with_and_without_the_values():
    arguments = {"parameters": [{"name": "env", "value": "dev"}]}
    ship = call("ship", when="{{workflow.parameters.env}} == prod")
    cause = ask(World(spec(steps(ship), shell("work"), arguments=arguments)).advance(), "ship")
    assert "'dev == prod'" in cause.text
    assert "{{workflow.parameters.env}} == prod" in cause.because[0].text


def test_an_omitted_task_names_the_dependency_that_failed():
    cause = ask(World(diamond(), failing("c")).advance(), "d")
    assert "c is Failed" in cause.text
    assert [each.text for each in cause.because] == ["c Failed: main: Error (exit code 3)"]


def test_a_task_omitted_by_a_success_shows_the_expression():
    tasks = dag(call("a"), call("rescue", depends="a.Failed"))
    cause = ask(World(spec(tasks, shell("work"))).advance(), "rescue")
    assert cause.text == "rescue was Omitted by depends: a.Failed, since a is Succeeded"


def test_a_long_chain_of_omissions_is_crossed_in_one_line():
    chain = [call("t0"), *(call(f"t{n}", dependencies=[f"t{n - 1}"]) for n in range(1, 400))]
    cause = ask(World(spec(dag(*chain), shell("work")), failing("t0")).advance(), "t399")
    assert len(list(every(cause))) <= 5
    assert "t0 Failed" in said(cause)


def test_of_many_failures_a_few_are_followed_and_the_rest_counted():
    cause = ask(World(fan_out(50), failing("work")).advance())
    assert len(cause.because) == 4
    assert cause.because[-1].text == "and 47 more"


def test_a_backoff_says_how_long_is_left_and_what_failed():
    work = shell("work", retryStrategy={"limit": 1, "backoff": {"duration": "60s"}})
    world = World(spec(steps(call("flaky")), work), failing("flaky")).advance(21)
    assert "flaky backs off for another 40s after 1 attempt" in said(ask(world))
    assert "flaky(0) Failed" in said(ask(world))
    assert "gave up after 2 attempts: No more retries left" in said(ask(world.advance()))


@pytest.mark.parametrize("owner", ["workflow", "template"])
def test_a_limit_names_those_who_hold_it(owner):
    manifest = fan_out(5)
    (manifest if owner == "workflow" else manifest["templates"][0])["parallelism"] = 2
    told = said(ask(World(manifest, endless).advance(30)))
    assert "parallelism of 2" in told
    assert "is used up, by work(0:0), work(1:1) " in told
    assert "work(0:0) has been running on host for 30s" in told


def test_a_task_with_no_node_yet_leads_to_the_one_at_work():
    cause = ask(World(diamond(), endless).advance(5), "d")
    assert cause.text == "d has not started: it comes after a"
    assert cause.because[0].text.startswith("a has been running")


def test_a_suspension_says_when_it_was_asked_for():
    world = World(diamond()).give().edit(suspend=True).advance(90)
    [fact] = deciding(ask(world))
    assert fact.text.startswith("spec.suspend was set 1m30s ago")
    assert "`tally resume wf`" in fact.advice


def test_a_suspend_step_says_how_to_resume_it():
    world = World(spec(steps(call("approve", "gate")), {"name": "gate", "suspend": {}})).advance(5)
    assert "`tally resume wf approve`" in deciding(ask(world))[0].advice


def test_a_create_with_no_answer_is_scheduled_and_not_yet_created():
    [fact] = deciding(ask(SlowToCreate(spec(shell("main"))).advance(30)))
    assert fact.text == "wf was scheduled 30s ago, and pod wf is not yet created"
    assert "webhook" in fact.advice


@pytest.mark.parametrize(("resource", "counts_finished"), [("count/pods", True), ("pods", False)])
def test_only_a_quota_on_the_count_of_pods_warns_that_finished_ones_count(resource, counts_finished):
    refusal = f"exceeded quota: q, requested: {resource}=1, used: {resource}=2, limited: {resource}=2"
    world = SlowToCreate(spec(shell("main"))).give()
    [fact] = deciding(ask(world.give(inputs.PodRefused("wf", refusal, final=False))))
    assert refusal in fact.text
    assert ("Finished pods count" in fact.advice) == counts_finished
    assert ("kubectl delete pods" in fact.advice) == counts_finished


def test_the_schedulers_message_outlives_the_wait():
    message = "0/3 nodes are available: 3 Insufficient cpu."
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    world = SlowToCreate(spec(shell("main"))).give()
    world.give(world.seen("wf", {"phase": "Pending", "conditions": [condition]}))
    assert message in deciding(ask(world))[0].text
    world.give(inputs.PodMissing("wf", "uid-wf")).advance()
    assert world.workflow.finished
    assert message in said(ask(world))


def test_running_out_of_memory_is_said_in_words():
    world = World(spec(shell("main")), endless).give()
    status = pod_status("Failed", world.now, world.now, 137)
    status["containerStatuses"][0]["state"]["terminated"]["reason"] = "OOMKilled"
    assert "it ran out of memory" in said(ask(world.give(world.seen("wf", status))))


@pytest.mark.parametrize(
    ("befall", "expected"),
    [
        (lambda world: world.edit(shutdown="Stop"), "spec.shutdown was set to Stop"),
        (lambda world: world.edit(activeDeadlineSeconds=10), "activeDeadlineSeconds of 10 ran out"),
        (lambda world: world.give(inputs.WorkflowMissing(deletion_seen=True)), "object was deleted"),
        (lambda world: world.give(inputs.WorkflowMissing(deletion_seen=False)), "no deletion seen"),
    ],
)
def test_what_befell_the_whole_workflow_comes_first(befall, expected):
    world = befall(World(diamond(), endless).advance(5)).advance(20)
    assert expected in ask(world).because[0].text
    assert expected in ask(world, "a").because[0].text


def test_a_lost_workflow_says_how_to_recover_it_and_that_its_pod_is_gone():
    world = World(spec(shell("main")), endless).advance(5)
    world.give(inputs.WorkflowMissing(deletion_seen=False), inputs.PodMissing("wf", "uid-wf")).advance(3600)
    answer = said(ask(world))
    assert "`tally recover wf`" in answer
    assert "given up in 23h" in answer
    assert "has no pod any more" in answer
    assert "has been running on" not in answer

    answer = said(ask(world.advance()))
    assert world.workflow.given_up
    assert "tally recover" not in answer
    assert "tally logs" not in answer


def test_a_held_workflow_says_so():
    world = World(diamond(), endless).advance(5)
    world.metadata["annotations"] = {"tallyflow.dev/origin": f"ledger/{world.workflow.stream}/1/999"}
    assert "it is held: The Workflow object was written at event 999" in said(ask(world.edit()))


def test_the_lack_of_a_controller_matters_only_while_there_is_work():
    assert "no controller" in said(ask(World(diamond(), endless).advance(5), served=False))
    assert "no controller" not in said(ask(World(diamond()).advance(), served=False))


def test_an_invalid_workflow_gives_the_fields_path():
    assert "spec.entrypoint" in ask(World(spec(shell("main"), entrypoint="nope")).advance()).text


def test_a_step_that_succeeded_says_what_let_it_start():
    cause = ask(World(diamond()).advance(), "b")
    assert cause.because[0].text.endswith("of a: Succeeded")


def test_an_unknown_node_gets_a_suggestion():
    world = World(spec(steps(call("extract")), shell("work"))).advance()
    with pytest.raises(BadInput, match=r"did you mean .extract"):
        ask(world, "extrcat")


def test_a_ready_daemon_is_not_what_its_steps_wait_for():
    manifest = spec(steps(call("db", "daemon"), call("load")), shell("daemon", daemon=True), shell("work"))
    world = World(manifest, endless).advance(5)
    assert [each.node for each in deciding(ask(world))] == [world.node("load").id]
    assert "is a ready daemon" in ask(world, "db").text


def test_a_retry_says_what_it_kept_and_explains_the_new_run():
    world = World(diamond(), failing("c")).advance()
    world.script = endless
    assert world.send(Retry()) == ""
    assert "in run 1, and was kept" in ask(world, "b").text
    assert [each.node for each in deciding(ask(world))] == [world.node("c").id]
    assert "superseded by a retry" in [describe(entry.record.event) for entry in world.entries]


def test_a_step_that_the_cache_answered_says_so():
    memoize = {"key": "monday", "maxAge": "1h", "cache": {"configMap": {"name": "results"}}}
    manifest = spec(steps(call("load")), shell("work", memoize=memoize))
    world = World(manifest)
    world.recollections["memo", "results"] = to_text(result_of(World(manifest).advance().node("load")))
    assert (
        ask(world.advance(), "load").text
        == "load did not run: cache results had its outputs under the key monday"
    )


def test_a_workflow_waits_for_its_volume_with_the_clusters_reason():
    class Refusing(World):
        def _perform(self, effect):
            if type(effect).__name__ != "CreateBelonging":
                return super()._perform(effect)
            return [inputs.BelongingRefused(effect.belonging.key, "exceeded quota: storage", final=False)]

    wanted = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    volumes = [{"metadata": {"name": "data"}, "spec": wanted}]
    world = Refusing(spec(shell("work"), volumeClaimTemplates=volumes)).advance(1)
    assert [each.text for each in deciding(ask(world))] == ["it waits: exceeded quota: storage"]


def test_the_pod_that_deletes_artifacts_is_clean_up_and_no_part_of_the_tree():
    outputs = {"artifacts": [{"name": "table", "path": "/table"}]}
    manifest = fan_out(9, shell("work", outputs=outputs), artifactGC={"strategy": "OnWorkflowCompletion"})
    world = World(
        manifest,
        lambda node, _: Outcome(saved=("table",)) if node.plan.type == "Pod" else Outcome(seconds=None),
        settings=Settings(artifact_repository={"s3": {"bucket": "data", "endpoint": "store"}}),
    ).advance(60)
    [cleaning] = ask(world).because
    assert cleaning.text == "it is still cleaning up"
    assert "has been running on host" in said(cleaning)
    assert len(rows(world.state, 6)) <= 6


def test_every_moment_of_a_contended_run_can_be_explained():
    for seed in range(5):
        for stream in Contention(seed).run().store.streams.values():
            for length, record in enumerate(stream.records, 1):
                assert describe(record.event)
                if length == len(stream.records) or stream.records[length].at > record.at:
                    assert why(stream.records[:length], record.at).text.startswith(stream.workflow.name)
