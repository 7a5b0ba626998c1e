import json
import subprocess

import pytest

from tally_controller.lang.errors import LangError
from tally_controller.lang.jsonpath.kubectl import Template
from tally_controller.sandbox.machine import KUBERNETES_VERSION
from tally_controller.sandbox.tools import conda_prefix

OBJECT = {
    "apiVersion": "example.test/v1",
    "kind": "Thing",
    "metadata": {"name": "t", "labels": {"example.test/tier": "a<b"}},
    "spec": {"ratio": 0.5, "tiny": 1e-7, "big": 12345678901, "on": True, "none": None, "empty": []},
    "status": {
        "conditions": [
            {"type": "Ready", "status": "True", "n": 1, "tags": ["x", "y"]},
            {"type": "Done (really)", "status": "False", "n": 2, "reason": "Slow", "tags": ["z"]},
            {"type": "Last", "status": "True", "n": 3, "tags": []},
        ]
    },
}
PATHS = r"""
{.metadata.name}
{$.kind}/{ @.metadata.name } and text
.metadata.name
{.metadata.labels}
{.metadata.labels.example\.test/tier}
{.metadata.labels['example\.test/tier']}
{.metadata.labels['example.test/tier']}
{.metadata.labels.*}
{.spec}
{.spec.ratio} {.spec.tiny} {.spec.big} {.spec.on} {.spec.none} {.spec.empty}
{.absent.deeper[0]}
{.spec.empty[*]}
{.status.conditions[0].type}
{.status.conditions[-1].type}
{.status.conditions[-2:].n}
{.status.conditions[:-1].n}
{.status.conditions[::2].n}
{.status.conditions[0,2].n}
{.status.conditions[*]['type', 'n']}
{.status.conditions[*].tags[*]}
{.status.conditions[?(@.type=="Ready")].status}
{.status.conditions[?(@.type == 'Done (really)')].status}
{.status.conditions[?(@.n>=2)].type}
{.status.conditions[?(@.status!="True")]}
{.status.conditions[?(@.reason)].n}
{.status..type}
{..reason}
{range .status.conditions[*]}{.type}{"\t"}{range .tags[*]}<{@}>{end}{'}'}{end} after
{range .spec.empty[*]}never{end}done
""".strip().splitlines()


def kubectl(template):
    program = conda_prefix(f"kubernetes-client={KUBERNETES_VERSION}", public=True) / "bin/kubectl"
    command = [program, "patch", "--local", "-f-", "--type=merge", "-p{}", f"-ojsonpath={template}"]
    return subprocess.run(
        command, input=json.dumps(OBJECT), env={}, capture_output=True, text=True, check=False
    )


def test_paths_give_what_kubectl_prints():
    printed = kubectl("\n".join(PATHS))
    assert printed.returncode == 0, printed.stderr
    expected = dict(zip(PATHS, printed.stdout.split("\n"), strict=True))
    assert {path: Template(path).render(OBJECT) for path in PATHS} == expected


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("{.a", "not closed"),
        ("{metadata.name}", "a path looks like"),
        ("{end}", "has no {range}"),
        ("{.status.conditions[3]}", "out of bounds"),
        ("{.status[0]}", "not one"),
        ('{.status.conditions[?(@.n=="1")]}', "cannot compare"),
        ("{.status.conditions[?(@.n=1)]}", "no operator ="),
    ],
)
def test_what_kubectl_refuses_is_refused_with_a_reason(path, reason):
    assert kubectl(path).returncode != 0
    with pytest.raises(LangError) as refusal:
        Template(path).render(OBJECT)
    assert reason in str(refusal.value)
