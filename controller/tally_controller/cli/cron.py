"""`tally cron`: look at CronWorkflows and their ticks, suspend them, and run past ticks."""

from __future__ import annotations

from collections import Counter
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from tally_controller.cli import flags
from tally_controller.cli.flags import OUTPUT, AllNamespaces, Switch
from tally_controller.cli.session import HERE, Session, Target
from tally_schema.errors import BadInput, TallyError

if TYPE_CHECKING:
    from tally_controller.cron.objects import CronObject

app = App(name="cron", help="Look at CronWorkflows, and run past ticks.")

Form = Annotated[Literal["table", "json", "yaml"], OUTPUT]
_MOST_TICKS_SHOWN = 100_000


@app.command(name="list")
async def list_crons(
    *,
    all_namespaces: AllNamespaces = False,
    selector: Annotated[str, Parameter(name=["--selector", "-l"], show_default=False)] = "",
    output: Form = "table",
    target: Target = HERE,
) -> None:
    """List CronWorkflows.

    Parameters
    ----------
    all_namespaces
        In every namespace.
    selector
        Only those with these labels, as for kubectl.
    output
        A table, or the objects.
    """
    from tally_controller.cli.terminal import say, show, show_data, table
    from tally_controller.cron.objects import CronObject
    from tally_controller.kube.api import CRON_WORKFLOWS, Selection

    namespace = "" if all_namespaces else target.resolve_namespace()
    async with Session.open(target, ledger="unused") as session:
        cluster = await session.cluster()
        if output != "table":
            path, query = CRON_WORKFLOWS.path(namespace), {"labelSelector": selector}
            return show_data((await cluster.request("GET", path, dict, query=query))["items"], output)
        crons = (await cluster.list(Selection(CRON_WORKFLOWS, namespace, selector), CronObject)).items
    if not crons:
        return say(
            f"There is no CronWorkflow in {f'namespace {namespace}' if namespace else 'any namespace'}."
        )
    titles = ("Namespace", "Name", "State", "Last run", "Next run", "Schedules", "Timezone")[
        bool(namespace) :
    ]
    rows = [[facts[title] for title in titles] for facts in map(_facts, crons)]
    show(table(rows, [title.upper() for title in titles]))


@app.command
async def get(name: str, /, *, output: Form = "table", target: Target = HERE) -> None:
    """Show a CronWorkflow: its schedules, its status and what is wrong with it.

    Parameters
    ----------
    name
        The CronWorkflow.
    output
        A summary, or the object.
    """
    import msgspec

    from tally_controller.cli.terminal import show, show_data, table
    from tally_controller.cron.objects import CronObject

    async with Session.open(target, ledger="unused") as session:
        document = await _fetch(session, name)
    if output != "table":
        return show_data(document, output)
    facts = _facts(msgspec.convert(document, CronObject))
    show(table([(f"{title}:", value) for title, value in facts.items() if value]))


@app.command
async def ticks(name: str, /, *, limit: int = 20, output: Form = "table", target: Target = HERE) -> None:
    """Show what came of a CronWorkflow's latest ticks. It need not exist any more.

    Parameters
    ----------
    name
        The CronWorkflow.
    limit
        How many to show.
    output
        A table, or the rows.
    """
    from tally_controller.cli.terminal import local_time, say, show, show_data, table

    if not 0 < limit <= _MOST_TICKS_SHOWN:
        raise BadInput(f"--limit must be from 1 to {_MOST_TICKS_SHOWN:,}.")
    async with Session.open(target) as session:
        rows = await session.ticks(name, limit) if name.isprintable() else []
    if output != "table":
        return show_data(rows, output)
    if not rows:
        return say(f"No tick of {name!r} is on record in namespace {session.namespace}.")
    columns = ("outcome", "source", "workflow_name", "phase", "reason")
    cells = [[local_time(row["scheduled_at"]), *(row[column] or "" for column in columns)] for row in rows]
    show(table(cells, ("SCHEDULED", "OUTCOME", "SOURCE", "WORKFLOW", "PHASE", "REASON")))


@app.command
async def suspend(name: str, /, *others: str, target: Target = HERE) -> None:
    """Skip the ticks of CronWorkflows, and hold their backfills. Running workflows go on."""
    await _set_suspend((name, *others), target, suspended=True)


@app.command
async def resume(name: str, /, *others: str, target: Target = HERE) -> None:
    """Let suspended CronWorkflows run again."""
    await _set_suspend((name, *others), target, suspended=False)


@app.command
async def backfill(
    name: str,
    /,
    *,
    start: str,
    end: str,
    parallelism: int = 1,
    dry_run: Switch = False,
    cancel: Switch = False,
    target: Target = HERE,
) -> None:
    """Queue the past ticks that have no workflow. The controller runs them, oldest first.

    Parameters
    ----------
    name
        The CronWorkflow.
    start
        A time like 2026-03-01 or 2026-03-01T03:00:00Z, or an age like 7d. With no zone, it is local.
    end
        The same. A tick at either end is included.
    parallelism
        How many may run at once. Under Forbid or Replace, one does.
    dry_run
        Show what would be done with each tick, and do nothing.
    cancel
        Skip the ticks in this range that are still queued.
    """
    import msgspec

    from tally_controller.cli.terminal import local_time, say, show, table
    from tally_controller.cron.backfill import span, ticks_in
    from tally_controller.cron.definition import MOST_AT_ONCE
    from tally_controller.cron.objects import CronObject, child_name, moment
    from tally_ledger.postgres import ticks as stored
    from tally_ledger.ticks import Outcome

    if not 0 < parallelism <= MOST_AT_ONCE:
        raise BadInput(f"--parallelism must be from 1 to {MOST_AT_ONCE}.")
    if cancel and dry_run:
        raise BadInput("--cancel has no dry run: `tally cron ticks` shows what is queued.")
    now = datetime.now(UTC)
    first, last = span(flags.moment("--start", start, now), flags.moment("--end", end, now), now)
    async with Session.direct(target) as session:
        cron = msgspec.convert(await _fetch(session, name), CronObject)
        if cancel:
            return show(
                [f"Cancelled {await stored.cancel(session.database, cron.key, first, last)} queued ticks."]
            )
        times = ticks_in(cron, first, last)
        if cron.shown.phase == "Stopped":
            raise TallyError(f"{name} has stopped: edit its stopStrategy to let it run again.")
        outcomes = await stored.outcomes(session.database, cron.key, first, last)
        if dry_run:
            queued = {
                at for at in times if outcomes.get(at) not in (Outcome.RAN, Outcome.STARTING, Outcome.QUEUED)
            }
        else:
            queued = set(
                await stored.backfill(session.database, cron.key, cron.metadata.uid, times, parallelism)
            )
    actions = {at: "queue" if at in queued else f"leave: {outcomes.get(at, Outcome.QUEUED)}" for at in times}
    if dry_run and times:
        rows = [(local_time(moment(at)), child_name(name, at), action) for at, action in actions.items()]
        show(table(rows, ("SCHEDULED", "WORKFLOW", "ACTION")))
    left = Counter(action.removeprefix("leave: ") for at, action in actions.items() if at not in queued)
    rest = f" (already {', '.join(f'{outcome}: {count}' for outcome, count in left.items())})" if left else ""
    show([f"{'Would queue' if dry_run else 'Queued'} {len(queued)} of {len(times)} ticks{rest}."])
    if queued and (state := _facts(cron)["State"]) != "Active":
        say(f"{name} is {state.lower()}, and they wait for as long as it is.")


async def _fetch(session: Session, name: str) -> dict[str, object]:
    from tally_controller.kube.api import CRON_WORKFLOWS

    cluster, namespace = await session.cluster(), session.namespace
    if found := await cluster.get(CRON_WORKFLOWS, namespace, name, dict):
        return found
    raise TallyError(f"There is no CronWorkflow {name!r} in namespace {namespace}: see `tally cron list -A`.")


async def _set_suspend(names: tuple[str, ...], target: Target, *, suspended: bool) -> None:
    from tally_controller.cli.terminal import show
    from tally_controller.kube.api import CRON_WORKFLOWS

    async with Session.open(target, ledger="unused") as session:
        for name in names:  # none is changed if one is misspelt
            await _fetch(session, name)
        cluster = await session.cluster()
        for name in names:
            patch = {"spec": {"suspend": suspended}}
            await cluster.patch(CRON_WORKFLOWS, session.namespace, name, patch, dict)
            show([f"CronWorkflow {name} {'suspended' if suspended else 'resumed'}"])


def _facts(cron: CronObject) -> dict[str, str]:
    from tally_controller.cli.terminal import local_time
    from tally_controller.cron.standing import standing

    status, stands = cron.shown, standing(cron, datetime.now(UTC))
    spec = stands.spec
    return {
        "Name": cron.metadata.name,
        "Namespace": cron.metadata.namespace,
        "State": stands.state,
        "Schedules": "; ".join(spec.written_schedules),
        "Timezone": spec.timezone,
        "Concurrency": spec.concurrency_policy or "Allow",
        "Deadline": f"{spec.starting_deadline_seconds}s" if spec.starting_deadline_seconds else "",
        "When": spec.when,
        "Stops when": spec.stop_expression,
        "Last run": local_time(status.last_scheduled_time) if status.last_scheduled_time else "never",
        "Next run": local_time(stands.next_run) if stands.next_run else "none",
        "Succeeded": str(status.succeeded),
        "Failed": str(status.failed),
        "Active": ", ".join(str(each.get("name")) for each in status.active or ()),
    } | stands.problems
