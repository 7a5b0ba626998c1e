"""The words of a `when` condition, and which may follow which."""

import re
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from tally_controller.lang.durations import SECOND
from tally_controller.lang.errors import Fault, shorten
from tally_controller.lang.go.layouts import RFC3339, parse_time
from tally_controller.lang.go.numbers import parse_float
from tally_controller.lang.go.strings import SPACES
from tally_controller.lang.go.time import Time
from tally_controller.lang.gotext import scalar
from tally_controller.lang.limits import MAX_WHEN_TOKENS


class Kind(Enum):
    """The names are the ones that Argo's messages use."""

    UNKNOWN = "the start"
    NUMERIC = "a number"
    BOOLEAN = "true or false"
    STRING = "quoted text"
    TIME = "quoted text that reads as a date"
    VARIABLE = "a bare word"
    ACCESSOR = "a bare word with a dot"
    PREFIX = "an operator with one operand"
    MODIFIER = "an arithmetic operator"
    COMPARATOR = "a comparison"
    LOGICALOP = "&& or ||"
    TERNARY = "?, : or ??"
    SEPARATOR = "a comma"
    CLAUSE = "("
    CLAUSE_CLOSE = ")"


class Token(NamedTuple):
    kind: Kind
    value: str | float | bool
    position: int


_OPERANDS = {Kind.NUMERIC, Kind.BOOLEAN, Kind.STRING, Kind.TIME, Kind.VARIABLE, Kind.ACCESSOR}
_STARTS = _OPERANDS | {Kind.PREFIX, Kind.CLAUSE}
_JOINS = {Kind.MODIFIER, Kind.COMPARATOR, Kind.LOGICALOP, Kind.TERNARY, Kind.SEPARATOR, Kind.CLAUSE_CLOSE}
_FOLLOWERS = {
    **dict.fromkeys(_OPERANDS, _JOINS),
    **dict.fromkeys((Kind.UNKNOWN, Kind.TERNARY, Kind.SEPARATOR), _STARTS),
    **dict.fromkeys((Kind.CLAUSE, Kind.COMPARATOR, Kind.LOGICALOP), _STARTS | {Kind.CLAUSE_CLOSE}),
    Kind.TIME: _JOINS - {Kind.TERNARY},
    Kind.MODIFIER: _STARTS - {Kind.TIME} | {Kind.CLAUSE_CLOSE},
    Kind.PREFIX: {Kind.NUMERIC, Kind.BOOLEAN, Kind.ACCESSOR, Kind.CLAUSE, Kind.CLAUSE_CLOSE},
    Kind.CLAUSE_CLOSE: _JOINS | _STARTS - {Kind.PREFIX, Kind.ACCESSOR},
}
_SYMBOLS = {
    **dict.fromkeys(("+", "-", "*", "/", "%", "**", "&", "|", "^", "<<", ">>"), Kind.MODIFIER),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "=~", "!~"), Kind.COMPARATOR),
    **dict.fromkeys(("&&", "||"), Kind.LOGICALOP),
    **dict.fromkeys(("?", ":", "??"), Kind.TERNARY),
}
_PUNCTUATION = {"(": Kind.CLAUSE, ")": Kind.CLAUSE_CLOSE, ",": Kind.SEPARATOR}

# A backslash makes the next character part of any token, and either quote closes a string.
_TOKEN = re.compile(
    rf"""(?P<hexadecimal>0x(?=.)[{SPACES}]*+[0-9a-fA-F]*+)
      | (?P<number>[\d.](?:[\d.]|\\.)*+)
      | (?P<word>[^\W\d_](?:[\w.]|\\.)*+)
      | ['"](?P<quoted>(?:[^'"\\]++|\\.)*+)['"]
      | \[(?P<bracketed>(?:[^\]\\]++|\\.)*+)\]
      | (?P<punctuation>[(),])
      | (?P<symbol>(?:\\.|_|[^\w()\[\]'"\\{SPACES}])++)
      | [^{SPACES}]""",
    re.S | re.X,
)
_ESCAPE = re.compile(r"\\(.)", re.S)
_MAYBE_TIME = re.compile(r"[0-9]{4}-|[0-9]{1,2}:|[A-Za-z]{3} +[A-Za-z]{3} ")
_TIME_LAYOUTS = (
    "2006-01-02",
    RFC3339,
    "2006-01-02 15:04",
    "2006-01-02 15:04:05",
    "2006-01-02 15:04:05-07:00",
    "2006-01-02T15Z0700",
    "2006-01-02T15:04Z0700",
    "2006-01-02T15:04:05Z0700",
    "3:04PM",
    "Mon Jan _2 15:04:05 2006",
    "Mon Jan _2 15:04:05 MST 2006",
    "Mon Jan 02 15:04:05 -0700 2006",
)


def tokenize(text: str) -> list[Token]:
    tokens = list(_scan(text))
    kinds = [token.kind for token in tokens]
    if kinds.count(Kind.CLAUSE) != kinds.count(Kind.CLAUSE_CLOSE):
        last = next(token for token in reversed(tokens) if token.kind in (Kind.CLAUSE, Kind.CLAUSE_CLOSE))
        raise Fault("Unbalanced parenthesis", last.position)
    previous = Token(Kind.UNKNOWN, "<nil>", 0)
    for token in tokens:
        if token.kind not in _FOLLOWERS[previous.kind]:
            if previous.kind is Kind.VARIABLE and token.kind is Kind.CLAUSE:
                raise Fault(f"Undefined function {shorten(str(previous.value))}", previous.position)
            # Argo finds this one only after it has made strings of the bare words.
            is_text = (previous.kind, token.kind) == (Kind.PREFIX, Kind.VARIABLE)
            shown = _shown(token._replace(kind=Kind.STRING) if is_text else token)
            message = f"Cannot transition token types from {_shown(previous)} to {shown}"
            raise Fault(message, token.position)
        previous = token
    if previous.kind not in _OPERANDS and previous.kind is not Kind.CLAUSE_CLOSE:
        raise Fault("Unexpected end of expression", len(text))
    return tokens


def _shown(token: Token) -> str:
    value = Time(int(token.value) * SECOND) if token.kind is Kind.TIME else token.value
    return f"{token.kind.name} [{shorten(scalar(value))}]"


def _scan(text: str) -> Iterator[Token]:
    kind = Kind.UNKNOWN
    for count, match in enumerate(_TOKEN.finditer(text)):
        if count >= MAX_WHEN_TOKENS:
            raise Fault(f"it has more than {MAX_WHEN_TOKENS:,} words and operators", match.start())
        try:
            kind, value = _classify(match, operand_expected=Kind.PREFIX in _FOLLOWERS[kind])
        except Fault as fault:
            raise fault.at(match.start()) from None
        yield Token(kind, value, match.start())


def _classify(match: re.Match[str], *, operand_expected: bool) -> tuple[Kind, str | float | bool]:
    text = match[match.lastgroup or 0]
    if "\\" in text:
        text = _ESCAPE.sub(r"\1", text)
    match match.lastgroup:
        case "word":
            return _word(text)
        case "quoted":
            return _quoted(text)
        case "bracketed":
            return Kind.VARIABLE, text
        case "punctuation":
            return _PUNCTUATION[text], text
        case "number":
            if (number := parse_float(text)) is None:
                raise Fault(f"Unable to parse numeric value '{shorten(text)}' to float64")
            return Kind.NUMERIC, number
        case "hexadecimal":
            digits = text[2:].lstrip(SPACES)
            if not digits or len(digits.lstrip("0")) > 16:
                raise Fault(f"Unable to parse hex value '{shorten(digits)}' to uint64")
            return Kind.NUMERIC, float(int(digits, 16))
        case "symbol" if operand_expected and text in ("-", "!", "~"):
            return Kind.PREFIX, text
        case "symbol" if text in _SYMBOLS:
            return _SYMBOLS[text], text
    if text in ("'", '"', "["):
        raise Fault("Unclosed parameter bracket" if text == "[" else "Unclosed string literal")
    raise Fault(
        f"Invalid token: '{shorten(text)}' (hint: try wrapping the affected expression in quotes (\"))"
    )


def _word(text: str) -> tuple[Kind, str | bool]:
    if text in ("true", "false"):
        return Kind.BOOLEAN, text == "true"
    if text in ("in", "IN"):
        return Kind.COMPARATOR, "in"
    if text.endswith("."):
        raise Fault(f"Hanging accessor on token '{shorten(text)}'")
    fields = text.split(".")[1:]
    for field in fields:
        if field[:1].islower():
            raise Fault(f"Unable to access unexported field '{shorten(field)}' in token '{shorten(text)}'")
    return Kind.ACCESSOR if fields else Kind.VARIABLE, text


def _quoted(text: str) -> tuple[Kind, str | float]:
    if _MAYBE_TIME.match(text):
        for layout in _TIME_LAYOUTS:
            if time := parse_time(text, layout):
                return Kind.TIME, float(time.unix)
    return Kind.STRING, text
