import pytest

from tally_controller.engine.validate import examine, validate, validate_reference
from tally_schema.manifest import decode_spec
from tally_schema.problems import Invalid, Problem, format_path
from tally_schema.reading import read_value

BOX = "container: {image: busybox}"
CALLEES = read_value(f"""
- {{name: work, {BOX}, outputs: {{parameters: [{{name: out, valueFrom: {{path: /out}}, globalName: g}}]}}}}
- {{name: show, {BOX}, inputs: {{parameters: [{{name: v}}]}}}}
- {{name: pause, suspend: {{}}}}
""")
MAIN = "spec.templates[0]"


def spec(main=BOX, top=""):
    """A spec whose entrypoint has the fields `main`, with three small templates for it to call."""
    templates = [{"name": "main", **read_value(f"{{{main}}}")}, *CALLEES]
    return decode_spec({"entrypoint": "main", "templates": templates, **read_value(f"{{{top}}}")})


def offline(name, cluster_scope):
    return None


def show(name, value, more=""):
    arguments = f"{{parameters: [{{name: v, value: '{value}'}}]}}"
    return f"{{name: {name}, template: show, arguments: {arguments}, {more}}}"


def work(name, more=""):
    return f"{{name: {name}, template: work, {more}}}"


def dag(*tasks, more=""):
    return f"dag: {{tasks: [{', '.join(tasks)}], {more}}}"


def steps(*groups):
    return f"steps: [{', '.join(f'[{group}]' for group in groups)}]"


def echo(text):
    return f"container: {{image: busybox, args: ['{text}']}}"


def outputs(fields):
    return f"outputs: {{parameters: [{{name: o, {fields}}}]}}"


def assert_only(problems, path, words):
    assert [format_path(each.path) for each in problems] == [path], list(map(str, problems))
    assert words in problems[0].message


VALUE = "arguments.parameters[0].value"
TEMPLATE_FAULTS = [
    ("", "", "needs one of container"),
    (f"{BOX}, suspend: {{}}", ".suspend", "one type"),
    ("script: {source: x}", ".script.image", "required"),
    (f"{BOX}, parallelism: 2", ".parallelism", "a container template cannot"),
    (f"{steps(work('a'))}, timeout: 1m", ".timeout", "a steps template cannot"),
    (f"{steps(work('a'))}, parallelism: 0", ".parallelism", "at least 1"),
    (f"{BOX}, timeout: '30'", ".timeout", "needs a unit"),
    (f"{BOX}, timeout: 1d", ".timeout", "as a duration"),
    (f"{BOX}, activeDeadlineSeconds: -1", ".activeDeadlineSeconds", "negative"),
    ("suspend: {duration: soon}", ".suspend.duration", "as a duration"),
    (f"{BOX}, retryStrategy: {{retryPolicy: always}}", ".retryStrategy.retryPolicy", 'mean "Always"'),
    (f"{BOX}, retryStrategy: {{limit: many}}", ".retryStrategy.limit", "whole number"),
    (f"{BOX}, retryStrategy: {{backoff: {{cap: 1 m}}}}", ".retryStrategy.backoff.cap", "as a duration"),
    (f"{BOX}, retryStrategy: {{expression: 'nope(1)'}}", ".retryStrategy.expression", "nope"),
    (f"{BOX}, initContainers: [{{image: a}}]", ".initContainers[0].name", "required"),
    (f"{BOX}, podResources: {{limits: {{gpu: 1}}}}", ".podResources.limits.gpu", "only be cpu"),
    (f"{BOX}, podSpecPatch: '[a'", ".podSpecPatch", "not valid YAML"),
    (f"{BOX}, podSpecPatch: '[a]'", ".podSpecPatch", "expected a mapping"),
    (
        f"{BOX}, metrics: {{prometheus: [{{name: a-b, help: h}}]}}",
        ".metrics.prometheus[0].name",
        "not valid",
    ),
    (
        "container: {image: a, volumeMounts: [{mountPath: /a}, {mountPath: /a}]}",
        ".container.volumeMounts[1].mountPath",
        "twice",
    ),
    (
        f"{BOX}, inputs: {{parameters: [{{name: a b, value: x}}]}}",
        ".inputs.parameters[0].name",
        "not valid",
    ),
    (f"{BOX}, {outputs('')}", ".outputs.parameters[0]", "exactly one"),
    (f"{BOX}, {outputs('valueFrom: {parameter: x}')}", ".outputs.parameters[0].valueFrom", "needs path"),
    (
        f"{dag(work('a'))}, {outputs('valueFrom: {path: x}')}",
        ".outputs.parameters[0].valueFrom",
        "or expression",
    ),
    (echo("{{inputs.parameters.x}}"), ".container.args[0]", "no such input"),
    (echo("{{ workflow.nmae }}"), ".container.args[0]", 'did you mean "workflow.name"'),
    (echo("{{workflow.parameters.x}}"), ".container.args[0]", "no such parameter"),
    (echo("{{workflow.outputs.parameters.h}}"), ".container.args[0]", "globalName"),
    (echo("{{steps.a.outputs.result}}"), ".container.args[0]", "has no steps"),
    (echo("{{=1 +}}"), ".container.args[0]", "column"),
    (echo("{{=sprig.nope(1)}}"), ".container.args[0]", "nope"),
    (steps("{name: a, template: wrok}"), ".steps[0][0].template", 'did you mean "work"'),
    (steps(), ".steps", "at least one"),
    (
        f"{BOX}, inputs: {{parameters: [{{name: a, default: '{{{{workflow.parameters.x}}}}'}}]}}",
        ".inputs.parameters[0].default",
        "no such parameter",
    ),
    (steps("{name: a}"), ".steps[0][0]", "needs a template"),
    (steps("{template: work}"), ".steps[0][0].name", "required"),
    (steps(work("a"), work("a")), ".steps[1][0].name", "not unique"),
    (steps(work("a_b")), ".steps[0][0].name", "not valid"),
    (steps(work("a", "templateRef: {name: t, template: t}")), ".steps[0][0].templateRef", "keep one"),
    (steps("{name: a, templateRef: {name: t}}"), ".steps[0][0].templateRef.template", "required"),
    (steps("{name: a, template: show}"), ".steps[0][0].arguments", "inputs.parameters.v of"),
    (steps("{name: a, inline: {container: {}}}"), ".steps[0][0].inline.container.image", "required"),
    (steps(work("a", "when: '1 =='")), ".steps[0][0].when", "'when'"),
    (steps(work("a", "withItems: [1], withParam: '[1]'")), ".steps[0][0].withParam", "keep one"),
    (steps(work("a", "withParam: 'a,b'")), ".steps[0][0].withParam", "JSON list"),
    (steps(work("a", "withSequence: {count: 1, end: 2}")), ".steps[0][0].withSequence", "keep one"),
    (steps(work("a", "withSequence: {start: 1}")), ".steps[0][0].withSequence", "count or end"),
    (steps(work("a", "onExit: gone")), ".steps[0][0].onExit", "not defined"),
    (steps(work("a", "hooks: {h: {template: work}}")), ".steps[0][0].hooks.h.expression", "required"),
    (
        steps(work("a", "hooks: {exit: {template: show}}")),
        ".steps[0][0].hooks.exit.arguments",
        "not supplied",
    ),
    (steps(show("a", "{{item.b}}", "withItems: [{a: 1}]")), f".steps[0][0].{VALUE}", "no item has"),
    (steps(show("a", "{{item.b}}")), f".steps[0][0].{VALUE}", "that loops"),
    (steps(show("a", "{{pod.name}}")), f".steps[0][0].{VALUE}", "runs a pod"),
    (steps(f"{work('a')}, {show('b', '{{steps.a.id}}')}"), f".steps[0][1].{VALUE}", "earlier group"),
    (steps(work("a"), show("b", "{{steps.a.outputs.parameters.oot}}")), f".steps[1][0].{VALUE}", "has no"),
    (steps(work("a"), show("b", "{{steps.a.outputs.parameters}}")), f".steps[1][0].{VALUE}", "has no"),
    (
        steps("{name: a, template: pause}", show("b", "{{steps.a.exitCode}}")),
        f".steps[1][0].{VALUE}",
        "has no",
    ),
    (dag(), ".dag.tasks", "at least one"),
    (dag(work("a", "dependencies: [z]")), ".dag.tasks[0].dependencies[0]", "not a task"),
    (dag(work("a", "depends: a")), ".dag.tasks[0].depends", "cycle: a -> a"),
    (
        dag(work("a", "depends: b"), work("b", "depends: c"), work("c", "depends: a")),
        ".dag.tasks[0].depends",
        "cycle: a -> b -> c -> a",
    ),
    (dag(work("a"), work("b", "depends: a.Done")), ".dag.tasks[1].depends", "Done"),
    (dag(work("a"), work("b", "depends: a.AllFailed")), ".dag.tasks[1].depends", "does not loop"),
    (dag(work("a"), work("b", "depends: '{{workflow.name}}'")), ".dag.tasks[1].depends", "cannot hold a tag"),
    (
        dag(work("a", "dependencies: ['{{workflow.name}}']")),
        ".dag.tasks[0].dependencies[0]",
        "cannot hold a tag",
    ),
    (dag(work("'a-{{workflow.name}}'"), work("b", "depends: a-x")), ".dag.tasks[1].depends", "not a task"),
    (dag(work("a"), work("1b", "depends: a")), ".dag.tasks[1].name", "digit"),
    (dag(work("a"), work("b", "depends: a, dependencies: [a]")), ".dag.tasks[1].dependencies", "both"),
    (dag(work("a", "continueOn: {}"), work("b", "depends: a")), ".dag.tasks[0].continueOn", "a.Failed"),
    (dag(work("a"), more="target: a z"), ".dag.target", '"z" is not a task'),
    (
        dag(work("a"), show("b", "x{{tasks.a.outputs.result}}")),
        f".dag.tasks[1].{VALUE}",
        "missing dependency",
    ),
    (dag(show("b", "{{tasks.z.id}}")), f".dag.tasks[0].{VALUE}", 'no task "z"'),
]


@pytest.mark.parametrize(("main", "path", "words"), TEMPLATE_FAULTS)
def test_a_fault_in_a_template_is_reported_once_at_its_field(main, path, words):
    assert_only(validate(spec(main), offline), MAIN + path, words)


@pytest.mark.parametrize(
    ("top", "path", "words"),
    [
        ("entrypoint: ''", "entrypoint", "required"),
        ("entrypoint: mian", "entrypoint", 'did you mean "main"'),
        ("entrypoint: show", "arguments", "not supplied"),
        ("onExit: show", "onExit", "not supplied"),
        ("arguments: {parameters: [{name: p}]}", "arguments.parameters[0]", "needs a value"),
        ("arguments: {parameters: [{name: p, value: c, enum: [a]}]}", VALUE, "not in the enum"),
        (
            "arguments: {parameters: [{name: p, value: c, enum: []}]}",
            "arguments.parameters[0].enum",
            "at least",
        ),
        (
            "arguments: {parameters: [{name: p, valueFrom: {path: /a}}]}",
            "arguments.parameters[0].valueFrom.path",
            "only for outputs",
        ),
        ("podGC: {strategy: Never}", "podGC.strategy", "not one of"),
        (
            "podGC: {labelSelector: {matchExpressions: [{key: a, operator: In}]}}",
            "podGC.labelSelector.matchExpressions[0].values",
            "needs values",
        ),
        ("hooks: {h: {template: work, expression: '(1'}}", "hooks.h.expression", "column"),
        ("workflowMetadata: {labelsFrom: {a: {}}}", "workflowMetadata.labelsFrom.a.expression", "required"),
        ("templateDefaults: {timeout: soon}", "templateDefaults.timeout", "as a duration"),
        (f"templates: [{{name: main, {BOX}}}, {{name: main, {BOX}}}]", "templates[1].name", "not unique"),
    ],
)
def test_a_fault_in_the_spec_is_reported_once_at_its_field(top, path, words):
    assert_only(validate(spec(top=top), offline), f"spec.{path}", words)


def test_a_name_must_fit_in_a_label():
    assert validate(spec(), offline, name="a" * 63) == []
    assert_only(validate(spec(), offline, name="a" * 64), "metadata.name", "limit is 63")


PARAMETER = "arguments: {parameters: [{name: v, value: work}]}"


@pytest.mark.parametrize(
    ("main", "top"),
    [
        (echo("{{.Values.x}} {{ user.name }} {{pod.name}} {{workflow.labels.any}} {{ unclosed"), ""),
        (echo("{{workflow.outputs.parameters.g}} {{workflow.creationTimestamp.Y}} {{steps.name}}"), ""),
        (echo('{{=inputs.parameters.absent ?? "x"}}'), ""),
        (f"{BOX}, daemon: false, synchronization: {{}}", "archiveLogs: false"),
        (f"{BOX}, timeout: '{{{{workflow.parameters.v}}}}'", PARAMETER),
        (f"{BOX}, podSpecPatch: '{{containers: [{{name: main, $patch: replace}}]}}'", ""),
        (BOX, f"onExit: show, {PARAMETER}"),
        (echo("{{inputs.parameters.d}}"), "templateDefaults: {inputs: {parameters: [{name: d, value: x}]}}"),
        ("container: {}", "templateDefaults: {container: {image: busybox}}"),
        (steps(work("a")), "templateDefaults: {timeout: 1m, activeDeadlineSeconds: 5}"),
        (steps("{name: again, template: main}"), ""),
        (steps("{name: 'a-{{workflow.parameters.v}}', template: '{{workflow.parameters.v}}'}"), PARAMETER),
        (steps(show("a", "{{workflow.parameters.{{item}}}}", "withItems: [v]")), PARAMETER),
        (
            steps(show("a", "{{item.any}}", "withParam: '[]'"), show("b", "{{steps.a.outputs.parameters}}")),
            "",
        ),
        (steps(f"{{name: a, withItems: [{{k: 1}}], inline: {{{echo('{{item.k}} {{pod.name}}')}}}}}"), ""),
        (steps("{name: a, templateRef: {name: t, template: t}}", show("b", "{{steps.a.outputs.any}}")), ""),
        (steps(work("a", "hooks: {h: {template: work, expression: 'steps.a.status == \"Failed\"'}}")), ""),
        (dag(show("c", "{{tasks.a.status}}", "depends: b"), work("b", "depends: a.Failed"), work("a")), ""),
        (dag(work("1a")) + ", " + outputs("valueFrom: {parameter: '{{tasks.1a.outputs.result}}'}"), ""),
    ],
)
def test_what_argo_runs_passes_without_a_word(main, top):
    findings = examine(spec(main, top), offline)
    assert (findings.problems, findings.warnings) == ([], [])


@pytest.mark.parametrize(
    ("main", "top", "path", "words"),
    [
        (echo("{{item}}"), "", ".container.args[0]", "that loops"),
        (echo("{{input.parameters.a}}"), "", ".container.args[0]", 'did you mean "inputs.parameters.a"'),
        (echo("{{=inputs.parameters.a}}"), "", ".container.args[0]", "no such input"),
        (f"{BOX}, podSpecPatch: 'hostNetwrk: true'", "", ".podSpecPatch", 'did you mean "hostNetwork"'),
        ("container: {image: a, volumeMounts: [{name: v}]}", "", ".container.volumeMounts[0].name", "volume"),
        ("suspend: {duration: soon}", "entrypoint: work", ".suspend.duration", "as a duration"),
    ],
)
def test_what_argo_runs_oddly_is_only_a_warning(main, top, path, words):
    findings = examine(spec(main, top), offline)
    assert findings.problems == []
    assert_only(findings.warnings, MAIN + path, words)


def test_a_template_may_leave_its_entrypoint_and_arguments_to_its_user():
    template = spec(
        echo("{{workflow.parameters.later}}"), "entrypoint: '', arguments: {parameters: [{name: p}]}"
    )
    assert validate(template, offline, submitted=False) == []
    assert len(validate(template, offline)) == 3


def test_a_workflow_that_refers_to_a_template_has_no_templates_of_its_own():
    assert_only(validate_reference(spec(top="workflowTemplateRef: {name: t}")), "spec.templates", "together")


def calling(name, template, more=""):
    return steps(f"{{name: a, templateRef: {{name: {name}, template: {template}, {more}}}}}")


REFERENCE = f"{MAIN}.steps[0][0].templateRef"


def test_references_are_followed_and_a_fault_is_reported_at_the_first():
    shelf = {
        ("outer", False): spec(calling("inner", "main", "clusterScope: true")),
        ("inner", True): spec("plugin: {}"),
    }
    [problem] = validate(spec(calling("outer", "main")), lambda *key: shelf[key])
    assert str(problem).startswith(f'{REFERENCE}: in ClusterWorkflowTemplate "inner", {MAIN}.plugin: unsupp')
    assert problem.feature == "plugins"


def test_only_what_is_reached_in_a_referenced_template_is_checked():
    assert validate(spec(calling("t", "work")), lambda *_: spec("container: {}", "parallelism: 0")) == []


def test_a_referenced_template_must_exist_and_get_its_inputs():
    def missing(name, cluster_scope):
        raise Invalid([Problem((), "not found")])

    assert_only(validate(spec(calling("t", "x")), missing), f"{REFERENCE}.name", '"t": not found')
    assert_only(validate(spec(calling("t", "x")), lambda *_: spec()), f"{REFERENCE}.template", "not defined")
    assert_only(
        validate(spec(calling("t", "show")), lambda *_: spec()), f"{MAIN}.steps[0][0].arguments", ".v"
    )


def test_templates_that_refer_to_each_other_are_each_fetched_once():
    asked = []

    def library(name, cluster_scope):
        asked.append(name)
        return spec(calling({"a": "b", "b": "a"}[name], "main"))

    assert validate(spec(calling("a", "main")), library) == []
    assert asked == ["a", "b"]


def test_a_librarys_own_exception_passes_through():
    with pytest.raises(KeyError):
        validate(spec(calling("t", "x")), lambda *key: {}[key])


def chain(length, first_depends_on):
    arguments = {"parameters": [{"name": "v", "value": "{{tasks.t0.outputs.result}}"}]}
    tasks = [{"name": "t0", "template": "work", "dependencies": first_depends_on}]
    tasks += [
        {"name": f"t{n}", "template": "show", "dependencies": [f"t{n - 1}"], "arguments": arguments}
        for n in range(1, length)
    ]
    main = {"name": "main", "dag": {"tasks": tasks[::-1]}}
    return decode_spec({"entrypoint": "main", "templates": [main, *CALLEES]})


def test_the_last_of_ten_thousand_tasks_sees_the_first():
    assert validate(chain(10_000, []), offline) == []


def test_a_long_cycle_is_one_short_problem():
    [problem] = validate(chain(3000, ["t2999"]), offline)
    assert "cycle" in problem.message
    assert len(problem.message) < 200


def test_a_long_chain_of_templates_is_followed_to_its_end():
    templates = [{"name": f"t{n}", "steps": [[{"name": "s", "template": f"t{n + 1}"}]]} for n in range(3000)]
    problems = validate(decode_spec({"entrypoint": "t0", "templates": templates}), offline)
    assert_only(problems, "spec.templates[2999].steps[0][0].template", "not defined")
