"""Who is calling, and what they may do. The API server decides both, from the caller's own token.

The server has no rights in Kubernetes. What it reads from the ledger, it first has to `require`.
"""

import asyncio
import hashlib
import re
from dataclasses import dataclass, field
from itertools import compress

from aiohttp import web
from aiohttp.typedefs import Handler

from tally_controller.kube.api import WORKFLOWS, Refused, Resource
from tally_controller.kube.client import Client
from tally_controller.kube.reviews import Right, User, has_right, identify
from tally_controller.server import browsers
from tally_controller.server.errors import Forbidden, Rejected, Unauthenticated
from tally_controller.server.memory import Memory
from tally_ledger.postgres import lookup
from tally_ledger.postgres.database import Database

_NAMESPACE = re.compile(r"([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)?")
_TOKEN = re.compile(r"[!-~]+")
_MOST_ANSWERS = 50_000
_MOST_REVIEWS_AT_ONCE = 32
_REVIEWS_PER_LIST = 8
_NAMESPACE_SECONDS = 2


@dataclass(frozen=True)
class Caller:
    user: User
    cluster: Client = field(repr=False)
    """Kubernetes, with this caller's rights."""
    token: str = field(repr=False)
    relied_on: set[Right] = field(default_factory=set)
    """What this request has been granted so far, which a long one must go on holding."""

    @property
    def name(self) -> str:
        return self.user.username

    @property
    def account(self) -> list[str]:
        """The namespace and name of a service account, or nothing for any other user."""
        parts = self.name.split(":")
        return parts[2:] if len(parts) == 4 and parts[:2] == ["system", "serviceaccount"] else []


class Gate:
    def __init__(self, cluster: Client, database: Database, seconds: float) -> None:
        self._cluster = cluster
        self._database = database
        self._users: Memory[bytes, User] = Memory(seconds, _MOST_ANSWERS)
        self._verdicts: Memory[tuple[bytes, Right], bool] = Memory(seconds, _MOST_ANSWERS)
        self._namespaces: Memory[None, list[str]] = Memory(_NAMESPACE_SECONDS, 1)
        # Apart, so that a flood of bad tokens holds up no question about a good one.
        self._identifying = asyncio.Semaphore(_MOST_REVIEWS_AT_ONCE)
        self._reviewing = asyncio.Semaphore(_MOST_REVIEWS_AT_ONCE)

    async def admit(self, token: str) -> Caller:
        if not _TOKEN.fullmatch(token):
            raise Unauthenticated("Send a Kubernetes token, as `Authorization: Bearer TOKEN`, or sign in.")
        cluster = self._cluster.presenting(token)

        async def ask() -> User:
            async with self._identifying:
                return await identify(cluster)

        try:
            user = await self._users.recall(_digest(token), ask)
        except Refused as refused:
            if refused.status != 401:
                raise
            user = None
        if user is None or "system:unauthenticated" in user.groups:
            raise Unauthenticated("Kubernetes does not accept this token. It may have expired.")
        return Caller(user, cluster, token)

    async def allows(self, caller: Caller, right: Right) -> bool:
        async def ask() -> bool:
            async with self._reviewing:
                return await has_right(caller.cluster, right)

        allowed = await self._verdicts.recall((_digest(caller.token), right), ask)
        if allowed:
            caller.relied_on.add(right)
        return allowed

    async def namespaces(self) -> list[str]:
        async def read() -> list[str]:
            async with self._database.connection() as connection:
                return await lookup.every_namespace(connection)

        return await self._namespaces.recall(None, read)


GATE = web.AppKey("gate", Gate)
PUBLIC: web.AppKey[frozenset[object]] = web.AppKey("public")
"""The routes that need no token."""
_CALLER = web.RequestKey("caller", Caller)


@web.middleware
async def authenticate(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.match_info.route not in request.app[PUBLIC] and not request.match_info.http_exception:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else browsers.token_in_cookie(request)
        request[_CALLER] = await request.app[GATE].admit(token)
        check_namespace(request.match_info.get("namespace", ""))
    return await handler(request)


def caller(request: web.Request) -> Caller:
    return request[_CALLER]


def check_namespace(namespace: str) -> None:
    if not _NAMESPACE.fullmatch(namespace):
        raise Rejected(f"{namespace[:80]!r} is not a namespace: use lower-case letters, digits and dashes.")


async def may(request: web.Request, verb: str, resource: Resource, namespace: str, name: str = "") -> bool:
    """An empty namespace asks about all of them."""
    check_namespace(namespace)
    return await request.app[GATE].allows(caller(request), Right(verb, resource, namespace, name[:253]))


async def require(
    request: web.Request,
    verb: str,
    resource: Resource,
    namespace: str,
    name: str = "",
    *,
    subresource: str = "",
) -> None:
    check_namespace(namespace)
    await _insist(request, Right(verb, resource, namespace, name[:253], subresource))


async def permitted_namespaces(
    request: web.Request, verb: str, resource: Resource = WORKFLOWS, namespace: str = ""
) -> frozenset[str] | None:
    """What a list may cover: the namespace that it names, or else None for all, or else those of the
    ledger's namespaces in which the caller has the right."""
    if namespace:
        await require(request, verb, resource, namespace)
        return frozenset({namespace})
    if await may(request, verb, resource, ""):
        return None
    # A service account's own may hold templates before it has run anything.
    known = sorted({*await request.app[GATE].namespaces(), *caller(request).account[:1]})
    permitted = set()
    for start in range(0, len(known), _REVIEWS_PER_LIST):
        some = known[start : start + _REVIEWS_PER_LIST]
        verdicts = await asyncio.gather(*(may(request, verb, resource, each) for each in some))
        permitted |= set(compress(some, verdicts))
    return frozenset(permitted)


async def check_again(request: web.Request) -> None:
    """Raises unless the token is still good, and still has every right that this request has used."""
    await request.app[GATE].admit(caller(request).token)
    for right in list(caller(request).relied_on):
        await _insist(request, right)


async def _insist(request: web.Request, right: Right) -> None:
    if not await request.app[GATE].allows(caller(request), right):
        where = f"in namespace {right.namespace}" if right.namespace else "in all namespaces"
        raise Forbidden(f"{caller(request).name} may not {right} {where}.")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
