"""The migrations, run by an ordinary role, and what they promise of the `history` schema."""

import asyncio

import pytest

from tally_schema.errors import TallyError
from tally_schema.migrations import HEAD
from tally_schema.migrations.upgrade import upgrade
from tests.support.databases import new_database, sql


def column(url, query):
    return [row[0] for row in sql(url, query)]


async def test_two_upgrades_at_once_make_the_schema_once_with_no_superuser_or_extension(postgres):
    url = new_database(postgres.url, migrated=False)
    assert column(url, "SELECT rolsuper FROM pg_roles WHERE rolname = current_user") == [False]
    assert set(await asyncio.gather(upgrade(url), upgrade(url))) == {None, HEAD}
    assert column(url, "SELECT count(*) FROM ledger.identity") == [1]
    assert column(url, "SELECT extname FROM pg_extension") == ["plpgsql"]


async def test_a_newer_schema_is_left_alone(database_url):
    sql(database_url, "UPDATE ledger.alembic_version SET version_num = '9999'")
    with pytest.raises(TallyError, match="upgrade Tallyflow"):
        await upgrade(database_url)


async def test_a_failed_upgrade_leaves_nothing_behind(postgres):
    url = new_database(postgres.url, migrated=False)
    sql(url, "CREATE SCHEMA history")
    with pytest.raises(TallyError, match='schema "history" already exists'):
        await upgrade(url)
    assert column(url, "SELECT to_regnamespace('ledger')") == [None]


def test_everything_in_history_has_a_comment(database_url):
    described = sql(
        database_url,
        """
        SELECT relname || '.' || attname AS name, col_description(attrelid, attnum) AS comment
        FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
        WHERE relnamespace = 'history'::regnamespace
        UNION ALL
        SELECT relname, coalesce(obj_description(oid, 'pg_class'), obj_description(reltype, 'pg_type'))
        FROM pg_class WHERE relnamespace = 'history'::regnamespace
        UNION ALL
        SELECT proname, obj_description(oid, 'pg_proc') FROM pg_proc
        WHERE pronamespace = 'history'::regnamespace
        """,
    )
    assert {"workflows", "workflows.uid", "critical_path"} <= {row["name"] for row in described}
    assert [row["name"] for row in described if not row["comment"]] == []


def test_no_function_is_public_and_none_with_the_owners_rights_trusts_the_search_path(database_url):
    functions = sql(
        database_url,
        """
        SELECT proname, prosecdef, proconfig, has_function_privilege('public', oid, 'EXECUTE') AS public
        FROM pg_proc WHERE pronamespace IN ('ledger'::regnamespace, 'history'::regnamespace)
        """,
    )
    assert [row["proname"] for row in functions if row["public"]] == []
    privileged = [row for row in functions if row["prosecdef"]]
    assert privileged
    for row in privileged:
        assert "search_path=pg_catalog, pg_temp" in (row["proconfig"] or ()), row["proname"]
