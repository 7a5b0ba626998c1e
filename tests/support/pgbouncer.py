"""PgBouncer in transaction mode, in front of a test's Postgres."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import asyncpg

from tally_controller.sandbox.system_packages import unpack
from tally_controller.sandbox.tools import cache_directory, cached, quiet
from tests.support.databases import sql
from tests.support.waiting import free_port, until

EVERYWHERE = bool(os.environ.get("TALLY_TEST_PGBOUNCER"))
"""`make test-pgbouncer` puts every controller, command and store of the suite behind it."""

_admitters = {}  # by the port of each PgBouncer that is running


def _program():
    """From Debian's package, unpacked rather than installed, which would start a service."""
    if found := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin"):
        return found, {}
    root = cached(cache_directory(public=True) / "pgbouncer", lambda root: unpack(["pgbouncer"], root, quiet))
    return root / "usr/sbin/pgbouncer", {
        "LD_LIBRARY_PATH": ":".join(map(str, root.glob("usr/lib/*-linux-gnu")))
    }


def _user_line(url):
    parts = urlsplit(url)
    return f'"{parts.username}" "{unquote(parts.password)}"\n'


def admit(url):
    """Gives the URL back once its role, which may be new, can log in. PgBouncer has its own list of roles."""
    if admitter := _admitters.get(urlsplit(url).port):
        admitter(url)
    return url


@contextmanager
def pgbouncer(server_url):
    """Gives a function that turns the URL of any of the server's databases into one through PgBouncer."""
    server, port = urlsplit(server_url), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text(_user_line(server_url))
        Path(folder, "ini").write_text(
            f"[databases]\n* = host={server.hostname} port={server.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\npool_mode = transaction\n"
            f"auth_type = scram-sha-256\nauth_file = {folder}/users\n"
            # Going round the server connections shows up any session state that a client relies on.
            "server_round_robin = 1\nserver_idle_timeout = 2\nserver_login_retry = 1\nmax_client_conn = 500\n"
        )
        program, env = _program()
        command = ["setpriv", "--pdeathsig=KILL", program, "--quiet", f"{folder}/ini"]
        user = {"user": "nobody"} if os.geteuid() == 0 else {}

        def through(url):
            parts = urlsplit(url)
            return parts._replace(netloc=f"{parts.netloc.rpartition('@')[0]}@127.0.0.1:{port}").geturl()

        def answers(url):
            assert process.poll() is None, "PgBouncer has stopped"
            with suppress(OSError, asyncpg.ProtocolViolationError):  # which is how it refuses a login
                return sql(url, "SELECT 1")

        def admitter(url):
            with Path(folder, "users").open("a") as users:
                users.write(_user_line(url))
            process.send_signal(signal.SIGHUP)
            until(lambda: answers(url), "PgBouncer to know the role")

        with subprocess.Popen(command, env=os.environ | env, **user) as process:
            try:
                until(lambda: answers(through(server_url)), "PgBouncer")
                _admitters[port] = admitter
                yield through
            finally:
                _admitters.pop(port, None)
                process.kill()
