"""`python3 -m tally_executor.artifacts load|save|remove ORDERS...`, where ORDERS is JSON, in pieces."""

import json
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

from tally_executor.artifacts.contract import FOLDER, Secrets
from tally_executor.artifacts.loading import load_all
from tally_executor.artifacts.outcome import Outcome
from tally_executor.artifacts.saving import save_all
from tally_executor.artifacts.secrets import mounted
from tally_executor.artifacts.stores import open_store

_FAILURES_IN_A_ROW = 3


def remove_all(locations: list[dict[str, Any]], _: Path, secrets: Secrets, outcome: Outcome) -> None:
    failures = 0
    for location in locations:
        failures += 1
        with outcome.attempting("an artifact could not be deleted"):
            open_store(location, secrets, ambient=True).remove(folder=location.get("folder", False))
            failures = 0
        if failures == _FAILURES_IN_A_ROW:
            return


_VERBS: dict[str, Any] = {"load": load_all, "save": save_all, "remove": remove_all}


def run(verb: str, orders: str, folder: Path, secrets: Secrets, message_file: Path) -> int:
    # A container's first process ignores a signal that has no handler. Outputs get the grace period.
    if verb != "save":
        signal.signal(signal.SIGTERM, lambda *_: os._exit(143))
    os.umask(0o022)
    tempfile.tempdir = str(folder)
    outcome = Outcome()
    with outcome.attempting(f"the executor could not {verb} artifacts"):
        _VERBS[verb](json.loads(orders), folder, secrets, outcome)
    if verb == "save":
        message, lines = outcome.report()
        print(end=lines)
        message_file.write_text(message, "utf-8")
    elif outcome.failure:
        # Only the helper's log is ever read, so this report must be small. What was loaded goes through main.
        outcome.frames = b""
        message_file.write_text(outcome.report()[0], "utf-8")
    return 1 if outcome.failure else 0


if __name__ == "__main__":
    sys.exit(run(sys.argv[1], "".join(sys.argv[2:]), Path(FOLDER), mounted, Path("/dev/termination-log")))
