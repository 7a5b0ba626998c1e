"""Results that need not be worked out again: a `memoize` cache's, and those before a memoized resubmit."""

import re

from msgspec.structs import replace

from tally_controller.engine import names
from tally_controller.engine.outputs import conclude, declared_outputs
from tally_controller.engine.program import fact
from tally_controller.engine.run import WORKFLOW
from tally_controller.engine.scope import scope_in
from tally_controller.engine.turn import Turn
from tally_controller.lang import durations
from tally_ledger import events as ev
from tally_ledger.model import FactKind, Memo, Node, Outputs, Phase, Subject
from tally_ledger.recollections import Result, from_text
from tally_schema.errors import TallyError
from tally_schema.problems import quote

_KEY = re.compile(r"[-._a-zA-Z0-9]{1,253}")


def reuse_precedent(turn: Turn, node: Node) -> bool:
    """End the node as it ended in the workflow that this one is a memoized resubmit of, if it succeeded."""
    state = turn.state
    source = state.texts(FactKind.ANNOTATION).get(names.MEMOIZED_FROM)
    if not source or state.members(node.id):
        return False
    text = fact(state, Subject(kind=FactKind.PRECEDENT, name=source))
    if not text:
        raise TallyError(
            f"the history has no workflow {quote(source)} in this namespace to take results from"
        )
    results = turn.run.remember(WORKFLOW, "precedent", lambda: from_text(text, dict[str, Result]))
    result = results.get(node.plan.name.removeprefix(state.workflow.name))
    if result is not None:
        _reuse(turn, node, result, f"original pod: {result.node}")
    return result is not None


def reuse_cached(turn: Turn, node: Node, *, last_look: bool) -> bool:
    """End the node with what the cache holds, if that is fresh. After a last miss, its success is stored."""
    rule = turn.blueprint(node).template.memoize
    if rule is None or node.memo is not None:
        return False
    rule = scope_in(turn, node).fill(rule)
    memo = Memo(cache=rule.get("cache", {}).get("configMap", {}).get("name", ""), key=rule.get("key", ""))
    for what, text in (("name", memo.cache), ("key", memo.key)):
        if not _KEY.fullmatch(text):
            raise TallyError(f"invalid cache {what} {quote(text)}: use up to 253 letters, digits, -, _ and .")
    oldest = turn.now - durations.parse(rule["maxAge"]) if rule.get("maxAge") else None
    asker = f"{node.id}{'' if last_look else '/early'}"
    text = fact(turn.state, Subject(kind=FactKind.MEMO, name=memo.cache, detail=(memo.key, asker)))
    # One that a retry reopened has members to finish.
    result = from_text(text, Result) if text and not turn.state.members(node.id) else None
    if result is not None and (oldest is None or result.at >= oldest):
        turn.emit(ev.MemoConsulted(node=node.id, memo=replace(memo, hit=True)))
        _reuse(turn, node, result, "")
        return True
    if last_look:
        turn.emit(ev.MemoConsulted(node=node.id, memo=memo))
    return False


def _reuse(turn: Turn, node: Node, result: Result, message: str) -> None:
    outputs: Outputs | None = result.outputs
    if outputs is not None:  # it read nothing, and deleting the artifacts is for whoever wrote them
        borrowed = {name: replace(each, gc=None) for name, each in outputs.artifacts.items()}
        outputs = replace(outputs, artifacts=borrowed, loaded={})
    conclude(turn, node, declared_outputs(turn, node), Phase.SUCCEEDED, message, outputs)
