"""The expr language, as Argo sets it up for `{{= }}`, hooks, retries and `valueFrom.expression`."""

from tally_controller.lang.context import Context, Reference
from tally_controller.lang.errors import LangError
from tally_controller.lang.expr.expression import Expression, to_text
from tally_controller.lang.expr.function import describe
from tally_controller.lang.expr.run import Run

__all__ = ["condition", "evaluate", "references", "to_text"]


def evaluate(source: str, context: Context) -> object:
    """The value, which may be None.

    As in Argo, `a.b.c` is nil when only its last part is unknown, and Unresolved when more of it is.
    """
    run = Run(context, source)
    try:
        return Expression(source, source, 0).evaluate(run)
    finally:
        context.meter.add(run.budget)


def condition(source: str, context: Context) -> bool:
    value = evaluate(source, context)
    if not isinstance(value, bool):
        raise LangError(f"the expression must give true or false, not {describe(value)}", 0, source)
    return value


def references(source: str) -> list[Reference]:
    """The variables used, in order. Raises LangError for bad syntax or a function that does not exist."""
    return Expression(source, source, 0).references()
