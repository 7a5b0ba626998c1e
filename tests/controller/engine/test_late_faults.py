"""Faults that only show once tags are filled in end in a message, never in a hang or an exception."""

import base64

import pytest

from tally_controller.engine import inputs
from tally_controller.engine.calls import FORBIDDEN
from tally_controller.engine.validate import examine
from tally_schema.manifest import decode_spec
from tally_schema.settings import Settings
from tests.support.manifests import call, dag, shell, spec, steps
from tests.support.world import Outcome, World

ECHO = shell("work", "{{inputs.parameters.text}}", inputs=["text"])
RESULT = "{{steps.make.outputs.result}}"
TAG = "{{workflow.parameters.p}}"


def given(value):
    return {"parameters": [{"name": "p", "value": value}]}


def library(*templates, **fields):
    body = {"templates": list(templates), **fields}
    return [{"kind": "WorkflowTemplate", "metadata": {"name": "lib"}, "spec": body}]


def after_result(result, use, *templates):
    main = steps(call("make", "make"), use)
    manifest = spec(main, shell("make"), ECHO, *templates, arguments=given("secret"))
    return World(manifest, lambda *_: Outcome(result=result)).advance()


def last(world):
    return list(world.state.nodes.values())[-1]


@pytest.mark.parametrize(
    "reference", [{"name": TAG, "template": "t"}, {"name": "lib", "template": "{{item}}"}]
)
@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ({"name": "t", "plugin": {"p": {}}}, "unsupported feature: plugins"),
        (dag(call("a", depends="b"), call("b", depends="a"), name="t"), "dependency cycle"),
        (steps(call("a"), name="t", parallelism=-1), "must be at least 1"),
    ],
)
def test_a_template_named_through_a_tag_is_validated(reference, template, problem):
    main = steps({"name": "a", "templateRef": reference, "withItems": ["t"]})
    world = World(spec(main, arguments=given("lib")), objects=library(template, shell("work"))).advance()
    assert problem in world.workflow.message
    assert not world.pods


@pytest.mark.parametrize("fields", [{}, {"entrypoint": TAG}, {"entrypoint": "work", "onExit": TAG}])
def test_the_workflows_own_template_is_validated_once_a_tag_calls_it(fields):
    stuck = steps(call("a"), name="t", parallelism=-1)
    world = World(spec(steps(call("a", TAG)), stuck, shell("work"), arguments=given("t"), **fields)).advance()
    assert "spec.templates[1].parallelism: must be at least 1" in world.workflow.message


def test_a_skipped_step_may_name_a_template_that_does_not_exist():
    main = steps(call("a", TAG, when="false"), call("b", arguments={"text": "{{steps.a.status}}"}))
    world = World(spec(main, ECHO, arguments=given("none"))).advance()
    assert world.node("b").plan.inputs == {"text": "Skipped"}


@pytest.mark.parametrize(
    ("result", "use"),
    [
        (TAG, call("use", withItems=[RESULT], arguments={"text": "{{item}}"})),
        (TAG, call("use", withItems=[{"k": RESULT}], arguments={"text": "{{item.k}}"})),
        (TAG, call("use", withSequence={"count": "1", "format": RESULT}, arguments={"text": "{{item}}"})),
        (TAG[1:], call("use", arguments={"text": "{{='{'}}" + RESULT})),
        (
            base64.b64encode(TAG.encode()).decode(),
            call("use", arguments={"text": "{{=fromBase64(steps.make.outputs.result)}}"}),
        ),
        (base64.b64encode(TAG.encode()).decode(), call("use", "decode", arguments={"text": RESULT})),
    ],
)
def test_what_a_step_wrote_stays_text_however_it_travels(result, use):
    inner = call("inner", arguments={"text": "{{=fromBase64(inputs.parameters.text)}}"})
    world = after_result(result, use, steps(inner, name="decode", inputs=ECHO["inputs"]))
    assert world.main(last(world).plan.name)["command"][-1].startswith(TAG)


def test_a_tag_that_the_manifest_wrote_in_an_item_is_still_filled():
    use = call("use", withItems=[TAG], arguments={"text": "{{item}}"})
    world = World(spec(steps(use), ECHO, arguments=given("{{pod.name}}"))).advance()
    assert last(world).plan.inputs == {"text": last(world).pod.name}


@pytest.mark.parametrize(
    "use",
    [
        call("use", arguments={"text": "{{=item.k}}"}),
        {"name": "use", "inline": {"container": shell("", "{{item.k}}")["container"]}},
    ],
)
def test_an_item_that_lacks_a_key_is_an_error(use):
    world = after_result('[{"k": 1}, {"j": 2}]', use | {"withParam": RESULT})
    assert world.node("use(0:k:1)").phase == "Succeeded"
    assert "failed to resolve {{item.k}}" in world.node("use(1:j:2)").message


def test_a_workflow_argument_that_is_left_to_be_supplied_is_refused():
    arguments = {"parameters": [{"name": "p", "valueFrom": {"supplied": {}}}]}
    assert '"p" needs a value' in World(spec(shell("work"), arguments=arguments)).advance().workflow.message


@pytest.mark.parametrize("value", ["[NaN]", "[1e999]"])
def test_outputs_that_are_not_quite_json_are_gathered_as_strings(value):
    make = shell("make", outputs={"parameters": [{"name": "o", "valueFrom": {"path": "/o"}}]})
    use = call("use", arguments={"text": "{{steps.make.outputs.parameters.o}}"})
    manifest = spec(steps(call("make", "make", withItems=[1]), use), make, ECHO)
    world = World(manifest, lambda *_: Outcome(parameters={"o": value})).advance()
    assert world.node("use").plan.inputs == {"text": f'["{value}"]'}


@pytest.mark.parametrize("field", ["strategy", "deleteDelayDuration"])
def test_pod_gc_is_checked_with_its_tags_filled(field):
    policy = {"strategy": "OnWorkflowCompletion", field: TAG}
    world = World(spec(shell("work"), podGC=policy, arguments=given("1d"))).advance()
    assert world.workflow.message.startswith(f"invalid spec: spec.podGC.{field}")


def test_a_negative_backoff_is_no_wait():
    work = shell("work", retryStrategy={"limit": 20, "backoff": {"duration": "-1h", "factor": 10}})
    assert len(World(spec(work), lambda *_: Outcome(1)).advance(60).pods) == 21


def test_the_bounds_of_a_sequence_must_fit_in_64_bits():
    use = call("use", "make", withSequence={"start": f"-{RESULT}", "end": RESULT})
    assert "withSequence.start must fit in 64 bits" in after_result("9" * 4300, use).workflow.message


@pytest.mark.parametrize(("own", "seconds"), [({}, 30), ({"ttlStrategy": {"secondsAfterFailure": 10}}, 10)])
def test_a_workflow_that_fails_admission_still_expires(own, seconds):
    settings = Settings(workflow_defaults={"spec": {"ttlStrategy": {"secondsAfterCompletion": 30}}})
    world = World(spec(shell("work"), misspelt=1, **own), settings=settings).give()
    assert world.workflow.phase == "Failed"
    assert (world.workflow.expires_at - world.now).total_seconds() == seconds


def test_a_deadline_on_a_suspend_template_draws_a_warning_and_runs():
    manifest = spec({"name": "main", "suspend": {"duration": "9"}, "activeDeadlineSeconds": 5})
    [warning] = examine(decode_spec(manifest), lambda *_: None).warnings
    assert "has no effect on a suspend template" in warning.message
    assert World(manifest).advance().workflow.phase == "Succeeded"


def test_an_image_that_only_the_referenced_objects_defaults_give_is_refused():
    objects = library({"name": "t", "container": {}}, templateDefaults={"container": {"image": "busybox"}})
    main = steps({"name": "a", "templateRef": {"name": "lib", "template": "t"}})
    assert "container.image: is required" in World(spec(main), objects=objects).advance().workflow.message


@pytest.mark.parametrize(("error", "phase"), [("no such key", "Succeeded"), (f"{FORBIDDEN}403", "Error")])
def test_a_default_covers_an_absent_config_map_but_not_a_forbidden_one(error, phase):
    source = {"configMapKeyRef": {"name": "map", "key": "key"}, "default": "fallback"}
    world = World(spec(shell("work") | {"inputs": {"parameters": [{"name": "x", "valueFrom": source}]}}))
    world._fact = lambda subject: inputs.FactFetched(subject, error=error)
    assert world.advance().workflow.phase == phase


@pytest.mark.parametrize(
    ("patch", "path"),
    [
        ("activeDeadlineSeconds: '{{workflow.parameters.p}}'", "activeDeadlineSeconds"),
        ("containers: [{name: main, resources: {limits: '{{workflow.parameters.p}}'}}]", "resources.limits"),
        ("containers: [{name: main, securityContext: '{{workflow.parameters.p}}'}]", "securityContext"),
        ("priorityClassName: [{{workflow.parameters.p}}]", "priorityClassName"),
        ("affinity: {nodeAffinity: '{{workflow.parameters.p}}'}", "affinity.nodeAffinity"),
    ],
)
def test_a_patch_that_gives_a_field_the_wrong_type_is_an_error_of_its_step(patch, path):
    manifest = spec(shell("work", podSpecPatch=patch), arguments=given("30"), activeDeadlineSeconds=60)
    world = World(manifest).advance()
    assert (world.workflow.phase, world.pods) == ("Error", {})
    assert path in world.workflow.message


@pytest.mark.parametrize(("value", "used"), [("", 0), ("200", 2), (" 200", 2)])
def test_any_quantity_that_kubernetes_takes_can_be_summed(value, used):
    patch = f"containers: [{{name: main, resources: {{limits: {{memory: '{TAG}Mi '}}}}}}]"
    world = World(spec(shell("work", podSpecPatch=patch), arguments=given(value))).advance()
    assert world.status["resourcesDuration"]["memory"] == used


def test_a_mount_with_no_path_is_left_for_kubernetes_to_refuse():
    artifacts = {"artifacts": [{"name": "a", "path": "/a", "raw": {"data": "x"}}]}
    work = shell("work", volumes=[{"name": "v", "emptyDir": {}}]) | {"inputs": artifacts}
    work["container"]["volumeMounts"] = [{"name": "v"}]
    assert {"name": "v"} in World(spec(work)).give().main("wf")["volumeMounts"]


def test_half_a_character_in_an_item_becomes_the_replacement_character():
    world = after_result(r'["a\ud83d"]', call("use", arguments={"text": "{{item}}"}, withParam=RESULT))
    assert world.view()["status"]["nodes"][last(world).id]["inputs"]["parameters"][0]["value"] == "a\ufffd"
    assert last(world).plan.inputs == {"text": "a\ufffd"}
