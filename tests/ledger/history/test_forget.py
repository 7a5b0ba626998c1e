"""A forgotten workflow leaves a tombstone and nothing else."""

import asyncio

import pytest

from tally_controller.cli.forget import _copies
from tally_controller.engine.inputs import WorkflowMissing
from tally_ledger.commands import Resume
from tally_ledger.postgres import mailbox
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.forget import forget
from tally_ledger.store import Forgotten
from tally_schema.errors import BadInput, TallyError
from tests.support.history import Play, Writer, ask, connected, login, queued_behind, role_of, verified
from tests.support.manifests import shell, spec
from tests.support.waiting import eventually

SECRET = "hunter2"


def given(**parameters):
    arguments = {"parameters": [{"name": name, "value": value} for name, value in parameters.items()]}
    return spec(shell("work", "login {{workflow.parameters.password}}"), arguments=arguments)


async def tables_holding(url, text):
    tables = "SELECT relname FROM pg_class WHERE relnamespace = 'ledger'::regnamespace AND relkind = 'r'"
    search = " UNION ".join(
        f"SELECT '{name}' FROM ledger.{name} AS t WHERE t::text ~ $1" for (name,) in await ask(url, tables)
    )
    return {name.rstrip("_0123456789") for (name,) in await ask(url, search, f"{text}|{text.encode().hex()}")}


async def test_every_trace_goes_but_the_values_that_others_use(database, database_url):
    common = "c" * 3000
    leaky = Play(given(password=SECRET, common=common), name="leaky").advance()
    other = Play(given(password="none", common=common), name="other").advance()
    await Writer(database).save(leaky, other)
    posted = await mailbox.post(database, leaky.workflow, Resume(message=SECRET), key="k")
    assert await tables_holding(database_url, SECRET) >= {"events", "facts", "blobs", "mailbox"}

    erasure = await forget(database, leaky.workflow, "a password")

    assert (erasure.events, erasure.blobs_kept, erasure.sharers) == (len(leaky.entries), 1, ["other"])
    assert erasure.blobs_erased > 0
    assert await tables_holding(database_url, SECRET) == set()
    assert await tables_holding(database_url, leaky.uid) == {"tombstones", "mailbox"}
    assert await mailbox.answer(database, posted) == "the workflow was forgotten"
    assert await ask(database_url, "SELECT uid, name, phase, actor, reason FROM history.forgotten") == [
        (leaky.uid, "leaky", "Succeeded", f"login:{role_of(database_url)}", "a password")
    ]
    assert await verified(database) == {other.uid}


async def test_what_the_planner_has_sampled_is_listed_among_the_copies(database, database_url):
    leaky = Play(given(password=SECRET)).advance()
    await Writer(database).save(leaky, Play().advance())
    await ask(database_url, "ANALYZE")
    erasure = await forget(database, leaky.workflow)
    sampled = "SELECT FROM pg_stats WHERE concat(most_common_vals, histogram_bounds) ~ $1"
    assert await ask(database_url, sampled, SECRET)
    assert any("pg_stats" in copy and "ANALYZE" in copy for copy in _copies(leaky.state, erasure))
    await ask(database_url, "ANALYZE")
    assert not await ask(database_url, sampled, SECRET)


async def test_a_forgotten_stream_can_neither_go_on_nor_begin_again(database, database_url):
    play, writer = Play().advance(), Writer(database)
    await writer.save(play)
    play.give(WorkflowMissing(deletion_seen=True))
    async with connected(database_url) as owner, owner.transaction():
        await owner.execute("SELECT ledger.forget($1, '')", play.uid)
        appending = asyncio.create_task(writer.save(play))
        await eventually(lambda: queued_behind(owner), "the append to wait")
    with pytest.raises(Forgotten):
        await appending
    play.stored = 0
    with pytest.raises(Forgotten):
        await writer.save(play)
    assert await verified(database) == set()


async def test_forgetting_is_refused_with_a_reason(database, database_url):
    live, done = Play().advance(1), Play().advance()
    await Writer(database).save(live, done)
    with pytest.raises(TallyError, match="it has not finished"):
        await forget(database, live.workflow)
    with pytest.raises(TallyError, match="no longer in the history"):
        await forget(database, Play().workflow)
    with pytest.raises(BadInput, match="one line"):
        await forget(database, done.workflow, "\0")
    async with Database.open(await login(database_url, "run")) as running:
        with pytest.raises(TallyError, match="connect as the role that runs `tally migrate`"):
            await forget(running, done.workflow)
    assert await verified(database) == {live.uid, done.uid}
