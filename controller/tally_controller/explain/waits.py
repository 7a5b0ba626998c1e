"""Why a node has not finished."""

from datetime import timedelta

from tally_controller.engine.recovery import VANISHED
from tally_controller.explain import locks, outcomes
from tally_controller.explain.inquiry import Cause, Inquiry
from tally_controller.explain.pod_waits import pod_wait
from tally_controller.explain.words import counted, some, span, waiting
from tally_ledger.model import STEP_PODS, ClaimStage, Node, NodeType, Phase, Pod, Wait, WaitKind

_SLOW_CREATE = timedelta(seconds=5)
_BOUNDARIES = (NodeType.STEPS, NodeType.DAG)


def explain(inquiry: Inquiry, node: Node) -> Cause:
    name, wait = node.plan.display_name, node.wait
    if node.claim is not None and node.claim.stage is ClaimStage.WAITING:
        return locks.awaiting(inquiry, name, node.claim, node.id)
    if node.daemoned and node.pod and not (node.pod.stop or node.pod.end):
        return Cause(f"{name} is a ready daemon, and runs until the steps around it have ended", node=node.id)
    if node.plan.type is NodeType.CONTAINER and not node.finished:
        doing = "is running" if node.phase is Phase.RUNNING else "has not started"
        return Cause(f"container {name} {doing}", node=node.id)
    if wait is not None and wait.kind is WaitKind.PARALLELISM:
        return _limit(inquiry, node, wait)
    awaited = _awaited(inquiry, node)
    if wait is not None and wait.kind is WaitKind.DAEMONS:
        awaited = [inquiry.state.nodes[each] for each in inquiry.state.daemons.get(node.id, ())] or awaited
    below = inquiry.follow(awaited, explain)
    if wait is not None:
        text, because, advice = _reason(inquiry, node, wait)
        return Cause(f"{name} {text}", because + below, advice, node.id)
    if node.pod is not None and not node.finished:
        text, advice = _pod(inquiry, node.pod)
        if node.progress:
            text += f", and reports {node.progress[0]:,} of {node.progress[1]:,} done"
        return Cause(f"{name} {text}", below, advice, node.id)
    if not awaited:
        return Cause(f"{name} is ready, and waits for the controller's next turn", node=node.id)
    names = some([each.plan.display_name for each in awaited])
    text = f"is {node.phase}, and waits for its hooks:" if node.finished else "waits for"
    return Cause(f"{name} {text} {names}", below, node=node.id)


def suspension(inquiry: Inquiry) -> Cause:
    return Cause(
        f"spec.suspend was set {inquiry.who_set(lambda controls: controls.suspend)}",
        advice=f"{inquiry.command('resume')} clears it.",
    )


def _awaited(inquiry: Inquiry, node: Node) -> list[Node]:
    """Those that are stuck come before those that are at work. A step group stands for its steps."""
    nodes = (inquiry.state.nodes[each] for each in inquiry.state.unsettled)
    found = []
    for child in [each for each in nodes if each.plan.parent == node.id and not each.daemoned]:
        is_plain_group = child.plan.type is NodeType.STEP_GROUP and child.wait is None
        found += (_awaited(inquiry, child) if is_plain_group else []) or [child]
    return sorted(found, key=lambda each: each.wait is None)


def _reason(inquiry: Inquiry, node: Node, wait: Wait) -> tuple[str, list[Cause], str]:
    remaining = span(wait.until - inquiry.now) if wait.until else ""
    match wait.kind:
        case WaitKind.SUSPENDED:
            return "starts nothing while the workflow is suspended", [suspension(inquiry)], ""
        case WaitKind.PERSON:
            alone = len(inquiry.state.suspended) == 1
            advice = (
                f"{inquiry.command('resume', node.plan.display_name if alone else node.id)} lets it go on."
            )
            return f"has waited {span(inquiry.now - node.started_at)} for a person", [], advice
        case WaitKind.TIMER:
            return f"is suspended for another {remaining}", [], ""
        case WaitKind.BACKOFF:
            attempts = inquiry.members(node)
            text = f"backs off for another {remaining} after {counted(len(attempts), 'attempt')}"
            return text, inquiry.follow(attempts[-1:], outcomes.explain), ""
        case WaitKind.ADMISSION | WaitKind.SCHEDULING | WaitKind.STARTING:
            return "is Pending", [pod_wait(wait, inquiry.state.workflow.namespace)], ""
        case WaitKind.DAEMONS:
            return "has done its work, and waits for its daemons to stop", [], ""
        case WaitKind.TERMINATING:
            return (
                f"has a pod that is being deleted; its host has {remaining} more to say how it ended",
                [],
                "",
            )
    return f"waits: {waiting(wait)}", [], ""


def _limit(inquiry: Inquiry, node: Node, wait: Wait) -> Cause:
    state = inquiry.state
    active = [state.nodes[each] for each in state.unsettled if not state.nodes[each].finished]
    if wait.message.startswith("the workflow's"):
        holders = [
            each for each in active if each.plan.type in STEP_PODS and not (each.gate or each.daemoned)
        ]
    else:
        boundary = node.id if node.plan.type in _BOUNDARIES else node.plan.boundary
        counting = (*STEP_PODS, *_BOUNDARIES)
        holders = [each for each in active if each.plan.boundary == boundary and each.plan.type in counting]
    held = f", by {some([each.plan.display_name for each in holders])}" if holders else ""
    limit = Cause(f"{wait.message}{held}", inquiry.follow(holders, explain))
    return Cause(f"{node.plan.display_name} has more to start, and no room", [limit], node=node.id)


def _pod(inquiry: Inquiry, pod: Pod) -> tuple[str, str]:
    if pod.end is not None:
        if pod.end.disruption == VANISHED:
            return f"has no pod any more: it vanished {inquiry.ago(pod.end.at)}, with no result on record", ""
        return f"has a pod that ended {inquiry.ago(pod.end.at)}, and its result is yet to be recorded", ""
    if pod.stop is not None:
        return f"was told to stop {inquiry.ago(pod.stop.at)} ({pod.stop.message}), and has yet to exit", ""
    if pod.start is not None:
        return f"has been running on {pod.host} for {span(inquiry.now - pod.start.at)}", ""
    if pod.created_at is not None:
        return (
            f"has a pod, created {inquiry.ago(pod.created_at)}, whose container has not started",
            f"The cluster reports no trouble. It may be pulling {pod.image} or mounting a volume: "
            f"see `kubectl describe pod -n {inquiry.state.workflow.namespace} {pod.name}`.",
        )
    slow = pod.contested or inquiry.now - pod.scheduled_at > _SLOW_CREATE
    return (
        f"was scheduled {inquiry.ago(pod.scheduled_at)}, and pod {pod.name} is not yet created",
        "The create is queued or unanswered: look for a slow admission webhook or a busy API server."
        if slow
        else "",
    )
