"""The chain of causes behind a wait or a failure, from the workflow or one node down to the deciding fact."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from tally_controller.engine.call_names import task_node
from tally_controller.engine.recovery import RECOVERABLE_FOR, awaits_recovery
from tally_controller.explain import locks, outcomes, waits
from tally_controller.explain.inquiry import Cause, Inquiry
from tally_controller.explain.nodes import matching, no_such_node
from tally_controller.explain.words import blames_a_child, lasted, some, span, waiting
from tally_controller.lang import depends
from tally_ledger.events import Record
from tally_ledger.model import UNSUCCESSFUL, ClaimStage, Gone, Node, NodeType, Phase
from tally_schema.manifest import DAGTask

_UNSERVED = Cause("no controller is running on this database", advice="Start one with `tally controller`.")
_BOUNDARIES = (NodeType.DAG, NodeType.STEPS)
_GONE = {
    Gone.DELETED: "its Workflow object was deleted",
    Gone.LOST: "its Workflow object went missing with no deletion seen, as after a restore of etcd,",
}


def why(records: Sequence[Record], now: datetime, node: str | None = None, *, served: bool = True) -> Cause:
    """`records` is the whole log of one workflow. `served` says whether any controller is alive."""
    inquiry = Inquiry(records, now)
    workflow = inquiry.state.workflow
    general = _circumstances(inquiry) + ([] if served or workflow.finished else [_UNSERVED])
    if node is None:
        return _workflow(inquiry, general)
    if not (found := matching(inquiry.state, node)):
        cause = _unstarted(inquiry, node)
    elif len(found) == 1:
        cause = _node(inquiry, found[0])
    else:
        found.sort(key=lambda each: each.phase is Phase.SUCCEEDED)
        cause = Cause(f"{len(found):,} nodes are called {node}", inquiry.follow(found, _node))
    if found and all(each.closed and each.phase not in UNSUCCESSFUL for each in found):
        return cause
    return replace(cause, because=general + cause.because)


def rival(records: Sequence[Record], now: datetime, holder: str, home: str) -> Cause:
    """What the maker of a claim is doing, as told to someone in the namespace `home`."""
    inquiry = Inquiry(records, now)
    workflow, node = inquiry.state.workflow, inquiry.state.nodes.get(holder)
    where = "" if workflow.namespace == home else f" in namespace {workflow.namespace}"
    if node is None:
        cause = _workflow(inquiry, _circumstances(inquiry))
        return replace(cause, text=cause.text + where, workflow=workflow.stream)
    cause = _node(inquiry, node)
    return replace(
        cause,
        text=f"in {workflow.name}{where}, {cause.text}",
        because=_circumstances(inquiry) + cause.because,
        workflow=workflow.stream,
    )


def _node(inquiry: Inquiry, node: Node) -> Cause:
    return (outcomes.explain if node.closed else waits.explain)(inquiry, node)


def _circumstances(inquiry: Inquiry) -> list[Cause]:
    """What befell the workflow as a whole."""
    workflow, found = inquiry.state.workflow, []
    if workflow.phase is Phase.SUCCEEDED:
        return []
    if workflow.held:
        advice = "Point the controller at the right database, or delete the workflow and submit it again."
        found.append(Cause(f"it is held: {workflow.held}", advice=advice))
    if workflow.gone and workflow.gone_at and workflow.gone_at <= (workflow.finished_at or inquiry.now):
        advice = ""
        if awaits_recovery(inquiry.state):
            left = span(workflow.gone_at + RECOVERABLE_FOR - inquiry.now)
            advice = f"It starts nothing, and is given up in {left}: see {inquiry.command('recover')}."
        found.append(Cause(f"{_GONE[workflow.gone]} {inquiry.ago(workflow.gone_at)}", advice=advice))
    if shutdown := workflow.controls.shutdown:
        found.append(Cause(f"spec.shutdown was set to {shutdown} {inquiry.who_set(lambda c: c.shutdown)}"))
    if workflow.overdue:
        seconds = workflow.controls.active_deadline_seconds
        found.append(Cause(f"its activeDeadlineSeconds{f' of {seconds}' if seconds else ''} ran out"))
    return found


def _workflow(inquiry: Inquiry, general: list[Cause]) -> Cause:
    state, workflow = inquiry.state, inquiry.state.workflow
    took = span(lasted(workflow.started_at or workflow.created_at, workflow.finished_at, inquiry.now))
    root = state.nodes.get(workflow.name)
    if not workflow.finished:
        text = f"{workflow.name} has been {workflow.phase} for {took}"
        if queued := [each for each in workflow.claims.values() if each.stage is ClaimStage.WAITING]:
            return Cause(text, [*general, locks.awaiting(inquiry, "it", queued[0])])
        if workflow.wait is not None:
            return Cause(text, [*general, Cause(f"it waits: {waiting(workflow.wait)}")])
        if root is not None and not root.settled:
            return Cause(text, general + inquiry.follow([root], waits.explain))
        fetching = [f"{each.kind} {each.name}" for each, fact in state.facts.items() if fact.pending]
        because = [Cause(f"it is fetching {some(fetching)}")] if fetching else []
        unmade = [each.name for each in workflow.belongings.values() if each.manifest]
        because += [Cause(f"it is creating {some(unmade)}")] if unmade else []
        because += inquiry.follow([state.nodes[each] for each in state.unsettled], waits.explain)
        because += [waits.suspension(inquiry)] if workflow.controls.suspend else []
        return Cause(text, general + because or [Cause("it waits for the controller's next turn")])
    text = f"{workflow.name} ended as {workflow.phase} after {took}"
    handler = state.named(f"{workflow.name}.onExit")
    failed = [each for each in (root, handler) if each and each.phase in UNSUCCESSFUL]
    because = inquiry.follow(failed, outcomes.explain)
    if root is not None and failed[:1] == [root] and root.plan.type in _BOUNDARIES and because[0].because:
        # The root has the workflow's name, and its line would only say the same again.
        failed, because = failed[1:], because[0].because + because[1:]
    told = blames_a_child(workflow.message) or any(each.message == workflow.message for each in failed)
    if workflow.message and not told:
        text += f": {workflow.message}"
    return Cause(text, general + because + _aftermath(inquiry))


def _aftermath(inquiry: Inquiry) -> list[Cause]:
    """What is still going on, or went wrong, since it ended."""
    state, found = inquiry.state, []
    busy = inquiry.follow([state.nodes[each] for each in state.unsettled], waits.explain)
    if state.workflow.rerun is not None:
        found.append(Cause("a retry has been asked for, and waits for this run's clean-up", busy))
    elif busy:
        found.append(Cause("it is still cleaning up", busy))
    if state.workflow.gc_error:
        found.append(Cause(f"some of its artifacts were not deleted: {state.workflow.gc_error}"))
    return found


def _unstarted(inquiry: Inquiry, name: str) -> Cause:
    """A step or task has no node until its turn comes."""
    state = inquiry.state
    boundaries = [each for each in state.nodes.values() if each.plan.type in _BOUNDARIES]
    for boundary in sorted(boundaries, key=lambda each: each.finished):
        if name not in inquiry.calls_in(boundary):
            continue
        if boundary.finished:
            return Cause(f"{name} never started", inquiry.follow([boundary], _node))
        if boundary.plan.type is NodeType.DAG and (needs := _unmet(inquiry, boundary, name)):
            names = some([each.plan.display_name for each in needs])
            return Cause(f"{name} has not started: it comes after {names}", inquiry.follow(needs, _node))
        return Cause(f"{name} has not started", inquiry.follow([boundary], _node))
    raise no_such_node(state, name)


def _unmet(inquiry: Inquiry, dag: Node, task: str) -> list[Node]:
    """The tasks at work that this one comes after, directly or not."""
    tasks = inquiry.calls_in(dag)
    pending, seen, found = [task], {task}, []
    while pending:
        call = tasks[pending.pop()]
        assert isinstance(call, DAGTask)
        for name in depends.parse(call.depends).tasks or call.dependencies:
            if name not in seen:
                seen.add(name)
                node = task_node(inquiry.state, dag, name)
                if node is None:
                    pending.append(name)
                elif not node.settled:
                    found.append(node)
    return found
