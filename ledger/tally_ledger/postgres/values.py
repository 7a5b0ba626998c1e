"""JSON that jsonb can hold, from values that may hold anything.

A text that is large, or that jsonb refuses (NUL, bytes that are not UTF-8), is stored once per namespace
under its SHA-256, and `{"$text": HASH}` stands in its place. So does `{"$json": HASH}` for a mapping
whose keys jsonb refuses or that could be mistaken for such a reference.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

INLINE_LIMIT = 2048
_TEXT, _JSON = "$text", "$json"
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_REFERENCE = re.compile(r'\{"\$(?:text|json)": "([0-9a-f]{64})"\}')
_encode = msgspec.json.Encoder().encode


def pack(value: object, blobs: dict[str, bytes]) -> msgspec.Raw:
    """Encode a value, moving into `blobs` what cannot stay inline."""
    try:
        plain = _encode(value)
        if len(plain) <= INLINE_LIMIT and b"\\u0000" not in plain and b'"$' not in plain:
            return msgspec.Raw(plain)
    except UnicodeEncodeError:
        pass
    return msgspec.Raw(_encode(_extract(msgspec.to_builtins(value), blobs)))


def references(stored: str) -> list[str]:
    """The hashes named in JSON as Postgres prints it."""
    return _REFERENCE.findall(stored) if '{"$' in stored else []


def unpack(stored: str, kind: type[T], texts: Mapping[str, str]) -> T:
    if '{"$' not in stored:
        return msgspec.json.decode(stored, type=kind)
    try:
        restored = _restore(msgspec.json.decode(stored), texts)
    except KeyError as error:
        raise msgspec.ValidationError(f"No text is stored under {error}") from error
    except (TypeError, ValueError) as error:
        raise msgspec.ValidationError(f"A stored value is not what its reference says: {error}") from error
    return msgspec.convert(restored, kind)


def _extract(value: Any, blobs: dict[str, bytes]) -> Any:
    if isinstance(value, str):
        if len(value) > INLINE_LIMIT or _UNSTORABLE.search(value):
            return {_TEXT: _keep(_to_bytes(value), blobs)}
    elif isinstance(value, dict):
        if _TEXT in value or _JSON in value or _UNSTORABLE.search("".join(value)):
            return {_JSON: _keep(json.dumps(value, sort_keys=True).encode(), blobs)}
        return {key: _extract(item, blobs) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        return [_extract(item, blobs) for item in value]
    return value


def _restore(value: Any, texts: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        if _TEXT in value:
            return texts[value[_TEXT]]
        if _JSON in value:
            return json.loads(texts[value[_JSON]])
        return {key: _restore(item, texts) for key, item in value.items()}
    if isinstance(value, list):
        return [_restore(item, texts) for item in value]
    return value


def from_bytes(body: bytes) -> str:
    return body.decode(errors="surrogateescape")


def _to_bytes(text: str) -> bytes:
    """The bytes that the user's program wrote."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # half of a surrogate pair, which stands for no bytes at all
        return re.sub("[\ud800-\udc7f\udd00-\udfff]", "\ufffd", text).encode(errors="surrogateescape")


def _keep(body: bytes, blobs: dict[str, bytes]) -> str:
    digest = hashlib.sha256(body).hexdigest()
    blobs[digest] = body
    return digest
