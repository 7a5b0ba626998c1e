"""`python -m ... DIRECTORY OWNER_PID`: runs the supervisor, and clears up when the sandbox is to end.

That is on SIGTERM, when the supervisor dies, or when the owner dies before it has let the sandbox go. The
keeper holds a lock on the sandbox's folder, handed down by `up`, so a free lock means that all is over.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from tally_controller.sandbox import cgroups, linux
from tally_controller.sandbox.plan import Layout

# When the first process of a PID namespace ends, the kernel ends all the others, and their mounts and
# network go with them. That process is a shell because it must also reap the orphans of containers.
_ISOLATE = (
    *("unshare", "--pid", "--mount", "--ipc", "--mount-proc", "--fork", "--kill-child"),
    *("/bin/sh", "-c", '"$@"; exit', "sandbox"),
)
_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


def clear_machine(layout: Layout) -> None:
    """Removes what a sandbox whose processes have ended has outside its folder."""
    if layout.plan.exists():
        plan = layout.read_plan()
        shutil.rmtree(plan.database_folder, ignore_errors=True)
        if plan.node == "real":
            cgroups.remove(plan.cgroup)


def _keep(layout: Layout, owner: int) -> None:
    stop_signals: list[int] = []
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda number, _: stop_signals.append(number))
    linux.adopt_orphans()

    def wanted() -> bool:
        return not stop_signals and (os.getppid() == owner or layout.detached.exists())

    plan = layout.read_plan()
    argv = [sys.executable, "-Pm", "tally_controller.sandbox.supervisor", str(layout.directory)]
    if plan.node == "real":
        cgroups.create(plan.cgroup)
        argv = [*_ISOLATE, *argv]
    supervisor = subprocess.Popen(argv, preexec_fn=lambda: linux.die_with_parent(signal.SIGKILL))  # noqa: PLW1509
    while wanted() and supervisor.poll() is None:
        time.sleep(0.1)
    crashed = supervisor.poll() is not None
    supervisor.kill()
    with suppress(ChildProcessError):
        while True:
            os.wait()
    clear_machine(layout)
    # The logs of a crash stay for whoever calls `down`, unless nobody is left to call it.
    if not (crashed and wanted()):
        shutil.rmtree(layout.directory)


if __name__ == "__main__":
    try:
        _keep(Layout(Path(sys.argv[1])), int(sys.argv[2]))
    except OSError as error:
        sys.exit(str(error))
