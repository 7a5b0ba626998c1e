"""A CronWorkflow's workflows: what has become of them, and which of them are owed a request."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from tally_controller.cron.definition import CronSpec
from tally_controller.engine.turn import clip
from tally_ledger.ticks import Child, CronState, Outcome, Sighting, Tick

_KEPT_BY_DEFAULT = {True: 3, False: 1}


class Setback(msgspec.Struct, frozen=True):
    """Why a workflow was not created."""

    reason: str
    final: bool


def take_in(
    state: CronState, sightings: Mapping[str, Sighting], setbacks: Mapping[str, Setback]
) -> tuple[CronState, list[Tick]]:
    """Both are by name. A workflow with no sighting is in neither the cluster nor the ledger."""
    known = {child.name for child in state.children}
    adopted = [Child(name=name, uid=seen.uid) for name, seen in sightings.items() if name not in known]
    children, ticks = [], []
    for child in (*state.children, *adopted):
        seen = sightings.get(child.name)
        if not child.uid:
            assert child.tick is not None
            setback = setbacks.get(child.name)
            if seen:
                ticks.append(
                    Tick(at=child.tick, outcome=Outcome.RAN, source=child.source, workflow_uid=seen.uid)
                )
                state = replace(state, submission_error="")
            elif setback and setback.final:
                reason = clip(f"Failed to submit Workflow: {setback.reason}")
                ticks.append(Tick(at=child.tick, outcome=Outcome.FAILED, source=child.source, reason=reason))
                state = replace(state, submission_error=reason, failed=state.failed + 1)
                continue
            elif setback:
                reason = (
                    f"Workflow {child.name} is not created yet, and will be tried again: {setback.reason}"
                )
                state = replace(state, submission_error=clip(reason))
        if seen and seen.finished_at and not child.finished_at:
            state = replace(
                state, succeeded=state.succeeded + seen.succeeded, failed=state.failed + (not seen.succeeded)
            )
        if seen and not seen.gone:
            # One that is retried is active again, and no longer the one that was to be replaced.
            replaced = child.replaced and not seen.finished_at
            children.append(
                replace(
                    child,
                    uid=seen.uid,
                    finished_at=seen.finished_at,
                    succeeded=seen.succeeded,
                    replaced=replaced,
                )
            )
        elif not seen and (not child.uid or child.finished_at):  # an object may outlast its history
            children.append(child)
    return replace(state, children=tuple(children)), ticks


def active(state: CronState) -> list[Child]:
    """With those that are yet to be created."""
    return [child for child in state.children if not child.finished_at]


def surplus(state: CronState, spec: CronSpec) -> list[Child]:
    """The finished ones that are beyond the history limits."""
    limits = {True: spec.successful_jobs_history_limit, False: spec.failed_jobs_history_limit}
    found = []
    for succeeded, limit in limits.items():
        finished = [child for child in state.children if child.finished_at and child.succeeded == succeeded]
        finished.sort(key=lambda child: (child.finished_at, child.name), reverse=True)
        found += finished[limit if limit >= 0 else _KEPT_BY_DEFAULT[succeeded] :]
    return found
