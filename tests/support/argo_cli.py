"""The real `argo` command, from conda-forge."""

import os
import subprocess
from functools import cache

from tally_controller.sandbox.tools import conda_tool


@cache
def argo_program():
    return conda_tool("argo-cli", "argo")


def argo(*arguments, env, check=True, stdin=None, seconds=180):
    """Runs it with `env` alone deciding where it goes: KUBECONFIG, or ARGO_SERVER and the like."""
    inherited = {name for name in os.environ if name.startswith("ARGO_")}
    done = subprocess.run(
        [argo_program(), *map(str, arguments)],
        env={
            name: value for name, value in env.items() if name not in inherited or value != os.environ[name]
        },
        input=stdin,
        capture_output=True,
        text=True,
        check=False,
        timeout=seconds,
    )
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done
