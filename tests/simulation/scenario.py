"""One seed's story: workflows, replicas and faults, then calm, then the reckoning."""

import asyncio
import logging
import random
from collections import Counter
from itertools import count

import structlog

from tally_controller.engine.recovery import awaits_recovery
from tally_controller.kube.api import PODS, WORKFLOWS, Refused
from tally_controller.runtime.restoring import loss_of, recreate
from tally_ledger.commands import Resume
from tally_schema.settings import Settings
from tests.simulation import clock
from tests.simulation.checkers import Checkers, Violation
from tests.simulation.cluster import MemoryCluster, merged
from tests.simulation.ledger import MemoryStore
from tests.simulation.node import Node
from tests.simulation.replica import Replica
from tests.support.generated import generate

FAULTS = (
    *(
        "crash",
        "commit never sent",
        "commit unanswered",
        "request refused",
        "request unanswered",
        "slow request",
    ),
    *("freeze in a commit", "watch stalls", "watch breaks", "watch drops", "watch repeats"),
)
STORM_SECONDS = 20
PATIENCE_SECONDS = 1200


class Scenario:
    workflows = (1, 3)
    """The fewest and the most that a story has."""

    def __init__(self, seed, *, crash_at=None):
        """With `crash_at`, the only fault is a crash at that commit or request."""
        self.seed, self.chance = seed, random.Random(seed)
        self.happened = Counter()
        self._crash_at, self._points = crash_at, count()
        # Each seed has its own few faults: with all of them at once, nothing would get far enough to go
        # wrong.
        rates = {fault: self.chance.choice([0, 0, 0.02, 0.1]) for fault in FAULTS}
        self._rates = rates if crash_at is None else {}
        self._quota = None
        self.settings = Settings()
        self._replicas, self._recoveries = [], {}
        self.store = MemoryStore(lambda: self.chance.uniform(0, 0.05))
        self.cluster = MemoryCluster()
        self.node = Node(self.cluster, self.chance)
        self.checkers = Checkers(self.store, self.cluster, self.node)
        self.store.on_commit = self.checkers.committed
        self.cluster.on_change = self._cluster_changed
        self.cluster.admit = self._admit

    def unlucky(self, fault):
        strikes = bool(self._rates.get(fault)) and self.chance.random() < self._rates[fault]
        self.happened[fault] += strikes
        return strikes

    def crash_here(self):
        planned = next(self._points) == self._crash_at
        self.happened["crash"] += planned
        return planned or self.unlucky("crash")

    def run(self):
        """Raises the first violation."""
        configured = structlog.get_config()
        structlog.configure(
            wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL),
            cache_logger_on_first_use=False,
        )
        try:
            clock.run(self._story())
        finally:
            structlog.configure(**configured)
        if self.checkers.violations:
            violation = self.checkers.violations[0]
            violation.add_note(f"{type(self).__name__}({self.seed}); faults: {dict(+self.happened)}")
            raise violation
        return self

    def _cluster_changed(self, *change):
        self.checkers.cluster_changed(*change)
        self.node.notice(*change)

    def _admit(self, body):
        busy = sum(
            pod.get("status", {}).get("phase") not in ("Succeeded", "Failed") for pod in self.cluster.pods()
        )
        if body["kind"] == "Pod" and self._quota is not None and busy >= self._quota:
            raise Refused(403, f"exceeded quota: pods, used: pods={busy}")

    async def _story(self):
        loop, chance = asyncio.get_running_loop(), self.chance
        self._replicas = [Replica(self, f"r{index}") for index in range(chance.randint(1, 2))]
        for index in range(chance.randint(*self.workflows)):
            loop.call_later(chance.uniform(0, 5), self._submit, f"wf{index}")
        if self._crash_at is None:
            for _ in range(chance.randint(0, 5)):
                loop.call_later(chance.uniform(0, STORM_SECONDS), self._happen, chance.choice(_HAPPENINGS))
        for second in range(PATIENCE_SECONDS):
            await asyncio.sleep(1)
            self._restart_the_dead()
            if second % 10 == 9:
                await self._recover_the_lost()
            if second == STORM_SECONDS:
                self._rates, self._quota = {}, None
            if self.checkers.violations or (second > STORM_SECONDS and self._at_rest()):
                break
        self.checkers.at_rest()
        for replica in self._replicas:
            replica.kill()

    def _at_rest(self):
        shown = all(each.get("status", {}).get("finishedAt") for each in self.cluster.workflows())
        working = self.store.unanswered or any(
            rows.live or rows.wake_at or not rows.workflow.finished for rows in self.store.streams.values()
        )
        in_flight = any(task.get_coro().__name__ == "land" for task in asyncio.all_tasks())
        return shown and not (
            working or in_flight or any(pod["metadata"].get("finalizers") for pod in self.cluster.pods())
        )

    async def _recover_the_lost(self):
        """What an operator does with `tally recover --yes`."""
        for rows in [rows for rows in self.store.streams.values() if awaits_recovery(rows.state())]:
            if loss := await loss_of(self.cluster, rows.state()):
                command = await recreate(self.cluster, loss, rerun=self.chance.random() < 0.5)
                self._recoveries[self.store.post(rows.workflow, command)] = rows.workflow, command.uid
        for number, (workflow, uid) in self._recoveries.items():
            if self.store.refusals.get(number):
                await self.cluster.delete(WORKFLOWS, workflow.namespace, workflow.name, uid)

    def _restart_the_dead(self):
        for index, replica in enumerate(self._replicas):
            if replica.task.done():
                if not replica.task.cancelled() and (error := replica.task.exception()):
                    self.checkers.violations.append(Violation("the process died", repr(error)))
                # In a pod it comes back under its old name; in a new pod, the old lease must run out.
                self._replicas[index] = Replica(self, replica.name + self.chance.choice(["", "+"]))

    def _spec(self):
        return generate(self.chance.random(), depth=self.chance.choice([1, 1, 2]))

    def _submit(self, name):
        spec = self._spec()
        metadata = {
            "name": name,
            "annotations": {"tallyflow.dev/interruptible": self.chance.choice(["0", "0", "2"])},
        }
        self.cluster.insert(
            WORKFLOWS, self.chance.choice("ab"), {"kind": "Workflow", "metadata": metadata, "spec": spec}
        )

    def _happen(self, happening):
        self.happened[happening.__name__.strip("_")] += 1
        happening(self)

    def _any(self, things):
        return self.chance.sample(things, min(1, len(things)))

    def _soon(self, most):
        return asyncio.get_running_loop().time() + self.chance.uniform(1, most)

    def _freeze(self):
        self.chance.choice(self._replicas).frozen_until = self._soon(15)

    def _cut_off_from_postgres(self):
        self.chance.choice(self._replicas).cut_off_until = self._soon(15)

    def _postgres_is_down(self):
        until = self._soon(15)
        for replica in self._replicas:
            replica.cut_off_until = until

    def _sigterm(self):
        self.chance.choice(self._replicas).terminate()

    def _cursors_expire(self):
        self.cluster.expire_cursors()

    def _quota_fills(self):
        self._quota = self.chance.randint(0, 2)

    def _pod_is_evicted(self):
        for pod in self._any(self.cluster.pods()):
            self.node.evict(pod)

    def _pod_is_deleted(self):
        for pod in self._any(self.cluster.pods()):
            self.cluster.remove(PODS, pod)

    def _pod_is_removed_by_force(self):
        for pod in self._any(self.cluster.pods()):
            self.checkers.tampered.add(pod["metadata"]["uid"])
            self.cluster.write(PODS, pod, None)

    def _workflow_is_deleted(self):
        for workflow in self._any(self.cluster.workflows()):
            self.cluster.remove(WORKFLOWS, workflow)

    def _etcd_is_lost(self):
        self.checkers.tampered.update(pod["metadata"]["uid"] for pod in self.cluster.pods())
        self.cluster.lose_everything(keep_counting=self.chance.random() < 0.5)

    def _workflow_is_stopped(self):
        for workflow in self._any(self.cluster.workflows()):
            stop = {"spec": {"shutdown": self.chance.choice(["Stop", "Terminate"])}}
            self.cluster.update(WORKFLOWS, workflow, merged(workflow, stop))

    def _mail_arrives(self):
        for rows in self._any(list(self.store.streams.values())):
            self.store.post(rows.workflow, Resume())


_HAPPENINGS = (
    *(Scenario._freeze, Scenario._cut_off_from_postgres, Scenario._postgres_is_down, Scenario._sigterm),
    *(Scenario._cursors_expire, Scenario._quota_fills, Scenario._mail_arrives),
    *(Scenario._pod_is_evicted, Scenario._pod_is_deleted, Scenario._pod_is_removed_by_force),
    *(Scenario._workflow_is_deleted, Scenario._workflow_is_stopped, Scenario._etcd_is_lost),
)
