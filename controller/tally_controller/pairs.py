"""NAME=VALUE, as the command's flags and Argo's REST API both spell it."""

from collections.abc import Iterable

from tally_schema.errors import BadInput


def pairs(flag: str, given: Iterable[str]) -> dict[str, str]:
    found = {}
    for each in given:
        name, equals, value = each.partition("=")
        if not (name.strip() and equals):
            raise BadInput(f"{flag} takes NAME=VALUE, not {each!r}.")
        found[name.strip()] = value
        try:
            each.encode()
        except UnicodeEncodeError:
            raise BadInput(
                f"{flag} {name!r} holds bytes that are not UTF-8: encode them, as base64 say."
            ) from None
    return found
