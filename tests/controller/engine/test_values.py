"""What a step writes is data. What a manifest writes may hold tags that resolve later."""

import pytest

from tests.support.manifests import call, shell, spec, steps
from tests.support.world import Outcome, World

ECHO = shell("work", "{{inputs.parameters.text}}", inputs=["text"], retryStrategy={"limit": 1})
RELAY = steps(call("inner", arguments={"text": "{{inputs.parameters.text}}"}), name="relay") | {
    "inputs": {"parameters": [{"name": "text"}]}
}


def command_of_last(world):
    return list(world.pods.values())[-1]["spec"]["containers"][0]["command"][-1]


@pytest.mark.parametrize("text", ['a "b" \\ c\n{', "{{workflow.name}}", "{{=1+1}}", "{{=(", "{{steps.x.id}}"])
def test_an_output_stays_text_through_any_number_of_calls(text):
    consume = call("use", "relay", arguments={"text": "{{steps.make.outputs.result}}"})
    manifest = spec(steps(call("make", "make"), consume), shell("make"), RELAY, ECHO)
    assert command_of_last(World(manifest, lambda *_: Outcome(result=text)).advance()) == text


def test_an_item_from_an_output_stays_text():
    loop = call("use", arguments={"text": "{{item}}"}, withParam="{{steps.make.outputs.result}}")
    manifest = spec(steps(call("make", "make"), loop), shell("make"), ECHO)
    world = World(manifest, lambda *_: Outcome(result='["{{workflow.name}}"]')).advance()
    assert command_of_last(world) == "{{workflow.name}}"


def test_an_argument_may_name_what_only_the_called_template_knows():
    use = call("use", "relay", arguments={"text": "{{workflow.parameters.who}}/{{retries}}"})
    manifest = spec(
        steps(use), RELAY, ECHO, arguments={"parameters": [{"name": "who", "value": "{{pod.name}}"}]}
    )
    world = World(manifest).advance()
    [pod] = world.pods.values()
    assert command_of_last(world) == f"{pod['metadata']['name']}/0"
