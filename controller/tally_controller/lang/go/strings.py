"""Go's strings are bytes. Here a byte that is no part of a character is kept as a lone surrogate."""

import re

SPACES = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPES = dict(zip('\a\b\f\n\r\t\v\\"', (f"\\{letter}" for letter in 'abfnrtv\\"'), strict=True))
_NOT_PLAIN = re.compile(r"[^ !#-\[\]-~]")


def to_bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return valid(text).encode()


def from_bytes(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def valid(text: str, replacement: str = "\ufffd") -> str:
    """Replaces each stray byte, so that the text can be stored."""
    return text if text.isascii() else _SURROGATE.sub(replacement, text)


def upper(text: str) -> str:
    """Go maps one character to one, so a letter whose capital is two letters stays as it is."""
    if text.isascii():
        return text.upper()
    return text.translate({ord(c): c.upper() for c in set(text) if len(c.upper()) == 1})


def lower(text: str) -> str:
    if text.isascii():
        return text.lower()
    return text.translate({ord(c): c.lower()[0] for c in set(text)})


def quote(text: str) -> str:
    return f'"{_NOT_PLAIN.sub(_escape, text)}"'


def _escape(match: re.Match[str]) -> str:
    character, code = match[0], ord(match[0])
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isprintable():
        return character
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def split(text: str, separator: str, limit: int = -1) -> list[str]:
    """At most `limit` parts, or all of them if it is negative. An empty separator parts the characters."""
    if limit == 0:
        return []
    if separator:
        return text.split(separator, limit - 1 if limit > 0 else -1)
    if 0 < limit < len(text):
        return [*text[: limit - 1], text[limit - 1 :]]
    return list(text)


def cut(text: str, start: int | None, end: int | None) -> str:
    """A slice by bytes, which can part a character."""
    return text[start:end] if text.isascii() else from_bytes(to_bytes(text)[start:end])


def size(text: str) -> int:
    return len(text) if text.isascii() else len(to_bytes(text))
