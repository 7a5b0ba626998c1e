"""Specs that are kept out of etcd."""

from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

from tally_controller.engine import decide as engine
from tally_controller.engine.names import STORED_SPEC
from tally_ledger.postgres import specs
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.forget import forget
from tests.support.history import Play, Writer, ask, login

BODY = b'{"templates": []}'
DIGEST = specs.digest_of(BODY)


def pointing(namespace="default"):
    """A finished workflow whose object named the stored spec."""
    play = Play(namespace=namespace)
    play.metadata["annotations"] = {STORED_SPEC: DIGEST}
    play.run, first = engine.submit(play._object(), play.now)
    play.entries = [first]
    return play.advance()


async def stored(database, namespace="default", digest=DIGEST):
    async with database.connection() as connection:
        return await specs.get(connection, namespace, digest)


async def test_a_digest_means_one_body_and_only_in_its_own_namespace(database, database_url):
    async with Database.open(await login(database_url, "operate"), size=1) as submitter:
        assert [await specs.put(submitter, "default", BODY) for _ in range(2)] == [DIGEST] * 2
    assert await stored(database) == BODY
    assert await stored(database, "other") is None
    assert await stored(database, digest="\0 is no digest") is None
    with pytest.raises(asyncpg.CheckViolationError):
        await ask(database_url, "UPDATE ledger.specs SET body = 'another'")


async def test_a_spec_is_pruned_once_it_is_old_and_no_workflow_of_its_namespace_names_it(database):
    for namespace in ("default", "other"):
        await specs.put(database, namespace, BODY)
    await Writer(database).save(pointing())
    await specs.prune(database, datetime.now(UTC) - timedelta(days=1))
    assert await stored(database, "other") == BODY
    await specs.prune(database, datetime.now(UTC) + timedelta(days=1))
    assert (await stored(database), await stored(database, "other")) == (BODY, None)


async def test_forgetting_the_last_workflow_that_names_a_spec_erases_it(database):
    for namespace in ("default", "other"):
        await specs.put(database, namespace, BODY)
    first, last = pointing(), pointing()
    await Writer(database).save(first, last, pointing("other"))
    await forget(database, first.workflow)
    assert await stored(database) == BODY
    await forget(database, last.workflow)
    assert (await stored(database), await stored(database, "other")) == (None, BODY)
