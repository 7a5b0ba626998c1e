"""The report of a step that left every output empty, in the format of engine/podspec/report.py."""

import base64
import gzip
import hashlib
import json
from collections.abc import Iterator
from urllib.parse import quote

from tally_executor.artifacts.contract import FOLDER, REPORT_MARK

_NOTHING = f"0 {hashlib.sha256().hexdigest()}"


def empty_report(commands: list[list[str]], *, interrupted: bool) -> str | None:
    """Takes the commands of a pod's containers, main's first. None unless main has the executor's wrapper."""
    match commands[0]:
        case [_, "sh", script, _, capture, _, count, *rest] if script == f"{FOLDER}/wrap.sh":
            frames = [f"parameter 0 {name}\n" for name in rest[: 2 * int(count) : 2]]
        case _:
            return None
    frames += ["result 0 -\n"] * (capture == "true") + ["interrupted 0 -\n"] * interrupted
    frames += [f"saved {len(_NOTHING)} {quote(name, safe='')}\n{_NOTHING}" for name in _saved(commands[-1])]
    body = base64.b64encode(gzip.compress("".join(frames).encode(), mtime=0))
    return f"{REPORT_MARK}{len(body)} {hashlib.sha256(body).hexdigest()}\n{body.decode()}"


def _saved(helper: list[str]) -> Iterator[str]:
    for index in range(len(helper)):
        if helper[index : index + 2] == ["tally_executor.artifacts", "save"]:
            orders = json.loads("".join(helper[index + 2 :]).replace("$$", "$"))
            yield from (artifact["name"] for artifact in orders["artifacts"])
            yield from (f"{step}-logs" for step in orders["steps"] if orders["logs"])
