import msgspec
import pytest
import yaml

from tally_controller.engine.validate.agents import check_agent
from tally_controller.engine.validate.findings import Findings, Site
from tally_schema.manifest import Template

OUTPUT = "outputs: {parameters: [{name: p, valueFrom: {jsonPath: '%s'}}]}"


def findings(template):
    found = Findings()
    check_agent(msgspec.convert(yaml.safe_load(f"{{{template}}}"), Template), Site(found, ()))
    return [str(each) for each in (*found.problems, *found.warnings)]


@pytest.mark.parametrize(
    "template",
    [
        "resource: {action: '{{a}}', manifest: '{{b}}', successCondition: '{{c}}'}",
        "resource: {action: delete, flags: [cm, -l, a=b, '--wait={{w}}', '--{{f}}', -nteam]}",
        "resource: {action: patch, mergeStrategy: json, flags: [pod, p], manifest: '[{op: test}]'}",
        "resource: {action: get, manifest: 'kind: A', failureCondition: 'a.b > 3, c in (D, E), !f'}",
        "http: {url: '{{u}}', successCondition: 'response.statusCode in 200..299'}",
        "data: {source: {artifactPaths: {s3: {key: k}}}, transformation: [{expression: 'data[:2]'}]}",
    ],
)
def test_a_sound_template_passes(template):
    assert findings(template) == []


@pytest.mark.parametrize(
    ("template", "finding"),
    [
        ("resource: {action: scale}", "resource.action: must be one of get,"),
        ("resource: {action: create}", "resource.manifest: create needs manifest or manifestFrom"),
        ("resource: {action: get}", "resource.manifest: get needs a manifest, or flags"),
        ("resource: {action: create, manifest: 'a: ['}", "resource.manifest: "),
        ("resource: {action: apply, manifestFrom: {artifact: {name: m}}}", 'no input artifact "m"'),
        ("resource: {action: patch, manifest: 'a: b', mergeStrategy: x}", "resource.mergeStrategy: must"),
        ("resource: {action: get, flags: [pod, --watch]}", 'resource.flags[1]: the flag "--watch" is not'),
        ("resource: {action: get, flags: [pod, --all]}", '"--all" is not supported for get'),
        ("resource: {action: get, flags: [pod, -l]}", "--selector needs a value"),
        ("resource: {action: delete, flags: [pod, p, --dry-run]}", "--dry-run takes server or none"),
        ("resource: {action: delete, flags: [pod, p, --timeout=5]}", "--timeout takes a duration"),
        ("resource: {action: delete, flags: [pod, p], successCondition: a}", "cannot have conditions"),
        ("resource: {action: get, flags: [pod, p], successCondition: a >= 1}", "successCondition: expected"),
        (f"resource: {{action: delete, flags: [pod, p]}}, {OUTPUT % '{.a}'}", "cannot have outputs"),
        (f"resource: {{action: get, flags: [pod, p]}}, {OUTPUT % '{.a'}", "jsonPath: invalid JSONPath"),
        (f"resource: {{action: get, flags: [pod, p]}}, {OUTPUT % '.a'}", 'write "{.a}"'),
        ("http: {url: a.test}", "http.url: must start with"),
        ("http: {url: '{{u}}', successCondition: 'a +'}", "http.successCondition: invalid expression"),
        ("http: {url: '{{u}}', headers: [{name: a, valueFrom: {secretKeyRef: {name: s}}}]}", "Ref.key: is"),
        ("data: {source: {}}", "data.source.artifactPaths: is required"),
        ("data: {source: {artifactPaths: {git: {}}}}", "artifactPaths.git: cannot be listed"),
        ("data: {source: {artifactPaths: {s3: {roleARN: r}}}}", "s3.roleARN: is not supported"),
    ],
)
def test_a_fault_is_reported_at_its_field(template, finding):
    (found,) = findings(template)
    assert finding in found
