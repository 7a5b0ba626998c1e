"""The queues for locks, in memory. They pass the same contract tests as those on Postgres."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import count

from tally_ledger.model import ADMISSION, ClaimStage
from tally_ledger.queues import DEPTH, LockKind, Nested, Queue, Survey, Waiter, parts


@dataclass
class Row:
    waiter: Waiter
    within: tuple
    granted: bool = False


class MemoryQueues:
    def __init__(self, store):
        self._store = store
        self.rows = {}
        """By stream and ticket."""
        self.semaphores = {}
        self.round = 0
        self._numbers = count(1)
        self._stirred, self._sizes, self._served = set(), {}, {}

    def write(self, stream, claims):
        for claim in {each.ticket: each for each in claims}.values():
            if claim.stage is ClaimStage.HELD:
                continue
            self._stirred.update(claim.locks)
            if claim.stage is ClaimStage.RELEASED:
                self.rows.pop((stream, claim.ticket), None)
                continue
            waiter = Waiter(
                stream=stream,
                holder=claim.holder,
                ticket=claim.ticket,
                locks=tuple(sorted(set(claim.locks))),
                priority=claim.priority,
                since=claim.since,
                number=next(self._numbers),
            )
            self.rows[stream, claim.ticket] = Row(waiter, tuple(h for h in claim.within if h != ADMISSION))

    async def survey(self, also=(), *, thorough=False):
        names, self._stirred = self._stirred.union(also), set()
        held, waiting = Counter(), defaultdict(list)
        for row in sorted(self.rows.values(), key=lambda row: row.waiter.place):
            for lock in row.waiter.locks:
                held[lock] += row.granted
                if not row.granted:
                    waiting[lock].append(row.waiter)
        names |= waiting.keys() if thorough else set()
        entrances = {lock for lock in (*names, *waiting) if parts(lock)[1] == LockKind.ADMISSION}
        names |= entrances if entrances & names else set()
        wanted = {lock for name in names for each in waiting.get(name, [])[:DEPTH] for lock in each.locks}
        queues = {
            lock: Queue(
                held=held[lock],
                front=waiting[lock][:DEPTH],
                size=self.semaphores.get(lock, self._sizes.get(lock)),
                served=self._served.get(lock, 0),
            )
            for lock in sorted(wanted)
        }
        running = self._running() if entrances & wanted else {}
        nested = self._nested(waiting) if thorough else []
        return Survey(round=self.round, queues=queues, running=running, nested=nested)

    def _running(self):
        admitted = {key[0]: row.granted for key, row in self.rows.items() if row.waiter.holder == ADMISSION}
        return Counter(
            rows.workflow.namespace
            for stream, rows in self._store.streams.items()
            if admitted.get(stream, rows.live and rows.workflow.phase == "Running")
        )

    def _nested(self, contended):
        found = {}
        for row in [row for row in self.rows.values() if row.within and not row.granted]:
            stream = row.waiter.stream
            around = [each.waiter for key, each in self.rows.items() if key[0] == stream and each.granted]
            keeps = {
                each.holder: each.locks
                for each in around
                if each.holder in row.within and contended.keys() & each.locks
            }
            rows = self._store.streams[stream]
            if keeps and (group := (stream, row.within, row.waiter.locks)) not in found:
                found[group] = Nested(
                    waiter=row.waiter,
                    namespace=rows.workflow.namespace,
                    workflow=rows.workflow.name,
                    node=rows.nodes[row.waiter.holder].plan.display_name,
                    keeps=keeps,
                )
        return list(found.values())

    async def rule(self, ruling):
        posted = 0
        if in_turn := ruling.round == self.round:
            self.round += 1
            self._sizes |= ruling.sizes
        for verdict in ruling.verdicts:
            waiter = verdict.waiter
            row = self.rows.get((waiter.stream, waiter.ticket))
            if row is None or row.granted or not (in_turn or verdict.denial):
                continue
            if verdict.denial:
                del self.rows[waiter.stream, waiter.ticket]
            else:
                row.granted = True
                self._served |= {waiter.locks[0]: self.round} if waiter.holder == ADMISSION else {}
            self._store.post(self._store.streams[waiter.stream].workflow, verdict.command)
            posted += 1
        return posted
