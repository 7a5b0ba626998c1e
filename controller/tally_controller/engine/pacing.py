"""What keeps a new node from starting: a limit for now, or a halt for good."""

from tally_controller.engine import caps
from tally_controller.engine.run import WORKFLOW, Run
from tally_controller.engine.turn import Turn
from tally_ledger.model import Gone, Node, Wait, WaitKind
from tally_ledger.state import State

UNCREATED_PODS = 250
"""Pods scheduled ahead of their creation. More would only hold manifests in memory."""

FAIL_FAST = "template has failed or errored children and failFast enabled"
OVERDUE = "Step exceeded its deadline"
_GONE = {
    Gone.DELETED: "the Workflow object was deleted",
    Gone.LOST: "the Workflow object went missing with no deletion seen, and was not recovered",
}


class Blocked(Exception):
    """No room under the limits of a boundary, or of the workflow. The node is advanced again when there
    is."""

    def __init__(self, limit: str, wait: Wait | None) -> None:
        self.limit = limit
        self.wait = wait


def require_room(turn: Turn, boundary: str) -> None:
    for limit in (WORKFLOW, boundary):
        if blocked := obstacle(turn.run, limit):
            raise blocked


def obstacle(run: Run, limit: str) -> Blocked | None:
    state = run.state
    if limit != WORKFLOW:
        plan = state.nodes[limit].plan
        assert plan.template is not None
        most = run.program.blueprint(plan.template).template.parallelism
        if most and state.active[limit] >= most:
            message = f"the parallelism of {most} on {plan.display_name} is used up"
            return Blocked(limit, Wait(kind=WaitKind.PARALLELISM, message=message))
        return None
    if suspended(state):
        return Blocked(limit, Wait(kind=WaitKind.SUSPENDED, message="the workflow is suspended"))
    most = state.workflow.controls.parallelism or run.program.spec.parallelism
    if most and state.active_pods >= most:
        message = f"the workflow's parallelism of {most} is used up"
        return Blocked(limit, Wait(kind=WaitKind.PARALLELISM, message=message))
    return Blocked(limit, None) if state.uncreated_pods >= UNCREATED_PODS else None


def suspended(state: State) -> bool:
    """A halt outranks a suspension, or a suspended workflow could never end."""
    return state.workflow.controls.suspend and not halt(state, exiting=False)


def halt(state: State, *, exiting: bool) -> str:
    """Why nodes must stop and none may start, if so. `Stop` and the deadline spare exit handlers."""
    workflow = state.workflow
    shutdown = workflow.controls.shutdown
    if workflow.gone is Gone.DELETED or (workflow.gone and workflow.given_up):
        return _GONE[workflow.gone]
    if shutdown == "Terminate" or (shutdown and not exiting):
        return f"Stopped with strategy '{shutdown}'"
    return OVERDUE if workflow.overdue and not exiting else ""


def no_more_nodes(state: State, *, exiting: bool) -> str:
    """Why no node may start, if so. Unlike a halt, a cap lets those that are at work finish."""
    return halt(state, exiting=exiting) or caps.exceeded(state, exiting=exiting)


def broken_hook(state: State, boundary: str) -> str:
    """As in Argo, a hook that cannot start is an Error of the step group, DAG or workflow around it."""
    hook = state.nodes.get(state.broken_hooks.get(boundary, ""))
    return f"hook {hook.plan.display_name} could not start: {hook.message}" if hook else ""


def no_more_members(turn: Turn, boundary: Node) -> str:
    """Why a Steps or DAG node starts no further step, task or item, if so."""
    state = turn.state
    if reason := no_more_nodes(state, exiting=boundary.plan.exiting) or broken_hook(state, boundary.id):
        return reason
    failing_fast = turn.state.failures[boundary.id] and turn.blueprint(boundary).template.fail_fast
    return FAIL_FAST if failing_fast else ""
