"""Shows a running workflow: a live tree in a terminal, and a line for each change in a pipe."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from tally_controller.cli import picture
from tally_controller.cli.terminal import console_on, show
from tally_controller.explain.words import lasted, span, waiting
from tally_ledger import events as ev
from tally_ledger.fold import Entry
from tally_ledger.model import PASSED_OVER, Node, NodeType
from tally_ledger.state import State

Display = Callable[[list[Entry]], None]

_FINAL_ROWS = 60
_WIDE_ENOUGH_FOR_PODS = 130
_SHARE_OF_TIME = 0.1
"""Counting the nodes of a huge workflow takes a while, so its tree is redrawn less often."""


@contextmanager
def progress(state: State, stream: TextIO) -> Iterator[Display]:
    """Call what it gives with each batch of entries. It leaves the last picture behind."""
    console = console_on(stream)
    if not stream.isatty() or console.is_dumb_terminal:
        yield lambda entries: show(filter(None, map(_line, entries)), stream)
        show(["", *_picture(state, _FINAL_ROWS, pods=True)], stream)
        return
    due = 0.0

    def redraw(_: list[Entry]) -> None:
        nonlocal due
        if (began := time.monotonic()) >= due:
            live.update(_fitted(state, console, console.height - 3), refresh=True)
            due = began + (time.monotonic() - began) / _SHARE_OF_TIME

    # Remarks on standard error are printed above the tree, if they go to the terminal at all.
    live = Live(
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=sys.stderr.isatty(),
    )
    with live:
        yield redraw
    console.print(_fitted(state, console, _FINAL_ROWS))


def _picture(state: State, rows: int, *, pods: bool) -> list[Text]:
    now = datetime.now(UTC)
    return [*picture.tree(state, now, rows, pods=pods), picture.headline(state, now)]


def _fitted(state: State, console: Console, rows: int) -> Group:
    lines = _picture(state, rows, pods=console.width >= _WIDE_ENOUGH_FOR_PODS)
    for line in lines:
        line.truncate(console.width, overflow="ellipsis")
    return Group(*lines)


def _line(entry: Entry) -> str:
    record = entry.record
    news = _node_news(entry.node, record) if entry.node else _workflow_news(record.event)
    return news and f"{record.at.astimezone():%H:%M:%S} {news}"


def _workflow_news(event: ev.Event) -> str:
    match event:
        case ev.WorkflowWaiting() if event.wait:
            return waiting(event.wait)
        case ev.WorkflowRetried():
            return "Retried: a new run begins"
    return ""


def _node_news(node: Node, record: ev.Record) -> str:
    if node.plan.type is NodeType.STEP_GROUP and not node.wait:
        return ""
    match record.event:
        case ev.PodStarted() | ev.ContainerStarted():
            news = "Running"
        case ev.NodeWaiting() | ev.DaemonReady() | ev.ProgressReported() if remark := picture.remark(node):
            news = f"{node.phase}: {remark}"
        case ev.NodeFinished():
            took = span(lasted(node.started_at, node.finished_at, record.at))
            news = node.phase if node.phase in PASSED_OVER else f"{node.phase} after {took}"
            news += f": {remark}" if (remark := picture.remark(node)) else ""
        case _:
            return ""
    return f"{node.plan.display_name} {news}"
