"""What came to an end in a stretch of a stream, sorted by run: all that a trace is made from."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from tally_ledger import events as ev
from tally_ledger import fold
from tally_ledger.model import Node, Phase, Pod, Wait, Workflow


class Waited(msgspec.Struct, frozen=True):
    """A change in why a node or a workflow stood still, with its phase and its pod as they then were."""

    seq: int
    at: datetime
    wait: Wait | None
    phase: Phase
    pod: Pod | None = None


class Settled(msgspec.Struct, frozen=True):
    """A node that has finished, as have its hooks."""

    seq: int
    at: datetime
    node: Node
    waits: list[Waited]


class Passage(msgspec.Struct):
    """Of one run."""

    workflow: Workflow
    """As the run left it, or as it is so far."""
    traceparent: str
    began: int
    began_at: datetime
    waits: list[Waited] = []
    """The workflow's own."""
    settled: list[Settled] = []
    ends: bool = False
    """The run itself did."""


def passages(
    milestones: Sequence[ev.Record], settled: Sequence[Settled], traceparent: str, after: int
) -> list[Passage]:
    """The workflow's row shows only its latest run, so each run is folded from the workflow's own events."""
    state = fold.begin(milestones[0].event)
    runs = [Passage(state.workflow, traceparent, 0, state.workflow.created_at)]
    for place, record in enumerate(milestones, 1):
        fold.apply(state, replace(record, seq=place))
        workflow = state.workflow
        if isinstance(record.event, ev.WorkflowRetried):
            runs.append(Passage(workflow, traceparent, record.seq, record.at))
        run = runs[-1]
        if not run.workflow.finished:
            if workflow.wait != run.workflow.wait:
                run.waits.append(Waited(record.seq, record.at, workflow.wait, workflow.phase))
            run.workflow, run.ends = workflow, workflow.finished and record.seq > after
    for each in settled:
        next(run for run in reversed(runs) if run.began < each.seq).settled.append(each)
    return [run for run in runs if run.ends or run.settled]
