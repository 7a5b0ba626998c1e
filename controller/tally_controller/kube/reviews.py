"""Asks the API server who a client is, and what it may do. Any account may ask this about itself."""

import msgspec

from tally_controller.kube.api import Refused, Resource
from tally_controller.kube.client import Client

_OWN_ACCESS = Resource("selfsubjectaccessreviews", "authorization.k8s.io")
_ACCESS = Resource("subjectaccessreviews", "authorization.k8s.io")
_OWN_IDENTITY = Resource("selfsubjectreviews", "authentication.k8s.io")
_OWN_IDENTITY_BEFORE_1_28 = Resource("selfsubjectreviews", "authentication.k8s.io", "v1beta1")


class User(msgspec.Struct, frozen=True):
    username: str
    groups: tuple[str, ...] = ()


class Right(msgspec.Struct, frozen=True):
    """An empty namespace is all of them, and an empty name every object."""

    verb: str
    resource: Resource
    namespace: str = ""
    name: str = ""
    subresource: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}{'/' if self.subresource else ''}{self.subresource}"


class _Verdict(msgspec.Struct, rename="camel"):
    allowed: bool = False
    user_info: User = User("")


class _Review(msgspec.Struct):
    status: _Verdict


async def identify(client: Client) -> User:
    try:
        review = await client.create(_OWN_IDENTITY, "", {}, _Review)
    except Refused as refused:
        if refused.status != 404:
            raise
        review = await client.create(_OWN_IDENTITY_BEFORE_1_28, "", {}, _Review)
    return review.status.user_info


async def has_right(client: Client, right: Right, user: User | None = None) -> bool:
    """Of the client itself, or of another user."""
    attributes = {
        "namespace": right.namespace,
        "verb": right.verb,
        "group": right.resource.group,
        "resource": right.resource.plural,
        "subresource": right.subresource,
        "name": right.name,
    }
    subject = {} if user is None else {"user": user.username, "groups": user.groups}
    body = {"spec": {"resourceAttributes": attributes, **subject}}
    review = await client.create(_ACCESS if user else _OWN_ACCESS, "", body, _Review)
    return review.status.allowed
