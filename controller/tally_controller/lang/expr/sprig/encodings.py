"""Sprig's encodings and checksums. Without `must`, bad input gives a fallback and no error."""

import hashlib
import zlib
from base64 import b32encode, b64encode
from collections.abc import Callable

from tally_controller.lang.errors import LangError
from tally_controller.lang.expr.function import Function
from tally_controller.lang.expr.run import Run
from tally_controller.lang.go.decoding import Malformed, from_base32, from_base64, from_json
from tally_controller.lang.go.strings import to_bytes
from tally_controller.lang.gotext import to_json


def _decoder(decode: Callable[[str], str], *, slow: bool = False) -> Function:
    def text_or_complaint(text: str) -> str:
        try:
            return decode(text)
        except Malformed as error:
            return error.message

    return Function("string", text_or_complaint, slow=slow)


def _digest(algorithm: str) -> Function:
    return Function(
        "string", lambda text: hashlib.new(algorithm, to_bytes(text), usedforsecurity=False).hexdigest()
    )


def _value_or_nil(run: Run, text: str) -> object:
    try:
        return from_json(text, run.budget)
    except Malformed:
        return None


def _json_or_nothing(value: object, indent: str = "") -> str:
    try:
        compact = to_json(value)
    except LangError:
        return ""
    # Only a limit can refuse the indented form, and that must not be hidden.
    return to_json(value, indent=indent) if indent else compact


FUNCTIONS = {
    "b64enc": Function("string", lambda text: b64encode(to_bytes(text)).decode()),
    "b64dec": _decoder(from_base64),
    "b32enc": Function("string", lambda text: b32encode(to_bytes(text)).decode(), slow=True),
    "b32dec": _decoder(from_base32, slow=True),
    "sha1sum": _digest("sha1"),
    "sha256sum": _digest("sha256"),
    "sha512sum": _digest("sha512"),
    "adler32sum": Function("string", lambda text: str(zlib.adler32(to_bytes(text)))),
    "fromJson": Function("run string", _value_or_nil),
    "mustFromJson": Function("run string", lambda run, text: from_json(text, run.budget)),
    "toJson": Function("any", _json_or_nothing),
    "mustToJson": Function("any", to_json),
    "toPrettyJson": Function("any", lambda value: _json_or_nothing(value, "  ")),
    "mustToPrettyJson": Function("any", lambda value: to_json(value, indent="  ")),
    "toRawJson": Function("any", lambda value: to_json(value, escape_html=False)),
}
