"""From the cluster to the workflows' inboxes: by watch, and by comparison where a watch cannot be trusted."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic

import structlog

from tally_controller.engine import names
from tally_controller.engine.inputs import PodSeen, WorkflowMissing
from tally_controller.engine.observed import Heading, Metadata, PodObject
from tally_controller.kube.api import PODS, WORKFLOWS, Change, H, Listing, Refused, Selection, Unanswered
from tally_controller.kube.watch import Watch
from tally_controller.runtime.cursor import Cursor, later
from tally_controller.runtime.fleet import Fleet
from tally_controller.runtime.inbox import Hint, Letter, stage
from tally_controller.runtime.runner import Runner
from tally_controller.runtime.services import Services
from tally_controller.telemetry import metrics
from tally_ledger.model import ARTIFACT_FINALIZER
from tally_ledger.shards import SHARDS, shard_of
from tally_ledger.store import Unavailable

log = structlog.get_logger()

_SAVE_SECONDS = 1.0
_MOST_SINGLE_READS = 50
"""When more pods than this have changed, one list of the unreleased ones is cheaper than a GET for each."""


class Feed(ABC, Generic[H]):
    """One resource, for the shards that the fleet had when the feed began."""

    kind: type[H]

    def __init__(self, services: Services, fleet: Fleet, selection: Selection) -> None:
        self._services = services
        self._fleet = fleet
        self._selection = selection
        self._epochs = dict(fleet.epochs)
        self._instance = services.environment.settings.instance_id
        # A position says nothing about objects that were outside the watch when it was reached.
        self._key = f"{selection.resource.plural}/{selection.namespace}/{self._instance}"
        self._cursor = Cursor("")
        self._saved = ""
        self._comparing = asyncio.Lock()
        self._rewinds: asyncio.Queue[str] = asyncio.Queue()
        self._seen: dict[str, str] = {}
        """By UID, the last version delivered of objects whose versions mostly lead to no event."""
        self._sweeper: asyncio.Task[None] | None = None

    @property
    def ready(self) -> bool:
        return bool(self._cursor.read)

    async def restore(self) -> None:
        """The watch resumes at the oldest of the shards' cursors. What the others have seen, they ignore."""
        stored = await self._services.store.cursors(self._key)
        positions = {stored.get(shard, "") for shard in self._epochs}
        if len(positions) == 1 or all(position.isdecimal() for position in positions):
            self._cursor.read = min(positions, key=lambda position: (len(position), position))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            self._sweeper = tasks.create_task(self._sweep())
            tasks.create_task(self._keep_saving())
            while True:
                watch = Watch(self._services.cluster, self._selection, self.kind, self)
                watching = tasks.create_task(watch.run(self._cursor.read))
                self._cursor.read = await self._rewinds.get()
                watching.cancel()

    async def _keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_SECONDS)
            await self.save()

    async def save(self) -> None:
        position = self._cursor.safe
        if position and position != self._saved:
            try:
                await self._services.store.save_cursor(self._key, position, self._epochs)
            except Unavailable:
                return  # an older cursor is still a right one
            self._saved = position

    def take(self, change: Change[H]) -> None:
        if change.type != "BOOKMARK":
            self._take(change)
        self._cursor.read = change.object.metadata.resource_version

    async def catch_up(self) -> str:
        async with self._comparing:
            position, differences = await self._compare()
        metrics.CATCH_UPS.add(self._selection.resource.plural)
        log.info("caught up", resource=self._selection.resource.plural, differences=differences)
        self._cursor.read = position
        return position

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(self._services.options.sweep_seconds)
            if not self.ready:
                continue
            try:
                async with self._comparing:
                    _, differences = await self._compare()
            except (Refused, Unanswered) as error:
                metrics.SWEEPS.add(self._selection.resource.plural, "error")
                log.warning("the sweep failed", resource=self._selection.resource.plural, error=str(error))
            else:
                metrics.SWEEPS.add(self._selection.resource.plural, "ok")
                report: Callable[..., object] = log.info if differences else log.debug
                report("swept", resource=self._selection.resource.plural, differences=differences)

    async def _list(self, selection: Selection) -> Listing[Heading]:
        """After a restore of etcd our cursor is in the future, and a watch from there is deaf and says
        nothing."""
        asked = self._cursor.read
        listing = await self._services.cluster.list(selection, Heading, asked)
        if asked.isdecimal() and later(asked, listing.position):
            log.warning(
                "the cluster has gone backwards; watching from its present",
                resource=selection.resource.plural,
            )
            self._seen.clear()
            if asyncio.current_task() is self._sweeper:  # a catch-up moves its own watch
                self._rewinds.put_nowait(listing.position)
        return listing

    def _post(self, runner: Runner, key: object, content: Hint | PodSeen | WorkflowMissing) -> None:
        runner.meter.delivered(content, swept=asyncio.current_task() is self._sweeper)
        runner.post(key, Letter(content, [self._cursor.ticket()]))

    @abstractmethod
    def _take(self, change: Change[H]) -> None: ...

    @abstractmethod
    async def _compare(self) -> tuple[str, int]:
        """List the metadata of live objects and look into what differs. Gives the list's position and that
        count."""


class WorkflowFeed(Feed[Heading]):
    """Watches the metadata of all Workflows. With no selector, DELETED means deleted."""

    kind = Heading

    def __init__(self, services: Services, fleet: Fleet) -> None:
        super().__init__(services, fleet, Selection(WORKFLOWS, services.options.namespace))

    def _take(self, change: Change[Heading]) -> None:
        metadata = change.object.metadata
        runner = self._fleet.find_object(metadata.uid)
        if change.type == "DELETED":
            if runner := runner or self._admit(metadata):
                self._post(runner, "deleted", WorkflowMissing(deletion_seen=True, uid=metadata.uid))
            self._fleet.foreign.discard(metadata.uid)
            return
        if runner is None and (change.type == "ADDED" or _needs_us(metadata)):
            runner = self._admit(metadata)
        if runner is not None:
            self._post(
                runner, "object", Hint(metadata.namespace, metadata.name, version=metadata.resource_version)
            )

    def _admit(self, metadata: Metadata) -> Runner | None:
        shard = shard_of(metadata.namespace, metadata.name)
        if metadata.labels.get(names.INSTANCE, "") != self._instance or shard not in self._fleet.epochs:
            return None
        origin = names.Origin.of(metadata.annotations)
        if origin is not None and metadata.annotations.get(names.BOUND) == metadata.uid != origin.stream:
            return self._fleet.runner(origin.stream, shard)  # which looks only at the object that it knows
        if metadata.uid in self._fleet.foreign:
            return None
        runner = self._fleet.runner(metadata.uid, shard)
        runner.created_at = metadata.creation_timestamp
        return runner

    async def _compare(self) -> tuple[str, int]:
        # Whatever was in memory before the list was asked for must be in it, or else has gone.
        expected = {state.workflow.object.uid: state.workflow for _, state in self._fleet.states()}
        queued = {each.uid: each for each in await self._fleet.queued() if each.uid not in expected}
        unfinished = Selection(WORKFLOWS, self._selection.namespace, f"{names.COMPLETED}!=true")
        listing = await self._list(unfinished)
        differences = 0
        for metadata in (item.metadata for item in listing.items):
            known = expected.pop(metadata.uid, None)
            waiting = queued.pop(metadata.uid, None)
            version = known.object.resource_version if known else waiting and waiting.resource_version
            if version == metadata.resource_version and not (known and known.gone):
                continue
            if runner := self._fleet.find_object(metadata.uid) or self._admit(metadata):
                differences += 1
                self._post(runner, "listed", _listed(metadata))
        for unlisted in expected.values():
            runner = self._fleet.find(unlisted.stream)
            workflow = runner.state.workflow if runner and runner.state else None
            if runner and workflow and not workflow.gone and not workflow.shown_finished:
                differences += 1
                self._post(runner, "listed", Hint(workflow.namespace, workflow.name, listed=True))
        for waiting in queued.values():
            if waiting.shard in self._fleet.epochs:
                differences += 1
                hint = Hint(waiting.namespace, waiting.name, listed=True)
                self._post(self._fleet.runner(waiting.stream, waiting.shard), "listed", hint)
        return listing.position, differences + await self._find_deletions(listing.position)

    async def _find_deletions(self, position: str) -> int:
        """Of finished workflows whose artifacts go with them. They wait for our finalizer, also when a
        restore has brought it back and the ledger expects none."""
        if asyncio.current_task() is not self._sweeper and not await self._fleet.awaits_deletions():
            return 0
        holding = Selection(WORKFLOWS, self._selection.namespace, ARTIFACT_FINALIZER)
        found = 0
        for metadata in (
            item.metadata for item in (await self._services.cluster.list(holding, Heading, position)).items
        ):
            if metadata.deletion_timestamp and (
                runner := self._fleet.find_object(metadata.uid) or self._admit(metadata)
            ):
                found += 1
                self._post(runner, "deleted", WorkflowMissing(deletion_seen=True, uid=metadata.uid))
                self._post(runner, "listed", _listed(metadata))
        return found


def _listed(metadata: Metadata, node: str = "") -> Hint:
    return Hint(
        metadata.namespace, metadata.name, node, metadata.resource_version, listed=True, uid=metadata.uid
    )


def _needs_us(metadata: Metadata) -> bool:
    doomed = metadata.deletion_timestamp is not None and ARTIFACT_FINALIZER in metadata.finalizers
    return doomed or metadata.labels.get(names.COMPLETED) != "true"


class PodFeed(Feed[PodObject]):
    """Watches the unreleased pods of our shards. Releasing a pod takes it out of the selector."""

    kind = PodObject

    def __init__(self, services: Services, fleet: Fleet) -> None:
        shards = "" if len(fleet.epochs) == SHARDS else f" in ({','.join(map(str, sorted(fleet.epochs)))})"
        instance = services.environment.settings.instance_id
        selector = f"{names.SHARD}{shards},{names.COMPLETED}=false,"
        selector += f"{names.INSTANCE}={instance}" if instance else f"!{names.INSTANCE}"
        super().__init__(services, fleet, Selection(PODS, services.options.namespace, selector))

    def _take(self, change: Change[PodObject]) -> None:
        pod, left = change.object, change.type == "DELETED"
        runner = self._runner(pod.metadata, load=not left)
        if runner is not None:
            self._deliver(runner, pod)
            if left:
                self._doubt(runner, pod.metadata.annotations.get(names.NODE_ID, ""))
        if left:
            self._seen.pop(pod.metadata.uid, None)

    def _runner(self, metadata: Metadata, *, load: bool) -> Runner | None:
        """Live workflows are all in memory. Another is loaded only for a pod that should not be there."""
        origin = names.Origin.of(metadata.annotations)
        if origin is None:
            return None
        runner = self._fleet.find(origin.stream)
        shard = shard_of(metadata.namespace, metadata.labels.get(names.WORKFLOW, ""))
        if runner is None and load and origin.ledger == self._services.environment.ledger_id:
            return self._fleet.runner(origin.stream, shard) if shard in self._fleet.epochs else None
        return runner

    def _deliver(self, runner: Runner, pod: PodObject) -> None:
        self._seen[pod.metadata.uid] = pod.metadata.resource_version
        self._post(runner, stage(pod), PodSeen(pod))

    def _doubt(self, runner: Runner, node: str) -> None:
        """A pod that is not in the selector may be gone, or may only have lost a label."""
        if node:
            self._post(runner, ("absent", node), Hint("", "", node=node))

    def _question(self, metadata: Metadata) -> None:
        """A listed pod that is not on record as unreleased may be one that a restore of etcd brought back."""
        node = metadata.annotations.get(names.NODE_ID, "")
        if node and (runner := self._runner(metadata, load=True)):
            runner.post(("listed", metadata.uid), Letter(_listed(metadata, node)))

    async def _compare(self) -> tuple[str, int]:
        expected = {
            pod.uid: (runner, node, pod)
            for runner, state in self._fleet.states()
            for node in state.unreleased
            if (pod := state.nodes[node].pod) and pod.uid
        }
        listing = await self._list(self._selection)
        changed = []
        for metadata in (item.metadata for item in listing.items):
            _, _, pod = expected.pop(metadata.uid, (None, None, None))
            if pod and not pod.version:  # it is sought again, and what we delivered meanwhile was ignored
                self._seen.pop(metadata.uid, None)
            known = self._seen.get(metadata.uid, pod.version if pod else "")
            # While we waited for the list, the watch may have gone past it.
            overtaken = (
                metadata.uid in self._seen
                and later(self._cursor.read, listing.position)
                and later(known, metadata.resource_version)
            )
            # One that waits for our finalizer and is not on record may have been seen while its workflow
            # was held.
            unclaimed = pod is None and metadata.deletion_timestamp is not None
            if unclaimed or (not (pod and pod.end) and known != metadata.resource_version and not overtaken):
                changed.append(metadata)
            if pod is None:
                self._question(metadata)
        listed = {item.metadata.uid for item in listing.items}
        self._seen = {
            uid: version
            for uid, version in self._seen.items()
            if uid in listed or later(version, listing.position)
        }
        absent = [(runner, node) for runner, node, pod in expected.values() if pod.end is None]
        for runner, node in absent:
            if self._fleet.find(runner.stream) is runner:
                self._doubt(runner, node)
        for found in await self._read(changed, listing.position):
            if owner := self._runner(found.metadata, load=True):
                self._deliver(owner, found)
        return listing.position, len(changed) + len(absent)

    async def _read(self, changed: list[Metadata], position: str) -> list[PodObject]:
        cluster = self._services.cluster
        if len(changed) > _MOST_SINGLE_READS:
            uids = {metadata.uid for metadata in changed}
            return [
                pod
                for pod in (await cluster.list(self._selection, PodObject, position)).items
                if pod.metadata.uid in uids
            ]
        found = await asyncio.gather(
            *(cluster.get(PODS, each.namespace, each.name, PodObject) for each in changed)
        )
        return [pod for pod in found if pod is not None]
