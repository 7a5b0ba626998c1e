"""`tally list`."""

from __future__ import annotations

import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from tally_controller.cli.flags import OUTPUT, AllNamespaces, Repeated, Switch, moment
from tally_controller.cli.session import HERE, Session, Target
from tally_schema.errors import BadInput

if TYPE_CHECKING:
    from tally_controller.cli.terminal import Cell
    from tally_ledger.model import Phase
    from tally_ledger.postgres.lookup import Listed
    from tally_ledger.search import Search

_ON_A_TERMINAL = 100
_PAGE = 500


async def list_workflows(
    *,
    all_namespaces: AllNamespaces = False,
    status: Repeated = (),
    running: Switch = False,
    completed: Switch = False,
    selector: Annotated[Repeated, Parameter(name=["--selector", "-l"])] = (),
    since: str | None = None,
    limit: int | None = None,
    no_headers: Switch = False,
    output: Annotated[Literal["table", "wide", "name", "json", "yaml"], OUTPUT] = "table",
    target: Target = HERE,
) -> None:
    """List workflows, newest first, including those whose objects have been deleted.

    Parameters
    ----------
    all_namespaces
        Look in every namespace.
    status
        Only these phases, separated by commas: Pending, Running, Succeeded, Failed, Error.
    running
        Only those that have not finished.
    completed
        Only those that have finished.
    selector
        Only those with these labels, such as team=data,env!=test.
    since
        Only those created since this time, or within this age, such as 2h or 7d.
    limit
        At most so many, or 0 for all. By default all, or 100 on a terminal.
    no_headers
        Leave out the table's header.
    output
        The form of the list.
    """
    from tally_controller.cli.terminal import say, show, show_data, table
    from tally_ledger import labels
    from tally_ledger.search import Search

    if limit is not None and limit < 0:
        raise BadInput(f"--limit cannot be {limit}: give a count, or 0 for all.")
    now, as_table = datetime.now(UTC), output in ("table", "wide")
    most = _ON_A_TERMINAL if limit is None and as_table and sys.stdout.isatty() else limit
    phases = _phases(status, running, completed)
    required = tuple(requirement for each in selector for requirement in labels.parse(each))
    after = None if since is None else moment("--since", since, now)
    async with Session.open(target) as session:
        namespaces = None if all_namespaces else frozenset({session.namespace})
        wanted = Search(namespaces=namespaces, phases=frozenset(phases), labels=required, created_after=after)
        found, more = await _find(session, wanted, most)
    # Creation times are in whole seconds. Among equals, agree with @latest.
    found.sort(key=lambda each: (each.workflow.created_at, each.workflow.started_at or now), reverse=True)
    if output == "name":
        show(each.workflow.name for each in found)
    elif not as_table:
        show_data([_summary(each) for each in found], output)
    elif found:
        rows = [_row(each, now, all_namespaces, output == "wide") for each in found]
        show(table([list(row.values()) for row in rows], () if no_headers else list(rows[0])))
    else:
        say("No workflows found" + ("." if all_namespaces else f" in namespace {session.namespace}."))
    if more and limit is None:
        say(f"These are the newest {most}. For all of them, pass --limit 0.")


def _phases(status: tuple[str, ...], running: bool, completed: bool) -> set[Phase]:
    from tally_ledger.model import FINAL, PASSED_OVER, Phase

    if running and completed:
        raise BadInput("No workflow is both --running and --completed.")
    known = {phase.lower(): phase for phase in Phase if phase not in PASSED_OVER}
    words = [word.strip() for each in status for word in each.split(",")]
    for word in words:
        if word.lower() not in known:
            raise BadInput(f"--status cannot be {word!r}: choose from {', '.join(known.values())}.")
    phases = {known[word.lower()] for word in words} or set(known.values())
    return phases - FINAL if running else phases & FINAL if completed else phases


async def _find(session: Session, wanted: Search, most: int | None) -> tuple[list[Listed], bool]:
    """Also says whether there were more. Each page is a short transaction of its own."""
    found: list[Listed] = []
    while not most or len(found) <= most:
        size = min(_PAGE, most + 1 - len(found)) if most else _PAGE
        page = await session.page(wanted, size, found[-1].place if found else None)
        found += page
        if len(page) < size:
            return found, False
    return found[:most], True


def _row(listed: Listed, now: datetime, everywhere: bool, wide: bool) -> dict[str, Cell]:
    from tally_controller.cli.picture import standing
    from tally_controller.explain.words import lasted, shortened, span

    workflow = listed.workflow
    message = workflow.held or workflow.message
    return {
        **({"NAMESPACE": workflow.namespace} if everywhere else {}),
        "NAME": workflow.name,
        "STATUS": standing(workflow),
        "AGE": span(now - workflow.created_at),
        "DURATION": span(lasted(workflow.started_at, workflow.finished_at, now)),
        "PROGRESS": f"{listed.done}/{listed.total}",
        **({"UID": workflow.stream, "TEMPLATE": workflow.template} if wide else {}),
        "MESSAGE": message if wide else shortened(message, 60),
    }


def _summary(listed: Listed) -> dict[str, object]:
    """Argo's Workflow, without the spec, the annotations and the nodes."""
    from tally_controller.engine import status
    from tally_controller.engine.variables import timestamp
    from tally_ledger.state import State
    from tally_schema.manifest import API_VERSION

    workflow = listed.workflow
    metadata = {
        "name": workflow.name,
        "namespace": workflow.namespace,
        "uid": workflow.object.uid,
        "creationTimestamp": timestamp(workflow.created_at),
        "labels": status.labels(workflow),
    }
    shown = status.summary(State(workflow)) | {"progress": f"{listed.done}/{listed.total}"}
    return {"apiVersion": API_VERSION, "kind": "Workflow", "metadata": metadata, "status": shown}
