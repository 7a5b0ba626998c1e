"""Which pods get what, once a template has artifacts or more than one container."""

import json

import pytest

from tally_controller.engine.podspec import HELPER, INIT, PodSpecError, removal_pod, uses_executor
from tally_schema.manifest import WorkflowSpec
from tally_schema.settings import Settings
from tests.support.pod_plans import container, outputs, pod_for

TRUE = {"image": "busybox", "command": ["true"]}
S3 = {"s3": {"bucket": "b", "key": "k", "accessKeySecret": {"name": "login", "key": "id"}}}
SIDECAR = TRUE | {"name": "side", "mirrorVolumeMounts": True}


def step(*, given=(), made=(), **fields):
    return {
        "container": TRUE,
        "inputs": {"artifacts": list(given)},
        "outputs": {"artifacts": list(made)},
    } | fields


def artifact(path="/a", location=S3):
    return {"name": "a", "path": path, **location}


def members(**dependencies):
    return {
        "containers": [TRUE | {"name": name, "dependencies": each} for name, each in dependencies.items()]
    }


def everyone(pod):
    return pod["spec"].get("initContainers", []) + pod["spec"]["containers"]


@pytest.mark.parametrize(
    ("template", "changes", "with_python"),
    [
        (step(outputs=outputs(value="/v"), sidecars=[SIDECAR]), {}, []),
        ({"containerSet": members(a=[], b=["a"])}, {}, []),
        (step(given=[artifact()], sidecars=[SIDECAR]), {}, [INIT]),
        (step(made=[artifact()], sidecars=[SIDECAR]), {}, [HELPER]),
        (step(), {"logs": S3}, [HELPER]),
    ],
)
def test_only_a_container_of_ours_that_moves_artifacts_has_python_and_secrets(template, changes, with_python):
    containers = everyone(pod_for(template, **changes))
    assert [each["name"] for each in containers if "python3" in each["command"]] == with_python
    assert [each["name"] for each in containers if "tally-secrets" in json.dumps(each)] == with_python


def test_a_daemon_or_a_step_with_an_init_container_stays_plain():
    pod = pod_for(step(daemon=True, initContainers=[TRUE | {"name": "first"}]))
    assert [each["command"] for each in everyone(pod)] == [["true"], ["true"]]


def test_the_loader_runs_as_the_steps_user_but_never_as_root():
    def loader(user):
        main = TRUE | {"securityContext": {"runAsUser": user}}
        return container(pod_for(step(given=[artifact()], container=main)), INIT)["securityContext"][
            "runAsUser"
        ]

    assert (loader(1234), loader(0)) == (1234, 65532)


def test_a_set_without_main_reports_only_if_its_logs_are_archived():
    template = {"containerSet": members(a=[], b=["a"])}
    assert (uses_executor(pod_for(template)), uses_executor(pod_for(template, logs=S3))) == (False, True)


def test_raw_data_longer_than_an_argument_travels_in_pieces():
    command = container(pod_for(step(given=[artifact(location={"raw": {"data": "é$" * 100_000}})])), INIT)[
        "command"
    ]
    orders = "".join(command[command.index("load") + 1 :]).replace("$$", "$")
    assert json.loads(orders)[0]["raw"]["data"] == "é$" * 100_000


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (
            step(given=[artifact(location={"hdfs": {"path": "/"}})]),
            "inputs.artifacts.a.hdfs is not supported",
        ),
        (step(made=[artifact(location={"git": {"repo": "r"}})]), "outputs.artifacts.a needs a location"),
        ({"containerSet": members(a=["b"], b=["a"])}, "form a cycle"),
        ({"containerSet": members(a=["b"])}, "dependency 'b' is not one of"),
        ({"containerSet": members(a=[]), "outputs": outputs(v="/v")}, "container 'main', and it has none"),
        ({"containerSet": members(a=[]) | {"retryStrategy": {"retries": "1; id"}}}, "not a whole number"),
        ({"containerSet": members(a=[]) | {"retryStrategy": {"retries": 2, "duration": "x"}}}, "duration"),
        (step(sidecars=[TRUE | {"name": "main"}]), "'main' is in containers twice"),
    ],
)
def test_what_cannot_work_is_refused_by_name(template, message):
    with pytest.raises(PodSpecError, match=message):
        pod_for(template)


def test_a_removal_pod_outlives_its_workflow_and_takes_its_account_and_patch():
    pod = removal_pod(
        name="gc",
        namespace="default",
        labels={},
        annotations={},
        locations=[S3],
        patch="priorityClassName: low",
        spec=WorkflowSpec(service_account_name="runner"),
        settings=Settings(),
    )
    assert ("ownerReferences" in pod["metadata"], len(pod["metadata"]["finalizers"])) == (False, 1)
    assert (pod["spec"]["serviceAccountName"], pod["spec"]["priorityClassName"]) == ("runner", "low")


def mounted(pod, name):
    return [each["name"] for each in container(pod, name)["volumeMounts"]]


def test_the_helper_of_a_step_with_outputs_marks_that_it_is_starting():
    mounts = container(pod_for(step(made=[artifact()])), HELPER)["volumeMounts"]
    assert f"{HELPER}.starting" in [each.get("subPath") for each in mounts]


def test_a_sidecar_does_not_mirror_the_secrets_of_an_http_step():
    header = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": "token"}}}
    pod = pod_for({"http": {"url": "https://hooks.example", "headers": [header]}, "sidecars": [SIDECAR]})
    assert set(mounted(pod, "main")) - set(mounted(pod, "side")) == {"tally-agent-secrets"}


@pytest.mark.parametrize(
    ("own", "account"), [({}, "shared"), ({"executor": {"serviceAccountName": "own"}}, "own")]
)
def test_only_a_resource_steps_own_container_acts_as_the_executors_account(own, account):
    spec = {"serviceAccountName": "runner", "executor": {"serviceAccountName": "shared"}}
    pod = pod_for({"resource": {"action": "get", "flags": ["pod", "x"]}, "sidecars": [SIDECAR], **own}, spec)
    assert (pod["spec"]["serviceAccountName"], pod["spec"]["automountServiceAccountToken"]) == (
        account,
        False,
    )
    assert [each["name"] for each in everyone(pod) if "tally-agent-token" in json.dumps(each)] == ["main"]
    assert pod_for(step(**own), spec)["spec"]["serviceAccountName"] == "runner"
