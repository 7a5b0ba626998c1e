"""An expression in its place in a text, and Argo's rules for variables that it cannot find."""

from collections.abc import Callable

from tally_controller.lang.context import Reference
from tally_controller.lang.errors import Fault, LangError, Unresolved
from tally_controller.lang.expr.evaluator import Evaluator, Missing
from tally_controller.lang.expr.nodes import Use
from tally_controller.lang.expr.parser import parse
from tally_controller.lang.expr.run import Run
from tally_controller.lang.expr.variables import UNKNOWN
from tally_controller.lang.go.strings import valid
from tally_controller.lang.gotext import to_json

# These get their values late in a workflow's life, so a tag waits for them and never reads them as nil.
_BOUND_LATE = {
    "workflow.status",
    "workflow.failures",
    "lastRetry.exitCode",
    "lastRetry.status",
    "lastRetry.duration",
    "lastRetry.message",
}


def to_text(value: object) -> str:
    """A result as it goes into a tag: text as it is, and anything else as JSON."""
    return valid(value) if isinstance(value, str) else to_json(value).strip('"')


class Expression:
    """`source` starts at `offset` in `text`, and errors point into `text`."""

    def __init__(self, source: str, text: str, offset: int) -> None:
        self._text, self._offset = text, offset
        try:
            self._root, self._uses = parse(source)
        except Fault as fault:
            raise self._error("invalid expression", fault) from None

    def references(self) -> list[Reference]:
        return [Reference(use.name, self._offset + use.position, True, use.optional) for use in self._uses]

    def evaluate(self, run: Run) -> object:
        try:
            for use in self._uses:
                if use.required and not run.variables.has_root(use.path):
                    raise Missing(use.name, use.position)
            value = self._value(run)
        except Missing as missing:
            raise self._unresolved(missing.name, missing.position or 0) from None
        except Fault as fault:
            raise self._error("failed to evaluate expression", fault) from None
        return valid(value) if isinstance(value, str) else value

    def render(self, run: Run, strict: Callable[[str], bool]) -> str | None:
        """The text for a tag, or None if the tag must stay until more variables are known."""
        run.variables.restore()
        try:
            value = self._value_for_tag(run, strict)
        except Fault as fault:
            raise self._error("failed to evaluate expression", fault) from None
        try:
            return None if value is None else to_text(value)
        except LangError as error:
            raise self._error("failed to evaluate expression", Fault(error.message)) from None

    def _value_for_tag(self, run: Run, strict: Callable[[str], bool]) -> object:
        unknown = [use for use in self._uses if _lacks(run, use)]
        self._insist(unknown, strict)
        if any(use.name in _BOUND_LATE or not run.variables.has_root(use.path) for use in unknown):
            return None
        try:
            value = self._value(run)
        except Missing as missing:
            if strict(missing.name):
                raise self._unresolved(missing.name, missing.position or 0) from None
            return None
        except Fault:
            if unknown:
                return None
            raise
        if value is None and not unknown:
            self._explain_nil(run, strict)
        return value

    def _explain_nil(self, run: Run, strict: Callable[[str], bool]) -> None:
        """A tag cannot hold nil. Raises, unless a variable that may yet be known could be the cause."""
        if unknown := [use for use in self._uses if run.variables.peek(use.path) is UNKNOWN]:
            self._insist(unknown, strict)
            return
        for use in self._uses:
            if run.variables.peek(use.path) is None:
                raise self._unresolved(use.name, use.position, absent=True)
        raise Fault("the result is nil; give it a fallback with ??")

    def _insist(self, unknown: list[Use], strict: Callable[[str], bool]) -> None:
        for use in unknown:
            if strict(use.name):
                raise self._unresolved(use.name, use.position)

    def _value(self, run: Run) -> object:
        value = Evaluator(run).value(self._root)
        run.budget.read(value)  # the caller will walk it
        return value

    def _unresolved(self, name: str, position: int, *, absent: bool = False) -> Unresolved:
        return Unresolved(name, self._offset + position, self._text, absent=absent)

    def _error(self, heading: str, fault: Fault) -> LangError:
        return LangError(f"{heading}: {fault.message}", self._offset + (fault.position or 0), self._text)


def _lacks(run: Run, use: Use) -> bool:
    # The whole name is tried first: it is usually there, and only a part of it would mean listing names.
    if use.required == 0 or run.variables.peek(use.path) is not UNKNOWN:
        return False
    return run.variables.peek(use.path[: use.required]) is UNKNOWN
