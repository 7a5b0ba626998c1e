"""`tally history`, `tally why` and `tally diff`: the questions that the log answers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from tally_controller.cli.flags import OUTPUT, Follow, Switch
from tally_controller.cli.session import HERE, Session, Target

if TYPE_CHECKING:
    from rich.text import Text

    from tally_controller.explain.diff import Difference
    from tally_controller.explain.inquiry import Cause
    from tally_ledger.events import Record

Output = Annotated[Literal["text", "json"], OUTPUT]

_MOST_IN_A_SECTION = 20
_VALUE_WIDTH = 58
_LEAD = 15


async def history(
    name: str, /, *, follow: Follow = False, output: Output = "text", target: Target = HERE
) -> None:
    """Print a workflow's events in order, each with the one that caused it.

    Parameters
    ----------
    name
        The workflow's name or UID, or @latest.
    follow
        Go on until the workflow has finished.
    output
        JSON is an array, or with --follow one object on each line.
    """
    from tally_controller.cli import following
    from tally_controller.cli.terminal import show, show_data, styled
    from tally_ledger.events import NodeStarted
    from tally_ledger.fold import replay

    # From the log, since the state lacks the nodes that a retry has superseded.
    names: dict[str, str] = {}

    def print_records(records: list[Record]) -> None:
        if output == "text":
            plans = (each.event.plan for each in records if isinstance(each.event, NodeStarted))
            names.update((plan.id, plan.display_name) for plan in plans)
            return show(_event_line(names, record) for record in records)
        for record in records:
            show_data(_event_data(record), "json", compact=True)

    async with Session.open(target) as session:
        records = await session.log(name)
        if output == "json" and not follow:
            return show_data([_event_data(record) for record in records], "json")
        state, _ = replay(records)
        if output == "text":
            show([styled(f"{'SEQ':>5} {'CAUSE':>5}  {'TIME':<23}  {'EVENT':<17}  WHAT", "bold")])
        print_records(records)
        if follow:
            async for entries in following.follow(session, state):
                print_records([entry.record for entry in entries])
                if following.is_over(state):
                    break


async def why(
    name: str, node: str | None = None, /, *, output: Output = "text", target: Target = HERE
) -> None:
    """Follow the causes of a wait or a failure down to the deciding fact, into other workflows too.

    Parameters
    ----------
    name
        The workflow's name or UID, or @latest.
    node
        A node's name or id, a pod's name, or a step that has not started.
    output
        The form of the answer.
    """
    from tally_controller.cli.terminal import show, show_data

    async with Session.open(target) as session:
        cause = await session.why(await session.stream(name), node)
    if output == "json":
        return show_data(cause, "json")
    show(_cause_lines(cause, "", ""))


async def diff(
    a: str,
    b: str,
    /,
    *,
    everything: Annotated[Switch, Parameter(name="--all")] = False,
    output: Output = "text",
    target: Target = HERE,
) -> None:
    """Show what differed between two runs: spec, inputs, images, outcomes, outputs and durations.

    Parameters
    ----------
    a
        A workflow's name or UID, or @latest.
    b
        The other one.
    everything
        Show more than 20 differences of one kind.
    output
        JSON has every difference, with whole values.
    """
    from tally_controller.cli.terminal import show, show_data, styled, table
    from tally_controller.explain.diff import diff as compare

    async with Session.open(target) as session:
        first, second = await session.state(a), await session.state(b)
    differences = compare(first, second)
    if output == "json":
        return show_data(differences, "json")
    names = first.workflow.name, second.workflow.name
    if not differences:
        return show([f"{names[0]} and {names[1]} do not differ in anything but small changes of duration."])
    for place, (section, group) in enumerate(groupby(differences, lambda each: each.section)):
        found = list(group)
        shown = found if everything else found[:_MOST_IN_A_SECTION]
        rows = [[styled(each.subject), *map(styled, _excerpts(each), ("red", "green"))] for each in shown]
        show([*([""] if place else []), *table(rows, (section.upper(), *names))])
        show([f"… and {len(found) - len(shown):,} more: pass --all"] if len(found) > len(shown) else [])


def _event_line(names: dict[str, str], record: Record) -> Text:
    from rich.text import Text

    from tally_controller.cli.terminal import styled
    from tally_controller.explain.events import describe

    at = record.at.astimezone().replace(tzinfo=None).isoformat(" ", "milliseconds")
    subject = f"{names[record.node]}: " if record.node else ""
    by = "" if record.actor in ("controller", "kubernetes") else f" (by {record.actor})"
    return Text.assemble(
        (f"{record.seq:>5} {record.cause or '':>5}  {at}  ", "dim"),
        (f"{type(record.event).__name__:<17}  ", "cyan"),
        styled(subject, "bold"),
        styled(describe(record.event) + by),
    )


def _event_data(record: Record) -> dict[str, object]:
    """The columns of `history.events`, and the sentence."""
    import msgspec

    from tally_controller.explain.events import describe

    data = msgspec.to_builtins(record.event)
    return {
        "seq": record.seq,
        "at": record.at,
        "type": data.pop("type"),
        "node_id": record.node,
        "actor": record.actor,
        "cause": record.cause,
        "text": describe(record.event),
        "data": data,
    }


def _cause_lines(cause: Cause, guide: str, indent: str) -> Iterator[Text]:
    from rich.text import Text

    from tally_controller.cli.terminal import styled

    yield Text.assemble((guide, "dim"), styled(cause.text, "" if cause.because else "bold"))
    for place, reason in enumerate(cause.because, 1):
        fork, rail = ("└─ ", "   ") if place == len(cause.because) else ("├─ ", "│  ")
        yield from _cause_lines(reason, indent + fork, indent + rail)
    if cause.advice:
        yield Text.assemble((indent, "dim"), styled(f"→ {cause.advice}", "cyan"))


def _excerpts(difference: Difference) -> list[str]:
    """Of long values, the parts where they begin to differ."""
    from tally_controller.explain.words import shortened

    values = (difference.a, difference.b)
    texts = [each or "" for each in values]
    alike = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False)))
    skip = max(0, alike - _LEAD) if max(map(len, texts)) > _VALUE_WIDTH else 0
    return [
        "(none)" if value is None else shortened(f"…{value[skip:]}" if skip else value or '""', _VALUE_WIDTH)
        for value in values
    ]
