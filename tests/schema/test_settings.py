import pytest
import yaml

from tally_schema.errors import BadInput
from tally_schema.settings import (
    PUBLIC_REGISTRIES,
    Entrypoint,
    RateLimit,
    Restrictions,
    Settings,
    load_settings,
)

FILE = {
    "instanceID": "team-a",
    "workflowDefaults": {"spec": {"serviceAccountName": "runner"}},
    "mainContainer": {"imagePullPolicy": "Never"},
    "executor": {"image": "mine:1"},
    "images": {"app:1": {"entrypoint": ["/app"], "cmd": ["serve"]}},
    "imageRegistries": ["public", "http://registry.internal:5000"],
    "readPullSecrets": True,
    "artifactRepository": {"archiveLogs": True, "s3": {"endpoint": "store:9000", "bucket": "runs"}},
    "parallelism": 20,
    "namespaceParallelism": 5,
    "resourceRateLimit": {"limit": 2.5, "burst": 10},
    "workflowRestrictions": {"templateReferencing": "Strict"},
    "sharedLockNamespaces": ["shared"],
    "ledgerSpecBytes": 65536,
}


@pytest.mark.parametrize(
    "raw", [FILE, {key: yaml.dump(value) for key, value in FILE.items()}, {"config": yaml.dump(FILE)}]
)
def test_a_file_and_both_forms_of_config_map_mean_the_same(raw):
    assert load_settings(raw) == Settings(
        instance_id="team-a",
        workflow_defaults=FILE["workflowDefaults"],
        main_container=FILE["mainContainer"],
        executor=FILE["executor"],
        images={"app:1": Entrypoint(("/app",), ("serve",))},
        image_registries=(*PUBLIC_REGISTRIES, "http://registry.internal:5000"),
        read_pull_secrets=True,
        artifact_repository=FILE["artifactRepository"],
        parallelism=20,
        namespace_parallelism=5,
        resource_rate_limit=RateLimit(2.5, 10),
        workflow_restrictions=Restrictions("Strict"),
        shared_lock_namespaces=("shared",),
        ledger_spec_bytes=65536,
    )


@pytest.mark.parametrize("raw", [{}, {"config": ""}, {"images": "", "executor": "# none yet"}])
def test_what_is_empty_keeps_its_default(raw):
    assert load_settings(raw) == Settings()


def test_an_instance_id_of_digits_stays_as_written():
    assert load_settings({"instanceID": "007"}).instance_id == "007"


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ({"instanceId": "a"}, 'unknown key "instanceId"; did you mean "instanceID"'),
        ({"sso": "{}"}, "sso is a setting of Argo's that Tallyflow does not support"),
        ({"config": "{}", "images": "{}"}, "must be the only key"),
        ({"config": "[]"}, "config must be a mapping"),
        ({"images": "a: ["}, "images: line"),
        ({"images": "a: {command: [x]}"}, 'images: "command" is not supported'),
        ({"images": "a: {cmd: x}"}, "images: Expected `array`"),
        ({"executor": "args: [--loglevel]"}, 'executor: "args" is not supported'),
        ({"mainContainer": "imagePulPolicy: Never"}, "mainContainer.imagePulPolicy: unknown field"),
        ({"workflowDefaults": "spec: {parallelism: many}"}, "workflowDefaults.spec.parallelism"),
        ({"imageRegistries": "['*']"}, r'imageRegistries: "\*" is not of the form'),
        ({"imageRegistries": "[host/path]"}, "is not of the form"),
        ({"readPullSecrets": "perhaps"}, "readPullSecrets: Expected `bool`"),
        ({"instanceID": "two words"}, "cannot be a label's value"),
        ({"artifactRepository": "s3: {endpoint: e}"}, "artifactRepository.s3.bucket: is required"),
        ({"artifactRepository": "gcs: {bucket: b, key: k}"}, "artifactRepository.gcs.key: unknown field"),
        ({"artifactRepository": "oss: {bucket: b}"}, "artifactRepository.oss: is not supported"),
        ({"artifactRepository": "{gcs: {bucket: b}, azure: {}}"}, "azure: cannot be used together with gcs"),
        ({"parallelism": "-1"}, "parallelism: Expected `int` >= 0"),
        ({"ledgerSpecBytes": "64Ki"}, "ledgerSpecBytes: Expected `int`"),
        ({"resourceRateLimit": "limit: 0"}, r"resourceRateLimit: Expected `float` > 0"),
        ({"resourceRateLimit": "{limit: 1, brust: 2}"}, "unknown field `brust`"),
        ({"workflowRestrictions": "templateReferencing: strict"}, "workflowRestrictions: Invalid enum value"),
        ({"sharedLockNamespaces": "['*']"}, "cannot be a namespace's name"),
    ],
)
def test_a_bad_setting_is_named(raw, message):
    with pytest.raises(BadInput, match=message):
        load_settings(raw)
