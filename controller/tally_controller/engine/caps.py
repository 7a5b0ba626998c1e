"""How large one workflow may grow. docs/lint.md lists these."""

from tally_ledger.state import State
from tally_schema.errors import TallyError

DEEPEST = 99
"""Argo refuses the hundredth level."""
MOST_NODES = 1_000_000
MOST_CHARACTERS = 1 << 30
MOST_INPUT_CHARACTERS = 16 << 20
_EXIT_MARGIN = 1.05
"""Exit handlers may go this far beyond a cap, so that they can still report it and clean up."""

TOO_DEEP = f"Maximum recursion depth exceeded: templates may nest {DEEPEST} deep"


def exceeded(state: State, *, exiting: bool) -> str:
    """Why the workflow may start nothing more, if so. Once that holds, it holds for good."""
    margin = _EXIT_MARGIN if exiting else 1
    if state.deepest_error[True] >= DEEPEST or (state.deepest_error[False] >= DEEPEST and not exiting):
        return TOO_DEEP
    if len(state.nodes) > MOST_NODES * margin:
        return f"the workflow has more than {MOST_NODES:,} nodes; split it into several"
    if state.characters > MOST_CHARACTERS * margin:
        return (
            f"the workflow's names, items, inputs and outputs come to more than {MOST_CHARACTERS:,} "
            "characters; pass large values through a volume"
        )
    return ""


def check_inputs(characters: int) -> None:
    if characters > MOST_INPUT_CHARACTERS:
        raise TallyError(
            f"the inputs come to more than {MOST_INPUT_CHARACTERS:,} characters; "
            "pass large values through a volume"
        )
