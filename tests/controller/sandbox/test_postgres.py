import subprocess
import sys
from pathlib import Path

import asyncpg
import pytest

from tally_controller.sandbox.postgres import Postgres
from tally_controller.sandbox.waiting import wait_until

OWNER = """
import sys
from tally_controller.sandbox.postgres import Postgres
with Postgres() as postgres:
    print(postgres.folder, flush=True)
    sys.stdin.read()
"""


async def test_the_role_is_an_ordinary_owner_on_a_durable_server():
    with Postgres() as postgres:
        postgres.restart(kill=True)
        connection = await asyncpg.connect(postgres.url)
        role = await connection.fetchrow(
            "select rolsuper, rolcreatedb, rolcreaterole, current_setting('fsync') from pg_roles "
            "join pg_database on datdba = pg_roles.oid where rolname = user and datname = current_database()"
        )
        await connection.close()
        assert tuple(role) == (False, True, True, "on")
        with pytest.raises(asyncpg.InvalidPasswordError):
            await asyncpg.connect(postgres.url, password="wrong")
    assert not postgres.folder.exists()


def test_the_server_and_its_files_go_with_a_killed_owner():
    with subprocess.Popen(
        [sys.executable, "-c", OWNER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as owner:
        folder = Path(owner.stdout.readline().strip())
        server = Path("/proc", (folder / "postmaster.pid").read_text().split()[0], "cwd")
        assert server.exists()
        owner.kill()
    wait_until(lambda: not folder.exists() and not server.exists(), "Postgres to go")
