"""A throwaway Postgres on loopback, alone (`with Postgres() as postgres`) or as part of a sandbox."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from tally_controller.sandbox.errors import SandboxError, last_lines
from tally_controller.sandbox.plan import Process, free_ports
from tally_controller.sandbox.tools import Progress, conda_prefix, open_to_all, quiet, run
from tally_controller.sandbox.waiting import wait_until

_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "300",
    "timezone": "UTC",
    # Files in the data folder, which go with it; the default would leave some in /dev/shm after a kill.
    "dynamic_shared_memory_type": "mmap",
}

# Its input closes when the owner ends, however that happens.
_WATCHDOG = """
read _
if pid=$(head -n 1 "$1/postmaster.pid"); then
    kill -QUIT "$pid"
    for _ in $(seq 100); do [ -e "$1/postmaster.pid" ] && sleep 0.05; done
fi
rm -rf "$1"
"""


def install(progress: Progress = quiet) -> Path:
    """The folder of Postgres's programs."""
    return conda_prefix("postgresql=18", public=True, progress=progress) / "bin"


def _parent_folder(*, for_others: bool) -> Path:
    if not (chosen := os.environ.get("TALLY_SANDBOX_POSTGRES_DIR")):
        temporary = Path(tempfile.gettempdir())
        return Path("/tmp") if for_others and not open_to_all(temporary) else temporary
    folder = Path(chosen).absolute()
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise SandboxError(
            f"TALLY_SANDBOX_POSTGRES_DIR is {chosen!r}, which is not a folder that you can write"
        )
    if for_others and not open_to_all(folder):
        raise SandboxError(f"TALLY_SANDBOX_POSTGRES_DIR is {chosen!r}, which the user `nobody` cannot enter")
    return folder


class Database:
    """The files, the address and the one ordinary role of a server. The superuser has no password."""

    def __init__(self, programs: Path, port: int) -> None:
        self._programs = programs
        self._port = port
        self._password = secrets.token_hex(16)
        self.url = f"postgresql://tally:{self._password}@127.0.0.1:{port}/tally"
        # Postgres refuses to run as root, and the user that stands in must be able to reach its files.
        nobody = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._user = (nobody.pw_uid, nobody.pw_gid) if nobody else None
        self.folder = _parent_folder(for_others=bool(nobody)) / f"tallyflow-postgres-{secrets.token_hex(8)}"

    def create(self) -> None:
        self.folder.mkdir(mode=0o700)
        if self._user:
            os.chown(self.folder, *self._user)
        options = {"failure": "cannot create the sandbox's database", "cwd": "/", **run_as(self._user)}
        initdb = ["--username=postgres", "--auth=reject", "--encoding=UTF8", "--locale=C", "--no-sync"]
        run([self._programs / "initdb", "-D", self.folder, *initdb], env={"TZ": "UTC"}, **options)
        (self.folder / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        run(
            [
                self._programs / "postgres",
                "--single",
                "-D",
                self.folder,
                "-c",
                "exit_on_error=on",
                "-c",
                "scram_iterations=1",  # The password is random, so stretching it only slows each login.
                "postgres",
            ],
            env={},
            input=f"CREATE ROLE tally LOGIN CREATEDB CREATEROLE PASSWORD '{self._password}'\n"
            "CREATE DATABASE tally OWNER tally\n",
            **options,
        )

    def process(self) -> Process:
        settings = [f"--{name}={value}" for name, value in _SETTINGS.items()]
        return Process(
            argv=[
                str(self._programs / "postgres"),
                "-D",
                str(self.folder),
                f"--port={self._port}",
                *settings,
            ],
            user=self._user,
            on_host=True,
            stop_signal=signal.SIGINT,
            kill_signal=signal.SIGQUIT,  # Ends every backend at once, and needs crash recovery afterwards.
        )


def run_as(user: tuple[int, int] | None) -> dict[str, Any]:
    """Options for `subprocess`."""
    return {"user": user[0], "group": user[1], "extra_groups": []} if user else {}


def accepts_connections(folder: Path) -> bool:
    """Reads the status line that `pg_ctl` waits on."""
    try:
        return (folder / "postmaster.pid").read_text().split()[-1:] == ["ready"]
    except FileNotFoundError:
        return False


class Postgres:
    """A server that lasts as long as the `with` block, or the process. `url` names a role that owns its
    database and may create more databases and roles, but is no superuser."""

    def __init__(self, progress: Progress = quiet) -> None:
        self.programs = install(progress)
        self._database = Database(self.programs, *free_ports(1))
        self.folder = self._database.folder
        self._log = self.folder / "server.log"
        self._server: subprocess.Popen[bytes] | None = None
        self.url = self.database_url = self._database.url

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "watchdog", self.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            undo.callback(watchdog.communicate, b"\n")
            undo.callback(shutil.rmtree, self.folder, ignore_errors=True)
            undo.callback(self.stop, kill=True)
            self._database.create()
            self.start()
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()

    def start(self) -> None:
        if self._server:
            return
        process = self._database.process()
        with self._log.open("ab") as log:
            server = self._server = subprocess.Popen(
                process.argv,
                env=process.env,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **run_as(process.user),
            )

        def ready() -> bool:
            if server.poll() is not None:
                raise SandboxError(f"Postgres stopped as it started:{last_lines(self._log)}")
            return accepts_connections(self.folder)

        wait_until(ready, "Postgres")

    def stop(self, *, kill: bool = False) -> None:
        if self._server:
            process = self._database.process()
            self._server.send_signal(process.kill_signal if kill else process.stop_signal)
            self._server.wait()
            self._server = None

    def restart(self, *, kill: bool = False) -> None:
        self.stop(kill=kill)
        self.start()
