"""The syntax of a JSONPath and of the scripts in its filters."""

import json
import re
from dataclasses import dataclass
from typing import TypeAlias

from tally_controller.lang.errors import Fault, shorten
from tally_controller.lang.go.numbers import parse_float
from tally_controller.lang.limits import MAX_NESTING, MAX_PATTERN, cached

Script: TypeAlias = "Constant | Path | Operation"
Selector: TypeAlias = "Pick | Union | Range | Filter | str"  # the strings are "*", ".." and "length"


@dataclass(frozen=True, slots=True)
class Constant:
    value: object


@dataclass(frozen=True, slots=True)
class Path:
    from_root: bool
    selectors: tuple[Selector, ...]


@dataclass(frozen=True, slots=True)
class Operation:
    operator: str
    operands: tuple[Script, ...]


@dataclass(frozen=True, slots=True)
class Pick:
    """One key or index."""

    key: Script


@dataclass(frozen=True, slots=True)
class Union:
    keys: tuple[Script, ...]


@dataclass(frozen=True, slots=True)
class Range:
    bounds: "tuple[Script | None, ...]"


@dataclass(frozen=True, slots=True)
class Filter:
    test: Script


# From the loosest to the tightest. As in Argo's library each has a level of its own and groups to the right.
_OPERATORS = (
    "||",
    "&&",
    "==",
    "!=",
    "<=",
    ">=",
    "<",
    ">",
    "=~",
    "!",
    "+",
    "-",
    "**",
    "*",
    "/",
    "%",
    "not in",
    "in",
)
_OPERATOR = re.compile(r"\|\||&&|[=!<>]=|=~|\*\*|not in\b|in\b|[-+*/%<>]")
_KEY = re.compile(r"[^.\[]+")
_KEY_IN_SCRIPT = re.compile(r"\*|(?:[^-+*/%.\[\]()<>=!&|\s]|-(?=[^\W\d]))+")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+["]""", re.S)
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_BARE = re.compile(r"-?[\w.]+")
_LIST = re.compile(r"""\[(?:[^\]"]|"(?:[^"\\]|\\.)*+")*+\]""", re.S)
_WORDS = {"true": True, "false": False, "null": None, "nil": None}
_BLANK = re.compile(r"\s*")


@cached
def parse(text: str) -> Path:
    if len(text) > MAX_PATTERN:
        raise Fault(f"the path is longer than {MAX_PATTERN:,} characters")
    parser = _Parser(text)
    path = parser.path(_KEY, 0)
    if text[parser.position :].strip():
        raise parser.expected(". or [")
    return path


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self.position = 0

    def path(self, key_pattern: re.Pattern[str], depth: int) -> Path:
        from_root = self._take("$")
        if not from_root and not self._take("@"):
            raise self.expected("$")
        selectors: list[Selector] = []
        while self._text.startswith((".", "["), self.position):
            depth = self._deeper(depth)
            if self._take(".."):
                selectors.append("..")
                if not self._text.startswith("[", self.position) and self.position < len(self._text):
                    selectors.append(self._dotted(key_pattern))
            elif self._take(".[") or self._take("["):
                selectors.append(self._subscript(depth))
                self._expect("]")
            else:
                self._take(".")
                selectors.append(self._dotted(key_pattern))
        return Path(from_root, tuple(selectors))

    def _dotted(self, key_pattern: re.Pattern[str]) -> Selector:
        if not (key := self._match(key_pattern).strip()):
            raise self.expected("a key")
        return key if key in ("*", "length") else Pick(Constant(key))

    def _subscript(self, depth: int) -> Selector:
        self._match(_BLANK)
        if self._take("*"):
            return "*"
        if self._take("?("):
            return Filter(self._enclosed(depth))
        keys = [self._key(depth)]
        separator = ":" if self._text.startswith(":", self.position) else ","
        while self._take(separator):
            keys.append(self._key(depth))
        if separator == ":" and len(keys) <= 3:
            return Range((*keys, None)[:3])
        present = tuple(key for key in keys if key is not None)
        if separator == ":" or len(present) < len(keys):
            raise self.expected("a quoted key, an index or a range")
        return Pick(present[0]) if len(present) == 1 else Union(present)

    def _key(self, depth: int) -> "Script | None":
        self._match(_BLANK)
        key: Script | None = None
        if self._take("("):
            key = self._enclosed(depth)
        elif quoted := self._match(_QUOTED):
            key = Constant(quoted[1:-1].replace("\\" + quoted[0], quoted[0]))
        elif integer := self._match(_INTEGER):
            key = Constant(int(integer))
        self._match(_BLANK)
        return key

    def _enclosed(self, depth: int) -> Script:
        script = self._script(0, self._deeper(depth))
        self._expect(")")
        return script

    def _script(self, lowest: int, depth: int) -> Script:
        left = self._operand(depth)
        while True:
            self._match(_BLANK)
            operator = _OPERATOR.match(self._text, self.position)
            if operator is None or _OPERATORS.index(operator[0]) < lowest:
                return left
            self.position, depth = operator.end(), self._deeper(depth)
            left = Operation(operator[0], (left, self._script(_OPERATORS.index(operator[0]), depth)))

    def _operand(self, depth: int) -> Script:
        self._match(_BLANK)
        if self._take("("):
            return self._enclosed(depth)
        if self._take("!"):
            return Operation("!", (self._script(_OPERATORS.index("!"), self._deeper(depth)),))
        if self._text.startswith(("$", "@"), self.position):
            return self.path(_KEY_IN_SCRIPT, depth)
        if quoted := self._match(_QUOTED):
            return Constant(quoted[1:-1])
        if word := self._match(_BARE):
            number = parse_float(word)
            # A bare word is not text, and equals nothing that JSON can hold.
            return Constant(_WORDS.get(word, word.encode()) if number is None else number)
        try:
            elements = json.loads(self._match(_LIST), parse_int=float)
        except (ValueError, RecursionError):
            raise self.expected("a value") from None
        return Constant(elements)

    def _deeper(self, depth: int) -> int:
        if depth >= MAX_NESTING:
            raise Fault(f"the path has more than {MAX_NESTING} levels")
        return depth + 1

    def _match(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self.position)
        self.position = match.end() if match else self.position
        return match[0] if match else ""

    def _take(self, symbol: str) -> bool:
        if found := self._text.startswith(symbol, self.position):
            self.position += len(symbol)
        return found

    def _expect(self, symbol: str) -> None:
        self._match(_BLANK)
        if not self._take(symbol):
            raise self.expected(symbol)

    def expected(self, what: str) -> Fault:
        return Fault(f"invalid path {shorten(self._text)!r}: expected {what} at offset {self.position}")
