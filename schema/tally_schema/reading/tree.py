"""Builds values from a parser's events, without recursion and within limits."""

import json
from typing import Any

from msgspec import Struct

from tally_schema.problems import FieldPath, quote
from tally_schema.reading.errors import Unreadable
from tally_schema.reading.scalars import Scalar

MAX_DEPTH = 100
MAX_VALUES = 500_000
MAX_CHARACTERS = 16 * 1024 * 1024

TOO_DEEP = f"values are nested more than {MAX_DEPTH} levels deep"


class Place(Struct, gc=False):
    """The line of a value (of its key, if it has one), and the places of the values inside it."""

    line: int
    inside: dict[str | int, "Place"] | None = None

    def find(self, path: FieldPath) -> "Place":
        """The place at `path` or, for a field that is absent, that of the nearest value around it."""
        place = self
        for step in path:
            if place.inside is None or step not in place.inside:
                break
            place = place.inside[step]
        return place


class Repeat(Struct, frozen=True):
    """A key that a mapping sets twice. The value on `line` is lost."""

    path: FieldPath
    line: int


class Tree(Struct):
    value: Any
    place: Place
    repeats: list[Repeat]


class _Node(Struct):
    """A value, and what it would add to the totals if an alias repeated it."""

    value: Any
    place: Place
    values: int = 1
    characters: int = 0
    height: int = 0


class _Open(Struct):
    """A list or a mapping whose end has not come yet."""

    node: _Node
    inside: dict[str | int, Place]
    anchor: str | None
    key: str | None = None
    key_line: int = 0
    merging: bool = False
    written: set[str] = set()


class Builder:
    """Takes the events of a whole file, so that the limits hold for the file and not for each document."""

    def __init__(self) -> None:
        self.trees: list[Tree] = []
        self._open: list[_Open] = []
        self._anchors: dict[str, _Node] = {}
        self._repeats: list[Repeat] = []
        self._aliased = False
        self._values = 0
        self._characters = 0

    def scalar(self, value: Scalar, line: int, anchor: str | None = None, *, merge: bool = False) -> None:
        """`merge` marks an unquoted `<<`, which is special as a key."""
        node = _Node(value, Place(line), characters=len(value) if isinstance(value, str) else 0)
        self._count(node, line)
        if anchor:
            self._anchors[anchor] = node
        if merge and self._open and self._open[-1].key is None:
            self._open[-1].merging = True
        self._add(node, line)

    def begin(self, empty: list[Any] | dict[str, Any], line: int, anchor: str | None = None) -> None:
        inside: dict[str | int, Place] = {}
        node = _Node(empty, Place(line, inside), height=1)
        self._count(node, line)
        if anchor:
            self._anchors.pop(anchor, None)
        self._open.append(_Open(node, inside, anchor))

    def end(self) -> None:
        closed = self._open.pop()
        if closed.anchor:
            self._anchors[closed.anchor] = closed.node
        self._add(closed.node, closed.node.place.line)

    def alias(self, anchor: str, line: int) -> None:
        node = self._anchors.get(anchor)
        if node is None:
            if any(around.anchor == anchor for around in self._open):
                raise Unreadable(f"the alias {quote('*' + anchor)} is inside the value that it names", line)
            raise Unreadable(f"the alias {quote('*' + anchor)} has no anchor above it in this document", line)
        self._aliased = True
        self._count(node, line)
        self._add(node, line)

    def _count(self, node: _Node, line: int) -> None:
        self._values += node.values
        self._characters += node.characters
        if len(self._open) + node.height > MAX_DEPTH:
            raise Unreadable(TOO_DEEP, line)
        if self._values > MAX_VALUES:
            raise Unreadable(f"more than {MAX_VALUES:,} values, counting each alias in full", line)
        if self._characters > MAX_CHARACTERS:
            raise Unreadable(f"more than {MAX_CHARACTERS:,} characters, counting each alias in full", line)

    def _add(self, node: _Node, line: int) -> None:
        if not self._open:
            self._finish(node)
            return
        parent = self._open[-1]
        total = parent.node
        total.values += node.values
        total.characters += node.characters
        total.height = max(total.height, node.height + 1)
        if isinstance(total.value, list):
            parent.inside[len(total.value)] = Place(line, node.place.inside)
            total.value.append(node.value)
        elif parent.key is None:
            parent.key, parent.key_line = _key(node.value, line), line
        else:
            if parent.merging:
                _merge(parent, node)
            else:
                self._set(parent, parent.key, node)
            parent.key, parent.merging = None, False

    def _set(self, parent: _Open, key: str, node: _Node) -> None:
        if key in parent.written:
            path = tuple(len(each.node.value) if each.key is None else each.key for each in self._open)
            self._repeats.append(Repeat(path, parent.inside[key].line))
        parent.written.add(key)
        parent.node.value[key] = node.value
        parent.inside[key] = Place(parent.key_line, node.place.inside)

    def _finish(self, node: _Node) -> None:
        # Until here an alias shared its anchor's value. Callers may edit what they get, so part them.
        value = json.loads(json.dumps(node.value)) if self._aliased else node.value
        self.trees.append(Tree(value, node.place, self._repeats))
        self._anchors, self._repeats, self._aliased = {}, [], False


def _key(value: object, line: int) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        raise Unreadable("a mapping cannot be a key; if this is a {{tag}}, put the value in quotes", line)
    if value is None or isinstance(value, list):
        raise Unreadable("a key cannot be null or a list; put it in quotes", line)
    return json.dumps(value)


def _merge(parent: _Open, node: _Node) -> None:
    """As in kubectl, `<<` overrides the keys above it, and the first of several merged mappings wins."""
    several = isinstance(node.value, list)
    sources = node.value if several else [node.value]
    for index, source in reversed(list(enumerate(sources))):
        if not isinstance(source, dict):
            raise Unreadable("<< needs a mapping, or a list of mappings, to merge", parent.key_line)
        parent.node.value.update(source)
        parent.inside.update((node.place.find((index,)) if several else node.place).inside or {})
