"""Lines, tables and data for a terminal or a pipe, in which no text of a user's can act on a terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, TextIO

import msgspec
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tally_controller.cli.escaping import safe

Cell = str | Text

_SURROGATE = re.compile("[\ud800-\udfff]")
_WIDEST_COLUMN = 60
"""One cell that is wider pushes the rest of its own row along, not every row."""


def styled(text: str, style: str = "") -> Text:
    return Text(safe(text), style=style)


def console_on(stream: TextIO) -> Console:
    return Console(file=stream, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    """A remark that is no part of the result."""
    print(safe(message), file=sys.stderr, flush=True)


def show(lines: Iterable[Cell], stream: TextIO | None = None) -> None:
    """In colour on a terminal, and plain in a pipe."""
    stream = stream or sys.stdout
    console = console_on(stream) if stream.isatty() else None
    for line in map(_as_text, lines):
        if console:
            console.print(line, soft_wrap=True)
        else:
            print(line.plain, file=stream)
    stream.flush()


def table(rows: Sequence[Sequence[Cell]], header: Sequence[str] = ()) -> list[Text]:
    cells = [[_as_text(cell) for cell in row] for row in rows]
    if header:
        cells.insert(0, [Text(title, style="bold") for title in header])
    widths = [
        min(_WIDEST_COLUMN, max(cell_len(c.plain) for c in column)) for column in zip(*cells, strict=True)
    ]
    lines = []
    for row in cells:
        line = Text()
        for cell, width in zip(row, widths, strict=True):
            line.append_text(cell).append(" " * (max(0, width - cell_len(cell.plain)) + 2))
        line.rstrip()
        lines.append(line)
    return lines


def show_data(value: object, form: str, *, compact: bool = False) -> None:
    """As JSON or YAML, in ASCII alone. Neither can hold bytes that are not UTF-8, which become U+FFFD."""
    plain = _well_formed(msgspec.to_builtins(value))
    if form == "yaml":
        from tally_schema.writing import to_yaml

        sys.stdout.write(to_yaml(plain))
    else:
        print(json.dumps(plain, indent=None if compact else 2))
    sys.stdout.flush()


def log_line(line: bytes) -> str:
    """A container's line of output, with its layout kept."""
    return safe(line.removesuffix(b"\r").decode(errors="backslashreplace").expandtabs())


def local_time(at: datetime) -> str:
    return at.astimezone().isoformat(" ", "seconds")


def _as_text(cell: Cell) -> Text:
    return cell if isinstance(cell, Text) else styled(cell)


def _well_formed(value: Any) -> Any:
    if isinstance(value, str):
        return str(value) if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_well_formed(key): _well_formed(item) for key, item in value.items()}
    return [_well_formed(item) for item in value] if isinstance(value, list | tuple) else value
