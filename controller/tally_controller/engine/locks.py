"""Asks the arbiter for locks and for admission, and takes in its answers."""

from tally_controller.engine.turn import Turn
from tally_controller.engine.validate.locks import MOST_LOCKS
from tally_ledger import events as ev
from tally_ledger.commands import Deny, Grant
from tally_ledger.model import ADMISSION, WHOLE_WORKFLOW, Claim, ClaimStage, Node, Wait, WaitKind
from tally_ledger.state import State
from tally_schema.errors import TallyError
from tally_schema.manifest import Synchronization
from tally_schema.problems import quote

LONGEST_NAME = 512


def lock_names(turn: Turn, wanted: Synchronization | None) -> tuple[str, ...]:
    """The arbiter's names for these locks, whose tags have been filled in."""
    if wanted is None:
        return ()
    found = [
        _name(turn, each.namespace, "DatabaseMutex" if each.database else "Mutex", each.name)
        for each in wanted.mutexes
    ]
    for each in wanted.semaphores:
        if each.database is not None:
            found.append(_name(turn, each.namespace, "Database", each.database.key))
        else:
            reference = each.config_map_key_ref or {}
            parts = (str(reference.get(field, "")) for field in ("name", "key"))
            found.append(_name(turn, each.namespace, "ConfigMap", *parts))
    if len(found) > MOST_LOCKS:
        raise TallyError(f"{len(found)} locks are asked for at once, and the limit is {MOST_LOCKS}")
    return tuple(dict.fromkeys(found))


def _name(turn: Turn, namespace: str, kind: str, *parts: str) -> str:
    own = turn.state.workflow.namespace
    name = "/".join((namespace or own, kind, *parts))
    if not all(parts) or not name.isprintable() or len(name.encode()) > LONGEST_NAME:
        raise TallyError(f"lock {quote(name)} needs a name, of up to {LONGEST_NAME} bytes of printable text")
    if kind == "ConfigMap" and "/" in "".join(parts):
        raise TallyError(f"lock {quote(name)} cannot be a ConfigMap's key: neither has a slash in its name")
    if namespace not in ("", own, *turn.environment.settings.shared_lock_namespaces):
        raise TallyError(
            f"lock {quote(name)} is in another namespace, which sharedLockNamespaces does not list"
        )
    return name


def admitted(turn: Turn, locks: tuple[str, ...], priority: int) -> bool:
    """Whether the workflow has its place under the operator's limits, and then its own locks.

    In that order, since one that held a lock while it queued could starve the running ones that need it.
    """
    settings, workflow = turn.environment.settings, turn.state.workflow
    limited = (settings.parallelism or settings.namespace_parallelism) and not workflow.claims
    if limited:
        _request(turn, ADMISSION, (f"{workflow.namespace}/Admission",), priority)
        message = "Workflow processing has been postponed because too many workflows are already running"
        turn.emit(ev.WorkflowWaiting(wait=Wait(kind=WaitKind.QUEUE, message=message)))
    elif locks and not workflow.queued and WHOLE_WORKFLOW not in workflow.claims:
        _request(turn, WHOLE_WORKFLOW, locks, priority)
        turn.emit(ev.WorkflowWaiting(wait=_wait_for(locks)))
    return not turn.state.workflow.queued


def acquired(turn: Turn, node: Node, locks: tuple[str, ...]) -> bool:
    """Whether the node holds these locks. If not, it is woken when it does."""
    if node.claim is not None and node.claim.stage is not ClaimStage.RELEASED:
        return node.claim.stage is ClaimStage.HELD
    if locks:
        _request(turn, node.id, locks, turn.run.program.spec.priority or 0)
        turn.wait(node.id, _wait_for(locks))
    return not locks


def _request(turn: Turn, holder: str, locks: tuple[str, ...], priority: int) -> None:
    state = turn.state
    within = sorted(state.workflow.claims)
    node = state.nodes.get(holder)
    while node is not None and (node := state.nodes.get(node.plan.parent)) is not None:
        # A daemon runs on, with its locks, until all the steps beside it have ended.
        for each in (node.id, *state.daemons.get(node.id, ())):
            if (claim := state.nodes[each].claim) is not None and claim.stage is ClaimStage.HELD:
                within.append(each)
    priority = max(-(2**31), min(priority, 2**31 - 1))
    turn.emit(ev.LocksRequested(holder=holder, locks=locks, priority=priority, within=tuple(within)))


def _wait_for(locks: tuple[str, ...]) -> Wait:
    return Wait(kind=WaitKind.LOCK, message=f"Waiting for {', '.join(locks)} lock{'s' * (len(locks) > 1)}.")


def awaiting(state: State, answer: Grant | Deny) -> Claim | None:
    """The claim that the answer is for, unless it was withdrawn while the answer was on its way."""
    node = state.nodes.get(answer.holder)
    claim = node.claim if node else state.workflow.claims.get(answer.holder)
    return claim if claim and claim.ticket == answer.ticket and claim.stage is ClaimStage.WAITING else None
