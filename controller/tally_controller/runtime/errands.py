"""One workflow's effects on their way out: at most one per target, each tried until it has an answer."""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec
import structlog

from tally_controller.engine import effects as fx
from tally_controller.engine import inputs
from tally_controller.kube.api import Refused, Unanswered
from tally_controller.runtime.actions import NoRoom, Owner, ReadWorkflow, Result, perform
from tally_controller.runtime.facts import fetch_fact
from tally_controller.runtime.inbox import Letter
from tally_controller.runtime.lanes import Lane
from tally_controller.runtime.services import Services, pause_after
from tally_controller.runtime.vouching import Voucher
from tally_controller.telemetry.meter import Meter
from tally_ledger.shards import SHARDS
from tally_ledger.store import Unavailable
from tally_schema.errors import TallyError

log = structlog.get_logger()

_LONGEST_PAUSE = 30.0
_INTAKE_SECONDS = 5.0
_TRIES_AT_AN_OBJECT = 8
_TRIES_AT_A_FACT = 12
_TRIES_AT_A_LOG = 14
"""With their pauses, a few minutes. After that the step fails with the reason, rather than wait for ever."""


class _Errand(msgspec.Struct):
    effect: fx.Effect | None = None
    due: datetime | None = None
    timer: asyncio.TimerHandle | None = None
    out: bool = False
    """From the request until its result is committed. Meanwhile the target's effect cannot change."""
    answered: fx.Effect | None = None
    """The last that succeeded. If state still asks for it, its result is to come through a watch."""
    failures: int = 0
    retry_at: datetime | None = None


class Errands:
    def __init__(
        self,
        services: Services,
        shard: int,
        epoch: int,
        report: Callable[[Hashable, Letter], None],
        meter: Meter,
    ) -> None:
        self._services = services
        self._shard = shard
        self._epoch = epoch
        self._report = report
        self._meter = meter
        self._errands: dict[Hashable, _Errand] = {}
        self._closed = False
        self._taken_in = asyncio.Event()
        """Its first status is written, so if it is only queued it is about to leave memory."""
        self.owner = Owner("", "", "")
        self.voucher = Voucher()
        self.requests = 0
        """In flight."""

    def is_out(self, target: Hashable) -> bool:
        return target in self._errands and self._errands[target].out

    def pending_before(self, horizon: datetime) -> bool:
        return any(
            errand.out or errand.failures or (errand.effect and (errand.due is None or errand.due < horizon))
            for errand in self._errands.values()
        )

    def plan(self, target: Hashable, effect: fx.Effect | None) -> None:
        """Make this the target's effect, in place of one that has not gone out."""
        errand = self._errands.setdefault(target, _Errand())
        if effect is not None and effect == errand.effect:
            return
        if errand.timer is not None:
            errand.timer.cancel()
        errand.effect = None if effect == errand.answered else effect
        if effect is None:
            del self._errands[target]
        if errand.effect is None or effect is None:
            return
        errand.due = max(filter(None, (effect.not_before, errand.retry_at)), default=None)
        self._dispatch(target)

    def concluded(self, target: Hashable) -> None:
        """Its result is committed."""
        errand = self._errands[target]
        if isinstance(errand.effect, fx.WriteStatus):
            self._taken_in.set()
        errand.effect, errand.out = None, False

    def answered(self, target: Hashable) -> fx.Effect | None:
        return self._errands[target].answered if target in self._errands else None

    def close(self) -> None:
        self._closed = True
        self._taken_in.set()
        for errand in self._errands.values():
            if errand.timer is not None:
                errand.timer.cancel()

    def _dispatch(self, target: Hashable) -> None:
        errand = self._errands[target]
        if errand.due is not None and errand.due > self._services.now():
            errand.timer = self._services.call_at(errand.due, lambda: self._dispatch(target))
        else:
            errand.timer = None
            self._lane(errand.effect).add(self, target)

    def _lane(self, effect: fx.Effect | None) -> Lane:
        if isinstance(effect, ReadWorkflow) and effect.first:
            return self._services.lanes.intake(self.owner.namespace)
        shape = effect.shape if isinstance(effect, fx.CreatePod) else None
        return self._services.lanes.of(self.owner.namespace, shape)

    def held_up(self, target: Hashable, reason: str) -> None:
        errand = self._errands.get(target)
        if errand is not None and isinstance(errand.effect, fx.CreatePod) and not self._closed:
            self._report(
                ("held up", target), Letter(inputs.PodRefused(errand.effect.node, reason, final=False))
            )

    async def _keep_pace(self, target: Hashable) -> None:
        services, errand = self._services, self._errands.get(target)
        limit = services.environment.settings.resource_rate_limit
        if limit and errand and isinstance(errand.effect, fx.CreatePod) and not self._closed:
            seconds = services.pace.reserve(limit, max(1, len(services.tenure.epochs)) / SHARDS)
            if seconds > 1:
                self.held_up(target, "resource creation rate-limit reached")
            await asyncio.sleep(seconds)

    async def act(self, target: Hashable) -> None:
        await self._keep_pace(target)
        if self._closed or not await self._services.tenure.holds(self._shard, self._epoch):
            return
        errand = self._errands.get(target)
        if self._closed or errand is None or errand.effect is None or errand.out or errand.timer is not None:
            return
        effect, errand.out = errand.effect, True
        self.requests += 1
        try:
            result = await self._attempt(errand, effect)
        finally:
            self.requests -= 1
        self._report(("result", target), Letter(result, concludes=target))
        if isinstance(effect, ReadWorkflow) and effect.first and result is not None:
            # It keeps its place in the lane, or a flood of submissions would all be in memory at once.
            with suppress(TimeoutError):
                async with asyncio.timeout(_INTAKE_SECONDS):
                    await self._taken_in.wait()

    async def _attempt(self, errand: _Errand, effect: fx.Effect) -> Result:
        services, errand.answered = self._services, None
        if isinstance(effect, fx.CreatePod):
            self._meter.creating(effect.node)
        try:
            if behind := await self.voucher.before(services.cluster, self.owner, effect):
                return behind
            if not await services.tenure.holds(self._shard, self._epoch):  # that look may have been slow
                return None
            if isinstance(effect, fx.FetchFact):
                result: Result = await fetch_fact(services, self.owner.namespace, effect.subject)
            else:
                result = await perform(services.cluster, self.owner, effect, services.now())
        except NoRoom as no_room:
            assert isinstance(effect, fx.CreatePod)
            self._lane(effect).hold(str(no_room), no_room.retry_after)
            return inputs.PodRefused(effect.node, str(no_room), final=False)
        except Exception as error:
            return self._failed(errand, effect, error)
        if result is None and isinstance(effect, fx.WriteStatus):
            # The object is not there. The watch may be about to say why, or a restore may bring it back.
            self._put_off(errand)
            missing = inputs.WorkflowMissing(deletion_seen=False, uid=self.owner.uid)
            return missing if errand.failures >= _TRIES_AT_AN_OBJECT else None
        errand.answered, errand.failures, errand.retry_at = effect, 0, None
        if isinstance(effect, fx.CreatePod):
            self._lane(effect).passed()
        elif isinstance(effect, fx.ReleasePod | fx.DeletePod):
            services.lanes.nudge(self.owner.namespace)
        return self.voucher.after(result, self.owner)

    def _put_off(self, errand: _Errand, at_least: float = 0) -> None:
        errand.failures += 1
        pause = max(pause_after(errand.failures, _LONGEST_PAUSE), at_least)
        errand.retry_at = self._services.now() + timedelta(seconds=pause)

    def _failed(self, errand: _Errand, effect: fx.Effect, error: Exception) -> Result:
        self._put_off(errand, error.retry_after if isinstance(error, Refused) else 0)
        log.warning(
            "a request failed and will be repeated",
            namespace=self.owner.namespace,
            workflow=self.owner.name,
            effect=type(effect).__name__,
            error=str(error),
            exc_info=not isinstance(error, TallyError),
        )
        match effect:
            case fx.CreatePod():
                may_land = not isinstance(error, Refused) or error.status >= 500
                return inputs.PodRefused(effect.node, str(error), final=False, may_land=may_land)
            case fx.CreateBelonging():
                return inputs.BelongingRefused(effect.belonging.key, str(error), final=False)
            case fx.FetchFact() if errand.failures >= _TRIES_AT_A_FACT and not isinstance(
                error, Unanswered | Refused | Unavailable
            ):
                return inputs.FactFetched(effect.subject, error=str(error))
            case fx.ReadLog() if errand.failures >= _TRIES_AT_A_LOG and isinstance(error, Refused):
                return inputs.LogRead(effect.node, b"")
        return None
