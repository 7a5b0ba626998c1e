"""A run's spans, as a pure function of its rows. A node's are made once, when it settles."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice, pairwise

import msgspec
from msgspec.structs import replace

from tally_controller.engine.trace_ids import TraceIds
from tally_ledger.model import UNSUCCESSFUL, Gone, Node, NodeType, Phase, Pod, Role, Wait, WaitKind, Workflow
from tally_ledger.passages import Passage, Settled, Waited

Attributes = dict[str, str | int]

CREATING, SCHEDULING, STARTING, RUNNING, FINISHING = (
    "creating pod",
    "scheduling",
    "starting",
    "running",
    "finishing",
)
LONGEST_TEXT = 512
MOST_VALUES = 16
"""Of a node's inputs, and of its outputs."""

_RESULTS = {
    Phase.SUCCEEDED: "success",
    Phase.FAILED: "failure",
    Phase.ERROR: "error",
    Phase.SKIPPED: "skip",
    Phase.OMITTED: "skip",
}
_SECOND = timedelta(seconds=1)


class Span(msgspec.Struct, frozen=True):
    id: int
    parent: int | None
    """None for the run's span, which hangs from the caller's if there is one."""
    name: str
    start: datetime
    end: datetime
    attributes: Attributes
    error: str = ""


class Spans:
    """Node names and messages can hold parameter values, so they too are left out without `values`."""

    def __init__(self, passage: Passage, *, values: bool) -> None:
        self._passage = passage
        self._workflow = workflow = passage.workflow
        self._values = values
        self.ids = TraceIds(workflow, passage.traceparent)
        self._common: Attributes = {
            "cicd.pipeline.name": _pipeline(workflow),
            "cicd.pipeline.run.id": workflow.stream,
            "k8s.namespace.name": workflow.namespace,
            "tallyflow.workflow.name": workflow.name,
        }

    def __iter__(self) -> Iterator[Span]:
        for settled in self._passage.settled:
            if settled.node.run == self._workflow.run:
                yield self._node(settled.node)
                yield from self._parts(settled)
            else:
                yield self._kept(settled.node)
        if self._passage.ends:
            yield from self._run()

    def _run(self) -> Iterator[Span]:
        workflow, run = self._workflow, self.ids.span_id()
        assert workflow.started_at is not None
        assert workflow.finished_at is not None
        attributes = self._attributes(
            {
                "cicd.pipeline.action.name": "RUN",
                "cicd.pipeline.result": _run_result(workflow),
                "tallyflow.workflow.run": workflow.run,
                "tallyflow.phase": str(workflow.phase),
            }
        )
        name, error = f"RUN {_pipeline(workflow)}", self._error(workflow.phase, workflow.message, None)
        began_at, queue = self._passage.began_at, self.ids.span_id("", "queued")
        yield Span(run, None, name, began_at, workflow.finished_at, attributes, error)
        queued = self._attributes({"tallyflow.stage": "queued"})
        yield Span(queue, run, "queued", began_at, workflow.started_at, queued)
        for waited, following in pairwise(self._passage.waits):
            if waited.wait is not None:
                parent = queue if waited.phase is Phase.PENDING else run
                yield self._wait("", parent, waited, waited.wait, following.at)

    def _kept(self, node: Node) -> Span:
        """It ran in an earlier run's trace. Here it only holds the hooks that ran again."""
        span, at = self._node(node), self._passage.began_at
        return replace(
            span, start=at, end=at, attributes=span.attributes | {"tallyflow.kept_from_run": node.run}
        )

    def _node(self, node: Node) -> Span:
        plan, name = node.plan, _name(node)
        assert node.finished_at is not None
        facts = {
            "cicd.pipeline.task.name": name,
            "cicd.pipeline.task.run.id": node.id,
            "cicd.pipeline.task.run.result": _RESULTS[node.phase],
            "tallyflow.phase": str(node.phase),
            "tallyflow.node.type": str(plan.type),
            "tallyflow.node.role": str(plan.role),
            "tallyflow.node.index": plan.index,
            "tallyflow.template": plan.template.name if plan.template else None,
            "k8s.container.name": plan.call if plan.type is NodeType.CONTAINER else None,
            "tallyflow.daemon": node.daemoned or None,
            "tallyflow.memo.hit": node.memo.hit if node.memo else None,
            **(_pod_facts(node.pod) if node.pod else {}),
            **(_value_facts(node) if self._values else {}),
        }
        # The workflow's exit handler runs after its root node, not inside it.
        parent = "" if plan.role is Role.EXIT and plan.parent == self._workflow.name else plan.parent
        return Span(
            self.ids.span_id(node.id),
            self.ids.span_id(parent),
            name,
            node.started_at,
            node.finished_at,
            self._attributes(facts),
            self._error(node.phase, node.message, node.pod),
        )

    def _parts(self, settled: Settled) -> Iterator[Span]:
        """Where the node's time went: the stages of its pod, and its waits, each under its stage."""
        node, ids = settled.node, self.ids
        assert node.finished_at is not None
        stages = _stages(node.pod, node.finished_at) if node.pod else {}
        if node.plan.type is NodeType.CONTAINER:  # until then it waited for its pod, or for other containers
            running = (each.at for each in settled.waits if each.phase is Phase.RUNNING)
            if (since := next(running, None)) is not None:
                stages = {RUNNING: (since, node.finished_at)}
        for stage, (start, end) in stages.items():
            facts = self._attributes(
                {"tallyflow.stage": stage, "k8s.pod.name": node.pod.name if node.pod else None}
            )
            yield Span(ids.span_id(node.id, stage), ids.span_id(node.id), stage, start, end, facts)
        next_changes = [*(each.at for each in settled.waits[1:]), settled.at]
        for waited, next_change in zip(settled.waits, next_changes, strict=False):
            if (wait := waited.wait) is None:
                continue
            stage, progress = _extent(waited, node, stages)
            end = max(waited.at, min(progress or next_change, next_change))
            inside = stage in stages and stages[stage][0] <= waited.at and end <= stages[stage][1]
            yield self._wait(node.id, ids.span_id(node.id, stage if inside else ""), waited, wait, end)

    def _wait(self, node: str, parent: int, waited: Waited, wait: Wait, end: datetime) -> Span:
        facts = self._attributes(
            {"tallyflow.wait.kind": str(wait.kind), "tallyflow.wait.reason": wait.message}
        )
        return Span(
            self.ids.span_id(node, str(waited.seq)), parent, f"waiting: {wait.kind}", waited.at, end, facts
        )

    def _attributes(self, facts: dict[str, str | int | None]) -> Attributes:
        return self._common | {
            key: fact[:LONGEST_TEXT] if isinstance(fact, str) else fact
            for key, fact in facts.items()
            if fact is not None and fact != ""
        }

    def _error(self, phase: Phase, message: str, pod: Pod | None) -> str:
        if phase not in UNSUCCESSFUL:
            return ""
        if self._values and message:
            return message[:LONGEST_TEXT]
        end = pod.end if pod else None
        if end is None or not (cause := end.disruption or end.reason) or end.phase is Phase.SUCCEEDED:
            return str(phase)
        return f"{phase}: {cause}" + (f" (exit code {end.exit_code})" if end.exit_code else "")


def _pipeline(workflow: Workflow) -> str:
    """A name that runs of the same thing share, so that a back end can group them."""
    return workflow.template.partition("/")[2] or workflow.entrypoint or "workflow"


def _run_result(workflow: Workflow) -> str:
    if workflow.phase is not Phase.SUCCEEDED:
        assert workflow.finished_at is not None
        deleted = (
            workflow.gone is Gone.DELETED and workflow.gone_at and workflow.gone_at <= workflow.finished_at
        )
        if workflow.controls.shutdown or deleted:
            return "cancellation"
        if workflow.overdue:
            return "timeout"
    return _RESULTS[workflow.phase]


def _name(node: Node) -> str:
    plan = node.plan
    if plan.role is Role.ATTEMPT:
        return f"attempt {plan.index}"
    if plan.type is NodeType.STEP_GROUP:
        return f"group {plan.index}"
    if plan.type is NodeType.ARTIFACT_GC:
        return "deleting artifacts"
    return (plan.call or (plan.template.name if plan.template else str(plan.type)))[:LONGEST_TEXT]


def _pod_facts(pod: Pod) -> dict[str, str | int | None]:
    return {
        "k8s.pod.name": pod.name,
        "k8s.pod.uid": pod.uid,
        "k8s.node.name": pod.host,
        "container.image.name": pod.image,
        "container.image.id": pod.start.image_id if pod.start else None,
        "process.exit.code": pod.end.exit_code if pod.end else None,
        "tallyflow.pod.reason": pod.end.reason if pod.end else None,
        "tallyflow.pod.disruption": pod.end.disruption if pod.end else None,
    }


def _value_facts(node: Node) -> dict[str, str | int | None]:
    facts: dict[str, str | int | None] = {
        "tallyflow.node.name": node.plan.name,
        "tallyflow.message": node.message,
    }
    for side, values in (
        ("input", node.plan.inputs),
        ("output", node.outputs.parameters if node.outputs else {}),
    ):
        facts |= {f"tallyflow.{side}.{name}": value for name, value in islice(values.items(), MOST_VALUES)}
    return facts | {"tallyflow.result": node.outputs.result if node.outputs else None}


def _stages(pod: Pod, finished_at: datetime) -> dict[str, tuple[datetime, datetime]]:
    """They follow each other with no gap, from the decision to create the pod to the node's end.

    The cluster rounds its times down to seconds and has other clocks, so they are kept in order by force.
    """
    marks = {CREATING: pod.scheduled_at}
    if pod.created_at and pod.start:
        # If no controller was running, the pod was created long before that was recorded.
        created = min(pod.created_at, (pod.start.bound_at or pod.start.at) + _SECOND)
        marks |= (
            {SCHEDULING: created, STARTING: pod.start.bound_at} if pod.start.bound_at else {STARTING: created}
        )
        marks[RUNNING] = pod.start.at
    elif pod.created_at:
        marks[STARTING if pod.host else SCHEDULING] = pod.created_at
    if pod.end:
        marks[FINISHING] = pod.end.at
    times = [pod.scheduled_at]
    for mark in (*islice(marks.values(), 1, None), finished_at):
        times.append(min(max(mark, times[-1]), finished_at))
    return dict(zip(marks, pairwise(times), strict=True))


def _extent(
    waited: Waited, node: Node, stages: dict[str, tuple[datetime, datetime]]
) -> tuple[str, datetime | None]:
    """The stage in which a wait began, and the progress that ended it unless another wait did."""
    then = waited.pod
    assert node.finished_at is not None
    if waited.at >= node.finished_at:
        return "", None  # for room to start its hooks
    if node.pod is None:
        return "", node.finished_at
    if then is None or then.scheduled_at != node.pod.scheduled_at:  # that one was written off
        return "", node.pod.scheduled_at
    if then.end or then.start or not then.uid:
        stage = FINISHING if then.end else RUNNING if then.start else CREATING
    else:
        unbound = waited.wait is not None and waited.wait.kind is WaitKind.SCHEDULING
        stage = SCHEDULING if STARTING not in stages or (unbound and SCHEDULING in stages) else STARTING
    return stage, stages[stage][1]
