"""Artifacts, further containers, memos, locks, claims and budgets."""

import pytest

from tally_controller.engine.validate import examine, validate
from tally_schema.manifest import decode_spec
from tally_schema.problems import Invalid
from tally_schema.reading import read_value
from tests.controller.engine.validate.test_validate import (
    BOX,
    MAIN,
    assert_only,
    dag,
    echo,
    offline,
    show,
    steps,
)

CALLEES = read_value(f"""
- {{name: make, {BOX}, outputs: {{artifacts: [{{name: out, path: /out, globalName: g}}]}}}}
- {{name: use, {BOX},
   inputs: {{artifacts: [{{name: in, path: /in}}, {{name: extra, path: /x, optional: true}}]}}}}
- {{name: show, {BOX}, inputs: {{parameters: [{{name: v}}]}}}}
- {{name: serve, {BOX}, daemon: true}}
""")
MAKE = "{name: a, template: make}"
MADE = "{{steps.a.outputs.artifacts.out}}"
CLAIM = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"


def spec(main=BOX, top=""):
    templates = [{"name": "main", **read_value(f"{{{main}}}")}, *CALLEES]
    return decode_spec({"entrypoint": "main", "templates": templates, **read_value(f"{{{top}}}")})


def use(fields, more=""):
    return f"{{name: b, template: use, arguments: {{artifacts: [{{name: in, {fields}}}]}}, {more}}}"


def taking(fields, body=BOX):
    return f"{body}, inputs: {{artifacts: [{{name: i, optional: true, {fields}}}]}}"


def giving(fields, body=BOX):
    return f"{body}, outputs: {{artifacts: [{{name: o, {fields}}}]}}"


def members(*containers, more=""):
    return (
        f"containerSet: {{containers: [{', '.join(f'{{image: i, {each}}}' for each in containers)}], {more}}}"
    )


def locks(fields):
    return f"{BOX}, synchronization: {{{fields}}}"


IN, OUT = ".inputs.artifacts[0]", ".outputs.artifacts[0]"
PASSED = ".steps[1][0].arguments.artifacts[0]"
SET, SYNC = ".containerSet.containers", ".synchronization"
MOUNTING = "container: {image: a, volumeMounts: [{name: v, mountPath: /v}]}"


@pytest.mark.parametrize(
    ("main", "path", "words"),
    [
        (taking(""), f"{IN}.path", "required"),
        (taking("path: /a/b/../../c"), f"{IN}.path", 'leads out of "/a/b"'),
        (taking("path: /v", MOUNTING), f"{IN}.path", "a volume is mounted there"),
        (taking("path: /a", steps(MAKE)), f"{IN}.path", "a steps template has no files"),
        (taking("path: /a, from: x"), f"{IN}.from", "not for inputs"),
        (taking("path: /a, mode: 10000"), f"{IN}.mode", "octal"),
        (taking("path: /a, s3: {key: k}, raw: {data: d}"), f"{IN}.raw", "one location"),
        (taking("path: /a, git: {revision: main}"), f"{IN}.git.repo", "required"),
        (taking("path: /a, http: {}"), f"{IN}.http.url", "required"),
        (taking("path: /a, s3: {accessKeySecret: {name: s}}"), f"{IN}.s3.accessKeySecret.key", "required"),
        (taking("path: /a, git: {repo: 'git@host:a.git'}"), f"{IN}.git.repo", "over ssh"),
        (giving("path: /a, git: {repo: r}"), f"{OUT}.git", "for inputs"),
        (giving("path: /a, globalName: a.b"), f"{OUT}.globalName", "not valid"),
        (giving("path: /a, archive: {zip: {}, none: {}}"), f"{OUT}.archive.none", "keep one"),
        (
            giving("path: /a, archive: {tar: {compressionLevel: 11}}"),
            f"{OUT}.archive.tar.compressionLevel",
            "9",
        ),
        (giving("path: /a, artifactGC: {strategy: never}"), f"{OUT}.artifactGC.strategy", 'mean "Never"'),
        (giving("from: '{{steps.a.outputs.artifacts.ot}}'", steps(MAKE)), f"{OUT}.from", "artifacts.out"),
        (giving("fromExpression: 'a ?'", steps(MAKE)), f"{OUT}.fromExpression", ""),
        (
            f"{BOX}, outputs: {{artifacts: [{{name: o, path: /a}}, {{name: o, path: /b}}]}}",
            ".outputs.artifacts[1].name",
            "not unique",
        ),
        (steps("{name: b, template: use}"), ".steps[0][0].arguments", "inputs.artifacts.in of"),
        (steps(MAKE, use("")), PASSED, "needs from, fromExpression or a location"),
        (steps(MAKE, use("s3: {bucket: b}")), PASSED, "needs from, fromExpression or a location"),
        (steps(MAKE, use(f"from: '{MADE}', fromExpression: x")), f"{PASSED}.fromExpression", "keep one"),
        (steps(MAKE, use("from: out")), f"{PASSED}.from", "is not an artifact"),
        (steps(MAKE, use("from: steps.z.outputs.artifacts.out")), f"{PASSED}.from", 'no step "z"'),
        (steps(MAKE, use("from: '{{workflow.outputs.artifacts.h}}'")), f"{PASSED}.from", "globalName"),
        (
            dag(MAKE, use("from: '{{tasks.a.outputs.artifacts.out}}'")),
            ".dag.tasks[1].arguments.artifacts[0].from",
            "missing dependency",
        ),
        (steps(MAKE, show("b", "{{steps.a.ip}}")), ".steps[1][0].arguments.parameters[0].value", 'no "ip"'),
        (echo("{{inputs.artifacts.i.path}}"), ".container.args[0]", "no such input"),
        (f"{BOX}, sidecars: [{{name: main, image: i}}]", ".sidecars[0].name", "not unique"),
        (f"{BOX}, sidecars: [{{name: Db, image: i}}]", ".sidecars[0].name", "lower-case"),
        (f"{BOX}, sidecars: [{{name: db}}]", ".sidecars[0].image", "required"),
        (members(), SET, "at least one"),
        (members("name: a", "name: a"), f"{SET}[1].name", "not unique"),
        (members("name: one", "name: b, dependencies: [onee]"), f"{SET}[1].dependencies[0]", 'mean "one"'),
        (members("name: a, dependencies: [a]"), f"{SET}[0].dependencies", "cycle: a -> a"),
        (giving("path: /a", members("name: a")), SET, '"main"'),
        (
            members("name: a", more="retryStrategy: {retries: x}"),
            ".containerSet.retryStrategy.retries",
            "whole",
        ),
        (f"{BOX}, memoize: {{cache: {{configMap: {{name: c}}}}}}", ".memoize.key", "required"),
        (f"{BOX}, memoize: {{key: k}}", ".memoize.cache.configMap.name", "required"),
        (
            f"{BOX}, memoize: {{key: k, maxAge: '9', cache: {{configMap: {{name: c}}}}}}",
            ".memoize.maxAge",
            "unit",
        ),
        (locks("mutexes: [{}]"), f"{SYNC}.mutexes[0].name", "required"),
        (locks("mutexes: [{name: m, namespace: A}]"), f"{SYNC}.mutexes[0].namespace", "lower-case"),
        (locks("semaphores: [{}]"), f"{SYNC}.semaphores[0]", "exactly one"),
        (locks("semaphores: [{database: {}}]"), f"{SYNC}.semaphores[0].database.key", "required"),
        (
            locks("semaphores: [{configMapKeyRef: {name: c}}]"),
            f"{SYNC}.semaphores[0].configMapKeyRef.key",
            "required",
        ),
        (locks(f"mutexes: [{'{name: m}, ' * 17}]"), SYNC, "limit is 16"),
        ("resource: {action: make, manifest: 'kind: A'}", ".resource.action", "make"),
    ],
)
def test_a_fault_in_a_template_is_reported_once_at_its_field(main, path, words):
    assert_only(validate(spec(main), offline), MAIN + path, words)


@pytest.mark.parametrize(
    ("top", "path", "words"),
    [
        ("entrypoint: use", "arguments", "inputs.artifacts.in of"),
        ("arguments: {artifacts: [{name: a, from: x}]}", "arguments.artifacts[0].from", "give a location"),
        ("artifactGC: {strategy: OnPodSuccess}", "artifactGC.strategy", "not one of"),
        ("priority: 2147483648", "priority", "2147483647"),
        (f"volumeClaimTemplates: [{{{CLAIM}}}]", "volumeClaimTemplates[0].metadata.name", "required"),
        (
            "volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce]}}]",
            "volumeClaimTemplates[0].spec.resources.requests.storage",
            "required",
        ),
        ("volumeClaimGC: {strategy: Never}", "volumeClaimGC.strategy", "not one of"),
        (
            "podDisruptionBudget: {minAvailable: 1, maxUnavailable: 1}",
            "podDisruptionBudget.maxUnavailable",
            "keep one",
        ),
        ("podDisruptionBudget: {minAvailable: all}", "podDisruptionBudget.minAvailable", "percentage"),
    ],
)
def test_a_fault_in_the_spec_is_reported_once_at_its_field(top, path, words):
    assert_only(validate(spec(top=top), offline), f"spec.{path}", words)


@pytest.mark.parametrize(
    ("main", "top"),
    [
        (steps(MAKE, use(f"from: '{MADE}', subPath: a/b")), ""),
        (steps(MAKE, use("from: '{{workflow.outputs.artifacts.g}}'")), ""),
        (steps(MAKE, use("fromExpression: 'true ? steps.a.outputs.artifacts.out : nil'")), ""),
        (steps(use("s3: {key: k}")), ""),
        (taking("", steps(use("from: '{{inputs.artifacts.i}}'"))), ""),
        (steps("{name: a, template: serve}", show("b", "{{steps.a.ip}}")), ""),
        (
            giving(
                "path: /o",
                taking(
                    "path: /i, mode: 0755", echo("{{inputs.artifacts.i.path}} {{outputs.artifacts.o.path}}")
                ),
            ),
            "",
        ),
        (MOUNTING, f"volumeClaimTemplates: [{{metadata: {{name: v}}, {CLAIM}}}]"),
        (members("name: a", "name: main, dependencies: [a]"), "podDisruptionBudget: {minAvailable: 100%}"),
        (BOX, "entrypoint: use, arguments: {artifacts: [{name: in, raw: {data: d}}]}"),
    ],
)
def test_what_argo_runs_passes_without_a_word(main, top):
    findings = examine(spec(main, top), offline)
    assert (findings.problems, findings.warnings) == ([], [])


@pytest.mark.parametrize(
    ("main", "path", "words"),
    [
        (taking("path: /a, mode: 644"), f"{IN}.mode", "0o1204"),
        (giving("", steps(MAKE)), OUT, "gives nothing"),
        (steps(MAKE, use("from: '{{steps.a.outputs.result}}'")), f"{PASSED}.from", "is not an artifact"),
        (echo("{{outputs.artifacts.o.path}}"), ".container.args[0]", "no such output file"),
        (echo("{{cronworkflow.name}}"), ".container.args[0]", "when and stopStrategy"),
        (f"{steps(MAKE)}, daemon: true", ".daemon", "no effect"),
    ],
)
def test_what_argo_runs_oddly_is_only_a_warning(main, path, words):
    findings = examine(spec(main), offline)
    assert findings.problems == []
    assert_only(findings.warnings, MAIN + path, words)


def test_a_misspelt_field_deep_in_an_artifact_is_named():
    with pytest.raises(
        Invalid, match=r'artifacts\[0\]\.s3\.buckt: unknown field "buckt"; did you mean "bucket"'
    ):
        spec(taking("path: /a, s3: {buckt: b}"))
