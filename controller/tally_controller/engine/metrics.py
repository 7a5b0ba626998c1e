"""Evaluates the `metrics:` that manifests declare. It reads committed entries, and decides nothing."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

import msgspec

from tally_controller.engine import usage
from tally_controller.engine.fill import Scope
from tally_controller.engine.run import WORKFLOW, Environment, Run
from tally_controller.engine.scope import global_scope, local_variables
from tally_controller.engine.turn import Turn, clip
from tally_controller.lang import tags, when
from tally_ledger import events as ev
from tally_ledger.fold import Entry
from tally_ledger.model import Gate, Node, NodeType, Phase, Role
from tally_ledger.state import State
from tally_schema.errors import TallyError
from tally_schema.manifest import Prometheus, Template
from tally_schema.problems import quote

MOST_LABELS = 32
MOST_BUCKETS = 64
LONGEST_TEXT = 256
"""Of a name, a label's key or a label's value."""
MOST_STEPS = 100_000
"""Of tags and expressions, after which no further metric of the same owner is worked out."""

_NAME = re.compile(rf"[a-zA-Z_]\w{{0,{LONGEST_TEXT - 1}}}", re.ASCII)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_WITHOUT_A_TEMPLATE = frozenset(
    {NodeType.SKIPPED, NodeType.STEP_GROUP, NodeType.TASK_GROUP, NodeType.CONTAINER}
)
_GAUGE_OPERATIONS = ("", "Set", "Add", "Sub")


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    help: str
    labels: tuple[tuple[str, str], ...]
    kind: Literal["counter", "gauge", "histogram"]
    value: float = 0
    replaces: bool = False
    """The value takes the place of the series' last one, rather than add to it."""
    buckets: tuple[float, ...] = ()
    since: datetime | None = None
    """Of a real-time gauge whose owner is still running: its value is the time since then."""


class Fault(msgspec.Struct, frozen=True):
    name: str
    message: str


class Emission(msgspec.Struct, frozen=True):
    """What a node, or the workflow, reports as it starts or ends."""

    owner: str
    results: list[Reading | Fault]


def emissions(run: Run, entries: Sequence[Entry], environment: Environment) -> Iterator[Emission]:
    state = run.state
    for entry in entries:
        event, node = entry.record.event, entry.node
        if isinstance(event, ev.WorkflowStarted | ev.WorkflowFinished):
            owner, ended = None, isinstance(event, ev.WorkflowFinished)
        elif node is None or not isinstance(event, ev.NodeStarted | ev.NodeFinished):
            continue
        elif (current := state.nodes.get(node.id)) is None or current.seq != node.seq:
            continue  # a retry superseded it in the same commit
        elif node.plan.role is not Role.ATTEMPT:
            owner, ended = node, node.finished
        elif node.plan.index and not node.finished and node.gate is not Gate.REOPENED:
            # As in Argo, an attempt reports once it is retried, and the Retry node reports for the last.
            owner, ended = state.nodes[state.members(node.plan.parent)[node.plan.index - 1]], True
        else:
            continue
        if declared := _declared(run, owner):
            yield _emit(Turn(run, entry.record.at, environment, {}), owner, declared, ended=ended)


def ticking(run: Run, environment: Environment) -> Iterator[Emission]:
    """The real-time gauges of what is running in a workflow that has just been loaded."""
    state = run.state
    if state.workflow.finished or state.workflow.started_at is None:
        return
    nodes = (state.nodes[each] for each in state.unsettled)
    for owner in (
        None,
        *(node for node in nodes if not node.finished and node.plan.role is not Role.ATTEMPT),
    ):
        if declared := _declared(run, owner):
            yield _emit(Turn(run, state.workflow.updated_at, environment, {}), owner, declared, ended=False)


def wants_result(template: Template) -> bool:
    """Whether the template's own metrics need its standard output captured."""
    return template.metrics is not None and b"outputs.result" in msgspec.json.encode(template.metrics)


def _declared(run: Run, node: Node | None) -> list[Prometheus]:
    if node is None:
        # A workflow that was refused has no entrypoint, and its spec may not even decode.
        metrics = run.program.spec.metrics if run.state.workflow.entrypoint else None
    elif node.plan.template is None or node.plan.type in _WITHOUT_A_TEMPLATE:
        return []
    else:
        metrics = run.program.blueprint(node.plan.template).template.metrics
    return metrics.prometheus if metrics else []


def _emit(turn: Turn, node: Node | None, declared: list[Prometheus], *, ended: bool) -> Emission:
    due = [metric for metric in declared if ended or (metric.gauge and metric.gauge.realtime)]
    results: list[Reading | Fault] = []
    if due:
        scope = _scope(turn, node, due, ended=ended)
        clocks = {"workflow.duration": turn.state.workflow.started_at or turn.now}
        clocks |= {"duration": node.started_at} if node else {}
        for metric in due:
            if turn.meter.steps > MOST_STEPS:
                results.append(Fault(metric.name, "the metrics before it take too long to work out"))
                break
            try:
                if when.evaluate(_filled(metric.when, scope)):
                    results.append(_read(metric, scope, clocks, ended=ended))
            except TallyError as error:
                results.append(Fault(metric.name, clip(str(error))))
    return Emission(node.id if node else WORKFLOW, results)


def _scope(turn: Turn, node: Node | None, due: list[Prometheus], *, ended: bool) -> Scope:
    """The workflow's own metrics see the variables of its root node."""
    state = turn.state
    own = {"status": str(Phase.PENDING), "duration": "0"}
    own |= {f"resourcesDuration.{name}": "0" for name in usage.ASSUMED}
    subject = node or (state.nodes.get(state.workflow.name) if ended else None)
    if subject is not None:
        own |= local_variables(turn, subject.plan) | _outcome(state, subject)
        # It takes a walk over all that is under the node.
        if ended and b"resourcesDuration" in msgspec.json.encode(due):
            used = usage.under(state, subject)
            own |= {f"resourcesDuration.{name}": str(seconds) for name, seconds in used.items()}
    if node is None and ended:
        own |= dict.fromkeys(("status", "workflow.status"), str(state.workflow.phase))
    return global_scope(turn, node.plan.name if node else "").under(own)


def _outcome(state: State, node: Node) -> dict[str, str]:
    lasted = (node.finished_at or node.started_at) - node.started_at
    retries = node.plan.index if node.plan.role is Role.ATTEMPT else 0
    if node.plan.type is NodeType.RETRY and node.finished:
        retries = max(0, len(state.members(node.id)) - 1)
    found = {"status": str(node.phase), "duration": f"{lasted.total_seconds():f}", "retries": str(retries)}
    found |= {f"inputs.parameters.{name}": value for name, value in node.plan.inputs.items()}
    if outputs := node.outputs:
        found |= {f"outputs.parameters.{name}": value for name, value in outputs.parameters.items()}
        if outputs.result is not None:
            found["outputs.result"] = outputs.result
        if outputs.exit_code is not None:
            found["exitCode"] = str(outputs.exit_code)
    return found


def _read(metric: Prometheus, scope: Scope, clocks: dict[str, datetime], *, ended: bool) -> Reading:
    if not metric.help:
        raise TallyError("it needs a help text")
    reading = Reading(
        name=_name(_filled(metric.name, scope)),
        help=clip(_filled(metric.help, scope)),
        labels=_labels(metric, scope),
        kind="gauge",
    )
    if gauge := metric.gauge:
        if gauge.operation not in _GAUGE_OPERATIONS:
            raise TallyError(f"a gauge's operation must be Set, Add or Sub, not {quote(gauge.operation)}")
        if not gauge.realtime:
            value = _number(gauge.value, scope) * (-1 if gauge.operation == "Sub" else 1)
            return msgspec.structs.replace(reading, value=value, replaces=gauge.operation in ("", "Set"))
        since = clocks.get("".join(gauge.value.split()).removeprefix("{{").removesuffix("}}"))
        if since is None:
            known = " or ".join(f"{{{{{name}}}}}" for name in clocks)
            raise TallyError(f"a real-time gauge here can only be {known}, not {quote(gauge.value)}")
        value = _number(gauge.value, scope)
        return msgspec.structs.replace(reading, value=value, replaces=True, since=None if ended else since)
    if histogram := metric.histogram:
        buckets = tuple(sorted({bound for bound in histogram.buckets if math.isfinite(bound)}))
        if len(buckets) > MOST_BUCKETS or "le" in dict(reading.labels):
            raise TallyError(f"a histogram may have {MOST_BUCKETS} buckets, and no label named 'le'")
        value = _number(histogram.value, scope)
        return msgspec.structs.replace(reading, kind="histogram", value=value, buckets=buckets)
    if metric.counter is None:
        raise TallyError("it needs a counter, a gauge or a histogram")
    if (value := _number(metric.counter.value, scope)) < 0:
        raise TallyError("a counter cannot go down; use a gauge")
    return msgspec.structs.replace(reading, kind="counter", value=value)


def _labels(metric: Prometheus, scope: Scope) -> tuple[tuple[str, str], ...]:
    labels = {_name(_filled(each.key, scope)): _filled(each.value, scope) for each in metric.labels}
    if len(labels) > MOST_LABELS or any(len(value) > LONGEST_TEXT for value in labels.values()):
        raise TallyError(f"it may have {MOST_LABELS} labels, with values of up to {LONGEST_TEXT} characters")
    # To Prometheus an empty label is an absent one, so both must be the same series here.
    return tuple(sorted((key, clip(value)) for key, value in labels.items() if value))


def _name(text: str) -> str:
    if not _NAME.fullmatch(text) or text.startswith("__"):
        raise TallyError(f"{quote(text)} is not a name: use letters, digits and '_', and start with a letter")
    return text


def _number(text: str, scope: Scope) -> float:
    """The error shows the text as it was written, since a step's output does not belong in the log."""
    filled = _filled(text, scope).strip()
    if not _NUMBER.fullmatch(filled) or not math.isfinite(float(filled)):
        raise TallyError(f"its value {quote(text)} does not come to a number")
    return float(filled)


def _filled(text: str, scope: Scope) -> str:
    return tags.substitute(text, scope.context, strict=lambda _: True)
