import pytest

from tally_controller.operations import SubmitOptions
from tally_schema.errors import BadInput


def test_argos_options_edit_the_manifest_and_nothing_that_it_shares():
    marks, declared = {"a": "1"}, [{"name": "p", "enum": ["x=y"], "valueFrom": {"supplied": {}}}]
    body = {
        "metadata": {"name": "old", "labels": marks},
        "spec": {"arguments": {"parameters": declared}, "podMetadata": {"labels": marks}},
    }
    given = {"generateName": "new-", "labels": "b=2,c=", "parameters": ["p=x=y", "q="], "priority": 0}
    SubmitOptions.from_argo(given | {"entryPoint": "e", "ownerReference": {"uid": "u"}}).apply(body)
    assert body == {
        "metadata": {
            "generateName": "new-",
            "labels": {"a": "1", "b": "2", "c": ""},
            "ownerReferences": [{"uid": "u"}],
        },
        "spec": {
            "arguments": {
                "parameters": [{"name": "p", "enum": ["x=y"], "value": "x=y"}, {"name": "q", "value": ""}]
            },
            "podMetadata": {"labels": {"a": "1"}},
            "entrypoint": "e",
            "priority": 0,
        },
    }
    assert "value" not in declared[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"parameters": ["p"]}, "parameters takes NAME=VALUE"),
        ({"entrypoint": "e"}, "unknown field `entrypoint`"),
        ({"priority": "high"}, r"\$\.priority"),
        ({"artifacts": ["a=key"]}, "artifacts is not supported"),
    ],
)
def test_an_option_that_would_be_lost_is_refused(given, message):
    with pytest.raises(BadInput, match=message):
        SubmitOptions.from_argo(given)
