"""Structured logs on standard error: JSON lines, or text in a terminal."""

import logging
import sys
from collections.abc import Iterable

import structlog

from tally_ledger import events as ev
from tally_ledger.fold import Entry
from tally_ledger.state import State

log = structlog.get_logger()


def configure_logs(level: str, style: str) -> None:
    text = style == "text" or (style == "auto" and sys.stderr.isatty())
    renderer = (
        structlog.dev.ConsoleRenderer(repr_native_str=True) if text else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.format_exc_info,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping()[level.upper()]),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )


def log_entries(state: State, entries: Iterable[Entry]) -> None:
    """A line for each turning point of a workflow. Its nodes' are in the ledger."""
    workflow = state.workflow
    where = {"namespace": workflow.namespace, "workflow": workflow.name, "uid": workflow.stream}
    for entry in entries:
        match event := entry.record.event:
            case ev.WorkflowStarted():
                log.info("workflow started", **where)
            case ev.WorkflowFinished():
                log.info("workflow finished", phase=str(event.phase), **where)
            case ev.WorkflowRetried():
                log.info("workflow retried", run=workflow.run, **where)
            case ev.RetryAbandoned():
                log.warning("a retry could not begin", reason=event.reason, **where)
            case ev.ArtifactsExpired() if event.error:
                log.warning("artifacts were not deleted", node=event.node, error=event.error, **where)
            case ev.WorkflowHeld():
                log.error("workflow held", reason=event.reason, **where)
            case ev.WorkflowLost():
                log.warning("workflow lost: its object is missing, and no deletion was seen", **where)
            case ev.StrayPodFound():
                log.warning(
                    "a pod appeared for a closed attempt, and will be deleted", pod=event.name, **where
                )
