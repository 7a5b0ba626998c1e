from importlib.resources import files

import kubernetes_asyncio.client
import msgspec
import pytest

from tally_schema.manifest import Mutex, decode_spec, decode_workflow, shapes
from tally_schema.manifest.generate_kubernetes_fields import generate
from tally_schema.manifest.scalars import READERS
from tally_schema.problems import Invalid, Problem
from tally_schema.reading import read_value


def decode(text):
    return decode_spec(read_value(text))


def faults(text):
    with pytest.raises(Invalid) as caught:
        decode(text)
    return [str(problem) for problem in caught.value.problems]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1, "1"),
        (1.0, "1"),
        (100, "100"),
        (0.5, "0.5"),
        (1e-7, "0.0000001"),
        (1e21, "1000000000000000000000"),
        (9007199254740993, "9007199254740992"),
        (True, "true"),
        ("", ""),
    ],
)
def test_a_parameters_scalars_become_text_as_in_argo(value, text):
    raw = {"name": "p", "value": value, "default": value, "enum": [value], "valueFrom": {"default": value}}
    [parameter] = decode_spec({"arguments": {"parameters": [raw]}}).arguments.parameters
    assert (parameter.value, parameter.default, parameter.enum) == (text, text, [text])
    assert parameter.value_from.default == text


def test_what_go_clients_write_for_unset_fields_is_dropped():
    noisy = """
    arguments: {}
    onExit: null
    templates:
    - {name: a, inputs: {}, outputs: {parameters: null}, metadata: {}, steps: null,
       container: {name: "", image: busybox, resources: {}, args: ["", null]}}
    """
    assert msgspec.to_builtins(decode(noisy)) == {
        "templates": [{"name": "a", "container": {"image": "busybox", "args": ["", ""]}}]
    }


def test_empty_values_that_mean_something_are_kept():
    raw = read_value("""
    retryStrategy: {affinity: {nodeAntiAffinity: {}}}
    volumes:
    - {name: a, emptyDir: {}}
    - {name: b, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: ""}}}}
    templates:
    - {suspend: {}, retryStrategy: {}, outputs: {parameters: [{name: p, valueFrom: {supplied: {}}}]}}
    - steps: [[{withItems: []}, {withItems: [null, "", {a: null}]}]]
    """)
    assert msgspec.to_builtins(decode_spec(raw)) == raw


def test_the_singular_locks_of_version_3_join_the_lists():
    locks = decode("synchronization: {mutex: {name: a}, mutexes: [{name: b}], semaphore: {namespace: c}}")
    assert locks.synchronization.mutexes == [Mutex(name="b"), Mutex(name="a")]
    assert [each.namespace for each in locks.synchronization.semaphores] == ["c"]


def test_quantities_and_ports_may_be_numbers():
    container = "{resources: {limits: {cpu: 0.5, memory: 1Gi}}, readinessProbe: {tcpSocket: {port: 80}}}"
    assert decode(f"templates: [{{container: {container}}}]").templates[0].container == {
        "resources": {"limits": {"cpu": "0.5", "memory": "1Gi"}},
        "readinessProbe": {"tcpSocket": {"port": 80}},
    }


def test_every_fault_is_named_with_its_path_even_inside_kubernetes_parts():
    assert faults("""
    entryPoint: main
    parallelism: "3"
    nodeSelector: {example.com/gpu: yes}
    templates:
    - image: busybox
      container:
        command: echo
        env: [{name: A, value: 5, valueFrom: {secretKeyReff: {}}}]
        resources: {limits: {memory: 1GB}}
    - steps: [{name: a}]
      inputs: {parameters: [{name: p, value: [1]}]}
    """) == [
        'spec.entryPoint: unknown field "entryPoint"; did you mean "entrypoint"?',
        'spec.parallelism: expected a whole number, got the string "3"; remove the quotes',
        'spec.nodeSelector["example.com/gpu"]: expected a string, got the boolean true; put it in quotes'
        " (YAML also reads y, n, yes, no, on and off as booleans)",
        'spec.templates[0].image: unknown field "image";'
        ' did you mean to put it under "container" or "script"?',
        'spec.templates[0].container.command: expected a list, got the string "echo"',
        "spec.templates[0].container.env[0].value: expected a string, got the number 5; put it in quotes",
        'spec.templates[0].container.env[0].valueFrom.secretKeyReff: unknown field "secretKeyReff";'
        ' did you mean "secretKeyRef"?',
        "spec.templates[0].container.resources.limits.memory: expected a quantity such as 500m, 2 or 1Gi,"
        ' got the string "1GB"',
        "spec.templates[1].steps[0]: expected a list, got a mapping; steps are a list of lists,"
        " so start each group with two dashes (- - name: ...)",
        "spec.templates[1].inputs.parameters[0].value: expected a string, got a list; put it in quotes",
    ]


def test_an_objects_metadata_is_checked_and_its_status_is_not():
    with pytest.raises(Invalid, match=r"^metadata\.generatename: [^;]*; did you mean \"generateName\"\?$"):
        decode_workflow({"metadata": {"generatename": "a-"}, "status": {"anything": [1]}})


def test_endless_nesting_is_refused():
    template = {}
    for _ in range(5000):
        template = {"steps": [[{"inline": template}]]}
    with pytest.raises(Invalid, match="nested more than 100 levels"):
        decode_spec({"templates": [template]})


def test_the_text_of_many_problems_stays_short():
    error = Invalid(Problem(("spec", index), "bad") for index in range(1000))
    assert len(error.problems) == 1000
    assert str(error).endswith("spec[9]: bad; and 990 more")


def test_the_kubernetes_table_is_what_its_script_writes():
    committed = (files("tally_schema.manifest") / shapes.KUBERNETES_FIELDS).read_text()
    assert committed == generate(kubernetes_asyncio.client), "run generate_kubernetes_fields again"


def test_every_shape_in_the_table_is_defined():
    used = {shape.strip("[]{}") for fields in shapes.parts().values() for shape in fields.values()}
    assert used - shapes.parts().keys() == {*READERS, "any"}
