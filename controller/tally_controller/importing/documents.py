"""Reads workflows from JSON of any length, holding one at a time.

It takes what `kubectl` and `jq` print: objects, Lists with their `items`, arrays, or several in a row.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import msgspec

from tally_controller.importing.argo import LARGEST
from tally_schema.errors import BadInput

_CHUNK = 1 << 20
_LONGEST_TOKEN = 32
_TOKEN = re.compile(r"[^ \t\r\n]")
_DECODER = json.JSONDecoder()


class Document(msgspec.Struct, frozen=True):
    where: str
    """For a message about one that has no name."""
    content: Any
    size: int


def read_documents(stream: TextIO, name: str) -> Iterator[Document]:
    scanner = _Scanner(stream, name)
    for number, (content, size) in enumerate(_contents(scanner), 1):
        yield Document(f"{name}, item {number}", content, size)


def _contents(scanner: "_Scanner") -> Iterator[tuple[Any, int]]:
    if not scanner.peek():
        raise scanner.fault("it is empty")
    while opening := scanner.peek():
        if opening == "[":
            yield from (scanner.value() for _ in scanner.members("[]"))
            continue
        fields: dict[str, Any] = {}
        size = 0
        for _ in scanner.members("{}"):
            if scanner.peek() != '"':
                raise scanner.fault("expected a key")
            key, _size = scanner.value()
            scanner.take(":")
            if key == "items" and scanner.peek() == "[":
                fields[key] = None
                yield from (scanner.value() for _ in scanner.members("[]"))
            else:
                fields[key], length = scanner.value()
                size += length
        if "items" not in fields:
            yield fields, size


class _Scanner:
    def __init__(self, stream: TextIO, name: str) -> None:
        self._stream, self._name = stream, name
        self._text, self._at = "", 0
        self._lines_dropped = 0

    def peek(self) -> str:
        """The next character that is not white space. Empty at the end."""
        while not (found := _TOKEN.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, character: str) -> None:
        if self.peek() != character:
            raise self.fault(f"expected {character}" if self.peek() else "it is cut short")
        self._at += 1

    def members(self, brackets: str) -> Iterator[None]:
        """Stops before each member of an object or an array, for the caller to read it."""
        self.take(brackets[0])
        if self.peek() != brackets[1]:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self.take(brackets[1])

    def value(self) -> tuple[Any, int]:
        """The next value, and the length of its text."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos > len(self._text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
                if not (cut and self._read_more()):
                    self._at = min(error.pos, len(self._text)) if not cut else len(self._text)
                    raise self.fault("it is malformed or cut short" if cut else error.msg) from None
            except (RecursionError, ValueError):
                raise self.fault("a value nests too deeply or has too many digits") from None
            else:
                size = end - self._at
                # A number may go on in the next chunk.
                if end < len(self._text) - _LONGEST_TOKEN or not self._read_more():
                    self._at += size
                    return value, size

    def fault(self, what: str) -> BadInput:
        line = self._lines_dropped + self._text.count("\n", 0, self._at) + 1
        return BadInput(f"{self._name}, line {line}: {what}. Give the output of `kubectl get wf -o json`.")

    def _read_more(self) -> bool:
        """Doubles what is held, so that parsing a long value again and again stays linear."""
        held = len(self._text) - self._at
        if held > LARGEST:
            raise self.fault(f"one value is longer than {LARGEST >> 20} MiB")
        try:
            more = self._stream.read(max(_CHUNK, held))
        except UnicodeDecodeError:
            raise BadInput(f"{self._name} is not UTF-8 text.") from None
        if more:
            self._lines_dropped += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
