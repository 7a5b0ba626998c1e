"""`tally logs`."""

from typing import Annotated

from cyclopts import Parameter

from tally_controller.cli.flags import Follow, Switch
from tally_controller.cli.session import HERE, Session, Target
from tally_schema.errors import BadInput


async def logs(
    name: str,
    node: str | None = None,
    /,
    *,
    follow: Follow = False,
    container: Annotated[str | None, Parameter(name=["--container", "-c"])] = None,
    tail: int = -1,
    raw: Switch = False,
    target: Target = HERE,
) -> int:
    """Print what a workflow's pods wrote, for as long as the cluster has those pods.

    Parameters
    ----------
    name
        The workflow's name or UID, or @latest.
    node
        Only this pod, or the pods of this node.
    follow
        Go on until the workflow, or the node, has finished.
    container
        The container to read, in place of main or of each member of a container set.
    tail
        Only so many lines from the end of each log, or -1 for all.
    raw
        The bytes as they were written, with no pod names and with terminal escapes left in.
    """
    from tally_controller.cli.pod_logs import LogPrinter

    if tail < -1:
        raise BadInput(f"--tail cannot be {tail}: give a count of lines, or -1 for all.")
    async with Session.open(target) as session:
        state = await session.state(name)
        printer = LogPrinter(await session.cluster(), state, node, container, None if tail < 0 else tail, raw)
        await (printer.follow(session) if follow else printer.print_all())
    return 1 if printer.unread and not printer.read else 0
