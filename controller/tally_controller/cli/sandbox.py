"""`tally sandbox`: a private Kubernetes and Postgres on this machine."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

app = App(
    name="sandbox",
    help="Run a private Kubernetes and Postgres. Its state is in TALLY_SANDBOX_DIR, or ~/.tally-sandbox.",
)


@app.command
def up(
    *,
    node: Literal["real", "simulated"] = "real",
    controller: bool = True,
    online: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Start the sandbox, with the CRDs applied and the database migrated.

    Parameters
    ----------
    node
        A real node runs containers and needs root. On a simulated one nothing really runs.
    controller
        Run a Tallyflow controller and server in it.
    online
        Let the node pull images from their registries.
    """
    from tally_controller.sandbox.api import Sandbox
    from tally_controller.sandbox.state_folder import default_directory

    sandbox = Sandbox.up(
        default_directory(), node=node, controller=controller, server=controller, online=online, progress=_say
    )
    _say(f'The sandbox is up in {sandbox.directory}. To use it: eval "$(tally sandbox env)"')
    if sandbox.sign_in_link:
        _say(f"Its page is at {sandbox.sign_in_link}")


@app.command
def env() -> None:
    """Print the `export` lines that point tally, kubectl and psql at the sandbox."""
    from tally_controller.sandbox.api import SIMULATED_NOTICE, Sandbox
    from tally_controller.sandbox.state_folder import default_directory

    sandbox = Sandbox.open(default_directory())
    if sandbox.node == "simulated":
        _say(SIMULATED_NOTICE)
    for name, value in sandbox.env().items():
        print(f"export {name}={shlex.quote(value)}")


@app.command
def load(archive: Path, /) -> None:
    """Give the sandbox the images in an archive that `docker save` wrote."""
    from tally_controller.sandbox.api import Sandbox
    from tally_controller.sandbox.state_folder import default_directory

    for name in Sandbox.open(default_directory()).load_image(archive):
        print(f"Loaded {name}")


@app.command
def down() -> None:
    """Stop the sandbox, and delete its cluster and its database."""
    from tally_controller.sandbox.api import take_down
    from tally_controller.sandbox.state_folder import default_directory

    directory = default_directory()
    _say("The sandbox is down." if take_down(directory) else f"There is no sandbox in {directory}.")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
