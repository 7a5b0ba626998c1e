"""The verbs that need only the database, on real streams."""

import asyncio
import re
import subprocess
from datetime import timedelta

import msgspec
import pytest
import yaml

from tally_controller.engine import inputs
from tally_ledger.postgres import lookup
from tally_ledger.search import Search
from tests.support.commands import HOSTILE, bare_env, in_terminal, is_harmless, running, tally
from tests.support.databases import sql
from tests.support.history import Play, Writer
from tests.support.installation import TALLY
from tests.support.manifests import call, diamond, fan_out, shell, spec, steps
from tests.support.world import EPOCH, Outcome


@pytest.fixture
def save(database):
    return Writer(database).save


@pytest.fixture
def env(database_url):
    return bare_env(TALLY_DATABASE_URL=database_url)


@pytest.fixture
def ask(env):
    def output(*arguments):
        done = tally(*arguments, env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return output


def minute(count):
    return EPOCH + timedelta(minutes=count)


async def test_get_shows_the_tree_or_argos_workflow(save, ask):
    play = Play(name="wf").advance()
    await save(play)
    assert re.search(rf"└─✔ d +work +{play.node('d').pod.name} +1\.0s\n", ask("get", "wf"))
    assert msgspec.json.decode(ask("get", "wf", "-o", "json")) == play.view()
    assert yaml.safe_load(ask("get", "wf", "-o", "yaml")) == play.view()


async def test_get_at_a_time_shows_that_moment(save, ask, env):
    await save(Play(name="wf", script=lambda *_: Outcome(seconds=60)).advance())
    status = msgspec.json.decode(ask("get", "wf", "--at", "2026-01-01T00:01:30Z", "-o", "json"))["status"]
    phases = {node["displayName"]: node["phase"] for node in status["nodes"].values()}
    assert phases == {"wf": "Running", "a": "Succeeded", "b": "Running", "c": "Running"}
    assert re.search(r"● b .* 30s\n", ask("get", "wf", "--at", "2026-01-01 00:01:30"))
    assert "had not been submitted" in tally("get", "wf", "--at", "2025-12-31", env=env).stderr


async def test_get_bounds_a_huge_tree_unless_asked_for_all(save, ask):
    await save(Play(fan_out(300), name="wf").advance())
    assert ask("get", "wf").count("✔ work") < 200
    assert ask("get", "wf", "--all").count("✔ work") == 300


async def test_a_name_means_its_newest_run_and_a_uid_means_that_run(save, database, env):
    old, new = Play(name="wf", at=minute(1)).advance(), Play(name="wf", at=minute(2)).advance()
    elsewhere = Play(name="other", namespace="team", at=minute(3)).advance()
    await save(old, new, elsewhere)
    async with database.connection() as connection:
        for name, expected in [("wf", new), ("@latest", new), (old.uid, old), (elsewhere.uid, elsewhere)]:
            assert await lookup.find(connection, "default", name) == expected.uid
        assert await lookup.find(connection, "default", "wf", minute(1.5)) == old.uid
        for name in ("other", HOSTILE, "' OR true --", "w%"):
            assert await lookup.find(connection, "default", name) is None
    done = tally("get", "other", env=env)
    assert done.returncode == 1
    assert "try -n team" in done.stderr


async def test_pages_lose_and_repeat_nothing_among_workflows_of_one_second(save, database):
    plays = [Play(at=minute(number // 4)).give() for number in range(10)]
    await save(*plays)
    found = []
    async with database.transaction(snapshot=True) as connection:
        while page := await lookup.search(connection, Search(), 3, after=found[-1].place if found else None):
            found += page
    found = [each.workflow for each in found]
    assert sorted(each.stream for each in found) == sorted(play.uid for play in plays)
    assert [each.created_at for each in found] == sorted((each.created_at for each in found), reverse=True)


async def test_list_filters(save, ask):
    await save(
        Play(name="good", at=minute(1), labels={"team": "data"}).advance(),
        Play(name="bad", at=minute(2), script=lambda *_: Outcome(exit_code=1)).advance(),
        Play(name="busy", at=minute(3), labels={"team": "web"}).give(),
        Play(name="far", at=minute(4), namespace="team").advance().give(inputs.WorkflowMissing(True)),
    )
    for flags, expected in [
        ("", "busy bad good"),
        ("-A --limit 2", "far busy"),
        ("--running", "busy"),
        ("--completed -l team", "good"),
        ("--status failed,Running", "busy bad"),
        ("-l team=data --limit 1", "good"),
        ("-l workflows.argoproj.io/phase=Failed", "bad"),
        ("--since 2026-01-01T00:02:00Z", "busy bad"),
    ]:
        assert ask("list", "-o", "name", *flags.split()).split() == expected.split(), flags
    assert re.search(r"team +far +Succeeded \(deleted\) .* 4/4", ask("list", "-A"))
    assert [each["status"]["progress"] for each in msgspec.json.decode(ask("list", "-ojson"))][-1] == "4/4"


async def test_history_gives_every_event_with_its_cause(save, ask):
    play = Play(name="wf").advance()
    await save(play)
    events = msgspec.json.decode(ask("history", "wf", "-o", "json"))
    records = [entry.record for entry in play.entries]
    assert [(e["seq"], e["cause"], e["node_id"]) for e in events] == [
        (r.seq, r.cause, r.node) for r in records
    ]
    assert len(ask("history", "wf").splitlines()) == len(records) + 1


async def test_history_follows_to_the_end_and_repeats_nothing(save, env, tmp_path):
    play = Play(name="wf").give()
    await save(play)
    with running(tmp_path, "history", "wf", "--follow", "-o", "json", env=env) as command:
        await asyncio.to_thread(command.says, "PodStarted")
        await save(play.advance())
        assert command.process.wait(60) == 0
    seqs = [msgspec.json.decode(line)["seq"] for line in command.output.splitlines()]
    assert seqs == list(range(1, len(play.entries) + 1))


async def test_a_closed_pipe_is_no_error_worth_a_word(save, env):
    await save(Play(name="wf").advance())
    command = subprocess.Popen(
        [*TALLY, "history", "wf"], env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    command.stdout.close()
    assert command.stderr.read() == b""
    assert command.wait() == 141


async def test_hostile_values_are_printed_harmlessly_and_break_no_json(save, ask, env):
    outputs = {"parameters": [{"name": "out", "globalName": "out", "valueFrom": {"path": "/out"}}]}
    given = {"text": "{{steps.make.outputs.parameters.out}}"}
    main = steps(call("make", "make"), call("take", withItems=["\x1b[2J[bold red]"], arguments=given))
    manifest = spec(main, shell("make", outputs=outputs), shell("work", inputs=["text"]))
    for name, value in (("wf", HOSTILE), ("tame", "x")):

        def script(node, _, value=value):
            return Outcome(parameters={"out": value}, exit_code=int(node.plan.call == "take"))

        await save(Play(manifest, script, name=name).advance())
    for verb in (["get", "wf"], ["history", "wf"], ["why", "wf"], ["diff", "wf", "tame"]):
        text = ask(*verb)
        assert is_harmless(text)
        assert r"a\x00b\udcff\x1b]0;title\x07" in text
        data = ask(*verb, "-o", "json")
        assert is_harmless(data)
        assert msgspec.json.decode(data)
    assert (
        "a\0b\ufffd"
        in yaml.safe_load(ask("get", "wf", "-o", "yaml"))["status"]["outputs"]["parameters"][0]["value"]
    )
    code, sent = in_terminal("get", "wf", env=env)
    assert code == 0
    assert "\x1b[32m✔" in sent
    assert "[bold red]" in sent
    assert is_harmless(re.sub(r"\x1b\[[\d;]*m|\r", "", sent))


async def test_verify_finds_a_damaged_row_and_rebuild_mends_it(save, ask, env, database_url):
    damaged = Play(diamond()).advance()
    await save(damaged, Play(diamond()).advance())
    sql(database_url, "DELETE FROM ledger.nodes WHERE id = $1", damaged.node("b").id)
    done = tally("verify", env=env)
    assert done.returncode == 1
    assert f"{damaged.uid}: node {damaged.node('b').id} differs" in done.stdout
    assert ask("rebuild").startswith("Rebuilt 2 workflows")
    assert ask("verify").startswith("Verified 2 workflows")
