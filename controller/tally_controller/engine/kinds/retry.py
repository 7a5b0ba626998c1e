"""`retryStrategy`: a Retry node starts attempts until one succeeds or it must give up."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from tally_controller.engine import calls, daemons, interruptions
from tally_controller.engine.pacing import OVERDUE, no_more_nodes, require_room
from tally_controller.engine.run import WORKFLOW
from tally_controller.engine.scope import global_scope, retry_variables, scope_in
from tally_controller.engine.turn import Turn
from tally_controller.lang import durations, expr
from tally_ledger.model import Node, Phase, Role, Wait, WaitKind
from tally_schema.errors import TallyError
from tally_schema.manifest import Backoff, Parameter, RetryStrategy

_POLICIES = {
    "Always": {Phase.FAILED, Phase.ERROR},
    "OnFailure": {Phase.FAILED},
    "OnError": {Phase.ERROR},
    "OnTransientError": {Phase.FAILED, Phase.ERROR},
}
_TRANSIENT = (
    "connection refused",
    "connection reset by peer",
    "connection timed out",
    "Connection closed by foreign host",
    "i/o timeout",
    "TLS handshake timeout",
    "http2: ",
    "invalid connection",
    "when reading response body",
    "request did not complete within requested timeout",
)
_LEAST_SPACING = timedelta(seconds=1)
"""Between the starts of attempts that never had a pod, or an endless retry would spin."""
_LONGEST_DELAY = timedelta(days=36500)


def advance(turn: Turn, node: Node) -> None:
    attempts = turn.state.members(node.id)
    last = turn.state.nodes[attempts[-1]] if attempts else None
    dismissed = daemons.dismissed(turn.state, node)
    if last is not None and not last.closed:
        if last.daemoned and not node.daemoned:
            daemons.mark_ready(turn, node)
        elif dismissed and last.pod and not (last.pod.stop or last.pod.end):
            turn.run.wake(last.id, turn.cause)
        return
    if last is not None and dismissed:
        return turn.finish(node, last.phase, last.message, last.outputs)
    if last is not None and last.phase is Phase.SUCCEEDED:
        return turn.finish(node, Phase.SUCCEEDED, outputs=last.outputs)
    if reason := no_more_nodes(turn.state, exiting=node.plan.exiting):
        message = "retry exceeded workflow deadline" if reason == OVERDUE else reason
        return turn.finish(
            node, last.phase if last else Phase.FAILED, message, last.outputs if last else None
        )
    template = turn.blueprint(node).template
    spared = interruptions.spared(turn.run, template, attempts)
    if last is not None and spared == interruptions.spared(turn.run, template, attempts[:-1]):
        strategy, made = strategy_of(turn, node), len(attempts) - spared
        if strategy is None:
            return turn.finish(node, last.phase, last.message, last.outputs)
        delay = _delay(strategy.backoff, made)
        if (refusal := _refusal(turn, node, strategy, made, delay)) is not None:
            return turn.finish(node, last.phase, refusal, last.outputs)
        due = (last.finished_at or turn.now) + delay
        if not (last.pod and last.pod.uid):
            due = max(due, last.started_at + _LEAST_SPACING)
        if not turn.passed(node.id, due):
            message = f"Backoff for {durations.format(delay)}" if delay else ""
            return turn.wait(node.id, Wait(kind=WaitKind.BACKOFF, message=message, until=due))
    require_room(turn, WORKFLOW if node.plan.takes_slot else node.plan.boundary)
    turn.wait(node.id, None)
    plan = calls.plan_under(
        turn, node, f"({len(attempts)})", role=Role.ATTEMPT, call=node.plan.call, index=len(attempts)
    )
    plan = replace(plan, template=node.plan.template, by_reference=node.plan.by_reference)
    if node.plan.takes_slot:
        plan = replace(plan, slot=False)
    arguments = [
        (calls.Verbatim if name in node.plan.verbatim else Parameter)(name=name, value=value)
        for name, value in node.plan.inputs.items()
    ]
    calls.start_template(turn, plan, arguments, node.plan.artifacts)


def strategy_of(turn: Turn, node: Node) -> RetryStrategy | None:
    """None for a Retry node that is there only because its step is safe to interrupt."""
    return scope_in(turn, node).fill(calls.retry_strategy(turn, turn.blueprint(node).template))


def deadline(turn: Turn, node: Node, strategy: RetryStrategy) -> datetime | None:
    """When `maxDuration` runs out, counted from the start of the first attempt."""
    if strategy.backoff is None or not strategy.backoff.max_duration:
        return None
    first = turn.state.nodes[turn.state.members(node.id)[0]]
    return first.started_at + durations.parse(strategy.backoff.max_duration)


def _refusal(turn: Turn, node: Node, strategy: RetryStrategy, made: int, delay: timedelta) -> str | None:
    """The message with which to give up, or None to try again."""
    last = turn.state.nodes[turn.state.members(node.id)[-1]]
    if limit := deadline(turn, node, strategy):
        if turn.now >= limit:
            return "Max duration limit exceeded"
        if (last.finished_at or turn.now) + delay > limit:
            return "Backoff would exceed max duration limit"
    policy = strategy.retry_policy or ("Always" if strategy.expression else "OnFailure")
    if policy not in _POLICIES:
        raise TallyError(f"{policy} is not a valid RetryPolicy")
    if last.phase not in _POLICIES[policy]:
        return last.message
    if policy == "OnTransientError" and not any(sign in last.message for sign in _TRANSIENT):
        return last.message
    if strategy.limit is not None and made > _integer("limit", strategy.limit):
        return "No more retries left"
    scope = global_scope(turn, last.plan.name).under(retry_variables(made - 1, last, no_exit_code="-1"))
    if strategy.expression and not expr.condition(strategy.expression, scope.context):
        return "retryStrategy.expression evaluated to false"
    return None


def _delay(backoff: Backoff | None, made: int) -> timedelta:
    if backoff is None or (first := durations.parse(backoff.duration or "0")) <= timedelta():
        return timedelta()
    factor = max(1, _integer("backoff.factor", backoff.factor or 1))
    cap = durations.parse(backoff.cap) if backoff.cap else _LONGEST_DELAY
    try:
        return min(cap, _LONGEST_DELAY, first * float(factor) ** (made - 1))
    except OverflowError:
        return min(cap, _LONGEST_DELAY)


def _integer(field: str, value: int | str) -> int:
    try:
        return int(value)
    except ValueError:
        raise TallyError(f"retryStrategy.{field} must be an integer, not {value!r}") from None
