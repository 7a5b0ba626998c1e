import subprocess
import sys
from pathlib import Path

import asyncpg
import pytest

from tally_controller.sandbox.errors import SandboxError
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


def test_the_files_go_in_the_chosen_folder(monkeypatch):
    monkeypatch.setenv("TALLY_SANDBOX_POSTGRES_DIR", "/var/tmp")
    with Postgres() as postgres:
        assert postgres.folder.parent == Path("/var/tmp")
        assert (postgres.folder / "PG_VERSION").exists()
    assert not postgres.folder.exists()


@pytest.mark.parametrize(("name", "reason"), [("missing", "not a folder"), (".", "`nobody` cannot enter")])
def test_a_folder_that_postgres_cannot_use_is_refused(monkeypatch, tmp_path, name, reason):
    tmp_path.chmod(0o700)
    monkeypatch.setenv("TALLY_SANDBOX_POSTGRES_DIR", str(tmp_path / name))
    with pytest.raises(SandboxError, match=f"TALLY_SANDBOX_POSTGRES_DIR .* {reason}"):
        Postgres()
