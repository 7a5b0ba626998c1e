"""`tally retry` and `tally resubmit`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tally_controller.cli.flags import Parameters, Switch
from tally_controller.cli.reach import Selector, chosen, places_of, require_names
from tally_controller.cli.run import Output, Wait, show_objects
from tally_controller.cli.session import HERE, Place, Session, Target
from tally_controller.pairs import pairs
from tally_schema.errors import BadInput

if TYPE_CHECKING:
    from tally_controller.cli.attendance import Attendance
    from tally_ledger.model import Node
    from tally_ledger.state import State

_STEPS_SHOWN = 200


async def retry(
    *names: str,
    selector: Selector = None,
    restart_successful: Switch = False,
    parameter: Parameters = (),
    dry_run: Switch = False,
    wait: Wait = False,
    watch: Switch = False,
    output: Output = None,
    target: Target = HERE,
) -> int:
    """Run a finished workflow's failed steps again, and what follows them. Its object may be gone.

    Parameters
    ----------
    names
        Workflows' names or UIDs, or @latest.
    selector
        With --restart-successful, the steps to run again though they succeeded, as in templateName=load.
    restart_successful
        Also run again the steps that the selector chooses.
    parameter
        NAME=VALUE for one of the workflow's parameters, from this run on. May be repeated.
    dry_run
        Show the steps that would run again, and change nothing.
    wait
        Wait for the end, and exit 1 unless all succeed.
    watch
        Wait, and show the progress.
    output
        Print each workflow in this form.
    """
    import json

    from tally_controller import operations
    from tally_controller.cli.submission import warn_of_unused
    from tally_controller.cli.terminal import say, show
    from tally_controller.engine.view import argo_workflow
    from tally_controller.operations import orders

    require_names(names)
    parameters, selector = pairs("--parameter", parameter), chosen(selector)
    if dry_run and (wait or watch):
        raise BadInput("A --dry-run starts nothing to --wait for or --watch.")
    if bool(selector) != restart_successful:
        say("warning: --restart-successful and --node-field-selector have no effect without each other")
    async with Session.open(target) as session:
        states = [await session.state(name) for name in names]
        steps = [
            operations.preview_retry(state, selector=selector, restart_successful=restart_successful)
            for state in states
        ]
        for state, again in zip(states, steps, strict=True):
            warn_of_unused(parameters, json.loads(state.spec))
            if dry_run:
                _show_preview(state, again, output)
        if dry_run:
            return 0
        order = orders.Retry(selector=selector, restart_successful=restart_successful, parameters=parameters)
        started = []
        for workflow in (state.workflow for state in states):
            await session.carry_out(order, Place(workflow.namespace, workflow.stream))
            started.append(await session.state(workflow.stream))
            news = f"Workflow {workflow.name} is on run {started[-1].workflow.run}"
            say(news) if output or wait or watch else show([news])
        if wait or watch:
            # From where the earlier run ended, so that only the new one is told.
            attendance = await _attendance(session, target, output, watch)
            return max([await attendance.stay_with(state) for state in states])
    if output:
        show_objects([argo_workflow(state) for state in started], output)
    return 0


async def resubmit(
    *names: str,
    memoized: Switch = False,
    parameter: Parameters = (),
    priority: int | None = None,
    wait: Wait = False,
    watch: Switch = False,
    output: Output = None,
    target: Target = HERE,
) -> int:
    """Submit a workflow again, as a new one with a generated name. The old object may be gone.

    Parameters
    ----------
    names
        Workflows' names or UIDs, or @latest.
    memoized
        Take over the results of the steps that succeeded, and run only the others.
    parameter
        NAME=VALUE for one of the workflow's parameters. May be repeated.
    priority
        The new workflow's priority.
    wait
        Wait for the end, and exit 1 unless all succeed.
    watch
        Wait, and show the progress.
    output
        Print each new workflow in this form.
    """
    from tally_controller.cli.terminal import say, show
    from tally_controller.operations import orders

    require_names(names)
    order = orders.Resubmit(memoized=memoized, parameters=pairs("--parameter", parameter), priority=priority)
    created = []
    async with Session.open(
        target, ledger="needed" if wait or watch or memoized else "if possible"
    ) as session:
        for place in await places_of(session, names):
            created.append(await session.carry_out(order, place))
            news = f"Submitted {created[-1]['metadata']['name']} in namespace {place.namespace}"
            say(news) if output or wait or watch else show([news])
        if wait or watch:
            attendance = await _attendance(session, target, output, watch)
            made = [body["metadata"] for body in created]
            return max([await attendance.attend(each["name"], each["uid"]) for each in made])
    if output:
        show_objects(created, output)
    return 0


async def _attendance(session: Session, target: Target, output: str | None, watch: bool) -> Attendance:
    from tally_controller.cli import venues
    from tally_controller.cli.attendance import Attendance

    venue, cluster = venues.configured(target), await session.cluster()
    return Attendance(venue=venue, session=session, cluster=cluster, output=output, watch=watch)


def _show_preview(state: State, steps: list[Node], output: str | None) -> None:
    from tally_controller.cli import picture
    from tally_controller.cli.terminal import show, show_data
    from tally_controller.explain.words import counted

    if output == "name":
        show(node.plan.name for node in steps)
    elif output:
        rows = [{"id": node.id, "name": node.plan.name, "phase": str(node.phase)} for node in steps]
        show_data({"name": state.workflow.name, "nodes": rows}, output)
    else:
        count = counted(len(steps), "step")
        show([f"A retry of {state.workflow.name} would run {count} again, and then any not yet started:"])
        show(
            f"  {picture.MARKS[node.phase][0]} {node.plan.name}  {node.phase}"
            for node in steps[:_STEPS_SHOWN]
        )
        if len(steps) > _STEPS_SHOWN:
            show([f"  … and {len(steps) - _STEPS_SHOWN} more: `-o name` lists them all"])
