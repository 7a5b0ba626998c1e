"""The workflow's own deadline."""

from datetime import datetime, timedelta

from tally_controller.engine.run import Run

_LONGEST_SECONDS = 100 * 365 * 24 * 3600


def after(start: datetime, seconds: int) -> datetime:
    return start + timedelta(seconds=max(0, min(seconds, _LONGEST_SECONDS)))


def workflow_deadline(run: Run) -> datetime | None:
    workflow = run.state.workflow
    if workflow.started_at is None:
        return None
    seconds = workflow.controls.active_deadline_seconds
    if seconds is None:
        seconds = run.program.spec.active_deadline_seconds
    return None if seconds is None else after(workflow.started_at, seconds)
