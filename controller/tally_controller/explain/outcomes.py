"""Why a node ended as it did."""

from tally_controller.engine.kinds.steps import continues
from tally_controller.engine.recovery import VANISHED
from tally_controller.explain.events import describe
from tally_controller.explain.inquiry import Cause, Inquiry
from tally_controller.explain.pod_waits import pod_wait
from tally_controller.explain.words import assignments, blames_a_child, counted, lasted, shortened, some, span
from tally_ledger.model import UNSUCCESSFUL, Node, NodeType, Phase, Pod, WaitKind
from tally_schema.manifest import DAGTask


def explain(inquiry: Inquiry, node: Node) -> Cause:
    name = node.plan.display_name
    if node.phase is Phase.OMITTED:
        return _omitted(inquiry, node)
    if node.phase is Phase.SKIPPED:
        call = inquiry.call_of(node)
        written = call.when if call and node.message.startswith("when ") else ""
        source = [Cause(f"the manifest has when: {written}")] if "{{" in written else []
        return Cause(f"{name} was Skipped: {node.message}", source, node=node.id)
    if node.memo is not None and node.memo.hit:
        entry = f"cache {node.memo.cache} had its outputs under the key {shortened(node.memo.key)}"
        return Cause(f"{name} did not run: {entry}", node=node.id)
    if node.phase not in UNSUCCESSFUL:
        took = span(lasted(node.started_at, node.finished_at, inquiry.now))
        kept = f" in run {node.run}, and was kept" if node.run < inquiry.state.workflow.run else ""
        return Cause(f"{name} {node.phase} after {took}{kept}", _trigger(inquiry, node), node=node.id)
    if node.pod is not None:
        return _failed_pod(inquiry, node, node.pod)
    if node.plan.type is NodeType.RETRY and (attempts := inquiry.members(node)):
        text = f"{name} gave up after {counted(len(attempts), 'attempt')}: {node.message}"
        return Cause(text, inquiry.follow(attempts[-1:], explain), node=node.id)
    culprits = _culprits(inquiry, node)
    message = "" if culprits and blames_a_child(node.message) else node.message
    return Cause(_verdict(node, message), inquiry.follow(culprits, explain), node=node.id)


def _verdict(node: Node, message: str) -> str:
    ended = "Failed" if node.phase is Phase.FAILED else "ended in an Error"
    return f"{node.plan.display_name} {ended}" + (f": {message}" if message else "")


def _culprits(inquiry: Inquiry, node: Node) -> list[Node]:
    """The members that failed with no `continueOn` to excuse them, the earliest first."""
    found = []
    for member in inquiry.members(node):
        if member.phase not in UNSUCCESSFUL:
            continue
        if member.plan.type is NodeType.STEP_GROUP:
            found += _culprits(inquiry, member) or [member]
        else:
            found.append(member)
    inexcusable = [n for n in found if not ((call := inquiry.call_of(n)) and continues(call, n.phase))]
    return sorted(inexcusable or found, key=lambda each: each.finished_at or inquiry.now)


def _failed_pod(inquiry: Inquiry, node: Node, pod: Pod) -> Cause:
    workflow, end = inquiry.state.workflow, pod.end
    because, advice = [], ""
    if pod.start is None and (wait := inquiry.last_wait(node)) and wait.kind is not WaitKind.LOCK:
        because.append(Cause("it never ran", [pod_wait(wait, workflow.namespace)]))
    because += inquiry.follow(_culprits(inquiry, node), explain)  # the containers of a set
    if end is not None and end.disruption:
        because.append(Cause(f"its pod was interrupted from outside: {end.disruption}"))
    if end is not None and end.reason == "OOMKilled":
        asked = f", having requested {pod.requests['memory']}" if "memory" in pod.requests else ""
        because.append(Cause(f"it ran out of memory{asked}", advice="Raise its resources.limits.memory."))
    if pod.start is not None and end is not None:
        given = f", given {assignments(node.plan.inputs)}" if node.plan.inputs else ""
        because.append(Cause(f"it ran {pod.image} on {pod.host}{given}"))
        gone = pod.deleted or end.disruption == VANISHED
        advice = "" if gone else f"{inquiry.command('logs', pod.name)} has its output."
    return Cause(_verdict(node, node.message), because, advice, node.id)


def _omitted(inquiry: Inquiry, node: Node) -> Cause:
    call = inquiry.call_of(node)
    needs = _dependencies(inquiry, node)
    rule = f"depends: {call.depends}" if isinstance(call, DAGTask) and call.depends else "its dependencies"
    found = some([f"{each.plan.display_name} is {each.phase}" for each in needs])
    deciding = [each for each in needs if each.phase is not Phase.SUCCEEDED]
    because = inquiry.follow(deciding, _upstream)
    return Cause(f"{node.plan.display_name} was Omitted by {rule}, since {found}", because, node=node.id)


def _upstream(inquiry: Inquiry, node: Node) -> Cause:
    """Omission spreads down a chain of any length. Only the task at its head has something to tell."""
    head = node
    while head.phase is Phase.OMITTED and (
        earlier := [each for each in _dependencies(inquiry, head) if each.phase is Phase.OMITTED]
    ):
        head = earlier[0]
    if head is node:
        return explain(inquiry, node)
    text = f"{node.plan.display_name} was Omitted in the wake of {head.plan.display_name}"
    return Cause(text, inquiry.follow([head], explain), node=node.id)


def _dependencies(inquiry: Inquiry, node: Node) -> list[Node]:
    """Those that did not succeed come first."""
    needs = filter(None, map(inquiry.state.nodes.get, node.plan.after))
    return sorted(needs, key=lambda each: each.phase is Phase.SUCCEEDED)


def _trigger(inquiry: Inquiry, node: Node) -> list[Cause]:
    seq = inquiry.records[node.seq - 1].cause
    if seq is None:
        return []
    record = inquiry.records[seq - 1]
    source = inquiry.state.nodes.get(record.node or "")
    subject = source.plan.display_name if source else record.node or "the workflow"
    return [Cause(f"it started on event {seq}, of {subject}: {describe(record.event)}")]
