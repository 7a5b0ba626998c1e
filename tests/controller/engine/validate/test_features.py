"""Nothing in a manifest is ignored silently: each field is run, or refused by a feature's name."""

import json
from pathlib import Path

import pytest

from tally_controller.engine.validate import validate
from tally_controller.engine.validate.features import UNSUPPORTED
from tally_schema.manifest import decode_spec
from tally_schema.manifest.argo_fields import ARGO_PARTS
from tally_schema.manifest.shapes import parts
from tests.support.outside import SHARED, needs_shared

PREFIX = "io.argoproj.workflow.v1alpha1."

POD = (
    "affinity automountServiceAccountToken executor hostAliases nodeSelector podResources podSpecPatch"
    " resourceClaims schedulerName securityContext serviceAccountName tolerations volumes"
)
CALL = (
    "arguments continueOn hooks inline name onExit template templateRef when withItems withParam withSequence"
)

# A field goes here when the engine runs it. A field that is new in Argo fails the test until someone decides.
RUN = {
    "WorkflowSpec": f"{POD} activeDeadlineSeconds arguments dnsConfig dnsPolicy entrypoint hooks hostNetwork"
    " imagePullSecrets metrics onExit parallelism podGC podMetadata podPriorityClassName retryStrategy"
    " shutdown suspend templateDefaults templates ttlStrategy workflowMetadata workflowTemplateRef"
    " archiveLogs artifactGC artifactRepositoryRef podDisruptionBudget priority synchronization volumeClaimGC"
    " volumeClaimTemplates",
    "Template": f"{POD} activeDeadlineSeconds annotations container dag failFast initContainers inputs"
    " metadata metrics name outputs parallelism pendingTimeout priorityClassName retryStrategy script steps"
    " suspend timeout archiveLocation containerSet daemon data http memoize resource sidecars"
    " synchronization",
    "WorkflowStep": CALL,
    "DAGTask": f"{CALL} dependencies depends",
    "DAGTemplate": "failFast target tasks",
    "SuspendTemplate": "duration",
    "Arguments": "artifacts parameters",
    "Inputs": "artifacts parameters",
    "Outputs": "artifacts exitCode parameters result",
    "Parameter": "default description enum globalName name value valueFrom",
    "ValueFrom": "configMapKeyRef default event expression jqFilter jsonPath parameter path supplied",
    "TemplateRef": "clusterScope name template",
    "WorkflowTemplateRef": "clusterScope name",
    "LifecycleHook": "arguments expression template templateRef",
    "Sequence": "count end format start",
    "ContinueOn": "error failed",
    "RetryStrategy": "affinity backoff expression limit retryPolicy",
    "RetryAffinity": "nodeAntiAffinity",
    "Backoff": "cap duration factor maxDuration",
    "PodGC": "deleteDelayDuration labelSelector strategy",
    "TTLStrategy": "secondsAfterCompletion secondsAfterFailure secondsAfterSuccess",
    "Metadata": "annotations labels",
    "WorkflowMetadata": "annotations labels labelsFrom",
    "LabelValueFrom": "expression",
    "ExecutorConfig": "serviceAccountName",
    "Metrics": "prometheus",
    "Prometheus": "counter gauge help histogram labels name when",
    "MetricLabel": "key value",
    "Counter": "value",
    "Gauge": "operation realtime value",
    "Histogram": "buckets value",
    "Synchronization": "mutexes semaphores",
    "Mutex": "database name namespace",
    "SemaphoreRef": "configMapKeyRef database namespace",
    "SyncDatabaseRef": "key",
}
CARRIED_TO_THE_POD = ("ScriptTemplate", "UserContainer", "ContainerNode")
HOLDING_STORES = ("ArtifactLocation", "ArtifactPaths")


@needs_shared
def test_every_field_of_argos_schema_is_decoded_and_either_run_or_refused():
    definitions = json.loads((SHARED / "argo/schema.json").read_text())["definitions"]
    pending, seen = [PREFIX + "WorkflowSpec"], set()
    while pending:
        key = pending.pop()
        if key in seen:
            continue
        seen.add(key)
        name, definition = key.rpartition(".")[2], definitions[key]
        name = "HTTPTemplateHeader" if key == f"{PREFIX}HTTPHeader" else name
        fields = definition.get("properties", {})
        refused = UNSUPPORTED.get("Artifact" if name in HOLDING_STORES else name, {}).keys()
        assert fields.keys() <= parts().get(name, {}).keys(), f"{name} is not fully decoded"
        if name in ARGO_PARTS:
            assert fields.keys() == ARGO_PARTS[name].keys(), name
        elif key.startswith(PREFIX) and name not in CARRIED_TO_THE_POD:
            assert fields.keys() - refused == set(RUN.get(name, "").split()), name
        for schema in [definition, *(fields[field] for field in fields.keys() - refused)]:
            inner = schema.get("items") or schema.get("additionalProperties") or schema
            pending += [inner["$ref"].rpartition("/")[2]] if "$ref" in inner else []
    assert {PREFIX + name for name in RUN} <= seen


def features(raw):
    raw = {"entrypoint": "main", **raw}
    raw["templates"] = [{"name": "main", **each} for each in raw.get("templates", [{"suspend": {}}])]
    return [
        (each.path[1:], each.feature) for each in validate(decode_spec(raw), lambda *_: None) if each.feature
    ]


def nest(path, value):
    for step in reversed(path):
        value = [value] if step == 0 else {step: value}
    return value


TEMPLATE, TASK = ("templates", 0), ("templates", 0, "dag", "tasks", 0)
HOMES = {
    "WorkflowSpec": [()],
    "Template": [TEMPLATE, ("templateDefaults",), (*TASK, "inline")],
    "Artifact": [
        ("arguments", "artifacts", 0),
        (*TASK, "arguments", "artifacts", 0),
        ("hooks", "exit", "arguments", "artifacts", 0),
        (*TEMPLATE, "inputs", "artifacts", 0),
        (*TEMPLATE, "outputs", "artifacts", 0),
        (*TEMPLATE, "archiveLocation"),
        (*TEMPLATE, "data", "source", "artifactPaths"),
        ("templateDefaults", "inputs", "artifacts", 0),
    ],
}


@pytest.mark.parametrize("part", HOMES)
def test_each_unsupported_field_is_refused_wherever_it_stands(part):
    for field, feature in UNSUPPORTED[part].items():
        for home in HOMES[part]:
            path = (*home, field)
            sample = [{"name": "a"}] if parts()[part][field].startswith("[") else {}
            assert (path, feature.name) in features(nest(path, sample))


def test_an_option_that_the_executor_lacks_is_refused_by_its_name():
    path = (*TEMPLATE, "archiveLocation", "s3", "roleARN")
    assert features(nest(path, "arn:aws:iam::1:role/a")) == [(path, "s3.roleARN")]


def test_windows_is_refused_only_when_no_other_node_would_do():
    def requiring(*systems):
        rule = {"key": "kubernetes.io/os", "operator": "In", "values": list(systems)}
        path = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
        return nest((*path, "nodeSelectorTerms", 0, "matchExpressions", 0), rule)

    selector = ("nodeSelector", "kubernetes.io/os")
    assert features(nest(selector, "windows")) == [(selector, "Windows nodes")]
    assert features(requiring("windows")) == [(("affinity", "nodeAffinity"), "Windows nodes")]
    assert features(requiring("windows", "linux")) == []


def test_the_manual_lists_exactly_the_unsupported_features():
    manual = (Path(__file__).parents[4] / "docs/lint.md").read_text()
    listed = manual.partition("Tallyflow does not run: ")[2].partition(".")[0].replace("\n", " ").split(", ")
    assert set(listed) == {feature.name for row in UNSUPPORTED.values() for feature in row.values()}
