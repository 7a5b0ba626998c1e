"""Checks, before any work, that the cluster has our CRD and grants us what we need."""

import asyncio

import msgspec

from tally_controller.kube.api import CONFIG_MAPS, PODS, WORKFLOW_TEMPLATES, WORKFLOWS, Refused, Resource
from tally_controller.kube.client import Client
from tally_controller.kube.reviews import Right, User, has_right
from tally_schema.errors import TallyError

NEEDED: dict[tuple[Resource, str], tuple[str, ...]] = {
    (WORKFLOWS, ""): ("get", "list", "watch", "patch", "delete"),
    (WORKFLOW_TEMPLATES, ""): ("get",),
    (PODS, ""): ("create", "get", "list", "watch", "patch", "delete"),
    (PODS, "log"): ("get",),
    (CONFIG_MAPS, ""): ("get",),
}
"""Verbs by resource and subresource. A workflow that needs more, such as a ClusterWorkflowTemplate, says so
itself."""


class _Named(msgspec.Struct):
    name: str


class _Discovery(msgspec.Struct):
    resources: list[_Named]


async def served_resources(client: Client) -> set[str]:
    """The plurals in Argo's API group."""
    try:
        found = await client.request("GET", f"/apis/{WORKFLOWS.group}/{WORKFLOWS.version}", _Discovery)
    except Refused as refused:
        if refused.status != 404:
            raise TallyError(
                f"The Kubernetes API server refused us ({refused}): check the credentials."
            ) from None
        found = _Discovery([])
    return {each.name for each in found.resources}


async def require_crd(client: Client) -> None:
    if WORKFLOWS.plural not in await served_resources(client):
        raise TallyError(f"The cluster has no {WORKFLOWS} CRD: install the CRDs from deploy/, or Argo's.")


async def missing_permissions(
    client: Client, namespace: str, account: tuple[str, str] | None = None
) -> list[str]:
    """Of the caller, or of the service account with this namespace and name."""
    user = None
    if account is not None:
        groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{account[0]}")
        user = User(f"system:serviceaccount:{':'.join(account)}", groups)
    rights = [
        Right(verb, resource, namespace, subresource=subresource)
        for (resource, subresource), verbs in NEEDED.items()
        for verb in verbs
    ]
    held = await asyncio.gather(*(has_right(client, right, user) for right in rights))
    return [str(right) for right, allowed in zip(rights, held, strict=True) if not allowed]


async def require_permissions(client: Client, namespace: str) -> None:
    if missing := ", ".join(await missing_permissions(client, namespace)):
        where = f"in namespace {namespace}" if namespace else "in all namespaces"
        raise TallyError(
            f"The controller's account may not {missing} {where}: grant it the role from deploy/."
        )
