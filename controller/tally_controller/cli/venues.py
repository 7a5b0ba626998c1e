"""Where `tally run` runs a workflow: on the configured installation, or on one made for the occasion."""

import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tally_controller.cli.session import Target, database_is_configured
from tally_controller.cli.terminal import say
from tally_controller.runtime.options import database_url
from tally_schema.errors import BadInput, TallyError

if TYPE_CHECKING:
    from tally_controller.sandbox.api import Sandbox

Node = Literal["real", "simulated"]


@dataclass(frozen=True, kw_only=True)
class Venue:
    target: Target
    database_url: str | None
    """None with a server."""
    temporary: bool = False
    """Its controller and its database end with the command."""
    disposable: bool = False
    """So does its cluster."""
    instance_id: str = ""
    way_online: str = ""
    """In an offline sandbox, how to get one that pulls images."""
    way_in: str = ""
    """What another shell must put before a `tally` command to reach a temporary database."""


def choose(target: Target, node: Node | None, online: bool) -> AbstractContextManager[Venue]:
    """The user's current context is used only if a database or a server is set: a way of asking."""
    installed = database_is_configured() or target.server_url() is not None
    if not (installed or target.context or target.kubeconfig):
        return throwaway_sandbox(target, node or "real", online)
    if online or node not in (None, os.environ.get("TALLY_SANDBOX_NODE")):
        advice = "unset TALLY_DATABASE_URL, or give them to `tally sandbox up`"
        instead = advice if database_is_configured() else "leave them out"
        raise BadInput(f"--node and --online are for a throwaway sandbox, and none is used here: {instead}.")
    return nullcontext(configured(target)) if installed else borrowed_cluster(target)


def configured(target: Target) -> Venue:
    if target.server_url() is not None:
        return Venue(target=target, database_url=None)
    way_online = "start it with `tally sandbox up --online`, or use `tally sandbox load`"
    url = database_url(os.environ)
    return Venue(target=target, database_url=url, way_online=way_online if _in_offline_sandbox() else "")


def _in_offline_sandbox() -> bool:
    if "TALLY_SANDBOX_NODE" not in os.environ:
        return False
    from tally_controller.sandbox.plan import Layout
    from tally_controller.sandbox.state_folder import default_directory

    try:
        return not Layout(default_directory()).read_plan().online
    except OSError:
        return False


@contextmanager
def throwaway_sandbox(target: Target, node: Node, online: bool) -> Iterator[Venue]:
    from tally_controller.sandbox.api import SIMULATED_NOTICE, Sandbox

    def progress(message: str) -> None:
        if message != SIMULATED_NOTICE:  # which comes last, beside the result that it qualifies
            say(message)

    namespace = replace(target, namespace=target.namespace or "default").resolve_namespace()
    directory = Path(tempfile.gettempdir(), f"tallyflow-run-{secrets.token_hex(8)}")
    say("No database is configured, so this runs in a throwaway sandbox")
    with Sandbox.up(directory, node=node, online=online, tied=True, progress=progress) as sandbox:
        known = sandbox.request("GET", "/api/v1/namespaces")["items"]
        if all(each["metadata"]["name"] != namespace for each in known):
            _add_namespace(sandbox, namespace)
        yield Venue(
            target=Target(namespace=namespace, kubeconfig=str(sandbox.kubeconfig)),
            database_url=sandbox.database_url,
            temporary=True,
            disposable=True,
            way_online="" if online else "pass --online to pull images",
            way_in=f'eval "$(TALLY_SANDBOX_DIR={shlex.quote(str(directory))} tally sandbox env)"; ',
        )


def _add_namespace(sandbox: "Sandbox", namespace: str) -> None:
    from tally_controller.sandbox.waiting import wait_until

    sandbox.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
    accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
    wait_until(lambda: sandbox.request("GET", accounts)["items"], f"namespace {namespace}")


@contextmanager
def borrowed_cluster(target: Target) -> Iterator[Venue]:
    """The user's cluster, with a database and a controller that `warden` runs and clears up after."""
    target = replace(target, namespace=target.resolve_namespace())
    instance_id = f"tally-run-{secrets.token_hex(6)}"
    say(f"No database is configured, so this runs a temporary controller for namespace {target.namespace}")
    # In a session of its own, where Ctrl-C does not reach. Its input closes when we end, however we do.
    warden = subprocess.Popen(
        [sys.executable, "-Pm", "tally_controller.cli.warden", instance_id, json.dumps(asdict(target))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    assert warden.stdout is not None
    try:
        reply = json.loads(warden.stdout.readline() or '{"error": "The temporary controller did not start."}')
        if "error" in reply:
            raise (BadInput if reply.get("bad_input") else TallyError)(reply["error"])
        yield Venue(
            target=target,
            database_url=reply["url"],
            temporary=True,
            instance_id=instance_id,
            way_in=f"TALLY_DATABASE_URL=$(cat {shlex.quote(reply['url_file'])}) ",
        )
    finally:
        warden.communicate()
