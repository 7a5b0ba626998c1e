"""Takes our finalizer off pods while no controller runs, without causing a step to run again.

The finalizer keeps a pod until the ledger knows of it and of its result. Were a pod to go while its node is
only scheduled, the next controller would create it again. So each pod is recorded first, as a controller
would record it, and the patch applies only to the version that was recorded. Nothing is scheduled or created.

The `completed` label stays as it is, so a controller that returns still follows the pods that are left.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from enum import StrEnum
from uuid import uuid4

import msgspec

from tally_controller.engine import decide as engine
from tally_controller.engine import effects as fx
from tally_controller.engine import names
from tally_controller.engine.inputs import PodSeen
from tally_controller.engine.observed import Heading, PodObject
from tally_controller.engine.podspec import POD_FINALIZER, InLog, ReportError, read_report
from tally_controller.engine.run import Environment, Run
from tally_controller.kube.api import PODS, Cluster, Refused, Selection
from tally_controller.runtime.actions import Owner, perform
from tally_controller.runtime.tenure import Tenure
from tally_ledger.model import Node
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.leases import PostgresLeases
from tally_ledger.postgres.store import PostgresStore
from tally_ledger.shards import SHARDS
from tally_ledger.store import Conflict, Epochs, Fenced, Rejected
from tally_schema.errors import TallyError
from tally_schema.settings import Settings

_LEASE_SECONDS = 15
_WORKFLOWS_AT_ONCE = 4
_PATCHES_AT_ONCE = 16
_ROUNDS = 5
_LIVE = "SELECT name FROM ledger.replicas WHERE expires_at > clock_timestamp() ORDER BY name"


class Fate(StrEnum):
    ENDED = "its result is recorded"
    UNFINISHED = "it has not ended"
    UNRECORDED = "nothing was recorded"
    FOREIGN = "it belongs to another ledger"
    KEPT = "kept"


class Outcome(msgspec.Struct, frozen=True):
    namespace: str
    name: str
    fate: Fate
    reason: str = ""
    """Why it was kept."""


async def live_controllers(database: Database) -> list[str]:
    async with database.connection() as connection:
        return [row["name"] for row in await connection.fetch(_LIVE)]


@asynccontextmanager
async def every_shard(database: Database, patience: float) -> AsyncIterator[Epochs]:
    """Holds all the leases. A controller that starts meanwhile finds another scope, and exits."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + patience
    while live := await live_controllers(database):
        if clock() >= deadline:
            raise TallyError(
                f"These controllers still hold leases: {', '.join(live)}. Stop them first, as by scaling the "
                "Deployment to 0, and pass --wait SECONDS to outlast the lease of one that was killed."
            )
        await asyncio.sleep(0.25)
    name = f"tally-release-{uuid4().hex[:8]}"
    leases = PostgresLeases(database, name=name, scope="`tally release`", seconds=_LEASE_SECONDS)
    tenure = Tenure(leases, _LEASE_SECONDS)
    keeping = None
    try:
        await tenure.renew()
        if len(tenure.epochs) < SHARDS:
            raise TallyError("A controller has just started or is still leaving: stop it, and try again.")
        keeping = asyncio.create_task(tenure.keep())
        yield dict(tenure.epochs)
    finally:
        if keeping is not None:
            keeping.cancel()
            await asyncio.gather(keeping, return_exceptions=True)
        await tenure.leave()


class Release:
    """With `dry_run`, everything is worked out and nothing is written."""

    def __init__(self, cluster: Cluster, namespace: str, *, dry_run: bool) -> None:
        self._cluster = cluster
        self._namespace = namespace
        self._dry_run = dry_run
        self._patching = asyncio.Semaphore(_PATCHES_AT_ONCE)

    async def recorded(self, database: Database, epochs: Epochs) -> list[Outcome]:
        """The pods of this ledger."""
        store, outcomes = PostgresStore(database, lease_seconds=_LEASE_SECONDS), []
        environment = Environment(database.ledger_id, Settings())  # observing reads no setting
        streams = defaultdict(list)
        for pod in await self._held(names.SHARD):
            origin = names.Origin.of(pod.metadata.annotations)
            if origin is None or origin.ledger != database.ledger_id:
                outcomes.append(_outcome(pod, Fate.FOREIGN))
            else:
                streams[origin.stream].append(pod)
        room = asyncio.Semaphore(_WORKFLOWS_AT_ONCE)

        async def release(stream: str) -> list[Outcome]:
            async with room:
                return await self._let_go(
                    streams[stream], lambda pods: self._record(store, environment, epochs, stream, pods)
                )

        return outcomes + [each for some in await asyncio.gather(*map(release, streams)) for each in some]

    async def unrecorded(self, instance: str) -> list[Outcome]:
        """The pods of one instance id, whichever ledger they came from."""

        async def record_nothing(pods: list[PodObject]) -> list[Outcome]:
            return [_outcome(pod, Fate.UNRECORDED) for pod in pods]

        selector = f"{names.INSTANCE}={instance}" if instance else f"!{names.INSTANCE}"
        return await self._let_go(await self._held(f"{names.SHARD},{selector}"), record_nothing)

    async def _held(self, labels: str) -> list[PodObject]:
        """Completed pods may be many, and have the finalizer only if someone else set that label."""
        selection = Selection(PODS, self._namespace, f"{labels},{names.COMPLETED}!=true")
        pods = (await self._cluster.list(selection, PodObject)).items
        relabelled = Selection(PODS, self._namespace, f"{labels},{names.COMPLETED}=true")
        headings = (await self._cluster.list(relabelled, Heading)).items
        pods += await self._read(each for each in headings if POD_FINALIZER in each.metadata.finalizers)
        return [pod for pod in pods if POD_FINALIZER in pod.metadata.finalizers]

    async def _let_go(
        self, pods: list[PodObject], record: Callable[[list[PodObject]], Awaitable[list[Outcome]]]
    ) -> list[Outcome]:
        """A pod that changed between the record and the patch goes round again."""
        done: list[Outcome] = []
        try:
            for _ in range(_ROUNDS):
                if not pods:
                    break
                answers = await asyncio.gather(*map(self._patch, pods, await record(pods)))
                done += filter(None, answers)
                pods = [pod for pod, answer in zip(pods, answers, strict=True) if answer is None]
                pods = await self._read(pods)
            reason = "it keeps changing: try again"
        except (Fenced, Conflict):
            reason = "a controller has taken its workflow over"
        except (TallyError, Rejected) as error:
            reason = str(error)
        return done + [_outcome(pod, Fate.KEPT, reason) for pod in pods]

    async def _record(
        self,
        store: PostgresStore,
        environment: Environment,
        epochs: Epochs,
        stream: str,
        pods: list[PodObject],
    ) -> list[Outcome]:
        state = await store.load(stream)
        if state is None:
            raise TallyError(
                "the ledger has no record of its workflow; --without-database releases it anyway"
            )
        run, workflow = Run(state), state.workflow
        entries = engine.observe(run, map(PodSeen, pods), datetime.now(UTC), environment).entries
        nodes = [pod.metadata.annotations.get(names.NODE_ID, "") for pod in pods]
        # Outputs too large for the termination message are in a log, which goes with the pod.
        owner = Owner(workflow.namespace, workflow.name, workflow.object.uid, workflow.stream)
        for node, pod in zip(nodes, pods, strict=True):
            if _awaits_log(state.nodes.get(node)):
                reading = fx.ReadLog(node=node, name=pod.metadata.name)
                log = await perform(self._cluster, owner, reading, datetime.now(UTC))
                entries += engine.observe(run, filter(None, [log]), datetime.now(UTC), environment).entries
        if entries and not self._dry_run:
            await store.append(state, entries, epochs[workflow.shard])
        if state.workflow.held and not state.workflow.gone:
            raise TallyError(f"{state.workflow.held}; --without-database releases it anyway")
        return [_recorded(pod, state.nodes.get(node)) for node, pod in zip(nodes, pods, strict=True)]

    async def _patch(self, pod: PodObject, outcome: Outcome) -> Outcome | None:
        """None if the pod is no longer the version that was recorded."""
        if self._dry_run or outcome.fate is Fate.KEPT:
            return outcome
        metadata = pod.metadata
        patch = {
            "resourceVersion": metadata.resource_version,
            "$deleteFromPrimitiveList/finalizers": [POD_FINALIZER],
        }
        try:
            async with self._patching:
                await self._cluster.patch(
                    PODS, metadata.namespace, metadata.name, {"metadata": patch}, Heading
                )
        except TallyError as error:
            changed = isinstance(error, Refused) and error.status == 409
            return None if changed else _outcome(pod, Fate.KEPT, str(error))
        return outcome

    async def _read(self, pods: Iterable[Heading]) -> list[PodObject]:
        found = [
            await self._cluster.get(PODS, x.metadata.namespace, x.metadata.name, PodObject) for x in pods
        ]
        return [pod for pod in found if pod is not None]


def _awaits_log(node: Node | None) -> bool:
    if node is None or node.finished or node.pod is None or node.pod.end is None or not node.pod.reports:
        return False
    try:
        return isinstance(read_report(node.pod.end.reports), InLog)
    except ReportError:
        return False  # the controller will end the step with this error


def _recorded(pod: PodObject, node: Node | None) -> Outcome:
    known = node.pod if node else None
    if known is not None and known.manifest is not None and known.name == pod.metadata.name:
        return _outcome(pod, Fate.KEPT, "it could not be recorded; --without-database releases it anyway")
    running = known is not None and known.uid == pod.metadata.uid and known.end is None
    return _outcome(pod, Fate.UNFINISHED if running else Fate.ENDED)


def _outcome(pod: PodObject, fate: Fate, reason: str = "") -> Outcome:
    return Outcome(pod.metadata.namespace, pod.metadata.name, fate, reason)
