"""A story in which the workflows compete for locks and for admission, have volumes, and are retried."""

import asyncio

from msgspec.structs import replace

from tally_controller.kube.api import CONFIG_MAPS, WORKFLOWS
from tally_ledger.commands import Retry
from tally_ledger.events import WorkflowFinished, WorkflowRetried
from tally_ledger.model import ClaimStage
from tests.simulation.cluster import merged
from tests.simulation.limits import LimitCheckers
from tests.simulation.scenario import STORM_SECONDS, Scenario
from tests.support.generated import generate
from tests.support.manifests import shell

SHARED = "shared"
"""The namespace of all the locks, so that workflows of both others meet in their queues."""
LOCKS = {
    "left": ("mutexes", {"name": "left"}),
    "right": ("mutexes", {"name": "right", "database": True}),
    "pool": ("semaphores", {"configMapKeyRef": {"name": "limits", "key": "pool"}}),
    "seats": ("semaphores", {"database": {"key": "seats"}}),
}
_VOLUME = {
    "metadata": {"name": "work"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}


class Contention(Scenario):
    workflows = (3, 4)

    def __init__(self, seed, **options):
        super().__init__(seed, **options)
        chance = self.chance
        self.settings = replace(
            self.settings,
            parallelism=chance.choice([0, 0, 1, 2]),
            namespace_parallelism=chance.choice([0, 0, 1]),
            shared_lock_namespaces=(SHARED,),
        )
        self.sizes = {"left": 1, "right": 1, "pool": chance.randint(1, 2), "seats": chance.randint(1, 2)}
        self._locks = chance.sample(list(LOCKS), chance.randint(2, 3))
        self.limits = LimitCheckers(self)
        self.store.on_commit = self._committed

    def _committed(self, rows, entries, epoch):
        self.checkers.committed(rows, entries, epoch)
        self.limits.committed(rows)
        self.checkers.require("invalid spec" not in rows.workflow.message, "bad story", rows.workflow.message)
        for event in (entry.record.event for entry in entries):
            self.happened["retry"] += isinstance(event, WorkflowRetried)
            if isinstance(event, WorkflowFinished):
                self.happened["deadlock"] += "deadlock" in event.message
                if self.chance.random() < 0.3:
                    asyncio.get_running_loop().call_later(self.chance.uniform(0, 3), self._retry, rows)

    def _cluster_changed(self, *change):
        super()._cluster_changed(*change)
        self.limits.cluster_changed(*change)

    async def _story(self):
        loop, chance = asyncio.get_running_loop(), self.chance
        self._publish_sizes()
        for _ in range(chance.randint(0, 2) if self._crash_at is None else 0):
            loop.call_later(chance.uniform(0, STORM_SECONDS), self._happen, chance.choice(_HAPPENINGS))
        await super()._story()
        self.happened["pods"] = len(self.node.runs)
        self.limits.at_rest()

    def _spec(self):
        chance = self.chance
        spec = generate(chance.random(), depth=1, width=2) | {"priority": chance.choice([0, 0, 1])}
        for template in spec["templates"]:
            if "suspend" in template and chance.random() < 0.8:  # only pods show who is inside a lock
                del template["suspend"]
                template.update(shell(template["name"]))
        # Seldom is a lock claimed within itself, or few workflows would get far enough to compete.
        around = self._guard(spec, [])
        around += self._guard(spec["templates"][0], around)
        for template in spec["templates"][1:]:
            self._guard(template, around)
        if chance.random() < 0.3:
            spec["volumeClaimTemplates"] = [_VOLUME]
            spec["volumeClaimGC"] = {"strategy": chance.choice(["OnWorkflowCompletion", "OnWorkflowSuccess"])}
            for template in spec["templates"]:
                template.get("container", {})["volumeMounts"] = [{"name": "work", "mountPath": "/work"}]
        return spec

    def _guard(self, guarded, around):
        chance = self.chance
        choice = [each for each in self._locks if each not in around or chance.random() < 0.1]
        wanted = chance.sample(choice, min(len(choice), chance.choice([0, 0, 0, 1, 1, 2])))
        for field, lock in map(LOCKS.get, wanted):
            guarded.setdefault("synchronization", {}).setdefault(field, []).append(
                lock | {"namespace": SHARED}
            )
        return wanted

    def _publish_sizes(self):
        self.store.queues.semaphores[f"{SHARED}/Database/seats"] = self.sizes["seats"]
        body = {
            "metadata": {"namespace": SHARED, "name": "limits"},
            "data": {"pool": str(self.sizes["pool"])},
        }
        self.cluster.write(CONFIG_MAPS, self.cluster.find(CONFIG_MAPS, SHARED, "limits"), body)

    def _limit_is_raised(self):
        self.sizes[self.chance.choice(["pool", "seats"])] += 1
        self._publish_sizes()

    def _waiter_is_ended(self):
        self._end_one(ClaimStage.WAITING)

    def _holder_is_ended(self):
        self._end_one(ClaimStage.HELD)

    def _end_one(self, stage):
        claims = self.store.queues.rows.items()
        streams = [stream for (stream, _), row in claims if row.granted == (stage is ClaimStage.HELD)]
        for stream in self._any(streams):
            if (body := self._object_of(self.store.streams[stream].workflow)) is None:
                continue
            if self.chance.random() < 0.5:
                self.cluster.remove(WORKFLOWS, body)
            else:
                self.cluster.update(WORKFLOWS, body, merged(body, {"spec": {"shutdown": "Terminate"}}))

    def _retry(self, rows):
        """As `tally retry` does it."""
        if rows.workflow.finished and (body := self._object_of(rows.workflow)):
            self.cluster.update(WORKFLOWS, body, merged(body, {"spec": {"shutdown": None}}))
            selector = self.chance.choice(["", "", "displayName=c0", "templateName=t1"])
            self.store.post(rows.workflow, Retry(selector=selector, restart_successful=bool(selector)))

    def _object_of(self, workflow):
        body = self.cluster.find(WORKFLOWS, workflow.namespace, workflow.name)
        return body if body and body["metadata"]["uid"] == workflow.object.uid else None


_HAPPENINGS = (Contention._limit_is_raised, Contention._waiter_is_ended, Contention._holder_is_ended)
