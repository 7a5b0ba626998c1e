from tally_controller.engine import names
from tally_ledger.model import FactKind
from tally_ledger.recollections import precedent, result_of, to_text
from tests.support.manifests import call, diamond, shell, spec, steps
from tests.support.world import Outcome, World


def memoized(key="k-{{workflow.namespace}}", **rule):
    work = shell("work", memoize={"key": key, "cache": {"configMap": {"name": "c"}}, **rule})
    return spec(
        steps(call("a"), call("b", "use", arguments={"x": "{{steps.a.outputs.result}}"})),
        work,
        shell("use", inputs=["x"]),
    )


def after(first, workflow, seconds=0):
    [stored] = [entry.node for entry in first.entries if entry.memoized]
    world = World(workflow, lambda *_: Outcome(result="fresh"))
    world.now = first.now + (first.now - first.workflow.created_at) * seconds / 2
    world.recollections[FactKind.MEMO, "c"] = to_text(result_of(stored))
    return world.advance()


def test_a_hit_gives_the_outputs_with_no_pod_until_it_is_too_old():
    first = World(memoized(), lambda *_: Outcome(result="\udcff")).advance()
    hit = after(first, memoized(maxAge="1m"), 30)
    assert (hit.created, hit.node("b").plan.inputs) == (["b"], {"x": "\udcff"})
    assert hit.view()["status"]["nodes"][hit.node("a").id]["memoizationStatus"] == {
        "hit": True,
        "key": "k-default",
        "cacheName": "c",
    }
    assert not any(entry.memoized for entry in hit.entries)
    assert after(first, memoized(maxAge="1m"), 90).created == ["a", "b"]


def test_a_failure_is_not_stored():
    assert not any(entry.memoized for entry in World(memoized(), lambda *_: Outcome(1)).advance().entries)


def test_a_key_that_is_not_allowed_is_named():
    assert "invalid cache key" in World(memoized("{{workflow.name}} x")).advance().node("a").message


def test_a_memoized_resubmit_runs_only_what_had_not_succeeded():
    first = World(diamond(), lambda node, _: Outcome(int(node.plan.call == "c"))).advance()
    again = World(
        {"metadata": {"name": "again", "annotations": {names.MEMOIZED_FROM: "wf"}}, "spec": diamond()}
    )
    again.recollections[FactKind.PRECEDENT, "wf"] = to_text(precedent(first.state))
    assert (again.advance().created, again.workflow.phase) == (["c", "d"], "Succeeded")
