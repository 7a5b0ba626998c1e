import copy

import msgspec
import pytest

from tally_controller.engine.merge import MergeError, merge_specs, strategic_merge, with_defaults
from tally_schema.manifest import Template


def named(*names):
    return [{"name": name} for name in names]


@pytest.mark.parametrize(
    ("base", "patch", "merged"),
    [
        ({"a": 1, "b": {"c": 1, "d": 2}}, {"a": None, "b": {"c": 3}}, {"b": {"c": 3, "d": 2}}),
        ({}, {"b": {"c": None, "d": 1}}, {"b": {"d": 1}}),
        ({"b": {"c": 1}}, {"b": {"$patch": "replace", "d": 1}}, {"b": {"d": 1}}),
        ({"b": {"c": 1}}, {"b": {"$patch": "delete"}}, {}),
        ({"args": ["a"]}, {"args": ["b"]}, {"args": ["b"]}),
        ({"tolerations": [{"key": "a"}]}, {"tolerations": [{"key": "b"}]}, {"tolerations": [{"key": "b"}]}),
        ({"env": named("a", "b")}, {"env": named("new")}, {"env": named("new", "a", "b")}),
        ({"env": named("a", "b", "c")}, {"env": named("b", "new")}, {"env": named("a", "b", "new", "c")}),
        ({"env": named("a", "b")}, {"env": [{"name": "a", "$patch": "delete"}]}, {"env": named("b")}),
        ({"env": named("a")}, {"env": [{"$patch": "replace"}, {"name": "b"}]}, {"env": named("b")}),
        ({"env": named("a", "b")}, {"$setElementOrder/env": named("b", "a")}, {"env": named("b", "a")}),
        ({"list": ["a", "b"]}, {"$deleteFromPrimitiveList/list": ["a"]}, {"list": ["b"]}),
        (
            {"volumes": [{"name": "v", "emptyDir": {}}]},
            {"volumes": [{"name": "v", "secret": {}, "$retainKeys": ["name", "secret"]}]},
            {"volumes": [{"name": "v", "secret": {}}]},
        ),
        (
            {"containers": [{"name": "m", "image": "i", "volumeMounts": [{"mountPath": "/a", "name": "x"}]}]},
            {"containers": [{"name": "m", "volumeMounts": [{"mountPath": "/a", "name": "y"}]}]},
            {"containers": [{"name": "m", "image": "i", "volumeMounts": [{"mountPath": "/a", "name": "y"}]}]},
        ),
    ],
)
def test_a_patch_merges_as_in_kubernetes_and_changes_neither_side(base, patch, merged):
    before = copy.deepcopy((base, patch))
    assert strategic_merge(base, patch) == merged
    assert (base, patch) == before


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"containers": [{"image": "i"}]}, "each item of containers needs a name"),
        ({"env": ["A=1"]}, "each item of env needs a name"),
        ({"$patch": "upsert"}, "must be merge, replace or delete"),
        ({"$retainKeys": 1}, "must be a list"),
        ({"$other": 1}, "not a patch directive"),
    ],
)
def test_a_malformed_patch_is_refused(patch, message):
    with pytest.raises(MergeError, match=message):
        strategic_merge({}, patch)


def test_the_later_spec_wins_but_not_with_an_empty_field():
    lower = {"entrypoint": "a", "onExit": "x", "parallelism": 2, "hostNetwork": True, "volumes": named("v")}
    upper = {"entrypoint": "b", "onExit": "", "parallelism": 0, "hostNetwork": False, "volumes": []}
    assert merge_specs(lower, {"parallelism": None}, upper) == upper | {"onExit": "x", "volumes": named("v")}


def test_maps_and_keyed_lists_of_specs_are_joined():
    lower = {"podMetadata": {"labels": {"a": "1", "b": "1"}}, "tolerations": [{"key": "gpu"}]}
    upper = {"podMetadata": {"labels": {"b": ""}}, "tolerations": [{"operator": "Exists"}]}
    assert merge_specs(lower, upper) == {
        "podMetadata": {"labels": {"a": "1", "b": ""}},
        "tolerations": [{"operator": "Exists"}, {"key": "gpu"}],
    }


def test_an_argument_takes_its_source_from_one_spec_only():
    from_map = {"name": "a", "valueFrom": {"configMapKeyRef": {"name": "m", "key": "k"}}}
    lower = [from_map, {"name": "b", "value": "1"}, {"name": "c", "value": "1", "enum": ["1"]}]
    upper = [{"name": "a", "value": "x"}, {"name": "b"}, {"name": "c", "value": ""}]
    merged = merge_specs({"arguments": {"parameters": lower}}, {"arguments": {"parameters": upper}})
    assert merged["arguments"]["parameters"] == [upper[0], lower[1], upper[2]]


def test_an_artifact_inherits_only_within_one_kind_of_store():
    lower = [{"name": "a", "s3": {"bucket": "b", "key": "1"}}, {"name": "b", "s3": {"key": "1"}}]
    upper = [{"name": "a", "s3": {"key": "2"}}, {"name": "b", "raw": {"data": "x"}}]
    merged = merge_specs({"arguments": {"artifacts": lower}}, {"arguments": {"artifacts": upper}})
    assert merged["arguments"]["artifacts"] == [{"name": "a", "s3": {"bucket": "b", "key": "2"}}, upper[1]]


def test_hooks_are_taken_whole_and_suspend_is_not_inherited():
    lower = {"suspend": True, "hooks": {"exit": {"template": "a"}, "slow": {"template": "b"}}}
    upper = {"hooks": {"exit": {"templateRef": {"name": "c"}}}}
    assert merge_specs(lower, upper) == {"hooks": lower["hooks"] | upper["hooks"]}


def test_a_spec_of_the_wrong_shape_is_passed_on_for_checking():
    lower = {"arguments": {"parameters": named("a")}, "volumes": named("v"), "podMetadata": {}}
    upper = {"arguments": {"parameters": [1]}, "volumes": [{"name": []}], "podMetadata": "x"}
    assert merge_specs(lower, upper) == upper


def test_template_defaults_reach_only_their_own_kind():
    def read(raw):
        return msgspec.convert(raw, Template)

    defaults = read({"timeout": "30s", "retryStrategy": {"limit": 2}, "container": {"env": named("A")}})
    own = read({"name": "t", "retryStrategy": {"retryPolicy": "Always"}, "container": {"env": named("B")}})
    assert with_defaults(own, defaults) == read(
        {
            "name": "t",
            "timeout": "30s",
            "retryStrategy": {"limit": 2, "retryPolicy": "Always"},
            "container": {"env": named("B", "A")},
        }
    )
    paused = with_defaults(read({"suspend": {}, "timeout": "1s"}), defaults)
    assert (paused.kind, paused.container, paused.timeout) == ("suspend", None, "1s")
    assert with_defaults(own, None) is own
