"""The real parts. Each is started once, when a test first needs it."""

import os
import secrets
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tally_controller.sandbox.api import Sandbox
from tally_controller.sandbox.postgres import Postgres
from tally_ledger.postgres.database import Database
from tests.support.databases import dropping_new_databases, new_database
from tests.support.installation import Installation, grant_controller_role
from tests.support.pgbouncer import EVERYWHERE, pgbouncer
from tests.support.scheduling import FromBothEnds, in_line

_MEMORY = Path("/dev/shm")


def pytest_configure():
    # Hundreds of `tally` processes would each compile the sources again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    # Copying a database for each test would write over 10 GB to the disk.
    if _MEMORY.is_dir() and shutil.disk_usage(_MEMORY).free > 6 * 2**30:
        os.environ.setdefault("TALLY_SANDBOX_POSTGRES_DIR", str(_MEMORY))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items[:] = in_line(items)


def pytest_xdist_make_scheduler(config, log):
    return FromBothEnds(config, log) if config.option.dist == "loadfile" else None


@pytest.fixture(scope="session", autouse=True)
def _kubectl_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECACHEDIR", str(tmp_path_factory.mktemp("kubectl")))
        yield


@pytest.fixture(autouse=True)
def _fresh_kubectl_cache(_kubectl_cache, monkeypatch):
    """kubectl remembers a cluster's resources for hours, and some tests add and remove CRDs."""
    monkeypatch.setenv("KUBECACHEDIR", os.path.join(os.environ["KUBECACHEDIR"], secrets.token_hex(8)))


@pytest.fixture(scope="module", autouse=True)
def _databases_of_a_file():
    with dropping_new_databases():
        yield


@pytest.fixture(autouse=True)
def _databases_of_a_test():
    with dropping_new_databases():
        yield


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def route():
    """Gives the URL by which the product reaches a database: the same one, or one through PgBouncer."""
    with ExitStack() as stack:
        bouncers = {}

        def through_pgbouncer(url):
            server = urlsplit(url).netloc
            if server not in bouncers:
                bouncers[server] = stack.enter_context(pgbouncer(url))
            return bouncers[server](url)

        yield through_pgbouncer if EVERYWHERE else lambda url: url


@pytest.fixture
def database_url(postgres, route):
    return route(new_database(postgres.url))


@pytest.fixture
async def database(database_url):
    async with Database.open(database_url) as opened:
        yield opened


def _sandbox(folders, node):
    # Starting one takes longer than most tests do. While working on them, keep one up (with its audit log
    # on).
    if kept := os.environ.get(f"TALLY_TEST_{node.upper()}_SANDBOX"):
        yield Sandbox.open(Path(kept))
        return
    with Sandbox.up(folders.mktemp(node), node=node, controller=False, tied=True, audit=True) as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def real_sandbox(tmp_path_factory):
    yield from _sandbox(tmp_path_factory, "real")


@pytest.fixture(scope="session")
def simulated_sandbox(tmp_path_factory):
    yield from _sandbox(tmp_path_factory, "simulated")


@pytest.fixture(scope="session")
def real_role(real_sandbox):
    return grant_controller_role(real_sandbox)


@pytest.fixture(scope="session")
def simulated_role(simulated_sandbox):
    return grant_controller_role(simulated_sandbox)


@pytest.fixture
def real(real_sandbox, real_role, tmp_path, route):
    """Tallyflow on a real kubelet. No controller runs until the test starts one."""
    installation = Installation(real_sandbox, real_role, tmp_path, route)
    yield installation
    installation.close()


@pytest.fixture
def simulated(simulated_sandbox, simulated_role, tmp_path, route):
    """Tallyflow on the real API server and a simulated node. No controller runs until the test starts one."""
    installation = Installation(simulated_sandbox, simulated_role, tmp_path, route)
    yield installation
    installation.close()
