"""Carries out one effect, and turns what the cluster answers into an input."""

import asyncio
import re
from contextlib import aclosing, suppress
from datetime import datetime

import msgspec

from tally_controller.engine import effects as fx
from tally_controller.engine import inputs, names
from tally_controller.engine.intake import version_of
from tally_controller.engine.observed import Heading, Metadata, PodObject, WorkflowObject
from tally_controller.engine.podspec import HELPER, POD_FINALIZER
from tally_controller.kube.api import PODS, WORKFLOWS, Cluster, Refused, Resource, Unanswered
from tally_controller.runtime.belongings import create_belonging, drop_finalizer, remove_belonging
from tally_ledger import model

_LONGEST_LOG = 12 * 1024 * 1024
_PROGRESS_SECONDS = 5
_NO_ROOM = re.compile("exceeded quota|status unknown for quota|quota evaluation timed out")
_PASSING = re.compile(
    r"serviceaccount .* not found|unable to validate against|not yet ready to handle request"
)
_RELEASE: dict[str, object] = {
    "labels": {names.COMPLETED: "true"},
    "$deleteFromPrimitiveList/finalizers": [POD_FINALIZER],
    "managedFields": [{}],  # This clears them. They are nearly half of what a finished pod takes in etcd.
}
_STOP: dict[str, dict[str, object]] = {"spec": {"activeDeadlineSeconds": 1}}

Result = inputs.Input | None


class ReadWorkflow(fx.Effect, frozen=True, kw_only=True):
    version: str
    """The one that was hinted at. Empty if the object was missing from a list: then no watch event is on its
    way to explain its absence."""
    first: bool = False
    """It has no stream yet."""


class RereadWorkflow(fx.Effect, frozen=True, kw_only=True):
    """A list showed an object that is on record as gone. Only a GET is sure to be later than the record."""

    uid: str


class RereadPod(fx.Effect, frozen=True, kw_only=True):
    """Likewise, of a pod that is on record as released."""

    name: str
    uid: str


class Owner(msgspec.Struct, frozen=True):
    """The Workflow object on whose behalf an effect is carried out."""

    namespace: str
    name: str
    uid: str
    stream: str = ""
    size: int = 0
    run: int = 1


class NoRoom(Exception):
    """The namespace takes no pod just now."""

    def __init__(self, refused: Refused) -> None:
        super().__init__(str(refused))
        self.retry_after = refused.retry_after


async def perform(cluster: Cluster, owner: Owner, effect: fx.Effect, now: datetime) -> Result:
    """Raises `TallyError` or `NoRoom` if the effect must be tried again."""
    match effect:
        case fx.CreatePod():
            return await _create(cluster, owner, effect)
        case fx.ReleasePod():
            # Deleting while the finalizer still holds costs etcd one write less.
            if effect.delete:
                await cluster.delete(PODS, owner.namespace, effect.name, effect.uid)
            patch = {"metadata": _RELEASE} | (_STOP if effect.stop else {})
            await _patch_pod(cluster, owner, effect.name, effect.uid, patch)
            return inputs.PodLetGo(effect.node, effect.delete, effect.uid)
        case fx.FindPod():
            pod = await cluster.get(PODS, owner.namespace, effect.name, PodObject)
            if pod is not None and (
                pod.metadata.uid == effect.uid if effect.uid else _made_for(pod, owner, effect.node)
            ):
                return inputs.PodSeen(pod)
            # Pods that went with their workflow, as when etcd is lost, must not fail a run that can be
            # recovered.
            orphaned = await _metadata(cluster, WORKFLOWS, owner.namespace, owner.name, owner.uid) is None
            return inputs.PodMissing(effect.node, effect.uid, missing_owner=owner.uid if orphaned else "")
        case fx.StopPod():
            return await _stop(cluster, owner, effect)
        case fx.DeletePod():
            await cluster.delete(PODS, owner.namespace, effect.name, effect.uid)
            return inputs.PodLetGo(effect.node, deleted=True, uid=effect.uid)
        case fx.RemoveStray():
            await cluster.delete(PODS, owner.namespace, effect.name, effect.uid)
            await _patch_pod(cluster, owner, effect.name, effect.uid, {"metadata": _RELEASE})
            return inputs.StrayGone(effect.uid)
        case fx.ReadLog():
            return inputs.LogRead(effect.node, await _log(cluster, owner, effect.name))
        case fx.ReadProgress():
            return inputs.ProgressRead(effect.node, await _last_lines(cluster, owner, effect.name))
        case fx.CreateBelonging():
            return await create_belonging(cluster, owner.namespace, owner.uid, effect.belonging)
        case fx.RemoveBelonging():
            return await remove_belonging(cluster, owner.namespace, owner.uid, effect.belonging)
        case fx.ReleaseWorkflow():
            await drop_finalizer(
                cluster, WORKFLOWS, owner.namespace, owner.name, owner.uid, model.ARTIFACT_FINALIZER
            )
            return inputs.WorkflowLetGo()
        case fx.WriteStatus():
            return await _write_status(cluster, owner, effect, now)
        case fx.DeleteWorkflow():
            await cluster.delete(WORKFLOWS, owner.namespace, owner.name, owner.uid)
            return inputs.WorkflowMissing(deletion_seen=True, uid=owner.uid)
        case ReadWorkflow():
            found = await cluster.get(WORKFLOWS, owner.namespace, owner.name, WorkflowObject)
            if found is not None and found.metadata.uid == owner.uid:
                return inputs.WorkflowSeen(found)
            return None if effect.version else inputs.WorkflowMissing(deletion_seen=False, uid=owner.uid)
        case RereadWorkflow():
            back = await _metadata(cluster, WORKFLOWS, owner.namespace, owner.name, effect.uid)
            needs_us = back and (not back.deletion_timestamp or model.ARTIFACT_FINALIZER in back.finalizers)
            return inputs.WorkflowReturned(effect.uid) if needs_us else None
        case RereadPod():
            back = await _metadata(cluster, PODS, owner.namespace, effect.name, effect.uid)
            return (
                inputs.PodReturned(effect.name, effect.uid)
                if back and POD_FINALIZER in back.finalizers
                else None
            )
    raise NotImplementedError(type(effect))


async def _metadata(
    cluster: Cluster, resource: Resource, namespace: str, name: str, uid: str
) -> Metadata | None:
    found = await cluster.get(resource, namespace, name, Heading)
    return found.metadata if found is not None and found.metadata.uid == uid else None


async def _create(cluster: Cluster, owner: Owner, effect: fx.CreatePod, *, cleared: bool = False) -> Result:
    try:
        return inputs.PodSeen(await cluster.create(PODS, owner.namespace, effect.manifest, PodObject))
    except Refused as refused:
        if refused.reason == "AlreadyExists":
            pod = await cluster.get(PODS, owner.namespace, effect.name, PodObject)
            ours = effect.manifest["metadata"]["annotations"][names.ORIGIN]
            if pod is not None and pod.metadata.annotations.get(names.ORIGIN) == ours:
                return inputs.PodSeen(pod)
            if not cleared and (
                _of_an_earlier_run(pod, owner) if pod else owner.run > 1 and not effect.contested
            ):
                if pod is not None:  # a retry uses its name again
                    await cluster.delete(PODS, owner.namespace, effect.name, pod.metadata.uid)
                return await _create(cluster, owner, effect, cleared=True)
            if (
                pod
                and _made_for(pod, owner, effect.node, after=effect.written_off)
                and not pod.metadata.finalizers
            ):
                return inputs.LedgerBehind(
                    f"Pod {effect.name} has already run, and the ledger does not know it"
                )
            if pod is None and (effect.contested or owner.run == 1):
                return inputs.PodMissing(effect.node, "")  # it may have been ours, and may have run
            raise Refused(
                409, f"pod {effect.name} exists and is not this step's; waiting for it to go"
            ) from None
        if refused.status == 429 or _NO_ROOM.search(str(refused)):
            raise NoRoom(refused) from None
        passing = refused.denied or _PASSING.search(str(refused))
        if refused.status in (400, 403, 404, 413, 422) and not passing:
            # Admission comes before the check of the name, so this does not say that an earlier create
            # failed.
            pod = (
                await cluster.get(PODS, owner.namespace, effect.name, PodObject) if effect.contested else None
            )
            if pod is not None and _made_for(pod, owner, effect.node):
                return inputs.PodSeen(pod)
            return inputs.PodRefused(effect.node, str(refused), final=True)
        raise


def _made_for(pod: PodObject, owner: Owner, node: str, *, after: int = 0) -> bool:
    origin = names.Origin.of(pod.metadata.annotations)
    return (
        origin is not None
        and (origin.stream, origin.run) == (owner.stream, owner.run)
        and origin.seq > after
        and pod.metadata.annotations.get(names.NODE_ID) == node
    )


def _of_an_earlier_run(pod: PodObject, owner: Owner) -> bool:
    origin = names.Origin.of(pod.metadata.annotations)
    return origin is not None and origin.stream == owner.stream and origin.run < owner.run


async def _stop(cluster: Cluster, owner: Owner, effect: fx.StopPod) -> Result:
    """The kubelet enforces a deadline with the pod's grace period, and keeps its log. It must have the pod
    first."""
    pod = await _patch_pod(cluster, owner, effect.name, effect.uid, _STOP)
    if pod is None:
        return inputs.PodMissing(effect.node, effect.uid)
    if not pod.spec.node_name:
        await cluster.delete(PODS, owner.namespace, effect.name, effect.uid)
    return inputs.PodSeen(pod)


async def _patch_pod(
    cluster: Cluster, owner: Owner, name: str, uid: str, patch: dict[str, dict[str, object]]
) -> PodObject | None:
    """None if the pod with this UID is gone."""
    guarded = patch | {"metadata": {**patch.get("metadata", {}), "uid": uid}}
    try:
        return await cluster.patch(PODS, owner.namespace, name, guarded, PodObject)
    except Refused as refused:
        if refused.status in (409, 422) and "uid" in str(refused).lower():
            return None
        raise


async def _log(cluster: Cluster, owner: Owner, pod: str, tail: int | None = None) -> bytes:
    log = bytearray()
    try:
        async with aclosing(cluster.log(owner.namespace, pod, HELPER, tail=tail)) as chunks:
            async for chunk in chunks:
                log += chunk
                if len(log) > _LONGEST_LOG:
                    break
    except Refused as refused:
        if refused.status not in (400, 404):
            raise
    return bytes(log)


async def _last_lines(cluster: Cluster, owner: Owner, pod: str) -> bytes:
    """Progress is not worth a retry, nor keeping a stop of the pod waiting."""
    with suppress(Refused, Unanswered, TimeoutError):
        async with asyncio.timeout(_PROGRESS_SECONDS):
            return await _log(cluster, owner, pod, tail=5)
    return b""


async def _write_status(cluster: Cluster, owner: Owner, effect: fx.WriteStatus, now: datetime) -> Result:
    try:
        written = await cluster.patch(WORKFLOWS, owner.namespace, owner.name, effect.patch, Heading)
    except Refused as refused:
        if refused.status not in (409, 422):
            raise
        # Someone else has written since, and what they wrote may be a command. If nobody has, this was no
        # conflict.
        found = await cluster.get(WORKFLOWS, owner.namespace, owner.name, WorkflowObject)
        if found is None or found.metadata.uid != owner.uid:
            return None
        if found.metadata.resource_version == effect.version:
            raise
        return inputs.WorkflowSeen(found)
    if written is None:
        return None
    return inputs.StatusAccepted(
        version_of(written.metadata, owner.size), msgspec.structs.replace(effect.publication, at=now)
    )
