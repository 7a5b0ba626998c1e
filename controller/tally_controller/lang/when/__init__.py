"""`when` conditions: govaluate's language, in which Argo reads every bare word as text."""

from dataclasses import dataclass
from typing import TypeAlias

from tally_controller.lang.errors import Fault, LangError, shorten
from tally_controller.lang.gotext import scalar
from tally_controller.lang.limits import MAX_CONDITION, MAX_NESTING, Budget, Meter, cached, check_length
from tally_controller.lang.when import operators
from tally_controller.lang.when.operators import Value
from tally_controller.lang.when.tokens import Kind, Token, tokenize

__all__ = ["check", "evaluate"]

# From the loosest to the tightest. All of them group to the left, `**` and `?` included.
_LEVELS = (",", "? : ??", "||", "&&", "== != < <= > >= =~ !~ in", "& | ^", "<< >>", "+ -", "* / %", "**")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
_INFIX = (Kind.SEPARATOR, Kind.TERNARY, Kind.LOGICALOP, Kind.COMPARATOR, Kind.MODIFIER)

_Node: TypeAlias = "Token | _Prefixed | _Chain | None"


@dataclass(frozen=True, slots=True)
class _Prefixed:
    operator: Token
    operand: _Node


@dataclass(frozen=True, slots=True)
class _Chain:
    first: _Node
    rest: tuple[tuple[Token, _Node], ...]


def evaluate(text: str, meter: Meter | None = None) -> bool:
    """Whether a condition holds. Its tags must have been substituted. No condition at all holds."""
    if not text:
        return True
    check_length("the 'when' expression", text, MAX_CONDITION)
    shown, budget, meter = shorten(text), Budget(), meter or Meter()
    meter.steps += len(text)  # for parsing it
    try:
        tree = _parse(text)
    except Fault as fault:
        raise _located(f"Invalid 'when' expression '{shown}'", fault, text) from None
    try:
        result = _value(tree, budget)
    except Fault as fault:
        raise _located(f"Failed to evaluate 'when' expression '{shown}'", fault, text) from None
    finally:
        meter.add(budget)
    if not isinstance(result, bool):
        raise LangError(f"Expected boolean evaluation for '{shown}'. Got {shorten(scalar(result))}", 0, text)
    return result


def check(text: str) -> None:
    """Raises what running a condition without tags would raise: it has no inputs, so that is known."""
    evaluate(text)


@cached
def _parse(text: str) -> _Node:
    return _Parser(tokenize(text)).chain(0, 0)


def _located(heading: str, fault: Fault, text: str) -> LangError:
    return LangError(f"{heading}: {fault.message}", fault.position or 0, text)


class _Parser:
    """`tokenize` has checked the order of the tokens. As in Argo, text after a whole condition is unread."""

    def __init__(self, tokens: list[Token]) -> None:
        self._unread = tokens[::-1]

    def chain(self, lowest: int, depth: int) -> _Node:
        first, rest = self._operand(depth), []
        while self._unread and self._unread[-1].kind in _INFIX:
            level = _PRECEDENCE[str(self._unread[-1].value)]
            if level < lowest:
                break
            rest.append((self._unread.pop(), self.chain(level + 1, depth + 1)))
        return _Chain(first, tuple(rest)) if rest else first

    def _operand(self, depth: int) -> _Node:
        if not self._unread or self._unread[-1].kind is Kind.CLAUSE_CLOSE:
            return None
        token = self._unread.pop()
        if depth > MAX_NESTING:
            raise Fault(f"it is nested more than {MAX_NESTING} levels deep", token.position)
        if token.kind is Kind.PREFIX:
            return _Prefixed(token, self._operand(depth + 1))
        if token.kind is Kind.CLAUSE:
            inner = self.chain(0, depth + 1)
            del self._unread[-1:]
            return inner
        return token


def _value(node: _Node, budget: Budget) -> Value:
    if node is None:
        return None
    if isinstance(node, Token):
        if node.kind is Kind.ACCESSOR:
            name = shorten(str(node.value).partition(".")[0])
            raise Fault(f"No parameter '{name}' found. Put text that holds a dot in quotes", node.position)
        return node.value
    token = node.operator if isinstance(node, _Prefixed) else node.rest[0][0]
    try:
        if isinstance(node, _Prefixed):
            return operators.prefix(str(token.value), _value(node.operand, budget))
        left = _value(node.first, budget)
        for token, operand in node.rest:
            symbol = str(token.value)
            right = None if operators.settled(symbol, left) else _value(operand, budget)
            left = operators.infix(symbol, left, right, budget)
    except Fault as fault:
        raise fault.at(token.position) from None
    return left
