import copy

from tally_controller.explain.diff import diff
from tests.support.manifests import call, diamond, shell, spec, steps
from tests.support.world import Outcome, World


def differences(a, b):
    return {(each.section, each.subject): (each.a, each.b) for each in diff(a.state, b.state)}


def test_two_like_runs_do_not_differ_though_their_names_and_ids_do():
    def script(node, _):
        return Outcome(exit_code=int(node.plan.call == "b"))

    manifest = spec(steps(call("a"), call("b")), shell("work"))
    assert differences(*(World(manifest, script, name=name).advance() for name in ("one", "two"))) == {}


def test_a_parameter_differs_as_an_input_and_not_in_the_spec():
    def run(size):
        main = steps(call("load", arguments={"size": "{{workflow.parameters.size}}"}))
        arguments = {"parameters": [{"name": "size", "value": size}]}
        return World(spec(main, shell("work", inputs=["size"]), arguments=arguments)).advance()

    assert differences(run("1"), run("2")) == {
        ("inputs", "(workflow) size"): ("1", "2"),
        ("inputs", "[0].load size"): ("1", "2"),
    }


def test_templates_are_paired_by_name_whatever_their_order():
    changed = copy.deepcopy(diamond())
    changed["templates"][2]["container"]["image"] = "alpine"
    changed["templates"].reverse()
    assert differences(World(diamond()).advance(), World(changed).advance()) == {
        ("spec", "spec.templates[middle].container.image"): ("busybox", "alpine"),
        ("images", "middle"): ("busybox", "alpine"),
    }


def test_a_change_in_a_referenced_template_shows():
    def run(command):
        library = {
            "kind": "WorkflowTemplate",
            "metadata": {"name": "lib"},
            "spec": spec(shell("work", command)),
        }
        main = steps({"name": "a", "templateRef": {"name": "lib", "template": "work"}})
        return World(spec(main), objects=[library]).advance()

    assert list(differences(run("true"), run(":"))) == [
        ("spec", "namespaced/lib.templates[work].container.command")
    ]


def test_a_tag_that_moved_shows_by_its_digest():
    class Pulling(World):
        def seen(self, node, status, **metadata):
            status["containerStatuses"][0]["imageID"] = (
                f"docker.io/library/busybox@sha256:{self.workflow.name}"
            )
            return super().seen(node, status, **metadata)

    runs = (Pulling(spec(shell("main")), name=name).advance() for name in ("aa", "bb"))
    assert differences(*runs) == {("images", "main digest"): ("sha256:aa", "sha256:bb")}


def test_outcomes_and_only_noticeable_changes_of_duration_show():
    outcomes = {"a": Outcome(seconds=1.5), "b": Outcome(seconds=60), "c": Outcome(exit_code=2)}
    found = differences(
        World(diamond()).advance(), World(diamond(), lambda node, _: outcomes[node.plan.call]).advance()
    )
    assert found["outcomes", "(workflow)"] == ("Succeeded", "Failed")
    assert found["outcomes", "c"] == ("Succeeded", "Failed: main: Error (exit code 2)")
    assert found["durations", "b"] == ("1.0s", "1m0s")
    assert ("durations", "a") not in found


def test_a_run_whose_spec_was_invalid_can_be_compared():
    found = differences(World({"templates": 5}).advance(), World(diamond()).advance())
    assert found["spec", "spec.templates"] == ("5", None)
