"""Sprig's functions for strings. Widths and positions count bytes, as in Go."""

import re

from tally_controller.lang.errors import Fault
from tally_controller.lang.expr.function import Function
from tally_controller.lang.expr.functions.text import join, repeat, replace, split, trim
from tally_controller.lang.expr.run import Run
from tally_controller.lang.expr.sprig.types import to_string, to_strings
from tally_controller.lang.go.strings import SPACES, cut, from_bytes, quote, size, to_bytes
from tally_controller.lang.gotext import TextMap, scalar

WORD = re.compile(f"[^{SPACES}]+")


def _substring(start: int, end: int, text: str) -> str:
    length = size(text)
    last = length if start >= 0 and not 0 <= end <= length else end
    if not max(start, 0) <= last <= length:
        raise Fault(f"{start} to {end} is out of range: the length is {length}")
    return cut(text, max(start, 0), last)


def _abbreviate(offset: int, width: int, text: str) -> str:
    """Keeps the text at `offset` in view, with dots for what is cut on either side."""
    length, room = size(text), width - 3
    if width < (7 if offset > 0 else 4) or length <= width:
        return text
    start = min(offset, length - room)
    if start <= 4:
        return cut(text, 0, room) + "..."
    if start + room >= length:
        return "..." + cut(text, -room, None)
    return "..." + cut(text, start, start + room - 3) + "..."


def _wrap(run: Run, width: int, text: str, line_end: str = "", *, break_words: bool = False) -> str:
    data, width, lines, start = to_bytes(text), max(width, 1), list[str](), 0
    while len(data) - start > width:
        if data[start] == ord(" "):
            start += 1
            continue
        space = data.rfind(b" ", start, start + width + 1)
        if space < 0 and not break_words and (space := data.find(b" ", start + width)) < 0:
            break
        end = start + width if space < 0 else space
        lines.append(from_bytes(data[start:end]))
        start = end + (space >= 0)
    return join(run, [*lines, from_bytes(data[start:])], line_end or "\n")


def _indent(run: Run, width: int, text: str) -> str:
    margin = repeat(run, " ", width)
    return margin + replace(run, text, "\n", "\n" + margin)


def _numbered(run: Run, separator: str, limit: int, text: str) -> TextMap:
    parts = split(run, text, separator, limit)
    run.budget.spend(len(parts))
    return TextMap((f"_{index}", part) for index, part in enumerate(parts))


def _quote(run: Run, *values: object) -> str:
    texts = [to_string(value) for value in values if value is not None]
    run.budget.spend(sum(map(len, texts)) / 2)
    return " ".join(map(quote, texts))


def _present(values: tuple[object, ...]) -> list[str]:
    return [scalar(value) for value in values if value is not None]


_TRIM_ALL = Function("run string string", lambda run, characters, text: trim(run, text, characters))

FUNCTIONS = {
    "hello": Function("", lambda: "Hello!"),
    "trim": Function("run string", trim),
    "trimAll": _TRIM_ALL,
    "trimall": _TRIM_ALL,
    "trimPrefix": Function("string string", lambda prefix, text: text.removeprefix(prefix)),
    "trimSuffix": Function("string string", lambda suffix, text: text.removesuffix(suffix)),
    "nospace": Function("string", lambda text: "".join(WORD.findall(text)), slow=True),
    "initials": Function("string", lambda text: "".join(word[0] for word in WORD.findall(text)), slow=True),
    "contains": Function("string string", lambda part, text: part in text),
    "hasPrefix": Function("string string", lambda prefix, text: text.startswith(prefix)),
    "hasSuffix": Function("string string", lambda suffix, text: text.endswith(suffix)),
    "substr": Function("int int string", _substring),
    "trunc": Function("int string", lambda n, text: cut(text, n, None) if n < 0 else cut(text, 0, n)),
    "abbrev": Function("int string", lambda width, text: _abbreviate(0, width, text)),
    "abbrevboth": Function("int int string", _abbreviate),
    "repeat": Function("run int string", lambda run, count, text: repeat(run, text, count)),
    "replace": Function("run string string string", lambda run, old, new, text: replace(run, text, old, new)),
    "wrap": Function("run int string", _wrap, slow=True),
    "wrapWith": Function(
        "run int string string",
        lambda run, width, line_end, text: _wrap(run, width, text, line_end, break_words=True),
        slow=True,
    ),
    "indent": Function("run int string", _indent),
    "nindent": Function("run int string", lambda run, width, text: "\n" + _indent(run, width, text)),
    "quote": Function("run any*", _quote),
    "squote": Function("any*", lambda *values: " ".join(f"'{text}'" for text in _present(values))),
    "cat": Function("any*", lambda *values: " ".join(_present(values))),
    "plural": Function("string string int", lambda one, many, count: one if count == 1 else many),
    "join": Function("run string any", lambda run, separator, parts: join(run, to_strings(parts), separator)),
    "splitList": Function("run string string", lambda run, separator, text: split(run, text, separator)),
    "split": Function("run string string", lambda run, separator, text: _numbered(run, separator, -1, text)),
    "splitn": Function("run string int string", _numbered),
}
