"""Parses text as a stream of JSON values or of YAML documents."""

import json
import re
from typing import Any

import yaml

from tally_schema.reading import scalars
from tally_schema.reading.errors import Unreadable
from tally_schema.reading.tree import TOO_DEEP, Builder, Tree

# Only the parser's events are used, so no tag in a file can construct an object.
_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_JSON_START = re.compile(r'\s*+(//|/\*|(\[\s*+)?\{\s*+["/])')
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]\n]|[^\s,:{}\[\]"]+')
_JSON_SPACE = re.compile(r"[ \t\r\n]*")
_MISPLACED_SPACE = re.compile("(^ *+|[:-])\xa0", re.MULTILINE)
_SURROGATE = re.compile("[\ud800-\udfff]")
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")

# Joining files that each start with a byte-order mark leaves one beside each `---`.
_INNER_BOM = re.compile("^\ufeff(?=---)|(?<=^---\n)\ufeff|(?<=^---\r\n)\ufeff", re.MULTILINE)

# What a line that the parser stopped at may show, and what to do about it.
_SLIPS = (
    (r"^ *\t", "indent with spaces, not tabs"),
    (r"^```", "remove the Markdown fence around the manifest"),
    (r"(^|[:-])\s*\{\{", "a value that starts with {{ must be in quotes"),
)


def parse(text: str) -> list[Tree]:
    """JSON gets a parser of its own, since YAML's refuses some of it: escaped emoji, tabs, long keys."""
    if not _JSON_START.match(text):
        return _parse_yaml(text)
    try:
        return _parse_json(text)
    except json.JSONDecodeError as error:
        try:
            return _parse_yaml(text)
        except Unreadable:
            reason = f"not valid JSON: {error.msg.removesuffix(' at')} (column {error.colno})"
            if text.startswith(("//", "/*"), error.pos):
                reason += "; JSON has no comments"
            raise Unreadable(reason, error.lineno) from None


def _parse_json(text: str) -> list[Tree]:
    _check_json(text)
    builder, line = Builder(), 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token[0] == '"':
            builder.scalar(_SURROGATE.sub("\ufffd", json.loads(token)), line)
        elif token in ("{", "["):
            builder.begin({} if token == "{" else [], line)
        elif token in ("}", "]"):
            builder.end()
        else:
            builder.scalar(scalars.unquoted(token, line), line)
    return builder.trees


def _check_json(text: str) -> None:
    decoder = json.JSONDecoder(parse_int=len, parse_float=len)
    position = 0
    while (space := _JSON_SPACE.match(text, position)) and space.end() < len(text):
        try:
            _, position = decoder.raw_decode(text, space.end())
        except RecursionError:
            raise Unreadable(TOO_DEEP, _line_at(text, space.end())) from None


def _parse_yaml(text: str) -> list[Tree]:
    if control := _FORBIDDEN.search(text):
        reason = f"YAML does not allow the character U+{ord(control[0]):04X}; remove it or write an escape"
        raise Unreadable(reason, _line_at(text, control.start()))
    if "\ufeff" in text:
        text = _INNER_BOM.sub("", text)
    builder = Builder()
    try:
        for event in yaml.parse(text, _Parser):
            _take(event, builder)
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None
    except UnicodeDecodeError:
        raise Unreadable("not valid YAML: a tag holds an escape that is not UTF-8") from None
    return builder.trees


def _take(event: Any, builder: Builder) -> None:
    line = event.start_mark.line + 1
    if isinstance(event, yaml.ScalarEvent):
        if event.tag:
            builder.scalar(scalars.tagged(event.value, event.tag, line), line, event.anchor)
        elif event.style:
            builder.scalar(event.value, line, event.anchor)
        else:
            builder.scalar(scalars.unquoted(event.value, line), line, event.anchor, merge=event.value == "<<")
    elif isinstance(event, yaml.CollectionStartEvent):
        builder.begin({} if isinstance(event, yaml.MappingStartEvent) else [], line, event.anchor)
    elif isinstance(event, yaml.CollectionEndEvent):
        builder.end()
    elif isinstance(event, yaml.AliasEvent):
        builder.alias(event.anchor or "", line)


def _explain(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    lines = text.rstrip("\n").split("\n")
    line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    if "nesting depth" in str(error.problem):  # the parser looks ahead, so it can meet its own limit first
        return Unreadable(TOO_DEEP, line)
    reason = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line + 1 < line:
        reason += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    advice = next((f"; {advice}" for slip, advice in _SLIPS if re.search(slip, lines[line - 1][:1000])), "")
    if not advice and (space := _MISPLACED_SPACE.search(text)):
        advice = f"; line {_line_at(text, space.end())} has a no-break space (U+00A0) where a space belongs"
    return Unreadable(reason + advice, line)


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
