"""The two kinds of object that start workflows."""

import pytest

from tally_controller.operations.bundle import examine_object
from tally_schema.manifest import API_VERSION
from tally_schema.reading import read_value
from tests.controller.engine.validate.test_validate import assert_only, offline

RUN = "workflowSpec: {workflowTemplateRef: {name: t}}"
HOURLY = "schedules: ['0 * * * *']"
MATCH = "event: {selector: 'payload.a == 1 && metadata[\"x-a\"] == [discriminator]'}"


def problems(kind, spec):
    body = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": "a"}}
    return examine_object(body | {"spec": read_value(f"{{{spec}}}")}, offline).problems


def submitting(fields):
    return f"{MATCH}, submit: {{workflowTemplateRef: {{name: t}}, {fields}}}"


def test_sound_ones_pass():
    assert problems("CronWorkflow", f"{HOURLY}, {RUN}, when: '{{{{=cronworkflow.failed < 3}}}}'") == []
    given = "arguments: {parameters: [{name: p, valueFrom: {event: payload.p}}]}, metadata: {name: payload.n}"
    assert problems("WorkflowEventBinding", submitting(given)) == []


@pytest.mark.parametrize(
    ("spec", "path", "words"),
    [
        (f"schedules: ['61 * * * *'], {RUN}", "schedules[0]", "malformed"),
        (f"{HOURLY}, timezone: Mars/Olympus, {RUN}", "timezone", "Mars"),
        (HOURLY, "workflowSpec", "required"),
        (
            f"{HOURLY}, workflowSpec: {{entrypoint: a, templates: [{{name: a, suspend: {{}}}}],"
            " arguments: {parameters: [{name: p}]}}",
            "workflowSpec.arguments.parameters[0]",
            "needs a value",
        ),
    ],
)
def test_a_cron_workflows_fault_is_reported_once(spec, path, words):
    assert_only(problems("CronWorkflow", spec), f"spec.{path}", words)


@pytest.mark.parametrize(
    ("spec", "path", "words"),
    [
        ("", "event.selector", "required"),
        ("event: {selector: 'payload.a =='}", "event.selector", ""),
        ("event: {selector: 'paylod.a'}", "event.selector", 'unknown variable "paylod"'),
        (f"{MATCH}, sumbit: {{}}", "sumbit", 'did you mean "submit"'),
        (f"{MATCH}, submit: {{}}", "submit.workflowTemplateRef.name", "required"),
        (
            submitting("arguments: {parameters: [{name: p, value: v}]}"),
            "submit.arguments.parameters[0].valueFrom.event",
            "required",
        ),
        (submitting("metadata: {labels: {team: data}}"), "submit.metadata.labels.team", "text needs quotes"),
    ],
)
def test_an_event_bindings_fault_is_reported_once(spec, path, words):
    assert_only(problems("WorkflowEventBinding", spec), f"spec.{path}", words)
