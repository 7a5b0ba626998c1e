"""A template knows a step or task by its name as written. Its node has that name with the tags filled in."""

from contextlib import suppress

from tally_controller.engine.scope import scope_in
from tally_controller.engine.turn import Turn
from tally_controller.engine.validate.names import TEMPLATE
from tally_controller.lang.tags import has_tags
from tally_ledger.model import Node
from tally_ledger.state import State
from tally_schema.errors import TallyError


def filled_name(turn: Turn, boundary: Node, call: str) -> str:
    if not has_tags(call):
        return call
    return turn.run.remember(boundary.id, "names", lambda: _fill_all(turn, boundary)).get(call, call)


def task_node(state: State, dag: Node, task: str) -> Node | None:
    if not has_tags(task):
        return state.named(f"{dag.plan.name}.{task}")
    # A retry with new parameters keeps nodes whose names would come out differently now.
    members = (state.nodes[member] for member in state.members(dag.id))
    return next((node for node in members if node.plan.call == task), None)


def _fill_all(turn: Turn, boundary: Node) -> dict[str, str]:
    """A name stays as it is written if it would be another's, or could not have been written."""
    scope, written = scope_in(turn, boundary), turn.blueprint(boundary).calls
    taken, found = set(written), {}
    for call in filter(has_tags, written):
        with suppress(TallyError):
            name = scope.fill(call)
            if name not in taken and not TEMPLATE.fault(name):
                taken.add(name)
                found[call] = name
    return found
