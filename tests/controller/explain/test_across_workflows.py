"""`tally why` and `tally locks` on a ledger in which real workflows wait for one another."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from tally_controller.engine.arbitration import judge
from tally_controller.operations.explaining import why
from tally_ledger.postgres.claims import PostgresQueues
from tally_ledger.postgres.database import Database
from tally_ledger.shards import SHARDS
from tally_ledger.store import Answer
from tally_schema.settings import Settings
from tests.support.commands import bare_env, tally
from tests.support.databases import blocking, new_database
from tests.support.history import Play, Writer
from tests.support.manifests import call, shell, spec, steps
from tests.support.world import EPOCH

SHARING = Settings(shared_lock_namespaces=("default",))


def mutexes(*names):
    return {"synchronization": {"mutexes": [{"name": name, "namespace": "default"} for name in names]}}


async def jam(url):
    """`report` waits for `deploy`, its step for `migrate` in another namespace, and that for a person."""
    pause = {"name": "approve", "suspend": {}}
    manifests = {
        "migrate": spec(steps(call("approval", "approve")), pause, **mutexes("db")),
        "deploy": spec(steps(call("roll-out")), shell("work", **mutexes("db")), **mutexes("prod")),
        "report": spec(shell("work"), **mutexes("prod", "printer")),
        "memo": spec(shell("work"), **mutexes("printer")),
        "queued": spec(shell("work")),
    }
    plays = {}
    async with Database.open(url) as database:
        writer, queues = Writer(database), PostgresQueues(database)
        for minute, (name, manifest) in enumerate(manifests.items()):
            settings = replace(SHARING, parallelism=2 * (name == "queued"))
            where = {"namespace": "secret" if name == "migrate" else "default"}
            at = EPOCH + timedelta(minutes=minute)
            play = plays[name] = Play(manifest, name=name, at=at, settings=settings, **where).give()
            await writer.save(play)
            await queues.rule(judge(await queues.survey(), settings, {}.get))
            for mail, _ in await writer.store.mail(range(SHARDS)):
                await writer.save(play.give(mail), answers=[Answer(mail.id)])
    return url, plays


@pytest.fixture(scope="module")
def jammed(postgres, route):
    return blocking(jam(route(new_database(postgres.url))))


def chain(cause):
    return [cause.text, *(chain(cause.because[-1]) if cause.because else ())]


async def asked(jammed, name, **options):
    url, plays = jammed
    async with Database.open(url, size=1) as database:
        return chain(await why(database, plays[name].uid, EPOCH + timedelta(minutes=10), **options))


async def test_a_wait_is_followed_to_the_holder_and_to_what_that_waits_for(jammed):
    assert await asked(jammed, "memo") == [
        "memo has been Pending for 7m0s",
        "it has waited 7m0s for default/Mutex/printer",
        "default/Mutex/printer is set aside for 1 earlier claim",
        "report has been Pending for 8m0s",
        "it has waited 8m0s for default/Mutex/prod, default/Mutex/printer",
        "default/Mutex/prod is held",
        "deploy has been Running for 9m0s",
        "deploy waits for roll-out",
        "roll-out has waited 9m0s for default/Mutex/db",
        "default/Mutex/db is held",
        "migrate has been Running for 10m0s in namespace secret",
        "migrate waits for approval",
        "approval has waited 10m0s for a person",
    ]


async def test_the_trail_ends_at_a_namespace_that_the_asker_may_not_see(jammed):
    async def may_see(namespace):
        return namespace != "secret"

    assert (await asked(jammed, "deploy", may_see=may_see))[-2:] == [
        "default/Mutex/db is held",
        "a workflow in a namespace that you may not see",
    ]


async def test_a_queued_workflow_is_told_which_limit_keeps_it(jammed):
    assert (await asked(jammed, "queued"))[1:3] == [
        "it has waited 6m0s to be admitted",
        "the controller's parallelism is reached",
    ]


def test_the_command_shows_a_past_moment_and_sets_a_limit(jammed):
    env = bare_env(TALLY_DATABASE_URL=jammed[0])
    assert tally("locks", "--at", "2026-01-01T00:01:30Z", env=env).stdout.splitlines()[2:6] == [
        "default/Mutex/db: 1 held, 1 waiting",
        "  STATE    FOR    PRIORITY  WORKFLOW        STEP",
        "  held     1m30s  0         secret/migrate",
        "  waiting  30s    0         deploy          roll-out",
    ]
    assert tally("locks", "limit", "seats", 3, env=env).returncode == 0
    assert "default/Database/seats: 0 of 3 held, 0 waiting" in tally("locks", env=env).stdout
