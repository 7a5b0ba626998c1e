"""From a file's bytes to the Kubernetes objects in it."""

import codecs
from collections.abc import Iterator
from os import PathLike
from typing import Any

from msgspec import Struct

from tally_schema.manifest.scalars import describe
from tally_schema.problems import FieldPath
from tally_schema.reading.errors import NotAnObject, Unreadable
from tally_schema.reading.syntax import parse
from tally_schema.reading.tree import Place, Repeat, Tree

MAX_BYTES = 8 * 1024 * 1024

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_TOO_LARGE = f"larger than the limit of {MAX_BYTES // 1024**2} MiB"


class Document(Struct, frozen=True):
    """One object from a file."""

    file: str
    body: dict[str, Any]
    place: Place
    repeats: list[Repeat]

    def line_of(self, path: FieldPath) -> int:
        """The line of the field at `path` or, if that is absent, of the nearest one around it."""
        return self.place.find(path).line


def read_file(path: str | PathLike[str]) -> list[Document]:
    """The objects in a YAML or JSON file. Raises `Unreadable`."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}", name=str(path)) from None
    return read_bytes(data, str(path))


def read_bytes(data: bytes, name: str) -> list[Document]:
    """The objects in `data`, with each `kind: List` replaced by its items. `name` is for messages."""
    try:
        if len(data) > MAX_BYTES:
            raise Unreadable(_TOO_LARGE)
        trees = [tree for tree in parse(_decode(data)) if tree.value is not None]
        if trees and not any(isinstance(tree.value, dict) for tree in trees):
            raise NotAnObject(_not_an_object(trees[0]), trees[0].place.line)
        return [document for tree in trees for document in _objects(tree, name)]
    except Unreadable as error:
        raise type(error)(error.reason, error.line, name) from None


def read_value(text: str) -> object:
    """The YAML or JSON inside a string, such as a podSpecPatch; None if it is empty. Raises `Unreadable`."""
    if len(text) > MAX_BYTES:
        raise Unreadable(_TOO_LARGE)
    trees = [tree for tree in parse(text) if tree.value is not None]
    if len(trees) > 1:
        raise Unreadable("expected one value, but a second starts here", trees[1].place.line)
    return trees[0].value if trees else None


def _decode(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and b"\0" in data[:4]:
        raise Unreadable("not UTF-8 text: it is binary, or UTF-16 with no byte-order mark", 1)
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding).count("\n") + 1
        reason = f"the byte 0x{data[error.start]:02X} is not valid {encoding.upper()}; save the file as UTF-8"
        raise Unreadable(reason, line) from None


def _not_an_object(tree: Tree) -> str:
    return f"expected an object with apiVersion and kind, got {describe(tree.value)}"


def _objects(tree: Tree, name: str) -> Iterator[Document]:
    body = tree.value
    if not isinstance(body, dict):
        raise Unreadable(_not_an_object(tree), tree.place.line)
    kind, items = body.get("kind"), body.get("items")
    if not (isinstance(kind, str) and kind.endswith("List") and isinstance(items, list)):
        yield Document(name, body, tree.place, tree.repeats)
        return
    repeats: dict[FieldPath, list[Repeat]] = {}
    for repeat in tree.repeats:
        repeats.setdefault(repeat.path[:2], []).append(Repeat(repeat.path[2:], repeat.line))
    # The items of a typed list, as the API server returns one, may leave their kind unsaid.
    implied = {} if kind == "List" else {"apiVersion": body.get("apiVersion"), "kind": kind[: -len("List")]}
    for index, item in enumerate(items):
        path = ("items", index)
        value = implied | item if isinstance(item, dict) else item
        yield from _objects(Tree(value, tree.place.find(path), repeats.get(path, [])), name)
