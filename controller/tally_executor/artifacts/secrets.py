"""The values of Secrets: where a pod finds them, and keeping them out of messages."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tally_executor.artifacts.contract import SECRETS_FOLDER, Secrets, TransferError

_SHORTEST_HIDDEN = 4


def mounted(name: str, key: str) -> str:
    try:
        return Path(SECRETS_FOLDER, name, key).read_text("utf-8")
    except FileNotFoundError:
        raise TransferError(f"Secret '{name}' does not exist, or has no key '{key}'") from None
    except UnicodeDecodeError:
        raise TransferError(f"key '{key}' of Secret '{name}' is not text") from None


class Credentials:
    """Remembers the values that it gave out, since a server's refusal may quote them."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._given: set[str] = set()

    def get(self, fields: Mapping[str, Any], field: str) -> str:
        """Nothing if the field is not set. A final newline, which `echo` leaves in Secrets, is dropped."""
        selector = fields.get(field) or {}
        if not selector.get("name"):
            return ""
        value = self._secrets(selector["name"], selector.get("key", "")).rstrip("\r\n")
        if not value:
            raise TransferError(f"key '{selector.get('key')}' of Secret '{selector['name']}' is empty")
        return self.hide(value)

    def hide(self, value: str) -> str:
        self._given.add(value)
        return value

    def scrub(self, text: str) -> str:
        for value in sorted(self._given, key=len, reverse=True):
            if len(value) >= _SHORTEST_HIDDEN:
                text = text.replace(value, "***")
        return text


def public_url(url: str) -> str:
    """Without the login and the query, either of which may be a credential."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()
