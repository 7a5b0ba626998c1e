"""What every handler may take from its application, as `request.app[KEY]`."""

from collections.abc import Callable

import msgspec
from aiohttp import web

from tally_ledger.postgres.database import Database
from tally_schema.settings import Settings


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    body_bytes: int = 16 << 20
    streams: int = 2000
    streams_per_user: int = 500
    access_seconds: float = 10
    """How long an answer of the API server is believed, and so how often an open stream is checked again."""


class Policy(msgspec.Struct, frozen=True, kw_only=True):
    """What the operator lets callers do beyond their rights in Kubernetes."""

    forgetting: bool = False
    artifact_hosts: dict[str, str] = {}


DATABASE = web.AppKey("database", Database)
LIMITS = web.AppKey("limits", Limits)
POLICY = web.AppKey("policy", Policy)
NAMESPACE = web.AppKey("namespace", str)
"""The only one whose workflows the controller runs, or empty."""
SETTINGS: web.AppKey[Callable[[], Settings]] = web.AppKey("settings")
