"""Creates and removes a workflow's volume claims and disruption budget."""

from typing import Any

import msgspec

from tally_controller.engine.belongings import BUDGETS, CLAIMS
from tally_controller.engine.inputs import BelongingGone, BelongingRefused, BelongingSeen
from tally_controller.engine.observed import Heading, Metadata
from tally_controller.kube.api import DISRUPTION_BUDGETS, VOLUME_CLAIMS, Cluster, Refused, Resource
from tally_ledger.model import Belonging

_RESOURCES = {CLAIMS: VOLUME_CLAIMS, BUDGETS: DISRUPTION_BUDGETS}
_IN_USE = "kubernetes.io/pvc-protection"


class _Ownership(Metadata, frozen=True, kw_only=True):
    owner_references: list[dict[str, Any]] = []


class _Owned(msgspec.Struct, frozen=True):
    metadata: _Ownership

    def owners(self, field: str) -> list[object]:
        return [each.get(field) for each in self.metadata.owner_references]


async def create_belonging(
    cluster: Cluster, namespace: str, owner: str, wanted: Belonging
) -> BelongingSeen | BelongingRefused:
    resource = _RESOURCES[wanted.resource]
    try:
        made = await cluster.create(resource, namespace, wanted.manifest, _Owned)
    except Refused as refused:
        if refused.status not in (400, 403, 404, 409, 413, 422):
            raise
        # A quota is asked before the name is, so even its refusal may be of a create that landed before.
        found = await cluster.get(resource, namespace, wanted.name, _Owned)
        if found and owner in found.owners("uid") and not found.metadata.deletion_timestamp:
            return BelongingSeen(wanted.key, found.metadata.uid)
        if refused.reason != "AlreadyExists":
            if "quota" in str(refused):
                raise
            return BelongingRefused(wanted.key, str(refused), final=True)
        if found is None or found.metadata.deletion_timestamp:
            raise Refused(409, f"{wanted.key} is still being deleted; waiting for it to go") from None
        if wanted.manifest and wanted.manifest["metadata"]["ownerReferences"][0]["name"] in found.owners(
            "name"
        ):
            raise Refused(409, f"{wanted.key} is an earlier workflow's; waiting for it to go") from None
        return BelongingRefused(wanted.key, "it exists already, and is not this workflow's", final=True)
    return BelongingSeen(wanted.key, made.metadata.uid)


async def remove_belonging(
    cluster: Cluster, namespace: str, owner: str, unwanted: Belonging
) -> BelongingGone:
    resource, uid = _RESOURCES[unwanted.resource], unwanted.uid
    if not uid:
        try:
            found = await cluster.get(resource, namespace, unwanted.name, _Owned)
        except Refused as refused:
            if refused.status not in (400, 403):
                raise
            found = None  # then its create was refused too
        uid = found.metadata.uid if found and owner in found.owners("uid") else ""
    if uid:
        await cluster.delete(resource, namespace, unwanted.name, uid)
    if uid and resource is VOLUME_CLAIMS:  # or it would stay for as long as the finished pods do
        await drop_finalizer(cluster, resource, namespace, unwanted.name, uid, _IN_USE)
    return BelongingGone(unwanted.key)


async def drop_finalizer(
    cluster: Cluster, resource: Resource, namespace: str, name: str, uid: str, finalizer: str
) -> None:
    found = await cluster.get(resource, namespace, name, Heading)
    if found is not None and found.metadata.uid == uid and finalizer in found.metadata.finalizers:
        values = {
            "resourceVersion": found.metadata.resource_version,
            "finalizers": [each for each in found.metadata.finalizers if each != finalizer],
        }
        patch = [
            {"op": "add", "path": f"/metadata/{field}", "value": value} for field, value in values.items()
        ]
        await cluster.patch(resource, namespace, name, patch, Heading)
