"""`tally get`."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from cyclopts import Parameter

from tally_controller.cli.flags import OUTPUT, Switch, moment
from tally_controller.cli.session import HERE, Session, Target
from tally_schema.errors import TallyError

_MOST_ROWS = 200


async def get(
    name: str,
    /,
    *,
    output: Annotated[Literal["tree", "json", "yaml", "name"], OUTPUT] = "tree",
    at: str | None = None,
    everything: Annotated[Switch, Parameter(name="--all")] = False,
    target: Target = HERE,
) -> None:
    """Show a workflow and its nodes, even after its object has been deleted.

    Parameters
    ----------
    name
        The workflow's name or UID, or @latest.
    output
        JSON and YAML are Argo's Workflow, with status.nodes filled in.
    at
        Show it as it was then: 2026-03-01T03:12:00Z, 03:12, or 10m for ten minutes ago.
    everything
        Show every node of a tree that has more than 200.
    """
    from tally_controller.cli import picture
    from tally_controller.cli.terminal import local_time, show, show_data
    from tally_controller.engine.view import argo_workflow
    from tally_ledger.fold import replay

    now = datetime.now(UTC)
    then = None if at is None else moment("--at", at, now)
    async with Session.open(target) as session:
        if then is None:
            state = await session.state(name)
        elif records := await session.records(await session.stream(name, then), until=then):
            state, _ = replay(records)
        else:
            raise TallyError(f"The workflow {name} had not been submitted by {local_time(then)}.")
    if output == "name":
        return show([state.workflow.name])
    if output != "tree":
        return show_data(argo_workflow(state), output)
    now = min(now, then or now)
    as_of = [f"As of {local_time(then)}, at event {state.workflow.seq}", ""] if then else []
    nodes = picture.tree(state, now, None if everything else _MOST_ROWS)
    show([*as_of, *picture.heading(state, now), *([""] if nodes else []), *nodes])
    show(picture.simulation_notice(state))
