"""`tally node set`."""

from typing import Annotated

from cyclopts import App, Parameter

from tally_controller.cli.flags import Repeated
from tally_controller.cli.reach import Selector, chosen, place_of
from tally_controller.cli.session import HERE, Session, Target
from tally_controller.pairs import pairs

app = App(name="node", help="Set the outputs or the phase of suspend steps.")


@app.command(name="set")
async def set_node(
    name: str,
    /,
    *,
    selector: Selector,
    output_parameter: Annotated[Repeated, Parameter(name=["--output-parameter", "-p"])] = (),
    phase: str = "",
    message: Annotated[str, Parameter(name=["--message", "-m"])] = "",
    target: Target = HERE,
) -> None:
    """Give suspend steps outputs or a message, and with --phase end them.

    Parameters
    ----------
    name
        The workflow's name or UID, or @latest.
    selector
        Which suspend steps, as in displayName=approve.
    output_parameter
        NAME=VALUE for one of their supplied outputs. May be repeated.
    phase
        Succeeded, Failed or Error. Without it they stay suspended.
    message
        Their message.
    """
    from tally_controller.cli.terminal import show
    from tally_controller.operations import orders

    outputs, selector = pairs("--output-parameter", output_parameter), chosen(selector)
    order = orders.Set(selector=selector, phase=phase, message=message, outputs=outputs)
    async with Session.open(target) as session:
        found = await session.carry_out(order, await place_of(session, name))
    show([f"Workflow {found['metadata']['name']} has had those steps set"])
