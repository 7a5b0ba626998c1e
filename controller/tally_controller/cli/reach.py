"""From the names and selectors that verbs are given, to what they act on."""

from typing import Annotated

from cyclopts import Parameter

from tally_controller.cli.session import Place, Session
from tally_schema.errors import BadInput

Selector = Annotated[str | None, Parameter(name="--node-field-selector")]


async def place_of(session: Session, name: str, *, present: bool = False) -> Place:
    """Unlike the operations, the command takes a UID of any namespace. With `present`, a workflow whose
    object is gone is an error."""
    from tally_controller.engine.observed import Heading
    from tally_controller.kube.api import WORKFLOWS
    from tally_controller.operations.finding import object_of, only_history

    cluster = await session.cluster()
    if await cluster.get(WORKFLOWS, session.namespace, name, Heading):
        return Place(session.namespace, name)
    state = await session.state(name)
    if present and not await object_of(cluster, state):
        raise only_history(state)
    return Place(state.workflow.namespace, state.workflow.stream)


async def places_of(session: Session, names: tuple[str, ...], *, present: bool = False) -> list[Place]:
    """All are found before any is touched, so that a typing slip changes nothing."""
    return [await place_of(session, name, present=present) for name in names]


def require_names(names: tuple[str, ...]) -> None:
    if not names:
        raise BadInput("Name a workflow, or @latest.")


def chosen(selector: str | None) -> str:
    """An empty variable in a script must not widen one step to the whole workflow."""
    if selector is not None and not selector.strip():
        raise BadInput("--node-field-selector is empty: give one, such as displayName=approve.")
    return selector or ""
