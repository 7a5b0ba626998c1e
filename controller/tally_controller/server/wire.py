"""JSON in and out, and the values of a query."""

import asyncio
import json
import math
from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import web

from tally_controller.server import turns
from tally_controller.server.errors import Rejected, TooLarge

T = TypeVar("T")
Document = dict[str, Any]

_Moment = Annotated[datetime, msgspec.Meta(tz=True)]
_DEEPEST = 200
_SMALL_BYTES = 16 << 10
_LARGE_BYTES = 256 << 10
_MOST_BRACKETS = 1_000_000
"""Three bytes of `[],` take some eighty once decoded, so a limit on bytes is not enough."""
_BODY = web.RequestKey("body", bytearray)


class Body(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Of a request. Unknown fields pass, since clients repeat the path's parts in it."""


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # a step wrote bytes that are not UTF-8
        return json.dumps(msgspec.to_builtins(value), ensure_ascii=False).encode(errors="replace")


def reply(value: object) -> web.Response:
    """Always 200, which is the only success that `argo` knows."""
    return web.Response(body=encode(value), content_type="application/json")


async def read(request: web.Request, kind: type[T]) -> T:
    """A few options. Whatever its Content-Type says: `argo` sends none."""
    return _decode(await _receive(request, min(_SMALL_BYTES, request.client_max_size)), kind)


async def read_large(request: web.Request, kind: type[T]) -> T:
    """A manifest, or values of parameters. Call it only once the caller's right has been checked."""
    body = await _receive(request, request.client_max_size)
    if len(body) <= _LARGE_BYTES:
        return _decode(body, kind)
    if body.count(b"[") + body.count(b"{") > _MOST_BRACKETS:
        raise TooLarge(f"The request has more than the limit of {_MOST_BRACKETS} opening brackets.")
    # Only now, so that a slow sender keeps nobody waiting.
    await request.app[turns.BODIES].take(request)
    return await asyncio.to_thread(_decode, body, kind)


def text(request: web.Request, name: str) -> str:
    value = request.query.get(name, "")
    if not value.isprintable():
        raise Rejected(f"{name} holds a character that cannot be printed.")
    return value


def flag(request: web.Request, name: str) -> bool:
    value = request.query.get(name, "").lower()
    if value not in ("", "true", "false", "1", "0"):
        raise Rejected(f"{name} must be true or false.")
    return value in ("true", "1")


def count(request: web.Request, name: str) -> int | None:
    """`argo` writes large ones as floats: 1.44e+06."""
    if not request.query.get(name):
        return None
    try:
        value = float(request.query[name])
    except ValueError:
        value = math.nan
    if not 0 <= value < 2**53 or not value.is_integer():
        raise Rejected(f"{name} must be a whole number, and not negative.")
    return int(value)


def moment(value: str, name: str) -> datetime | None:
    try:
        found: datetime | None = msgspec.convert(value, _Moment) if value else None
    except msgspec.ValidationError:
        raise Rejected(f"{name} must be a time such as 2026-03-01T03:12:00Z.") from None
    if found is not None and not 1 < found.year < 9999:  # in another zone it would leave the calendar
        raise Rejected(f"{name} is too far from now.")
    return found


async def _receive(request: web.Request, most: int) -> bytearray:
    body: bytearray = request.setdefault(_BODY, bytearray())
    declared = request.content_length or 0
    try:
        while max(declared, len(body)) <= most:
            if not (chunk := await request.content.readany()):
                return body
            body += chunk
    except web.RequestPayloadError as error:
        raise Rejected(f"The request's body cannot be read: {error}.") from None
    raise TooLarge(f"The request is larger than the limit of {most} bytes.")


def _decode(body: bytearray, kind: type[T]) -> T:
    try:
        value = msgspec.json.decode(body or b"{}")
        _check_depth(value)
        return msgspec.convert(value, kind)
    except RecursionError:
        raise Rejected(f"The request is nested more than {_DEEPEST} deep.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Rejected(f"The request's JSON cannot be used: {error}.") from None


def _check_depth(value: object) -> None:
    level = [value]
    for _ in range(_DEEPEST):
        containers = (
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        )
        if not (level := [member for container in containers for member in container]):
            return
    raise RecursionError
