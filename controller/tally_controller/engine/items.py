"""Loop items as Argo reads and spells them. A number keeps the digits that it was written with."""

import json
from collections.abc import Sequence
from typing import Any, NoReturn, overload

from tally_controller.lang import gotext
from tally_controller.lang.go import strings
from tally_schema.errors import TallyError

MOST_ITEMS = 500_000
LONGEST_LABEL = 8192
"""Of an item, the characters that go into its node's name. The index keeps the name unique."""
_DEEPEST = 100


class Number(str):
    """A JSON number's text."""


class Numbers(Sequence[Any]):
    """A `withSequence`, whose items are made when they are asked for."""

    def __init__(self, start: int, end: int, format: str) -> None:
        self._range = range(start, end + 1) if start <= end else range(start, end - 1, -1)
        self._format = format

    def __len__(self) -> int:
        return len(self._range)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        return gotext.sprintf(self._format, self._range[index]) if self._format else str(self._range[index])


def parse(text: str) -> Any:
    """Raises ValueError for what is not JSON."""
    try:
        return json.loads(text, parse_int=Number, parse_float=Number, parse_constant=_refuse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")


def to_json(value: Any, *, escape_html: bool = True, depth: int = 0) -> str:
    """Compact, with keys in the order given."""
    if depth > _DEEPEST:
        raise TallyError(f"a loop item or result is nested more than {_DEEPEST} levels deep")
    if isinstance(value, Number):
        return str(value)
    if not isinstance(value, list | dict):
        return gotext.to_json(value, escape_html=escape_html)

    def inner(part: Any) -> str:
        return to_json(part, escape_html=escape_html, depth=depth + 1)

    if isinstance(value, list):
        return f"[{','.join(map(inner, value))}]"
    return "{" + ",".join(f"{inner(key)}:{inner(part)}" for key, part in value.items()) + "}"


def variables(item: Any) -> dict[str, str]:
    if isinstance(item, dict):
        fields = {f"item.{key}": _spelled(value) for key, value in item.items()}
        return {"item": to_json(dict(sorted(item.items()))), **fields}
    if not isinstance(item, str):
        return {"item": to_json(item)}
    # JSON can escape half a character, which stands for no bytes and so could not be stored.
    return {"item": strings.from_bytes(strings.to_bytes(item))}


def label(call: str, index: int, item: Any) -> str:
    """The last part of the name of an item's node."""
    if isinstance(item, dict):
        description = ",".join(sorted(f"{key}:{_spelled(value)}" for key, value in item.items()))
    elif isinstance(item, list | None):
        description = f"[{' '.join(map(_spelled, item or ()))}]"
    else:
        description = _spelled(item)
    return f"{call}({index}:{description.replace('(', '').replace(')', '')[:LONGEST_LABEL]})"


def _spelled(value: Any) -> str:
    """Its JSON, but a string loses its quotes (and keeps its escapes)."""
    text = to_json(value, escape_html=False)
    return text[1:-1] if text.startswith('"') else text
