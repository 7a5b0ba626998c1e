"""Manifests grown at random from the table of fields, so that a new field is fuzzed as soon as it exists."""

import json
import random

import msgspec
import pytest

from tally_controller.operations.bundle import Bundle, examine_object, is_manifest
from tally_schema.manifest import API_VERSION, decode_spec
from tally_schema.manifest.shapes import parts
from tally_schema.problems import Invalid
from tally_schema.reading import read_bytes

WORDS = [
    *["a", "b"] * 10,
    *("", " ", "-1", "1s", "exit", "a.Failed || b", "a &&", "[1]", "{", "{{", "²", "9" * 5000, "\x00"),
    *("{{item.a}}", "{{steps.a.id}}", "{{tasks.b.outputs.result}}", "{{tasks.}}", "{{=a(}}", "{{=tasks.a}}"),
    *("{{inputs.parameters.a}}", "{{workflow.outputs.parameters.a}}", "{{workflow.{{a}}}}"),
]
JUNK = [None, True, 0, -1, 1.5, 2**70, "a", [], [None], [[]], {}, {"a": None}]
SCALARS = {
    "integer": [0, 1, -1],
    "number": [1.5],
    "boolean": [True, False],
    "quantity": [1, "1Gi"],
    "any": JUNK,
}
LIKELY = {
    "name",
    "templates",
    "template",
    "entrypoint",
    "tasks",
    "parameters",
    "inputs",
    "arguments",
    "artifacts",
}


def grow(dice, shape, junk, depth=0):
    if dice.random() < junk:
        return dice.choice(JUNK)
    if shape[0] == "[":
        return [grow(dice, shape[1:-1], junk, depth + 1) for _ in range(dice.randint(0, 2))]
    if shape[0] == "{":
        return {dice.choice(WORDS): grow(dice, shape[1:-1], junk, depth + 1)}
    if shape not in parts():
        return dice.choice(SCALARS.get(shape, WORDS))
    fields = parts()[shape]
    odds = min(0.5, 3 / (len(fields) + 1)) if depth < 10 else 0
    chosen = [name for name in fields if dice.random() < (0.8 if name in LIKELY and odds else odds)]
    if shape == "Template" and odds:
        chosen.append(dice.choice(["container", "containerSet", "resource", "http", "data", "dag", "steps"]))
    return {name: grow(dice, fields[name], junk, depth + 1) for name in chosen}


@pytest.mark.parametrize("seed", range(3))
def test_any_spec_is_decoded_to_a_fixed_point_or_refused_with_paths(seed):
    dice, outcomes = random.Random(seed), set()
    for _ in range(200):
        try:
            spec = decode_spec(grow(dice, "WorkflowSpec", junk=0.02))
        except Invalid as error:
            outcomes |= {problem.path[0] for problem in error.problems}
        else:
            assert decode_spec(msgspec.to_builtins(spec)) == spec
            outcomes.add("decoded")
    assert outcomes == {"spec", "decoded"}


@pytest.mark.parametrize("seed", range(3))
def test_any_set_of_objects_is_checked_to_the_end_with_a_line_for_each_problem(seed):
    dice, lines = random.Random(seed), set()
    for _ in range(60):
        objects = [
            {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": dice.choice("ab")}}
            | {"spec": grow(dice, "WorkflowSpec", junk=dice.choice([0, 0, 0.03]))}
            for kind in ("Workflow", "WorkflowTemplate", "ClusterWorkflowTemplate")
        ]
        documents = read_bytes("\n".join(map(json.dumps, objects)).encode(), "fuzz.json")
        bundle = Bundle(documents)
        for line, document in enumerate(documents, start=1):
            assert is_manifest(document.body)
            for problem in bundle.examine(document).problems:
                assert problem.path[0] == "spec"
                assert len(problem.message) < 1000
                assert document.line_of(problem.path) == line
                lines.add(line)
    assert lines == {1, 2, 3}


def test_any_event_binding_is_checked_to_the_end():
    dice, fields = random.Random(0), set()
    for _ in range(300):
        spec = grow(dice, "WorkflowEventBindingSpec", junk=0.01)
        body = {
            "apiVersion": API_VERSION,
            "kind": "WorkflowEventBinding",
            "metadata": {"name": "a"},
            "spec": spec,
        }
        fields |= {each.path[:2] for each in examine_object(body, lambda *_: None).problems}
    assert {("spec", "event"), ("spec", "submit")} <= fields
