"""Each role can do its own work and no more."""

from datetime import timedelta

import asyncpg
import pytest

from tally_ledger.commands import Resume
from tally_ledger.postgres import mailbox, retention
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.forget import forget
from tally_ledger.postgres.roles import set_access
from tally_schema.errors import BadInput, TallyError
from tests.support.databases import blocking, new_database
from tests.support.history import Play, Writer, ask, connected, login, role_of, verified
from tests.support.manifests import shell, spec
from tests.support.world import EPOCH

VIEWS = ("workflows", "nodes", "attempts", "events", "waits", "forgotten")


async def two_teams(url):
    plays = {team: Play(namespace=team, name=f"{team}-wf").advance(1) for team in ("ours", "theirs")}
    async with Database.open(url) as database:
        writer = Writer(database)
        for team, play in plays.items():
            erased = Play(namespace=team).advance()
            await writer.save(play, erased)
            await forget(database, erased.workflow)
    return url, plays


@pytest.fixture(scope="module")
def teams(postgres, route):
    return blocking(two_teams(route(new_database(postgres.url))))


async def namespaces_seen(connection, plays):
    """Every view and function must agree."""
    sources = [f"history.{view}" for view in VIEWS] + ["history.fleet_at(now())"]
    uids = f"unnest('{{{','.join(play.uid for play in plays.values())}}}'::uuid[]) AS uid"
    sources += [
        f"{uids}, history.nodes_at(uid, now())",
        f"{uids}, history.nodes_as_of(uid, 99)",
        f"{uids}, history.critical_path(uid), split_part(name, '-', 1) AS namespace",
    ]
    [seen] = {
        frozenset(row[0] for row in await connection.fetch(f"SELECT namespace FROM {source}"))
        for source in sources
    }
    return seen


async def test_a_reader_sees_the_namespaces_of_its_latest_grant(teams):
    url, plays = teams
    reader = await login(url, "read")
    async with connected(reader) as connection, Database.open(url) as database:
        assert await namespaces_seen(connection, plays) == {"ours", "theirs"}
        await set_access(database, role_of(reader), "read", ["ours", "unused"])
        assert await namespaces_seen(connection, plays) == {"ours"}
        await set_access(database, role_of(reader), "none")
        with pytest.raises(asyncpg.InsufficientPrivilegeError):
            await connection.fetch("SELECT FROM history.workflows")


async def test_set_role_and_inheritance_show_a_login_nothing_more(teams):
    url, plays = teams
    wide, held, unlisted = await login(url, "read"), await login(url, "read", ["ours"]), await login(url)
    await ask(url, f"GRANT {role_of(wide)} TO {role_of(held)}, {role_of(unlisted)}")
    for member, expected in ((held, {"ours"}), (unlisted, set())):
        async with connected(member) as connection:
            assert await namespaces_seen(connection, plays) == expected
            await connection.execute(f"SET ROLE {role_of(wide)}")
            assert await namespaces_seen(connection, plays) == expected


async def test_a_readers_own_functions_and_settings_never_meet_a_hidden_row(teams):
    url, plays = teams
    reader = await login(url, "read", ["ours"])
    await ask(url, "CREATE SCHEMA scratch")
    await ask(url, f"GRANT ALL ON SCHEMA scratch TO {role_of(reader)}")
    async with connected(reader) as connection:
        met = []
        connection.add_log_listener(lambda _, notice: met.append(notice.message))
        await connection.execute("""
            CREATE FUNCTION scratch.note(a text, b text) RETURNS boolean LANGUAGE plpgsql COST 0.0001
            AS $$ BEGIN RAISE NOTICE '%', a; RETURN true; END $$;
            CREATE OPERATOR scratch.= (LEFTARG = text, RIGHTARG = text, FUNCTION = scratch.note,
                                       RESTRICT = eqsel);
            CREATE TEMP TABLE readers (login regrole, namespaces text[]);
            SET search_path = scratch, pg_temp, pg_catalog;
            SET row_security = off; SET enable_indexscan = off; SET enable_bitmapscan = off;
        """)
        assert await namespaces_seen(connection, plays) == {"ours"}
        assert met == []
        for view in VIEWS:
            await connection.execute(
                f"SELECT FROM history.{view} WHERE namespace = 'x' AND note(namespace, '')"
            )
        assert set(met) == {"ours"}


@pytest.mark.parametrize(
    ("level", "statements"),
    [
        (
            "read",
            [
                "SELECT FROM ledger.events",
                "SELECT FROM ledger.visible_workflows",
                "SELECT ledger.resolve('theirs', '{}')",
                "DELETE FROM history.workflows",
                "LOCK TABLE history.workflows",
                "CREATE TABLE history.mine ()",
            ],
        ),
        (
            "operate",
            [
                "INSERT INTO ledger.events SELECT * FROM ledger.events",
                "INSERT INTO ledger.mailbox (actor) VALUES ('controller')",
                "UPDATE ledger.mailbox SET actor = 'controller'",
                "UPDATE ledger.mailbox SET command = ''",
                "UPDATE ledger.leases SET owner = NULL",
                "SELECT ledger.drop_day(current_date, now())",
            ],
        ),
        (
            "run",
            [
                "UPDATE ledger.events SET actor = 'controller'",
                "DELETE FROM ledger.events",
                "DELETE FROM ledger.events_20260101",
                "DELETE FROM ledger.workflows",
                "DELETE FROM ledger.tombstones",
                "DELETE FROM ledger.readers",
                "UPDATE ledger.blobs SET body = ''",
                "DROP TABLE ledger.events",
                "SELECT ledger.forget(gen_random_uuid(), '')",
            ],
        ),
    ],
)
async def test_a_role_is_refused_what_it_does_not_need(teams, level, statements):
    async with connected(await login(teams[0], level)) as connection:
        for statement in statements:
            with pytest.raises(asyncpg.InsufficientPrivilegeError):
                await connection.execute(f"DO $$ BEGIN EXECUTE $q${statement}$q$; END $$")


async def test_the_running_role_can_do_all_that_the_store_does(database_url):
    url = await login(database_url, "run")
    large = spec(shell("work", "echo " + "x" * 5000))
    old, live, beside = Play(large).advance(), Play(at=EPOCH + timedelta(1)), Play(at=EPOCH + timedelta(1))
    async with Database.open(url) as database:
        writer = Writer(database)
        await writer.save(old, live.advance(1), beside.advance())
        store, shards = writer.store, range(64)
        assert (await store.load(old.uid, settle=old.workflow.shard)).nodes == old.state.nodes
        assert [state.workflow for state in await store.load_live(shards)] == [live.workflow]
        await store.save_cursor("pods", "7", {0: 1})
        assert (await store.cursors("pods"), await store.due(shards, EPOCH)) == ({0: "7"}, [])

        now = EPOCH + timedelta(30)
        await retention.add_partitions(database, now)
        expiry = await retention.expire(database, now)
        await retention.sweep_blobs(database)
        await retention.prune_mail(database, now)
        assert (expiry.dropped, expiry.thinned) == ([EPOCH.date()], 1)
        assert await verified(database) == {live.uid}


async def test_mail_bears_its_posters_login_whatever_the_poster_says(teams):
    url, plays = teams
    operator, workflow = await login(url, "operate"), plays["ours"].workflow
    async with Database.open(operator) as database:
        assert len({await mailbox.post(database, workflow, Resume(), key="a") for _ in range(2)}) == 1
    insert = "INSERT INTO ledger.mailbox (stream, shard, key, actor, command) VALUES ($1, 0, 'b', $2, '')"
    await ask(url, insert, workflow.stream, "login:another")
    assert await ask(url, "SELECT actor FROM ledger.mailbox ORDER BY key") == [
        (f"login:{role_of(operator)}",),
        (f"login:{role_of(url)}",),
    ]


async def test_a_name_from_a_label_is_never_verified(database, database_url):
    await Writer(database).save(Play(labels={"workflows.argoproj.io/creator": "controller"}).advance())
    assert set(await ask(database_url, "SELECT actor, verified FROM history.events")) == {
        ("claimed:controller", False),
        ("kubernetes", False),
        ("controller", True),
    }


async def test_a_grant_that_would_not_mean_what_it_says_is_refused(teams):
    url, _ = teams
    runner, member, group = await login(url, "run"), await login(url), await login(url)
    await ask(url, f"GRANT {role_of(runner)} TO {role_of(member)}")
    await ask(url, f"ALTER ROLE {role_of(group)} NOLOGIN")
    async with Database.open(url) as database:
        for arguments, complaint in (
            (('nobody"; --', "read"), "There is no role"),
            (("a\0", "read"), "not the name of a role"),
            ((role_of(url), "read", ["ours"]), "rights of the schema's owner"),
            ((role_of(member), "read", ["ours"]), f"as a member of '{role_of(runner)}'"),
            ((role_of(group), "read"), "cannot log in"),
            ((role_of(member), "run", ["ours"]), "Only `read`"),
            ((role_of(member), "read", ["*"]), "not a namespace"),
        ):
            with pytest.raises(BadInput, match=complaint):
                await set_access(database, *arguments)
    assert await ask(url, "SELECT FROM ledger.readers WHERE login::text = $1", role_of(member)) == []
    async with Database.open(runner) as database:
        with pytest.raises(TallyError, match="Only the role that runs `tally migrate`"):
            await set_access(database, role_of(group), "run")
