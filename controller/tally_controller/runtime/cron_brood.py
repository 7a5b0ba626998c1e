"""Finds, creates, terminates and deletes the workflows of one CronWorkflow.

A tick gets exactly one workflow because a create is sent only when all of this holds:

- the tick is committed as starting, under the lease that this replica still has;
- no earlier create of it can still land;
- after that was so, the workflow was not in the cluster, and then not in the ledger either, which has it
  from before its first pod until long after its object has gone.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TypeAlias

from tally_controller.cron.children import Setback, active, surplus
from tally_controller.cron.objects import CronObject, Offspring, moment, workflow_for
from tally_controller.cron.review import Review
from tally_controller.engine.observed import Heading
from tally_controller.kube.api import WORKFLOWS, Cluster, Refused, Unanswered
from tally_ledger.ticks import Child, CronState, Key, Sighting, Ticks

Line: TypeAlias = Callable[[], AbstractAsyncContextManager[Cluster]]
"""Gives the cluster for one request, when there is room for it. Raises `Fenced` once the shard is lost."""

_LANDING_MARGIN = 2.0
"""Seconds beyond the API server's own limit on a request."""
_REQUESTS_PER_ROUND = 20
"""Of one kind, so that a new tick does not wait for a long backlog."""


def _clock() -> float:
    return asyncio.get_running_loop().time()


class Brood:
    def __init__(
        self, key: Key, store: Ticks, line: Line, request_seconds: float, inherited: Sequence[Child]
    ) -> None:
        """The shard's last owner may have sent a create for any of the `inherited` a moment ago."""
        self._key, self._store, self._line = key, store, line
        self._landing_seconds = request_seconds + _LANDING_MARGIN
        self._not_before = {
            child.name: _clock() + self._landing_seconds for child in inherited if not child.uid
        }
        self._absent: set[str] = set()
        """Those that the last look has cleared for a create."""
        self._answers: dict[str, Sighting] = {}
        self._setbacks: dict[str, Setback] = {}
        self._in_ledger: set[str] = set()
        self._strangers: set[str] = set()
        """The UIDs of workflows that look like ours and have another owner."""
        self._terminated: set[str] = set()

    @property
    def retry_at(self) -> float | None:
        """On the event loop's clock."""
        return min(self._not_before.values(), default=None)

    async def look(
        self, cron: CronObject, children: Sequence[Child]
    ) -> tuple[dict[str, Sighting], dict[str, Setback]]:
        known, uncreated = {each.name for each in children}, {each.name for each in children if not each.uid}
        began = _clock()
        self._not_before = {
            name: at for name, at in self._not_before.items() if at > began and name in uncreated
        }
        sightings = {name: seen for name, seen in self._answers.items() if name in known}
        setbacks = dict(self._setbacks)
        for child in children:
            if not (child.finished_at or child.uid in self._in_ledger or child.name in sightings):
                if (found := await self._get(child.name)) and found.belongs_to(cron):
                    sightings[child.name] = Sighting(name=child.name, uid=found.metadata.uid)
                elif found:
                    setbacks[child.name] = Setback("a Workflow with another owner has its name", final=True)
                    self._strangers.add(found.metadata.uid)
        deleted = {name for name, seen in sightings.items() if seen.gone}
        recorded = await self._store.sightings(self._key, known)
        for seen in recorded:
            if seen.uid in self._strangers or seen.name in deleted:
                continue
            if seen.name in known or (
                not seen.gone and (found := await self._get(seen.name)) and found.belongs_to(cron)
            ):
                sightings[seen.name] = seen
            else:
                self._strangers.add(seen.uid)
        self._in_ledger = {seen.uid for seen in recorded}
        self._strangers &= self._in_ledger
        self._absent = uncreated - sightings.keys() - setbacks.keys() - self._not_before.keys()
        return sightings, setbacks

    def committed(self) -> None:
        """What the last look gave is on record."""
        self._answers.clear()
        self._setbacks.clear()

    async def start(self, cron: CronObject, review: Review, state: CronState) -> bool:
        """Terminate what is replaced, and create what is due. True if another look is needed at once."""
        replaced = [child for child in state.children if child.replaced and child.uid]
        self._terminated &= {child.uid for child in replaced}
        for child in replaced:
            if child.uid not in self._terminated:
                await self._terminate(child)
        due = [child for child in active(state) if not child.uid and child.name not in self._not_before]
        for child in [child for child in due if child.name in self._absent][:_REQUESTS_PER_ROUND]:
            if review.error:
                self._setbacks[child.name] = Setback(review.error, final=True)
            else:
                await self._create(cron, child)
        return bool(due)

    async def prune(self, review: Review, state: CronState) -> bool:
        """Apply the history limits. True if that deleted anything."""
        doomed = surplus(state, review.definition.spec)[-_REQUESTS_PER_ROUND:] if review.definition else []
        for child in doomed:
            async with self._line() as cluster:
                await cluster.delete(WORKFLOWS, self._key.namespace, child.name, child.uid)
            self._answers[child.name] = Sighting(name=child.name, uid=child.uid, gone=True)
        return bool(doomed)

    async def _get(self, name: str) -> Offspring | None:
        async with self._line() as cluster:
            return await cluster.get(WORKFLOWS, self._key.namespace, name, Offspring)

    async def _create(self, cron: CronObject, child: Child) -> None:
        assert child.tick is not None
        body = workflow_for(cron, moment(child.tick))
        try:
            async with self._line() as cluster:
                made = await cluster.create(WORKFLOWS, self._key.namespace, body, Offspring)
        except (Refused, Unanswered) as error:
            if not isinstance(error, Refused) or error.status == 408 or error.status >= 500:
                self._not_before[child.name] = _clock() + self._landing_seconds
            elif error.status in (401, 409, 429):
                self._not_before[child.name] = _clock() + max(1, error.retry_after)
            self._setbacks[child.name] = Setback(str(error), final=child.name not in self._not_before)
        else:
            self._answers[child.name] = Sighting(name=child.name, uid=made.metadata.uid)

    async def _terminate(self, child: Child) -> None:
        patch = {"metadata": {"uid": child.uid}, "spec": {"shutdown": "Terminate"}}
        try:
            async with self._line() as cluster:
                await cluster.patch(WORKFLOWS, self._key.namespace, child.name, patch, Heading)
        except Refused as refused:
            if refused.status not in (409, 422):  # either says that the name is another object's by now
                raise
        self._terminated.add(child.uid)
