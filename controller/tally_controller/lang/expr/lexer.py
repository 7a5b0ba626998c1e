"""An expression's text as tokens."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from tally_controller.lang.errors import Fault, shorten
from tally_controller.lang.go import numbers
from tally_controller.lang.go.strings import SPACES, to_bytes


class Kind(Enum):
    NAME = auto()
    SYMBOL = auto()  # operators, brackets and reserved words
    POINTER = auto()
    NUMBER = auto()
    STRING = auto()
    BYTES = auto()
    END = auto()


class Token(NamedTuple):
    kind: Kind
    text: str
    position: int
    value: object = None


_RESERVED = {"not", "in", "or", "and", "matches", "contains", "startsWith", "endsWith", "let", "if", "else"}
_TOKEN = re.compile(
    rf"""(?P<blank>[{SPACES}]+|//[^\n]*|/\*.*?\*/)
      | (?P<quoted>[bB]?(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'))
      | (?P<raw>`(?:[^`]|``)*+`)
      | (?P<number>0[xX][\w$]*|(?:[0-9][0-9_]*(?:\.(?!\.)[0-9_]*)?|\.[0-9][0-9_]*)(?:[eE][-+]?)?[\w$]*)
      | (?P<name>[\w$]+)
      | (?P<pointer>\#[\w$]*)
      | (?P<symbol>\?[.?]?|\|\|?|::?|\.\.?|[&!=*<>][&=*]?|/(?!\*)|[-+%^,;()\[\]{{}}])
      | .""",
    re.S | re.X,
)
_ESCAPE = re.compile(
    r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|u\{[0-9a-fA-F]{1,6}\}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|.)", re.S
)
_LETTER_ESCAPES = dict(zip("abfnrtv\\", "\a\b\f\n\r\t\v\\", strict=True))
_BASES = {"0x": 16, "0o": 8, "0b": 2}


def tokenize(source: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(source):
        text, position = match[0], match.start()
        match match.lastgroup:
            case "blank":
                pass
            case "quoted":
                yield _quoted(text, position)
            case "raw":
                yield Token(Kind.STRING, text, position, text[1:-1].replace("``", "`"))
            case "number":
                yield Token(Kind.NUMBER, text, position, _number(text, position))
            case "name":
                yield Token(Kind.SYMBOL if text in _RESERVED else Kind.NAME, text, position)
            case "pointer":
                yield Token(Kind.POINTER, text, position)
            case "symbol":
                yield Token(Kind.SYMBOL, text, position)
            case _ if text in "'\"`":
                raise Fault("this string has no closing quote", position)
            case _:
                raise Fault("this comment has no end" if text == "/" else f"unexpected {text!r}", position)
    yield Token(Kind.END, "", len(source))


def _number(text: str, position: int) -> int | float:
    digits = text.replace("_", "").lower()
    number: int | float | None = None
    if base := _BASES.get(digits[:2]):
        if digits[2:] and set(digits[2:]) <= set("0123456789abcdef"[:base]):
            number = int(digits[2:], base)
    elif "." in digits or "e" in digits:
        number = numbers.parse_float(digits)
    else:
        number = numbers.parse_int(digits)
    if number is None or (isinstance(number, int) and number > numbers.MAX_INT):
        raise Fault(f"{shorten(text)} is not a number that fits in 64 bits", position)
    return number


def _quoted(text: str, position: int) -> Token:
    quote, as_bytes = text[-1], text[0] in "bB"

    def unescape(match: re.Match[str]) -> str:
        escape = match[1]
        if escape == quote or escape in _LETTER_ESCAPES:
            return _LETTER_ESCAPES.get(escape, quote)
        if len(escape) > 1 and not (as_bytes and escape[0] in "uU"):
            code = int(escape, 8) if escape.isdigit() else int(escape[1:].strip("{}"), 16)
            if as_bytes and code >= 0x80:
                return chr(0xDC00 + code)
            if code <= 0x10FFFF:
                return "\ufffd" if 0xD800 <= code <= 0xDFFF else chr(code)
        message = f"\\{escape} is not an escape; double the backslash, or put the text in backquotes"
        raise Fault(message, position + 1 + as_bytes + match.start())

    value = _ESCAPE.sub(unescape, text[1 + as_bytes : -1].replace("\r", "\n"))
    if as_bytes:
        return Token(Kind.BYTES, text, position, to_bytes(value))
    return Token(Kind.STRING, text, position, value)
