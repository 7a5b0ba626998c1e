"""Follows a workflow's log as it grows. Each poll reads and folds only what is new."""

import asyncio
import time
from collections.abc import AsyncIterator

from tally_controller.cli.session import Session
from tally_controller.cli.terminal import say
from tally_controller.engine.recovery import awaits_recovery
from tally_ledger import fold
from tally_ledger.state import State
from tally_ledger.store import Unavailable
from tally_schema.errors import TallyError

_POLL_SECONDS = 0.15
_QUIET_SECONDS = 4
"""After so long with no news, we ask whether any controller is there."""
_UNSERVED_SECONDS = 20
_UNCLAIMED_SECONDS = 90
_OUTAGE_SECONDS = 120


async def picked_up(session: Session, name: str, uid: str) -> State:
    """Wait for a controller to open the new workflow's stream. Gives the state before its first event."""
    began, warned = time.monotonic(), False
    while not (records := await session.records(uid)):
        waited = time.monotonic() - began
        if waited > _QUIET_SECONDS:
            served = await session.is_served()
            reason = (
                "a controller is running, so check that it serves this cluster, namespace and instance id"
                if served
                else "none is running on this database, so start one with `tally controller`"
            )
            if waited > (_UNCLAIMED_SECONDS if served else _UNSERVED_SECONDS):
                raise TallyError(f"No controller picked up {name}, which stays submitted: {reason}.")
            if not warned:
                say(f"No controller has picked up {name} yet: {reason}.")
                warned = True
        await asyncio.sleep(_POLL_SECONDS)
    return fold.begin(records[0].event)


async def follow(session: Session, state: State, *, patient: bool = True) -> AsyncIterator[list[fold.Entry]]:
    """Keeps `state` up to date, and gives what each poll brought, even if that is nothing. Never ends.

    Unless `patient`, the absence of a controller is an error, since none will come back.
    """
    news = answered = checked = time.monotonic()
    served = reachable = True
    while True:
        entries, now = [], time.monotonic()
        try:
            records = await session.records(state.workflow.stream, after=state.workflow.seq)
            entries = [fold.apply(state, record) for record in records]
            news = now if entries else news
            if now - max(news, checked) > _QUIET_SECONDS:
                was_served, served, checked = served, await session.is_served(), now
                if not served and not patient and now - news > _UNSERVED_SECONDS:
                    raise TallyError("The temporary controller has stopped, so the workflow cannot go on.")
                if was_served and not served:
                    say("No controller is running. The workflow goes on when one starts.")
            answered, reachable = now, True
        except Unavailable as error:
            if now - answered > (_OUTAGE_SECONDS if patient else _UNSERVED_SECONDS):
                raise
            if reachable:
                say(f"{error}. Trying again.")
            reachable = False
        yield entries
        await asyncio.sleep(_POLL_SECONDS)


def is_over(state: State) -> bool:
    """Whether nothing more will come of it without a person's help."""
    workflow = state.workflow
    if workflow.finished:
        return workflow.rerun is None
    return awaits_recovery(state) or (bool(workflow.held) and not workflow.gone)
