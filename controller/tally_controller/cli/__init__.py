"""The `tally` command. Each verb's module imports its heavy dependencies only when the verb runs."""

import atexit
import gc
import io
import os
import sys
from typing import NoReturn

from cyclopts import App, CycloptsError

from tally_controller.cli.escaping import safe
from tally_schema.errors import BadInput, TallyError

VERBS = {
    "controller": ("service:controller", "Run the controller."),
    "cron": ("cron:app", "Look at CronWorkflows, and run past ticks."),
    "delete": ("steering:delete", "Delete Workflow objects. Their history stays."),
    "diff": ("history:diff", "Show what differed between two runs."),
    "doctor": ("doctor:doctor", "Check an installation, and say how to mend it."),
    "forget": ("forget:forget", "Erase a finished workflow from the history."),
    "get": ("get:get", "Show a workflow and its nodes, now or at a past time."),
    "grant": ("grant:grant", "Set what a Postgres role may do."),
    "history": ("history:history", "Print a workflow's events."),
    "import": ("importing:import_workflows", "Load finished Argo workflows into the history."),
    "lint": ("lint:lint", "Check manifests offline."),
    "list": ("listing:list_workflows", "List workflows."),
    "locks": ("locks:locks", "Show who holds and who awaits each lock."),
    "logs": ("logs:logs", "Print what a workflow's pods wrote."),
    "migrate": ("service:migrate", "Create or upgrade the database schema."),
    "node": ("node:app", "Set the outputs or the phase of suspend steps."),
    "rebuild": ("audit:rebuild", "Write the projections again from the log."),
    "recover": ("recover:recover", "Recreate unfinished Workflow objects after etcd was lost."),
    "release": ("release:release", "Take our finalizer off pods, for an uninstall or an outage."),
    "resubmit": ("rerunning:resubmit", "Submit a workflow again, as a new one."),
    "resume": ("steering:resume", "End suspend steps, and lift a suspension."),
    "retry": ("rerunning:retry", "Run a finished workflow's failed steps again."),
    "run": ("run:run", "Submit a workflow, show its progress and wait."),
    "sandbox": ("sandbox:app", "Run a private Kubernetes and Postgres."),
    "server": ("server:server", "Serve Argo's REST API and the web page."),
    "stop": ("steering:stop", "Stop a workflow, and run its exit handlers."),
    "submit": ("run:submit", "Create workflows from files or a template."),
    "suspend": ("steering:suspend", "Start no further step until resumed."),
    "terminate": ("steering:terminate", "Stop a workflow, and run no exit handler."),
    "trace": ("trace:trace", "Export a finished workflow's trace."),
    "verify": ("audit:verify", "Check the projections against the log."),
    "why": ("history:why", "Explain a wait or a failure."),
}

_SHARED_FLAGS = ("-n", "--namespace", "--context", "--kubeconfig", "--server", "--server-ca")


def main() -> None:
    # Imports and state are a great many small objects and few cycles. By default the collector would walk
    # them all, often, and again at exit.
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)
    app = App(name="tally", help="Run Argo Workflows manifests on a Postgres event log.", version=_version)
    for name, (target, summary) in VERBS.items():
        app.command(f"tally_controller.cli.{target}", name=name, help=summary)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a locale that lacks a character
    tokens = _verb_first(sys.argv[1:])
    try:
        try:
            app(tokens, exit_on_error=False, print_error=False)
        finally:
            sys.stdout.flush()
    except CycloptsError as error:
        verb = f" {tokens[0]}" if tokens[0] in VERBS else ""
        _fail(f"{error}\nSee `tally{verb} --help`.", BadInput.exit_code)
    except TallyError as error:
        _fail(str(error), error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # Or Python would try once more to flush it on the way out, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


def _verb_first(tokens: list[str]) -> list[str]:
    """kubectl takes `-n team` before the verb as well as after it. A verb may be of two words."""
    place = 0
    while place < len(tokens) and tokens[place].partition("=")[0] in _SHARED_FLAGS:
        place += 1 if "=" in tokens[place] else 2
    end = place + 1
    while end < len(tokens) and not tokens[end].startswith("-"):
        end += 1
    return [*tokens[place:end], *tokens[:place], *tokens[end:]]


def _version() -> str:
    from importlib.metadata import version

    return version("tallyflow")


def _fail(message: str, code: int) -> NoReturn:
    print("tally: " + "\n".join(map(safe, message.split("\n"))), file=sys.stderr)
    sys.exit(code)
