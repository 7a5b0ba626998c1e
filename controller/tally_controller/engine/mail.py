"""Takes in commands from the mailbox. Each is carried out, or refused on record."""

from tally_controller.engine import gates, lifecycle, locks, pod_protocol, recovery, reopening
from tally_controller.engine.inputs import PodMissing
from tally_controller.engine.intake import ENDINGS
from tally_controller.engine.kinds import suspend
from tally_controller.engine.run import WORKFLOW
from tally_controller.engine.selector import matcher
from tally_controller.engine.turn import Turn, clip
from tally_ledger import events as ev
from tally_ledger.commands import Attest, Deny, Grant, Mail, Recover, Resume, Retry, Unreadable
from tally_ledger.model import ObjectVersion, Phase, Rerun
from tally_ledger.store import Answer
from tally_schema.errors import TallyError


def take_mail(turn: Turn, mail: Mail) -> None:
    try:
        if turn.state.workflow.held:
            raise TallyError(f"the workflow is held: {turn.state.workflow.held}")
        match mail.command:
            case Resume():
                _resume(turn, mail.command, mail.actor)
            case Recover():
                _recover(turn, mail.command, mail.actor)
            case Retry():
                _retry(turn, mail.command, mail.actor)
            case Attest():
                turn.emit(ev.OperationAttested(operation=clip(mail.command.operation)), mail.actor)
            case Grant() | Deny():
                _take_ruling(turn, mail.command)
            case Unreadable():
                raise TallyError(
                    f"the controller cannot read the command ({mail.command.reason}): upgrade it"
                )
    except TallyError as error:
        reason = clip(str(error))
        turn.emit(ev.CommandRefused(command=type(mail.command).__name__, reason=reason), mail.actor)
        turn.answers.append(Answer(mail.id, reason))
    else:
        turn.answers.append(Answer(mail.id))


def _resume(turn: Turn, command: Resume, actor: str) -> None:
    waiting = filter(matcher(command.selector), [turn.state.nodes[each] for each in turn.state.suspended])
    chosen = [
        node for node in waiting if command.node in ("", node.id, node.plan.name, node.plan.display_name)
    ]
    if not chosen:
        wanted = command.node or command.selector
        raise TallyError(f"no suspended node matches {wanted!r}" if wanted else "no node is suspended")
    if command.phase not in (*ENDINGS, Phase.RUNNING):
        raise TallyError(f"a suspended node cannot end as {command.phase}")
    for node in chosen:  # first, so that a command that is refused has changed nothing
        suspend.fit(turn, node, command.phase, command.outputs)
    for node in chosen:
        suspend.resume(turn, node, command.phase, command.message, command.outputs, actor)


def _retry(turn: Turn, command: Retry, actor: str) -> None:
    rerun = Rerun(
        selector=command.selector,
        restart_successful=command.restart_successful,
        parameters=command.parameters,
    )
    known = turn.state.workflow.object
    # No version of a new object is known, so the first write meets a conflict and takes the object in.
    stand_in = ObjectVersion(uid=command.uid, resource_version="1", size=known.size)
    reopening.request(turn, rerun, actor, stand_in if command.uid not in ("", known.uid) else None)


def _take_ruling(turn: Turn, ruling: Grant | Deny) -> None:
    if locks.awaiting(turn.state, ruling) is None:
        return
    node = turn.state.nodes.get(ruling.holder)
    if isinstance(ruling, Grant):
        turn.run.wake(node.id if node else WORKFLOW, turn.emit(ev.LocksAcquired(holder=ruling.holder)))
    elif node is not None:
        gates.refuse(turn, node, ruling.reason)
    else:
        lifecycle.abort(turn, Phase.ERROR, ruling.reason)


def _recover(turn: Turn, command: Recover, actor: str) -> None:
    """The sender may have noticed the loss before our sweep has."""
    if turn.state.workflow.object.uid == command.uid:
        return
    recovery.take_absence(turn, deletion_seen=False)
    for node, uid in command.missing_pods.items():
        if node in turn.state.nodes:
            pod_protocol.take_missing(turn, PodMissing(node, uid))
    recovery.recover(turn, command, actor)
