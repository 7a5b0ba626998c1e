"""Carries out a retry: a new run of the same stream, in which the failed one stays on record."""

from contextlib import suppress

import msgspec
from msgspec.structs import replace

from tally_controller.engine import calls
from tally_controller.engine.hooks import workflow_arguments, workflow_artifacts
from tally_controller.engine.kinds import artifact_gc
from tally_controller.engine.program import Missing
from tally_controller.engine.rerun import Scheme, with_parameters
from tally_controller.engine.run import WORKFLOW
from tally_controller.engine.scope import caller_scope
from tally_controller.engine.turn import Turn
from tally_ledger import events as ev
from tally_ledger.model import (
    Expiry,
    FactKind,
    Gate,
    Node,
    NodePlan,
    NodeType,
    ObjectVersion,
    Phase,
    Rerun,
    Role,
    Subject,
)
from tally_ledger.state import State
from tally_schema.errors import TallyError


def request(turn: Turn, rerun: Rerun, actor: str, stand_in: ObjectVersion | None = None) -> None:
    """Raises `TallyError`, having changed nothing, if the workflow cannot be retried."""
    workflow = turn.state.workflow
    Scheme(turn.state, rerun.selector, rerun.restart_successful)
    if workflow.rerun is not None:
        raise TallyError("a retry of the workflow is already about to begin")
    if workflow.gone and stand_in is None:
        raise TallyError("the Workflow object is gone: try again, and it will be made anew")
    turn.run.wake(WORKFLOW, turn.emit(ev.RetryRequested(rerun=rerun, object=stand_in), actor))


def begin(turn: Turn, rerun: Rerun) -> None:
    """Once the last run has left nothing to clear away, since the new one uses the same names."""
    state = turn.state
    scheme = Scheme(state, rerun.selector, rerun.restart_successful)
    if doomed := [each for each in state.expiring[Expiry.DELETION] if each in scheme.dropped]:
        return artifact_gc.start(turn, doomed)  # nothing would remember them
    reopened = [state.nodes[each] for each in reversed(scheme.reopened) if each not in scheme.dropped]
    for node in (*scheme.dropped, *(each.id for each in reopened)):
        turn.emit(ev.NodeSuperseded(node=node))
    for node in scheme.rehooked:
        if node not in scheme.dropped:
            turn.emit(ev.HooksReset(node=node))
    turn.cause = turn.emit(
        ev.WorkflowRetried(
            parameters=rerun.parameters,
            manifest=_rewritten(state, FactKind.MANIFEST, rerun),
            spec=_rewritten(state, FactKind.SPEC, rerun),
            retracted=_stale_facts(state, scheme, reopened),
        )
    )
    turn.run.begin_again()
    for old in reopened:
        plan = _rebound(turn, old.plan) if rerun.parameters else old.plan
        turn.emit(ev.NodeStarted(plan=plan, phase=Phase.PENDING, gate=Gate.REOPENED))
    turn.run.wake(WORKFLOW, turn.cause)


def _rewritten(state: State, kind: FactKind, rerun: Rerun) -> str:
    text = state.texts(kind).get("")
    if not (text and rerun.parameters):
        return ""
    return msgspec.json.encode(with_parameters(msgspec.json.decode(text), rerun.parameters)).decode()


def _stale_facts(state: State, scheme: Scheme, reopened: list[Node]) -> tuple[Subject, ...]:
    """Whatever the steps that run again should ask for afresh, since it may have been mended meanwhile."""
    staying = {
        (node.plan.boundary, node.plan.call) for node in state.nodes.values() if node.id not in scheme.dropped
    }
    askers = {f"{node.plan.parent}/{node.plan.call}" for node in reopened}
    stale = [
        subject
        for subject, fact in state.facts.items()
        if fact.value is None
        or subject.kind in (FactKind.MEMO, FactKind.REPOSITORY)
        or (subject.kind is FactKind.CONFIG_MAP and subject.detail[-1] not in askers)
        or (subject.kind is FactKind.LOOP and (subject.detail[0], subject.name) not in staying)
    ]
    return tuple(sorted(stale, key=msgspec.structs.astuple))


def _rebound(turn: Turn, plan: NodePlan) -> NodePlan:
    """With its inputs as the new parameters make them. If they cannot be worked out, it keeps the old."""
    if plan.type in (NodeType.STEP_GROUP, NodeType.TASK_GROUP):
        return plan
    if plan.role is Role.ATTEMPT:
        called = turn.state.nodes[plan.parent].plan
        return replace(plan, inputs=called.inputs, verbatim=called.verbatim, artifacts=called.artifacts)
    with suppress(TallyError, Missing):
        if not plan.boundary:
            return calls.bound(turn, plan, workflow_arguments(turn), workflow_artifacts(turn))
        call = turn.blueprint(turn.state.nodes[plan.boundary]).calls[plan.call]
        return calls.bound(turn, plan, *calls.arguments_of(turn, call.arguments, caller_scope(turn, plan)))
    return plan
