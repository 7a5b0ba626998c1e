"""SQL's view of the past is the fold's."""

import random
import uuid
from collections import Counter
from datetime import timedelta

import pytest

from tally_controller.engine.inputs import PodMissing, WorkflowMissing
from tally_controller.engine.recovery import RECOVERABLE_FOR
from tally_ledger import fold
from tally_ledger.commands import Mail, Recover
from tests.support.history import Placed, Play, Writer, ask, connected
from tests.support.manifests import call, dag, fan_out, shell, spec, steps
from tests.support.world import EPOCH, Outcome

COLUMNS = """id, name, type, phase, started_at, finished_at, message, waiting_for, pod_name, host, exit_code,
             parent_id, depends_on, inputs, outputs"""
OUTPUT = {"parameters": [{"name": "out", "valueFrom": {"path": "/out"}}]}


def random_play(chance):
    """Nested steps and DAGs with loops, retries, conditions, timers, limits and hooks, and pods that fail."""

    def some_call(name, depth):
        extra = chance.choice(
            [{}, {}, {"withItems": [1, 2]}, {"when": "a == b"}, {"hooks": {"exit": {"template": "leaf"}}}]
        )
        template = chance.choice(["leaf", "flaky", "pause", *(["inner"] if depth else [])])
        return call(name, template, arguments={"x": name}, **extra)

    def body(name, depth):
        calls = [some_call(f"c{index}", depth) for index in range(chance.randint(2, 4))]
        if chance.random() < 0.5:
            return steps(calls[:1], calls[1:], name=name)
        for index, each in enumerate(calls):
            each["dependencies"] = [other["name"] for other in calls[:index] if chance.random() < 0.5]
        return dag(*calls, name=name)

    def script(*_):
        return Placed(
            exit_code=int(chance.random() < 0.2),
            seconds=chance.randint(0, 9),
            pending=chance.randint(0, 3),
            host=f"host-{chance.randint(1, 3)}",
            parameters={"out": str(chance.random())},
        )

    workflow = spec(
        body("main", 1),
        body("inner", 0),
        shell("leaf"),
        shell(
            "flaky", inputs=["x"], outputs=OUTPUT, retryStrategy={"limit": 2, "backoff": {"duration": "2s"}}
        ),
        {"name": "pause", "suspend": {"duration": "3"}},
        **chance.choice([{}, {"parallelism": 2}, {"onExit": "leaf"}]),
    )
    return Play(workflow, script, at=EPOCH + timedelta(seconds=chance.randint(0, 20)))


def row_of(node):
    pod, outputs, plan = node.pod, node.outputs, node.plan
    exit_codes = [outputs and outputs.exit_code, pod and pod.end and pod.end.exit_code]
    return (
        *(node.id, plan.name, plan.type, node.phase, node.started_at, node.finished_at, node.message or None),
        *(node.wait and node.wait.kind, pod and pod.name, (pod and pod.host) or None),
        next((code for code in exit_codes if code is not None), None),
        *(plan.parent or None, list(plan.after), plan.inputs, outputs.parameters if outputs else {}),
    )


def folded(play):
    """The state just after each event."""
    state = fold.begin(play.entries[0].record.event)
    for entry in play.entries:
        fold.apply(state, entry.record)
        yield entry.record, state


@pytest.mark.parametrize("seed", range(3))
async def test_the_state_as_of_any_event_or_moment_is_the_folds(database, database_url, seed):
    chance, writer = random.Random(seed), Writer(database)
    plays = [random_play(chance) for _ in range(4)]
    for play in plays:
        while not play.workflow.finished:  # so that the commits fall anywhere among the events
            await writer.save(play.advance(chance.randint(1, 8)))
        assert len(play.state.nodes) > 2, play.workflow.message

    async with connected(database_url) as connection:

        async def rows_by(key, source, *arguments):
            found = {}
            for row in await connection.fetch(f"SELECT {key}, {COLUMNS} FROM {source}", *arguments):
                found.setdefault(row[0], []).append(tuple(row)[1:])
            return found

        for play in plays:
            by_seq, by_time = {}, {}
            for record, state in folded(play):
                if state.nodes:
                    by_seq[record.seq] = by_time[record.at] = [row_of(node) for node in state.nodes.values()]
            source = "generate_series(0, $2) AS n, history.nodes_as_of($1, n)"
            assert await rows_by("n", source, play.uid, play.workflow.seq) == by_seq
            source = "unnest($2::timestamptz[]) AS t, history.nodes_at($1, t)"
            assert await rows_by("t", source, play.uid, [EPOCH - timedelta(days=1), *by_time]) == by_time
            source = "history.nodes WHERE workflow_uid = $1 ORDER BY seq"
            assert await rows_by("0", source, play.uid) == {0: by_seq[play.workflow.seq]}

        moments = [EPOCH + timedelta(seconds=second / 2) for second in range(-1, 100, 3)]
        fleet = await connection.fetch(
            """SELECT t, uid, phase, pods_pending, pods_running, pods_finished
               FROM unnest($1::timestamptz[]) AS t, history.fleet_at(t)""",
            moments,
        )
        assert {tuple(row) for row in fleet} == {row for play in plays for row in in_flight(play, moments)}


def in_flight(play, moments):
    rows = {}
    for record, state in folded(play):
        pods = Counter(node.phase for node in state.nodes.values() if node.pod)
        counts = pods["Pending"], pods["Running"], pods.total() - pods["Pending"] - pods["Running"]
        row = None if state.workflow.finished else (play.uid, state.workflow.phase, *counts)
        rows |= {moment: row for moment in moments if moment >= record.at}
    return [(moment, *row) for moment, row in rows.items() if row]


def lasting(**seconds):
    return lambda node, _: Outcome(seconds=seconds.get(node.plan.call, 1))


WORK = shell("work")
UNEVEN = dag(
    call("a"), call("b"), call("c", dependencies=["a"]), call("d", dependencies=["b", "c"]), call("e")
)
HOOKED = dag(call("a", hooks={"exit": {"template": "work"}}), call("b"), call("c", dependencies=["a", "b"]))


@pytest.mark.parametrize(
    ("workflow", "script", "path"),
    [
        (spec(UNEVEN, WORK), lasting(b=3, c=5), [".a", ".c", ".d"]),
        (spec(UNEVEN, WORK), lasting(b=9, c=5), [".b", ".d"]),
        (spec(UNEVEN, WORK), lasting(e=60), [".e"]),
        (spec(UNEVEN, WORK), lasting(c=None), [".a", ".c"]),
        (spec(HOOKED, WORK), lasting(b=3, exit=5), [".a", ".a.onExit", ".c"]),
        (
            spec(steps([call("a"), call("b")], call("c", when="a == b"), call("d")), WORK, onExit="work"),
            lasting(a=4),
            ["[0].a", "[2].d", ".onExit"],
        ),
        (fan_out(3, parallelism=1), lasting(), ["[0].work(0:0)", "[0].work(1:1)", "[0].work(2:2)"]),
        (spec(WORK), lasting(), [""]),
    ],
)
async def test_the_critical_path_is_the_chain_that_decided_the_length(
    database, database_url, workflow, script, path
):
    play = Play(workflow, script, name="wf").advance()
    await Writer(database).save(play)
    found = await ask(database_url, "SELECT place, name FROM history.critical_path($1)", play.uid)
    assert found == [(place, f"wf{suffix}") for place, suffix in enumerate(path, 1)]


async def test_every_unfinished_node_says_what_it_waits_for(database, database_url):
    flaky = shell("flaky", retryStrategy={"limit": 1, "backoff": {"duration": "1m"}})
    workflow = spec(dag(call("done"), call("long"), call("again", "flaky")), WORK, flaky)
    outcomes = {"done": Outcome(), "long": Placed(pending=2, seconds=99), "again": Outcome(1, seconds=4)}
    play = Play(workflow, lambda node, _: outcomes[node.plan.call], name="wf").advance(10)
    paused = Play(spec(WORK, suspend=True), name="paused").advance(10)
    await Writer(database).save(play, paused, Play(name="new"), Play().advance())

    def at(seconds):
        return EPOCH + timedelta(seconds=seconds)

    query = "SELECT workflow_name, node_name, kind, waiting_on, since, until FROM history.waits ORDER BY 1, 2"
    assert await ask(database_url, query) == [
        ("new", None, "start", [], at(0), None),
        ("paused", None, "suspended", [], at(0), None),
        ("wf", "wf", "nodes", [play.node("long").id, play.node("again").id], at(0), None),
        ("wf", "wf.again", "backoff", [], at(4), at(64)),
        ("wf", "wf.long", "pod", [], at(2), None),
    ]


async def test_a_lost_workflow_waits_for_recovery_and_its_vanished_pod_is_not_at_work(database, database_url):
    play, writer = Play(spec(WORK), lambda *_: Outcome(seconds=None), name="wf").advance(10), Writer(database)
    lost_at = play.now
    play.give(WorkflowMissing(deletion_seen=False), PodMissing("wf", "uid-wf")).advance(7200)
    await writer.save(play)
    waits = "SELECT node_name, kind, since, until FROM history.waits ORDER BY 1"
    assert await ask(database_url, waits) == [
        ("wf", "lost", lost_at, None),
        (None, "lost", lost_at, lost_at + RECOVERABLE_FOR),
    ]
    assert await ask(database_url, "SELECT phase, lost FROM history.workflows") == [("Running", True)]
    running = "SELECT pods_running, pods_finished FROM history.fleet_at($1)"
    assert await ask(database_url, running, EPOCH) == [(1, 0)]
    assert await ask(database_url, running, play.now) == [(0, 1)]

    command = Recover(uid=str(uuid.uuid4()), rerun=True)
    await writer.save(play.give(Mail(id=1, stream=play.uid, actor="login:me", command=command)))
    assert await ask(database_url, waits) == [("wf", "pod", play.now, None)]
    assert await ask(database_url, "SELECT lost FROM history.workflows") == [(False,)]


async def test_a_pod_whose_create_has_no_answer_is_not_at_work(database, database_url):
    play = Play(spec(WORK))
    play._perform = lambda _: []
    await Writer(database).save(play.give())
    assert await ask(database_url, "SELECT kind, since FROM history.waits") == [("creating", EPOCH)]
