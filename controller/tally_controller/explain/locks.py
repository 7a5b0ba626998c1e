"""Waits for locks and for admission. The log says what is awaited, and the queues say who is in the way."""

from tally_controller.explain.inquiry import Cause, Inquiry
from tally_controller.explain.words import counted, lock_names, span
from tally_ledger.model import ADMISSION, Claim
from tally_ledger.queues import LockKind, Obstacle, Rival, parts

ANSWERED = Cause("the arbiter has answered, and the controller is yet to act on it")
ITS_TURN = Cause("nothing is in its way, and it waits for the arbiter's next round")


def awaiting(inquiry: Inquiry, who: str, claim: Claim, node: str = "") -> Cause:
    waited = span(inquiry.now - inquiry.records[claim.ticket - 1].at)
    what = "to be admitted" if claim.holder == ADMISSION else f"for {lock_names(claim.locks)}"
    return Cause(f"{who} has waited {waited} {what}", node=node, ticket=claim.ticket)


def obstruction(obstacle: Obstacle) -> tuple[Cause, list[Rival]] | None:
    """What keeps a waiter from this lock, if anything does, and who is to blame."""
    lock, size, held = obstacle.lock, obstacle.size, obstacle.held
    _, kind, name = parts(lock)
    ahead = f", and {counted(obstacle.ahead, 'other')} will go first" if obstacle.ahead else ""
    if kind == LockKind.ADMISSION:
        full = size is not None and held >= size
        limit = f"namespaceParallelism of {size:,}" if full else "parallelism"
        rivals = obstacle.holders[:held] if full else obstacle.holders
        return Cause(f"the controller's {limit} is reached{ahead}"), rivals
    if size is None:
        advice = "The controller's log says if reading it fails." if kind == LockKind.CONFIG_MAP else ""
        return Cause(f"the limit of {lock} is not known yet", advice=advice), []
    if size == 0:
        where = "in the ConfigMap" if kind == LockKind.CONFIG_MAP else "with `tally locks limit`"
        return Cause(f"{lock} has a limit of 0", advice=f"Raise the limit of {name} {where}."), []
    if held >= size:
        taken = "is held" if held == size == 1 else f"has {counted(held, 'holder')} for a limit of {size:,}"
        return Cause(f"{lock} {taken}{ahead}"), obstacle.holders
    if obstacle.ahead >= size - held:
        return Cause(f"{lock} is set aside for {counted(obstacle.ahead, 'earlier claim')}"), [obstacle.first]
    return None
