"""Manifests on a real kubelet, all submitted at once to one controller."""

import json

import pytest
import yaml

from tally_controller.engine.view import argo_workflow
from tests.conformance.answers import Shelf, answer_from
from tests.conformance.comparison import allowances_for, compare
from tests.conformance.corpus import OWN, find_cases
from tests.support.installation import Installation

CASES = {case.name: case for case in find_cases(OWN)}
# Each is a fault that Argo once had. Its `expect/` annotations, which are model-labelled, say what is right.
REPORTED = [name for name, case in CASES.items() if case.expects("phase")]
# These turn on what a pod sees or on what is fetched from the cluster, which a replay cannot show.
COMPARED = [
    "expression-in-pod",
    "loop-aggregation",
    "output-files",
    "parameter-from-config-map",
    "pod-cannot-run",
    "pod-fields",
    "pod-without-command",
    "retry-variables",
    "template-refs",
    "variables-of-nodes",
]

PATIENCE = 900  # Some 70 pods start at once, and on a busy machine the kubelet takes minutes over them.

pytestmark = [pytest.mark.long, pytest.mark.timeout(PATIENCE + 300)]


@pytest.fixture(scope="module")
def answers(real_sandbox, real_role, tmp_path_factory):
    cases = [CASES[name] for name in (*REPORTED, *COMPARED)]
    tally = Installation(real_sandbox, real_role, tmp_path_factory.mktemp("conformance"))
    try:
        tally.kubectl(
            "apply", "-f", "-", stdin=yaml.safe_dump_all(body for case in cases for body in case.supports)
        )
        tally.start()
        for case in cases:
            tally.submit(case.workflow)
        for case in cases:
            tally.finished(case.name, seconds=PATIENCE)
        created = tally.pods_created()
        return {case.name: _answer(tally, case, created) for case in cases}
    finally:
        tally.close()


def _answer(tally, case, created):
    """Pods are counted from the audit log, which would also show one that was created twice."""
    state = tally.state(case.name)
    names = {pod["metadata"]["name"] for pod in tally.pods(case.name)}
    names |= {node.pod.name for node in state.nodes.values() if node.pod}
    return answer_from(case, argo_workflow(state), [name for name in created if name in names])


@pytest.mark.parametrize("name", REPORTED)
def test_a_reported_fault_gives_the_expected_result(answers, name):
    case, answer = CASES[name], answers[name]
    assert answer.phase == case.expects("phase"), answer.message
    assert len(answer.pods) == int(case.expects("pods"))
    assert answer.outputs == json.loads(case.expects("outputs") or "{}")
    assert [node.name for node in answer.nodes if node.phase in ("Pending", "Running")] == []


@pytest.mark.parametrize("name", COMPARED)
def test_real_pods_give_what_they_gave_under_argo(answers, name):
    case = CASES[name]
    assert compare(Shelf().get(case), answers[name], allowances_for(case)).faults == []
