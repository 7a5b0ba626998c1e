import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tally_controller.cli.lint import check_to_submit, lint, read_to_submit
from tally_schema.errors import BadInput
from tests.support.outside import SHARED, needs_shared

REPOSITORY = Path(__file__).parents[3]

GOOD = """\
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: good-
spec:
  entrypoint: main
  templates:
  - name: main
    steps:
    - - name: first
        template: work
  - name: work
    container:
      image: busybox
"""
TEMPLATE = GOOD.replace("kind: Workflow", "kind: WorkflowTemplate").replace(
    "generateName: good-", "name: lib"
)
HEAD = GOOD[: GOOD.index("  entrypoint")]
NEEDS_VALUE = GOOD + "  arguments:\n    parameters:\n    - {name: size, enum: [s, m]}\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Writes the files and lints them, or `paths`. Gives the exit code and the lines printed."""
    monkeypatch.chdir(tmp_path)

    def run(files, *paths, **options):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        code = 0
        try:
            lint(*map(str, paths or files), **options)
        except SystemExit as stop:
            code = stop.code
        return code, capsys.readouterr().out.splitlines()

    return run


def test_a_good_file_passes(run):
    assert run({"a.yaml": GOOD}) == (0, ["1 manifest checked: 1 ok"])


def test_each_problem_has_its_file_line_and_path_and_a_misspelling_is_not_echoed(run):
    text = GOOD.replace("template: work", "template: wrok").replace("image:", "imgae:")
    assert run({"a.yaml": text}) == (
        1,
        [
            'a.yaml:11: spec.templates[0].steps[0][0].template: template "wrok" is not defined;'
            ' did you mean "work"?',
            'a.yaml:14: spec.templates[1].container.imgae: unknown field "imgae"; did you mean "image"?',
            "1 manifest checked: 1 invalid",
        ],
    )


@pytest.mark.parametrize(
    ("old", "new", "start"),
    [
        (
            "kind: Workflow",
            "kind: workflow",
            'a.yaml:2: kind: unknown kind "workflow"; did you mean "Workflow"',
        ),
        ("kind: Workflow\n", "", "a.yaml:1: kind: is required"),
        ("v1alpha1", "v1", "a.yaml:1: apiVersion: must be"),
        ("generateName: good-", "name: Good_One", "a.yaml:4: metadata.name: "),
    ],
)
def test_what_the_api_server_would_refuse_is_caught_too(run, old, new, start):
    code, [line, _] = run({"a.yaml": GOOD.replace(old, new)})
    assert code == 1
    assert line.startswith(start)


def read_and_check(file, edit=None):
    check_to_submit(str(file), documents := read_to_submit(str(file), edit))
    return documents


def test_a_missing_name_and_a_bad_label_warn_until_the_workflow_is_submitted(run):
    code, lines = run({"a.yaml": GOOD.replace("generateName: good-", "labels: {team: a b}")})
    assert code == 0
    assert lines[0] == "a.yaml:3: warning: metadata: needs a name or a generateName"
    with pytest.raises(BadInput, match=r"needs a name.*\na\.yaml:4: metadata\.labels\.team: "):
        read_and_check("a.yaml")


def test_unreadable_files_exit_2_and_the_others_are_still_checked(run):
    code, lines = run({"a.yaml": "a:\n\tb: 1\n", "b.yaml": GOOD}, "a.yaml", "gone.yaml", "b.yaml")
    assert code == 2
    assert lines[0].startswith("a.yaml:2: not valid YAML")
    assert lines[1:] == [
        "gone.yaml: cannot be read: No such file or directory",
        "1 manifest checked: 1 ok; 2 files unreadable",
    ]


@pytest.mark.parametrize("text", ["", "kind: ConfigMap\n"])
def test_finding_nothing_to_check_is_not_a_pass(run, text):
    with pytest.raises(BadInput, match=r"a\.yaml: found no Workflow"):
        run({"a.yaml": text})


def test_an_unknown_option_is_not_taken_for_a_file(run):
    with pytest.raises(BadInput, match="unknown option --strict"):
        run({"a.yaml": GOOD}, "--strict", "a.yaml")


def test_warnings_are_printed_and_do_not_fail(run):
    code, lines = run({"a.yaml": NEEDS_VALUE + "  entrypoint: work\n"})
    assert code == 0
    assert lines == [
        'a.yaml:17: warning: spec.arguments.parameters[0]: "size" has no value,'
        " so submitting needs -p to give it one",
        "a.yaml:18: warning: spec.entrypoint: is set twice, and the value on line 6 is lost",
        "1 manifest checked: 1 ok; 2 warnings",
    ]


def test_a_template_reference_is_checked_when_its_file_is_given_too(run):
    caller = GOOD.replace("template: work", "templateRef: {name: lib, template: gone}")
    assert run({"a.yaml": caller})[0] == 0
    code, lines = run({"a.yaml": caller, "lib.yaml": TEMPLATE})
    assert code == 1
    assert lines[0].startswith("a.yaml:11: spec.templates[0].steps[0][0].templateRef.template: ")


def test_a_template_of_another_namespace_or_one_of_two_is_not_guessed_at(run):
    caller = GOOD.replace("template: work", "templateRef: {name: lib, template: gone}")
    assert run({"a.yaml": caller, "b.yaml": TEMPLATE, "c.yaml": TEMPLATE})[0] == 0
    here, there = (f"metadata:\n  namespace: {name}" for name in ("here", "there"))
    assert (
        run({"a.yaml": caller.replace("metadata:", here), "b.yaml": TEMPLATE.replace("metadata:", there)})[0]
        == 0
    )


def test_a_workflow_is_checked_merged_with_its_template_and_faults_keep_their_own_lines(run):
    template = (
        TEMPLATE
        + "  parallelism: 0\n  arguments:\n    parameters: [{name: a, value: x}, {name: b, value: x}]\n"
    )
    workflow = (
        HEAD
        + "  workflowTemplateRef: {name: lib}\n  arguments:\n    parameters:\n    - {name: b, enum: []}\n"
    )
    assert run({"a.yaml": HEAD + "  workflowTemplateRef: {name: lib}\n"})[0] == 0
    _, lines = run({"a.yaml": workflow, "lib.yaml": template})
    assert lines[0].startswith(
        'a.yaml:6: spec.workflowTemplateRef: in WorkflowTemplate "lib", spec.parallelism: '
    )
    assert lines[1].startswith("a.yaml:9: spec.arguments.parameters[0].enum: ")


WINDOWS = "    nodeSelector: {kubernetes.io/os: windows}\n"
TEAM = {
    "team/a.yaml": GOOD + WINDOWS,
    "team/b.yml": GOOD + WINDOWS + "    archiveLocation: {oss: {}}\n",
    "team/cron/c.yaml": HEAD.replace("Workflow", "CronWorkflow") + "  workflowSpec: {entrypoint: gone}\n",
    "team/good.yaml": GOOD,
    "team/app.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: {}\n",
    "team/data.json": "[1, 2]",
    "team/notes.txt": "\t:",
    "team/.git/x.yaml": "\t:",
}


def test_a_folder_ends_with_a_summary_of_the_features_used(run):
    code, lines = run(TEAM, "team", "team/good.yaml")
    assert code == 1
    assert lines[3].startswith("team/cron/c.yaml:5: spec.schedules: ")
    assert lines[4].startswith("team/cron/c.yaml:6: spec.workflowSpec.entrypoint: ")
    assert lines[-4:] == [
        "     2  Windows nodes  first in team/a.yaml",
        "     1  OSS artifacts  first in team/b.yml",
        "",
        "4 manifests checked: 1 ok, 2 unsupported, 1 invalid; 2 other documents skipped",
    ]


def test_json_holds_the_same_report(run):
    report = json.loads("".join(run(TEAM, "team", output="json")[1]))
    assert report["problems"][0] == {
        "file": "team/a.yaml",
        "line": 15,
        "severity": "error",
        "path": 'spec.templates[1].nodeSelector["kubernetes.io/os"]',
        "message": "unsupported feature: Windows nodes (Tallyflow has no plan to run this)",
        "feature": "Windows nodes",
    }
    assert (report["manifests"], report["ok"]) == (4, 1)
    assert report["features"]["Windows nodes"] == ["team/a.yaml", "team/b.yml"]


def test_a_users_text_cannot_drive_the_terminal(run):
    _, lines = run({"a\x1b[2J\n.yaml": GOOD + '    "\\e]0;x\\a\\x9b\\u202e": 1\n'})
    assert len(lines) == 2
    assert lines[0].startswith(r"a\x1b[2J\n.yaml:15: ")
    assert lines[0].isprintable()


def test_a_file_to_submit_is_checked_after_the_flags_have_edited_it(tmp_path):
    def choosing(size):
        return lambda body: body["spec"]["arguments"]["parameters"][0].update(value=size)

    file = tmp_path / "a.yaml"
    file.write_text(NEEDS_VALUE)
    with pytest.raises(BadInput, match=r"a\.yaml:17: .* needs a value"):
        read_and_check(file)
    with pytest.raises(BadInput, match=r'a\.yaml:17: .*"xl" is not in the enum'):
        read_and_check(file, choosing("xl"))
    [document] = read_and_check(file, choosing("m"))
    assert document.body["spec"]["arguments"]["parameters"][0]["value"] == "m"


def test_the_controllers_defaults_can_complete_a_manifest(tmp_path):
    file, settings = tmp_path / "a.yaml", tmp_path / "settings.yaml"
    file.write_text(re.sub(r"  entrypoint: .*\n", "", GOOD))
    entrypoint = re.search(r"entrypoint: (.*)", GOOD)[1]
    settings.write_text(f"workflowDefaults: {{spec: {{entrypoint: {entrypoint}}}}}")
    with pytest.raises(SystemExit, match="1"):
        lint(str(file))
    lint(str(file), settings=str(settings))
    settings.write_text("workflowDefaults: {spec: {entrypoint: missing}}")
    with pytest.raises(SystemExit, match="1"):
        lint(str(file), settings=str(settings))


def test_the_command_reads_standard_input():
    command = [sys.executable, "-m", "tally_controller", "lint", "-", "-o", "json"]
    done = subprocess.run(
        command, input=GOOD + "  paralelism: 2\n", capture_output=True, text=True, check=False
    )
    [problem] = json.loads(done.stdout)["problems"]
    assert (done.returncode, problem["file"], problem["line"]) == (1, "<stdin>", 15)


@needs_shared
@pytest.mark.parametrize(("folder", "at_least"), [("argo/examples", 200), ("cases", 25)])
def test_argos_examples_and_the_cases_pass_or_are_refused_only_by_a_features_name(run, folder, at_least):
    report = json.loads("".join(run({}, SHARED / folder, output="json")[1]))
    assert report["manifests"] >= at_least
    assert [
        each for each in report["problems"] if each["severity"] != "warning" and not each["feature"]
    ] == []
