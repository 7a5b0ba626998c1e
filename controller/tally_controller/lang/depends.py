"""A DAG task's `depends`: task results joined by `&&`, `||` and `!`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from tally_controller.lang.errors import LangError, shorten
from tally_controller.lang.limits import MAX_CONDITION, MAX_NESTING, cached, check_length

RESULTS = ("Succeeded", "Failed", "Errored", "Skipped", "Omitted", "Daemoned", "AnySucceeded", "AllFailed")
_BARE_RESULTS = ("Succeeded", "Skipped", "Daemoned")
_TOKEN = re.compile(r"(?P<task>[a-zA-Z0-9][-a-zA-Z0-9]*)(?:\.(?P<result>[a-zA-Z]*))?|&&|\|\||[=!]=|\S|\Z")

Test: TypeAlias = Callable[[str, str], bool]
_Operator: TypeAlias = Literal["||", "&&", "==", "!"]


@dataclass(frozen=True, slots=True)
class _Term:
    task: str
    results: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Group:
    """Any number of operands under one operator, so that a long chain is wide and not deep."""

    operator: _Operator
    operands: tuple["_Term | _Group", ...]


@dataclass(frozen=True, slots=True)
class Depends:
    """`tasks` are distinct and in order. `terms` pair each mention with its result, or None if bare."""

    tasks: tuple[str, ...]
    terms: tuple[tuple[str, str | None], ...]
    _root: _Term | _Group

    def holds(self, test: Test) -> bool:
        """`test(task, result)` says whether that task has that result."""
        return _holds(self._root, test)


@cached
def parse(text: str) -> Depends:
    """A text with no task in it always holds."""
    check_length("depends", text, MAX_CONDITION)
    if not text.strip():
        return Depends((), (), _Group("&&", ()))
    parser = _Parser(text)
    root = parser.either(0)
    if parser.token[0]:
        raise parser.expected("&& or ||")
    return Depends(tuple(dict.fromkeys(task for task, _ in parser.terms)), tuple(parser.terms), root)


def _holds(node: _Term | _Group, test: Test) -> bool:
    if isinstance(node, _Term):
        return any(test(node.task, result) for result in node.results)
    verdicts = (_holds(operand, test) for operand in node.operands)
    match node.operator:
        case "||":
            return any(verdicts)
        case "&&":
            return all(verdicts)
        case "!":
            return not next(verdicts)
        case "==":
            return sum(not verdict for verdict in verdicts) % 2 == 0


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = _TOKEN.finditer(text)
        self.token = next(self.tokens)
        self.terms: list[tuple[str, str | None]] = []

    def either(self, depth: int) -> _Term | _Group:
        operands = [self._both(depth)]
        while self._take("||"):
            operands.append(self._both(depth))
        return _joined("||", operands)

    def _both(self, depth: int) -> _Term | _Group:
        operands = [self._same(depth)]
        while self._take("&&"):
            operands.append(self._same(depth))
        return _joined("&&", operands)

    def _same(self, depth: int) -> _Term | _Group:
        # Argo hands the text to expr, so `A.Failed != B.Failed` works there though no manual says so.
        operands = [self._operand(depth)]
        while (differs := self._take("!=")) or self._take("=="):
            operand = self._operand(depth)
            operands.append(_Group("!", (operand,)) if differs else operand)
        return _joined("==", operands)

    def _operand(self, depth: int) -> _Term | _Group:
        if depth > MAX_NESTING:
            message = f"depends is nested more than {MAX_NESTING} levels deep"
            raise LangError(message, self.token.start(), self.text)
        if self._take("!"):
            return _Group("!", (self._operand(depth + 1),))
        if self._take("("):
            inner = self.either(depth + 1)
            if not self._take(")"):
                raise self.expected("&&, || or )")
            return inner
        task, result = self.token["task"], self.token["result"]
        if task is None:
            raise self.expected("a task's name")
        if result is not None and result not in RESULTS:
            message = f"task result '{shorten(result)}' for task '{shorten(task)}' is invalid"
            raise LangError(f"{message}; use one of {', '.join(RESULTS)}", self.token.start(2), self.text)
        self.terms.append((task, result))
        self.token = next(self.tokens)
        return _Term(task, _BARE_RESULTS if result is None else (result,))

    def _take(self, symbol: str) -> bool:
        if self.token[0] != symbol:
            return False
        self.token = next(self.tokens)
        return True

    def expected(self, what: str) -> LangError:
        found = repr(shorten(self.token[0])) if self.token[0] else "the end"
        return LangError(f"expected {what} in depends, found {found}", self.token.start(), self.text)


def _joined(operator: _Operator, operands: list[_Term | _Group]) -> _Term | _Group:
    return operands[0] if len(operands) == 1 else _Group(operator, tuple(operands))
