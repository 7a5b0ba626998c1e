"""`tally suspend`, `resume`, `stop`, `terminate` and `delete`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tally_controller.cli.flags import Parameters, Switch
from tally_controller.cli.reach import Selector, chosen, place_of, places_of, require_names
from tally_controller.cli.session import HERE, Session, Target
from tally_controller.pairs import pairs
from tally_schema.errors import BadInput

if TYPE_CHECKING:
    from tally_controller.operations.orders import Order


async def suspend(*names: str, target: Target = HERE) -> None:
    """Start no further step until `tally resume`. Running pods go on.

    Parameters
    ----------
    names
        Workflows' names or UIDs, or @latest.
    """
    from tally_controller.operations import orders

    await _each(names, target, orders.Suspend(), "is suspended", unless_terminating=True)


async def stop(*names: str, selector: Selector = None, message: str = "", target: Target = HERE) -> None:
    """Stop a workflow's steps, and then run its exit handlers.

    Parameters
    ----------
    names
        Workflows' names or UIDs, or @latest.
    selector
        Only fail the suspend steps that match, as in displayName=approve.
    message
        The message of those steps.
    """
    from tally_controller.operations import orders

    if message and selector is None:
        raise BadInput("--message is for the steps that --node-field-selector chooses.")
    order = orders.Stop(selector=chosen(selector), message=message)
    outcome = "has had those steps failed" if selector else "is being stopped"
    await _each(names, target, order, outcome, unless_terminating=True)


async def terminate(*names: str, target: Target = HERE) -> None:
    """Stop a workflow's steps, and run no exit handler.

    Parameters
    ----------
    names
        Workflows' names or UIDs, or @latest.
    """
    from tally_controller.operations import orders

    await _each(names, target, orders.Terminate(), "is being terminated")


async def delete(*names: str, force: Switch = False, target: Target = HERE) -> None:
    """Delete Workflow objects and their pods. Their history stays.

    Parameters
    ----------
    names
        Workflows' names or UIDs, or @latest.
    force
        Take off the objects' finalizers first.
    """
    from tally_controller.operations import orders

    await _each(names, target, orders.Delete(force=force), "is deleted")


async def resume(
    name: str,
    node: str | None = None,
    /,
    *,
    selector: Selector = None,
    parameter: Parameters = (),
    target: Target = HERE,
) -> None:
    """End a workflow's suspend steps, and lift `tally suspend`.

    Parameters
    ----------
    name
        The workflow's name or UID, or @latest.
    node
        Only the suspend step with this name or id.
    selector
        Only the suspend steps that match, as in inputs.parameters.region.value=eu.
    parameter
        NAME=VALUE for one of the step's output parameters. May be repeated.
    """
    from tally_controller.cli.terminal import show
    from tally_controller.operations import orders

    outputs, selector = pairs("--parameter", parameter), chosen(selector)
    if node == "":
        raise BadInput("NODE is empty: name a suspend step, or leave it out to resume them all.")
    order = orders.Resume(selector=selector, node=node or "", outputs=outputs)
    async with Session.open(target) as session:
        found = await session.carry_out(order, await place_of(session, name))
    show([f"Workflow {found['metadata']['name']} is resumed"])


async def _each(
    names: tuple[str, ...], target: Target, order: Order, outcome: str, *, unless_terminating: bool = False
) -> None:
    from tally_controller.cli.terminal import show
    from tally_controller.operations.finding import part

    require_names(names)
    async with Session.open(target, ledger="if possible") as session:
        for place in await places_of(session, names, present=True):
            found = await session.carry_out(order, place)
            too_late = unless_terminating and part(found, "spec").get("shutdown") == "Terminate"
            said = "is already being terminated" if too_late else outcome
            show([f"Workflow {found['metadata']['name']} {said}"])
