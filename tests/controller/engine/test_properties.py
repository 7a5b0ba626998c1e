"""Seeded workflows of every shape, with pods that end in any order."""

import random

import pytest

from tally_controller.engine.rerun import Scheme
from tally_ledger.commands import Retry
from tally_ledger.model import NodeType
from tally_ledger.state import State
from tests.support.generated import generate
from tests.support.world import Outcome, World

SEEDS = 600
CHUNK = 50


def scripted(seed, *, order=0):
    """A pod's result depends on its name alone, and its duration on `order` too."""

    def script(node, _):
        fails = random.Random(f"{seed}/{node.plan.name}").random() < 0.2
        seconds = random.Random(f"{seed}/{order}/{node.plan.name}").randint(1, 6)
        return Outcome(int(fails), seconds, parameters={"out": node.id})

    return script


def rows(state):
    return state.workflow, state.nodes, state.facts


def check_limits(world):
    state = world.state
    assert state.active_pods <= world.spec.get("parallelism", state.active_pods)
    limits = {template["name"]: template.get("parallelism") for template in world.spec["templates"]}
    for node in state.nodes.values():
        if node.plan.type in (NodeType.STEPS, NodeType.DAG) and (most := limits[node.plan.template.name]):
            assert state.active[node.id] <= most


def check_nothing_waits_without_a_reason(world):
    state = world.state
    awaited = {state.nodes[node].plan.parent for node in state.unsettled}
    for node in map(state.nodes.get, state.unsettled):
        assert node.wait or node.id in awaited or (node.pod and not node.pod.end), node


@pytest.mark.parametrize("first", range(0, SEEDS, CHUNK))
def test_every_run_ends_whole_and_equals_its_replay(first):
    for seed in range(first, first + CHUNK):
        print("seed", seed)
        world, chance = World(generate(seed), scripted(seed)), random.Random(seed)

        def meddle(world=world, chance=chance):
            check_limits(world)
            check_nothing_waits_without_a_reason(world)
            if chance.random() < 0.2:
                world.restart()
            if chance.random() < 0.02:
                world.edit(shutdown=chance.choice(["Stop", "Terminate"]))

        state = world.advance(between=meddle).state
        assert not state.workflow.message.startswith("invalid spec")
        assert state.workflow.finished
        assert (state.unsettled, state.live, world.running) == ({}, False, {})
        assert all(node.settled for node in state.nodes.values())
        assert rows(world.replayed()) == rows(state)
        loaded = State(state.workflow, reversed(state.nodes.values()), state.facts.values())
        assert (loaded.progress, +loaded.failures) == (state.progress, +state.failures)


@pytest.mark.parametrize("first", range(0, SEEDS // 2, CHUNK))
def test_with_locks_daemons_and_retries_too(first):
    for seed in range(first, first + CHUNK):
        print("seed", seed)
        chance, ends = random.Random(seed), scripted(seed)

        def script(node, manifest, ends=ends, chance=chance):
            if node.pod.daemon and chance.random() < 0.8:
                return Outcome(seconds=None)
            return ends(node, manifest) if node.run < 3 else Outcome(parameters={"out": ""})

        world = World(generate(seed, contention=True), script)

        def meddle(world=world, chance=chance):
            check_limits(world)
            check_nothing_waits_without_a_reason(world)
            world.view()
            if chance.random() < 0.2:
                world.restart()
            if chance.random() < 0.02 and not world.workflow.finished:
                world.edit(shutdown=chance.choice(["Stop", "Terminate"]))

        for _ in range(3):
            state = world.complete(meddle).state
            assert (state.workflow.finished, state.unsettled, state.live, world.running) == (
                True,
                {},
                False,
                {},
            )
            assert (world.claims("held"), world.claims("waiting")) == ([], [])
            assert rows(world.replayed()) == rows(state)
            if not state.nodes:
                break
            selector = f"id={chance.choice(list(state.nodes))}" * (state.workflow.phase == "Succeeded")
            dropped = Scheme(state, selector, restart_successful=True).dropped
            kept = {each: node.pod for each, node in state.nodes.items() if node.pod and each not in dropped}
            world.spec.pop("shutdown", None)
            assert world.send(Retry(selector=selector, restart_successful=True)) == ""
            assert {each: world.complete(meddle).state.nodes[each].pod.seq for each in kept} == {
                each: pod.seq for each, pod in kept.items()
            }


def test_restarts_and_the_order_of_completion_do_not_change_the_result():
    compared = 0
    for seed in range(300):
        spec = generate(seed)
        if any(racy in str(spec) for racy in ("timeout", "Deadline", "failFast")):
            continue
        calm = World(spec, scripted(seed)).advance()
        shaken = World(spec, scripted(seed, order=1))
        shaken.advance(between=shaken.restart)
        outcome = [
            {node.plan.name: node.phase for node in each.state.nodes.values()} for each in (calm, shaken)
        ]
        assert outcome[0] == outcome[1], f"seed {seed}"
        compared += len(outcome[0]) > 5
    assert compared > 30
