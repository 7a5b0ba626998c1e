import json
from datetime import datetime, timedelta, timezone

import msgspec
import pytest

from tally_controller.engine.podspec import HELPER, INIT, PodSpecError, uses_executor
from tally_schema.manifest import Template
from tally_schema.settings import Entrypoint, Settings, default_executor_image
from tests.support.pod_plans import container, outputs, pod_for

ECHO = {"image": "busybox", "command": ["echo"]}
PLAIN = {"container": ECHO}
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"


def variables(pod, name="main"):
    return {each["name"]: each.get("value") for each in container(pod, name)["env"]}


def patched(patch, template=PLAIN, **changes):
    return pod_for(template | {"podSpecPatch": json.dumps(patch)}, **changes)


def mounting(*names):
    return {"volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in names]}


def fill(value):
    text = msgspec.json.encode(value).replace(b"{{x}}", b"filled")
    assert b"{{" not in text, "a part that this pod does not use was filled in"
    return msgspec.json.decode(text, type=type(value))


def test_a_step_without_outputs_is_one_container_and_needs_no_look_up():
    pod = pod_for({"container": {"name": "other", "image": "app"}})
    assert not uses_executor(pod)
    assert set(pod["spec"]) == {"restartPolicy", "containers", "shareProcessNamespace"}
    assert pod["spec"]["restartPolicy"] == "Never"
    assert set(container(pod)) == {"name", "image", "env"}
    assert pod["metadata"]["finalizers"] == ["tallyflow.dev/result"]
    (owner,) = pod["metadata"]["ownerReferences"]
    assert (owner["kind"], owner["name"], owner["uid"]) == ("Workflow", "flow", "0000-1111")


@pytest.mark.parametrize(
    "patch",
    [
        {"hostPID": True},
        {"os": {"name": "windows"}},
        {"shareProcessNamespace": False},
        {"containers": [{"name": "proxy", "image": "i"}]},
        {"initContainers": [{"name": "proxy", "image": "i", "restartPolicy": "Always"}]},
    ],
)
def test_processes_are_not_shared_where_that_is_refused_or_would_expose_them(patch):
    assert not patched(patch)["spec"].get("shareProcessNamespace")


def test_user_containers_get_argos_variables():
    deadline = datetime(2030, 1, 2, 5, 4, 5, 999, timezone(timedelta(hours=2)))
    template = {"container": ECHO | {"env": [{"name": "OWN"}]}, "initContainers": [ECHO | {"name": "first"}]}
    pod = pod_for(template, deadline=deadline, env={"TRACEPARENT": "00-ab"})
    assert variables(pod) == {
        "OWN": None,
        "ARGO_CONTAINER_NAME": "main",
        "ARGO_NODE_ID": "flow-1",
        "ARGO_INCLUDE_SCRIPT_OUTPUT": "false",
        "ARGO_DEADLINE": "2030-01-02T03:04:05Z",
        "ARGO_WORKFLOW_NAME": "flow",
        "ARGO_PROGRESS_FILE": "/dev/null",
        "TRACEPARENT": "00-ab",
    }
    assert variables(pod, "first")["ARGO_CONTAINER_NAME"] == "first"
    assert variables(pod_for(PLAIN))["ARGO_DEADLINE"] == "0001-01-01T00:00:00Z"


def test_the_controllers_metadata_outranks_the_templates_and_that_the_workflows():
    spec = {"podMetadata": {"labels": {"a": "{{x}}", "b": "spec", "c": "spec"}}}
    labels = {"b": "template", "c": "template", "workflows.argoproj.io/completed": "true"}
    pod = pod_for(PLAIN | {"metadata": {"labels": labels}}, spec, labels={"c": "ours"}, fill=fill)
    assert pod["metadata"]["labels"] == {
        "a": "filled",
        "b": "template",
        "c": "ours",
        "workflows.argoproj.io/completed": "false",
        "workflows.argoproj.io/workflow": "flow",
    }
    assert pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"] == "main"


SHARED = {
    "affinity": {"nodeAffinity": {}},
    "automountServiceAccountToken": True,
    "dnsConfig": {"nameservers": ["192.0.2.1"]},
    "dnsPolicy": "None",
    "hostAliases": [{"ip": "192.0.2.2"}],
    "hostNetwork": True,
    "imagePullSecrets": [{"name": "pull"}],
    "nodeSelector": {"pool": "a"},
    "resourceClaims": [{"name": "gpu"}],
    "schedulerName": "a",
    "securityContext": {"runAsUser": 1},
    "serviceAccountName": "a",
    "tolerations": [{"key": "a"}],
}


def test_every_pod_field_of_the_workflow_is_filled_in_and_carried():
    spec = SHARED | {"podPriorityClassName": "{{x}}", "podResources": {"limits": {"cpu": "1"}}}
    expected = SHARED | {"priorityClassName": "filled", "resources": {"limits": {"cpu": "1"}}}
    assert expected.items() <= pod_for(PLAIN, spec, fill=fill)["spec"].items()


def test_a_templates_pod_fields_replace_the_workflows_but_host_aliases_add_up():
    own = {
        "automountServiceAccountToken": False,
        "nodeSelector": {"disk": "b"},
        "priorityClassName": "b",
        "securityContext": {},
        "serviceAccountName": "b",
    }
    boundary = Template(node_selector={"zone": "c"}, tolerations=[{"key": "c"}])
    template = PLAIN | own | {"hostAliases": [{"ip": "192.0.2.3"}], "activeDeadlineSeconds": "30"}
    spec = pod_for(template, SHARED, boundary=boundary)["spec"]
    assert own.items() <= spec.items()
    assert (spec["tolerations"], spec["activeDeadlineSeconds"]) == ([{"key": "c"}], 30)
    assert spec["hostAliases"] == [{"ip": "192.0.2.2"}, {"ip": "192.0.2.3"}]


def test_only_the_workflows_mounted_volumes_are_added():
    spec = {
        "volumes": [
            {"name": "a", "secret": {"secretName": "{{x}}"}},
            {"name": "unused", "secret": {"secretName": "{{inputs.parameters.other}}"}},
            {"name": "own", "secret": {}},
            {"name": "b", "emptyDir": {}},
        ],
        "volumeClaimTemplates": [{"metadata": {"name": "claim"}}],
    }
    template = {
        "container": ECHO | mounting("a", "own", "claim"),
        "initContainers": [{"name": "first", "mirrorVolumeMounts": True} | mounting("b")],
        "volumes": [{"name": "own", "emptyDir": {}}],
    }
    pod = pod_for(template, spec, fill=fill)
    assert pod["spec"]["volumes"] == [
        {"name": "own", "emptyDir": {}},
        {"name": "a", "secret": {"secretName": "filled"}},
        {"name": "claim", "persistentVolumeClaim": {"claimName": "flow-claim"}},
        {"name": "b", "emptyDir": {}},
    ]
    first = container(pod, "first")
    assert first["volumeMounts"] == mounting("b", "a", "own", "claim")["volumeMounts"]
    assert "mirrorVolumeMounts" not in first


def test_the_main_container_setting_lies_under_the_template():
    settings = Settings(main_container={"imagePullPolicy": "Never", "image": "x", "env": [{"name": "A"}]})
    pod = pod_for(PLAIN, settings=settings)
    assert (container(pod)["image"], container(pod)["imagePullPolicy"]) == ("busybox", "Never")
    assert "A" in variables(pod)


def test_a_script_is_the_last_argument_unless_it_is_empty():
    pod = pod_for({"script": ECHO | {"args": ["-u"], "source": "$(A) $$"}})
    assert container(pod)["args"] == ["-u", "/argo/staging/script"]
    assert "source" not in container(pod)
    assert pod["metadata"]["annotations"]["tallyflow.dev/script"] == "$(A) $$"
    assert "args" not in container(pod_for({"script": ECHO | {"source": ""}}))


def test_bytes_that_were_not_utf8_become_replacement_characters():
    text = b"a\xff\xfe\xc3\xa9".decode(errors="surrogateescape")
    template = {"script": ECHO | {"args": [text], "source": text}, "podSpecPatch": f"hostname: {text}"}
    pod = pod_for(template)
    found = {container(pod)["args"][0], pod["metadata"]["annotations"]["tallyflow.dev/script"]}
    assert found == {pod["spec"]["hostname"]} == {"a\ufffd\ufffdé"}


def test_a_pod_shares_nothing_with_the_next():
    container(pod_for(PLAIN, capture_result=True), HELPER)["resources"]["requests"].clear()
    assert container(pod_for(PLAIN, capture_result=True), HELPER)["resources"]["requests"]


def test_the_templates_patch_follows_the_workflows():
    shared = "containers:\n- name: main\n  image: a\n  workingDir: /{{x}}"
    pod = patched({"containers": [{"name": "main", "image": "b"}]}, spec={"podSpecPatch": shared}, fill=fill)
    assert (container(pod)["image"], container(pod)["workingDir"]) == ("b", "/filled")


def test_a_patched_command_is_wrapped():
    pod = patched({"containers": [{"name": "main", "command": ["other", "$(A)"]}]}, capture_result=True)
    command = container(pod)["command"]
    assert (command[0], command[-2:]) == ("/var/run/tallyflow/busybox", ["other", "$(A)"])


def test_the_patched_image_is_looked_up_with_the_patched_secrets():
    def entrypoint_of(image, secrets):
        return Entrypoint((image, *secrets), ("$(A)",))

    patch = {"containers": [{"name": "main", "image": "b"}], "imagePullSecrets": [{"name": "pull"}]}
    main = container(
        patched(patch, {"container": {"image": "a"}}, capture_result=True, entrypoint_of=entrypoint_of)
    )
    assert (main["command"][-2:], main["args"]) == (["b", "pull"], ["$$(A)"])


def test_the_images_setting_spares_a_look_up_and_args_replace_its_cmd():
    settings = Settings(images={"app": Entrypoint(("/app",), ("serve",))})
    template = {"container": {"image": "app", "args": ["check"]}, "outputs": outputs(v="/v")}
    main = container(pod_for(template, settings=settings))
    assert (main["command"][-1], main["args"]) == ("/app", ["check"])


def test_what_the_look_up_raises_passes_through():
    with pytest.raises(AssertionError, match="asked about app"):
        pod_for({"container": {"image": "app"}}, capture_result=True)


def test_a_patch_for_argos_executor_leaves_out_argos_own_volumes():
    resources = {"limits": {"cpu": "1"}}
    patch = {
        "containers": [{"name": "wait", "resources": resources} | mounting("tmp-dir-argo")],
        "initContainers": [{"name": "init"}],
        "volumes": [{"name": "var-run-argo", "emptyDir": {"medium": "Memory"}}],
    }
    assert patched(patch)["spec"] == pod_for(PLAIN)["spec"] | {"volumes": []}
    expected = pod_for(PLAIN, capture_result=True)
    container(expected, HELPER)["resources"] = resources
    assert patched(patch, capture_result=True) == expected


@pytest.mark.parametrize(
    ("field", "name", "ours"), [("containers", "wait", HELPER), ("initContainers", "init", INIT)]
)
def test_a_patch_for_argos_executor_is_applied_to_ours_or_refused_by_path(field, name, ours):
    env, volume = [{"name": "HTTPS_PROXY", "value": "p"}], {"name": "ca", "secret": {"secretName": "ca"}}
    entry = {"name": name, "env": env, "securityContext": {"runAsUser": 7}} | mounting("ca")
    pod = patched({field: [entry]}, spec={"volumes": [volume]}, capture_result=True)
    got = container(pod, ours)
    assert (got["env"], got["securityContext"]["runAsUser"], got["securityContext"]["runAsNonRoot"]) == (
        env,
        7,
        True,
    )
    assert [each["name"] for each in got["volumeMounts"]] == ["ca", "tally-executor"]
    assert volume in pod["spec"]["volumes"]
    with pytest.raises(PodSpecError, match=rf"{field}\[{name}\]\.image is not supported"):
        patched({field: [{"name": name, "image": "argoexec"}]})


def test_the_executor_has_requests_and_does_not_block_the_autoscaler():
    template = PLAIN | {"metadata": {"annotations": {SAFE_TO_EVICT: "own"}}, "outputs": outputs(v="/v")}
    pod = pod_for(template)
    assert uses_executor(pod)
    (volume,) = pod["spec"]["volumes"]
    assert pod["metadata"]["annotations"][SAFE_TO_EVICT] == f"own,{volume['name']}"
    for ours in (container(pod, INIT), container(pod, HELPER)):
        assert (ours["image"], ours["imagePullPolicy"]) == (default_executor_image(), "IfNotPresent")
        assert set(ours["resources"]["requests"]) == {"cpu", "memory"}


def test_the_executor_follows_its_setting_and_the_pods_user():
    chosen = {
        "image": "mine",
        "imagePullPolicy": "Always",
        "resources": {"limits": {}},
        "env": [{"name": "A"}],
    }
    settings = Settings(executor=chosen)
    pod = pod_for(PLAIN, {"securityContext": {"runAsUser": 7}}, capture_result=True, settings=settings)
    assert chosen.items() <= container(pod, INIT).items()
    assert "runAsUser" not in container(pod, INIT)["securityContext"]


def test_the_longest_argument_that_linux_takes_is_let_through():
    assert container(pod_for({"container": ECHO | {"args": ["x" * 131_071]}}))["args"]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ({"container": ECHO | mounting("data")}, "volume 'data' not found in workflow spec"),
        ({"container": ECHO | {"command": ["é" * 65_536]}}, r"the command .* 131,072 bytes.* allows 131,071"),
        ({"container": ECHO | {"env": [{"name": "V", "value": "x" * 131_070}]}}, "variable V .* 131,071"),
        ({"container": ECHO | {"args": ["a\0"]}}, "holds a NUL byte"),
        ({"container": ECHO | {"args": ["x" * 100_000] * 16}}, "stores at most 1,572,864"),
        ({"script": ECHO | {"source": "x" * 262_144}}, "script is 262,144 bytes, and at most 262,003 fit"),
        (PLAIN | {"metadata": {"annotations": {"a": "x" * 262_144}}}, "annotations take"),
        (PLAIN | {"activeDeadlineSeconds": "soon"}, 'activeDeadlineSeconds is "soon"'),
        (PLAIN | {"podSpecPatch": "{"}, "podSpecPatch of the template cannot be applied: line"),
        (PLAIN | {"podSpecPatch": "[1]"}, "must be a mapping"),
        (PLAIN | {"podSpecPatch": "containers: 1"}, r"Expected `array`.*\$.containers"),
        (PLAIN | {"podSpecPatch": "containers: [{name: main, command: ls}]"}, r"containers\[0\].command"),
        (PLAIN | {"podSpecPatch": "containers: null"}, "removes the container that runs the step"),
        (
            PLAIN | {"podSpecPatch": "containers: [{name: x}, {name: main, $patch: delete}]"},
            "container 'main'",
        ),
        (PLAIN | {"podSpecPatch": "restartPolicy: OnFailure"}, "may not change restartPolicy"),
        (PLAIN | {"podSpecPatch": "containers: [{name: main, restartPolicy: Always}]"}, "restartPolicy"),
        (PLAIN | {"initContainers": [{"name": INIT}], "outputs": outputs(v="/v")}, "is the executor's"),
    ],
)
def test_a_step_that_cannot_be_a_pod_says_why(template, message):
    with pytest.raises(PodSpecError, match=message):
        pod_for(template)
