"""`{{name}}` and `{{=expression}}` in a manifest's text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

from tally_controller.lang.context import Context, Reference
from tally_controller.lang.errors import LangError, Unresolved
from tally_controller.lang.expr.expression import Expression
from tally_controller.lang.expr.run import Run
from tally_controller.lang.gotext import scalar, to_json
from tally_controller.lang.limits import MAX_MEMORY, MAX_TAG_NESTING, cached


@dataclass(frozen=True, slots=True)
class _Variable:
    name: str
    written: str
    position: int


@dataclass(frozen=True, slots=True)
class _Expression:
    source: str
    written: str
    position: int

    def parsed(self, text: str) -> Expression:
        return Expression(self.source, text, self.position + len("{{="))


class _Brace(Enum):
    """The ends of a tag whose name holds other tags, as in `{{workflow.parameters.{{item}}}}`."""

    OPEN = "{{"
    CLOSE = "}}"


_Piece: TypeAlias = str | _Variable | _Expression | _Brace


def has_tags(text: str) -> bool:
    start = text.find("{{")
    return start >= 0 and text.find("}}", start + 2) >= 0


def substitute(text: str, context: Context, *, strict: Callable[[str], bool] = lambda name: False) -> str:
    """Replaces each tag once; what is put in is never read for tags.

    A tag that needs an unknown variable stays as it is written, unless `strict` is true of the name.
    That, or a variable whose value is None, raises Unresolved.
    """
    if "{{" not in text:
        return text
    output: list[str] = []
    opened: list[int] = []
    run: Run | None = None
    size = position = 0
    try:
        for piece in _pieces(text):
            if isinstance(piece, str):
                output.append(piece)
                continue
            if isinstance(piece, _Variable):
                position = piece.position
                value = _variable(piece, text, context, strict)
            elif isinstance(piece, _Expression):
                position = piece.position
                run = run or Run(context, text)
                rendered = piece.parsed(text).render(run, strict)
                value = piece.written if rendered is None else rendered
            elif piece is _Brace.OPEN:
                opened.append(len(output))
                value = "{{"
            else:
                start = opened.pop()
                written = "".join(output[start:]) + "}}"
                del output[start:]
                value = _variable(_Variable(written[2:-2].strip(), written, position), text, context, strict)
            size += len(value)
            if size > MAX_MEMORY:
                raise LangError(
                    f"the values of the tags come to more than {MAX_MEMORY >> 20} MiB", position, text
                )
            output.append(value)
    finally:
        context.meter.add(run.budget if run else None, len(text) + size)
    return "".join(output)


def references(text: str) -> list[Reference]:
    """The variables that the tags use, in order. Raises LangError for an expression that can never run.

    A tag whose name is made from other tags has no name yet, so only those others are listed.
    """
    if "{{" not in text:
        return []
    found = []
    for piece in _pieces(text):
        if isinstance(piece, _Variable):
            found.append(Reference(piece.name, piece.position))
        elif isinstance(piece, _Expression):
            found += piece.parsed(text).references()
    return found


def _variable(tag: _Variable, text: str, context: Context, strict: Callable[[str], bool]) -> str:
    try:
        value = context.variables[tag.name]
    except KeyError:
        if strict(tag.name):
            raise Unresolved(tag.name, tag.position, text) from None
        return tag.written
    if isinstance(value, str):
        return value
    if value is None:
        raise Unresolved(tag.name, tag.position, text, absent=True)
    try:
        return scalar(value) if isinstance(value, int | float) else to_json(value)
    except LangError as error:
        raise LangError(error.message, tag.position, text) from None


@cached
def _pieces(text: str) -> tuple[_Piece, ...]:
    return tuple(piece for piece in _scan(text) if piece != "")


def _scan(text: str) -> Iterator[_Piece]:
    """As in Argo, a tag ends at the first `}}`, even one inside an expression's quotes."""
    position = depth = 0
    while True:
        start = text.find("{{", position)
        end = text.find("}}", start + 2) if start >= 0 else -1
        *closed, rest = text[position : start if end >= 0 else None].split("}}", depth)
        for literal in closed:
            yield from (literal, _Brace.CLOSE)
        yield rest
        if end < 0:
            return
        depth -= len(closed)
        body, position = text[start + 2 : end], end + 2
        inner = body.rfind("{{")
        if body.startswith("="):
            yield _Expression(body[1:], text[start:position], start)
        elif inner <= 0:
            yield _Variable(body.strip(), text[start:position], start)
        else:
            for literal in body[:inner].split("{{"):
                yield from (_Brace.OPEN if depth < MAX_TAG_NESTING else "{{", literal)
                depth = min(depth + 1, MAX_TAG_NESTING)
            yield _Variable(body[inner + 2 :], text[start + 2 + inner : position], start + 2 + inner)
