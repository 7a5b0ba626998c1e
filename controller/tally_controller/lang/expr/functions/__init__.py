"""expr's built-in functions, and the four that Argo adds."""

from tally_controller.lang.expr.functions import arithmetic, containers, conversions, dates, text

FUNCTIONS = (
    arithmetic.FUNCTIONS | containers.FUNCTIONS | conversions.FUNCTIONS | dates.FUNCTIONS | text.FUNCTIONS
)
