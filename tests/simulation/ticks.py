"""CronWorkflows under faults: the real duty and the real controller, on two replicas."""

import asyncio
from collections import Counter, defaultdict

from msgspec.structs import replace

from tally_controller.cron.definition import CATCH_UP
from tally_controller.cron.objects import CRON_LABEL, child_name
from tally_controller.kube.api import CRON_WORKFLOWS, WORKFLOWS
from tally_controller.runtime.cron import Schedules
from tally_ledger.store import Conflict, Fenced, Unavailable
from tally_ledger.ticks import Activity, Key, Outcome, Sighting, Source, Tick
from tests.simulation import clock
from tests.simulation.checkers import Violation
from tests.simulation.cluster import merged
from tests.simulation.replica import Replica, _StoreLine
from tests.simulation.scenario import PATIENCE_SECONDS, Scenario

OPEN = (Outcome.QUEUED, Outcome.STARTING)
STORM_SECONDS, LAST_TICK = 30, 45
NEVER = "0 0 30 2 *"


class MemoryTicks:
    """It passes the same contract tests as the store on Postgres."""

    def __init__(self, store):
        self._store, self.states, self.rows = store, {}, defaultdict(dict)

    async def load(self, key):
        return self.states.get(key)

    async def commit(self, key, state, ticks, epoch):
        if self._store.fenced(key.shard, epoch):
            raise Fenced
        if state.version != (self.states[key].version if key in self.states else 0) + 1:
            raise Conflict
        self.states[key] = state
        for tick in ticks:
            old = self.rows[key].get(tick.at, tick)
            outranked = (
                old.outcome is Outcome.QUEUED
                and tick.outcome is not Outcome.STARTING
                and old.source != tick.source
            )
            if old is tick or not (old.outcome is Outcome.RAN or outranked):
                self.rows[key][tick.at] = replace(tick, source=old.source, at_once=old.at_once)

    async def retire(self, key, uid, epoch):
        if self._store.fenced(key.shard, epoch):
            raise Fenced
        self.states.pop(key, None)
        for tick in [tick for tick in self.rows[key].values() if tick.outcome in OPEN]:
            ran = any(each.name == child_name(key.name, tick.at) for each in self._workflows(key.namespace))
            self.rows[key][tick.at] = replace(tick, outcome=Outcome.RAN if ran else Outcome.SKIPPED)

    async def backfill(self, key, uid, times, at_once):
        rows = self.rows[key]
        fresh = [at for at in times if at not in rows or rows[at].outcome not in (*OPEN, Outcome.RAN)]
        rows.update(
            {at: Tick(at=at, outcome=Outcome.QUEUED, source=Source.BACKFILL, at_once=at_once) for at in fresh}
        )
        return fresh

    async def known(self, shards):
        return [key for key in self.states if key.shard in shards]

    async def queue(self, key, uid, limit):
        found, previous = [], None
        for at, tick in sorted(self.rows[key].items()):
            found += [replace(tick, previous=previous)] if tick.outcome is Outcome.QUEUED else []
            previous = at if tick.outcome in (Outcome.STARTING, Outcome.RAN) else previous
        return found[:limit]

    async def sightings(self, key, names):
        def sighting(workflow):
            ended = workflow.finished and (
                workflow.shown_finished or (workflow.gone and workflow.gone_at > workflow.finished_at)
            )
            return Sighting(
                name=workflow.name,
                uid=workflow.object.uid,
                finished_at=workflow.finished_at if ended else None,
                succeeded=workflow.phase == "Succeeded",
                gone=bool(workflow.gone),
            )

        return [
            sighting(each)
            for each in self._workflows(key.namespace)
            if each.name in names or (not each.finished and each.object.labels.get(CRON_LABEL) == key.name)
        ]

    async def activity(self):
        unfinished = defaultdict(set)
        for each in self._workflows():
            if not (each.finished or each.gone) and CRON_LABEL in each.object.labels:
                unfinished[Key(each.namespace, each.object.labels[CRON_LABEL])].add(each.name)
        queued = Counter(
            key for key, rows in self.rows.items() for tick in rows.values() if tick.outcome is Outcome.QUEUED
        )
        return {key: Activity(frozenset(unfinished[key]), queued[key]) for key in [*unfinished, *queued]}

    def _workflows(self, namespace=None):
        return [
            rows.workflow
            for rows in self._store.streams.values()
            if namespace in (None, rows.workflow.namespace)
        ]


class _TicksLine(_StoreLine):
    async def commit(self, *arguments):
        replica, loop = self._replica, asyncio.get_running_loop()

        async def land(delay):
            await asyncio.sleep(delay)
            await self._real.commit(*arguments)

        if replica.unlucky("freeze in a commit"):
            replica.frozen_until = loop.time() + replica.chance.uniform(5, 12)
        await replica.thaw()
        await replica.point(critical=True)
        self._require_reachable()
        if replica.unlucky("commit never sent"):
            raise Unavailable("connection reset")
        unanswered = replica.unlucky("commit unanswered")
        sent = asyncio.create_task(land(replica.chance.uniform(0, 2 if unanswered else 0.05)))
        sent.add_done_callback(lambda task: task.cancelled() or task.exception())
        if unanswered:
            raise Unavailable("connection reset")
        await asyncio.shield(sent)
        await replica.point(critical=True)
        await replica.thaw()


class CronReplica(Replica):
    async def _run(self):
        controller, line = self.controller, _TicksLine(self, self._world.ticks)
        async with asyncio.TaskGroup() as tasks:
            duty = tasks.create_task(Schedules(controller._services, controller.fleet, line).run())
            await super()._run()
            duty.cancel()


class CronScenario(Scenario):
    """Workflows are short and often deleted at once, so that a name is soon free to be taken twice."""

    def __init__(self, seed, *, crash_at=None):
        super().__init__(seed, crash_at=crash_at)
        self.ticks = MemoryTicks(self.store)
        self.created = defaultdict(list)
        """The times of the workflows that the API server has made, by CronWorkflow."""
        self._crons = {}

    def _require(self, holds, invariant, detail):
        if not holds:
            self.checkers.violations.append(Violation(invariant, detail))

    async def _story(self):
        loop, chance = asyncio.get_running_loop(), self.chance
        self._replicas = [CronReplica(self, name) for name in ("r0", "r1")]
        for index in range(chance.randint(1, 2) if self._crash_at is None else 1):
            self._schedule(Key(chance.choice("ab"), f"cron{chance.randrange(100)}-{index}"))
        happenings = (
            *(
                Scenario._freeze,
                Scenario._cut_off_from_postgres,
                Scenario._postgres_is_down,
                Scenario._sigterm,
            ),
            *(Scenario._cursors_expire, CronScenario._backfill, CronScenario._backfill),
        )
        for _ in range(chance.randint(0, 4) if self._crash_at is None else 0):
            loop.call_later(chance.uniform(0, STORM_SECONDS), self._happen, chance.choice(happenings))
        storm, last_tick = (STORM_SECONDS, LAST_TICK) if self._crash_at is None else (0, 12)
        for second in range(PATIENCE_SECONDS):
            await asyncio.sleep(1)
            self._restart_the_dead()
            if second == storm:
                self._rates = {}
            if second == last_tick:
                for key in self._crons:
                    body = self.cluster.find(CRON_WORKFLOWS, *key)
                    self.cluster.update(CRON_WORKFLOWS, body, merged(body, {"spec": {"schedules": [NEVER]}}))
            if self.checkers.violations or (second > last_tick and self._at_rest()):
                break
        self._require(self._at_rest(), "stuck", self.ticks.states)
        self._reckon()
        for replica in self._replicas:
            replica.kill()

    def _restart_the_dead(self):
        for index, replica in enumerate(self._replicas):
            if replica.task.done():
                error = None if replica.task.cancelled() else replica.task.exception()
                self._require(error is None, "the process died", repr(error))
                self._replicas[index] = CronReplica(self, replica.name + self.chance.choice(["", "+"]))

    def _schedule(self, key):
        choice = self.chance.choice
        workflow = {
            "entrypoint": "main",
            "templates": [{"name": "main", "suspend": {"duration": choice(["0", "0", "2", "9"])}}],
            **choice([{}, {"ttlStrategy": {"secondsAfterCompletion": 0}}]),
        }
        spec = {
            "schedules": [f"@every {choice([4, 7])}s"],
            "concurrencyPolicy": choice(["Allow", "Allow", "Forbid", "Replace"]),
            "startingDeadlineSeconds": choice([0, 3]),
            "successfulJobsHistoryLimit": choice([0, 1]),
            "workflowSpec": workflow,
        }
        metadata = {"name": key.name, "annotations": {CATCH_UP: choice(["false", "2"])}}
        body = {"kind": "CronWorkflow", "metadata": metadata, "spec": spec}
        self._crons[key] = self.cluster.insert(CRON_WORKFLOWS, key.namespace, body)

    def _times(self, key, first, last):
        interval = int(self._crons[key]["spec"]["schedules"][0].removeprefix("@every ")[:-1])
        return [at for at in range(first, last + 1) if (at - clock.EPOCH.timestamp()) % interval == 0]

    def _backfill(self):
        key, now = self.chance.choice(list(self._crons)), int(clock.now().timestamp())
        uid, times = self._crons[key]["metadata"]["uid"], self._times(key, now - 20, now)
        self._asked = asyncio.create_task(self.ticks.backfill(key, uid, times, 2))

    def _children(self, key):
        return [
            each for each in self.cluster.workflows() if each["metadata"]["labels"][CRON_LABEL] == key.name
        ]

    def _cluster_changed(self, resource, old, new):
        super()._cluster_changed(resource, old, new)
        if resource != WORKFLOWS or old is not None:
            return
        name = new["metadata"]["name"]
        key, at = Key(new["metadata"]["namespace"], name.rpartition("-")[0]), int(name.rpartition("-")[2])
        self._require(at not in self.created[key], "a tick ran twice", name)
        self.created[key].append(at)
        tick = self.ticks.rows[key].get(at)
        self._require(
            tick and tick.outcome in (Outcome.STARTING, Outcome.RAN), "created before committed", name
        )
        running = [each for each in self._children(key) if not each.get("status", {}).get("finishedAt")]
        forbidden = self._crons[key]["spec"]["concurrencyPolicy"] == "Forbid"
        self._require(not forbidden or len(running) == 1, "overlap under Forbid", name)

    def _at_rest(self):
        def settled(key):
            state, shown = (
                self.ticks.states.get(key),
                self.cluster.find(CRON_WORKFLOWS, *key).get("status", {}),
            )
            limit = self._crons[key]["spec"]["successfulJobsHistoryLimit"]
            return (
                state
                and state.schedule == NEVER
                and all(child.finished_at for child in state.children)
                and not any(tick.outcome in OPEN for tick in self.ticks.rows[key].values())
                and (shown.get("active"), shown.get("succeeded"), shown.get("failed"))
                == ([], state.succeeded, state.failed)
                and sum(each.get("status", {}).get("phase") == "Succeeded" for each in self._children(key))
                <= limit
            )

        return all(map(settled, self._crons)) and super()._at_rest()

    def _reckon(self):
        for key, body in self._crons.items():
            rows, state = self.ticks.rows[key], self.ticks.states[key]
            ran = sorted(at for at, tick in rows.items() if tick.outcome is Outcome.RAN)
            self._require(
                ran == sorted(self.created[key]), "rows differ from what ran", (ran, self.created[key])
            )
            scheduled = [at for at, tick in rows.items() if tick.source is not Source.BACKFILL]
            due = self._times(key, min(scheduled, default=1), max(scheduled, default=0))
            self._require(rows.keys() >= set(due), "a tick has no row", key)
            if body["metadata"]["annotations"][CATCH_UP] != "false":
                self._require(set(ran) >= set(due), "a tick was not caught up", key)
            phases = Counter(
                each.workflow.phase == "Succeeded"
                for each in self.store.streams.values()
                if each.workflow.object.labels[CRON_LABEL] == key.name
            )
            self._require((state.succeeded, state.failed) == (phases[True], phases[False]), "miscounted", key)
            self.happened.update(str(tick.outcome) for tick in rows.values())
