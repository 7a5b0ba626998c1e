"""`tally locks`: holders and waiters, and the limits of database semaphores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from tally_controller.cli.flags import OUTPUT, AllNamespaces, Switch, moment
from tally_controller.cli.session import HERE, Session, Target
from tally_schema.errors import BadInput, TallyError

if TYPE_CHECKING:
    from tally_controller.cli.terminal import Cell
    from tally_ledger.postgres.contention import Standing

locks = App(name="locks")

_MOST_ROWS = 10
_HEADER = ("  STATE", "FOR", "PRIORITY", "WORKFLOW", "STEP")


@locks.default
async def show_locks(
    *,
    at: str | None = None,
    all_namespaces: AllNamespaces = False,
    everything: Annotated[Switch, Parameter(name="--all")] = False,
    output: Annotated[Literal["text", "json"], OUTPUT] = "text",
    target: Target = HERE,
) -> None:
    """Show who holds and who awaits each lock, and which workflows wait to be admitted.

    Parameters
    ----------
    at
        Show it as it was then: 2026-03-01T03:12:00Z, 03:12, or 10m for ten minutes ago.
    all_namespaces
        Show the locks of every namespace.
    everything
        Show more than 10 holders and 10 waiters of one lock.
    output
        JSON has every row of history.lock_queue.
    """
    from tally_controller.cli.terminal import local_time, show, show_data
    from tally_ledger.queues import parts

    now = datetime.now(UTC)
    then = None if at is None else min(now, moment("--at", at, now))
    async with Session.open(target) as session:
        namespace = None if all_namespaces else session.namespace
        standings, sizes = await session.locks(namespace, then)
    if output == "json":
        return show_data(standings, "json")
    queues: dict[str, list[Standing]] = {lock: [] for lock in sizes if namespace in (None, parts(lock)[0])}
    for standing in standings:
        queues.setdefault(standing.lock, []).append(standing)
    show([f"As of {local_time(then)}", ""] if then else [])
    if not queues:
        where = f" in namespace {namespace}" if namespace else ""
        show([f"No lock {'was' if then else 'is'} held or awaited{where}."])
    for place, (lock, queue) in enumerate(sorted(queues.items())):
        lines = _lines(lock, sizes.get(lock), queue, then or now, None if everything else _MOST_ROWS)
        show([*([""] if place else []), *lines])


@locks.command
async def limit(
    key: str, size: int | None = None, /, *, delete: Switch = False, target: Target = HERE
) -> None:
    """Show, set or delete the limit of a database semaphore.

    Parameters
    ----------
    key
        The semaphore's database.key.
    size
        How many may hold it at once. With 0, all wait until it is raised.
    delete
        Remove the limit. Whatever waits for the semaphore then ends in an Error.
    """
    from tally_controller.cli.terminal import show
    from tally_ledger.postgres import semaphores

    if delete and size is not None:
        raise BadInput("Give a size or --delete, not both.")
    async with Session.direct(target) as session:
        semaphore = session.database, session.namespace, key
        if size is not None:
            await semaphores.set_limit(*semaphore, size)
            return show([f"{key} has a limit of {size}"])
        if delete and await semaphores.delete_limit(*semaphore):
            return show([f"{key} has no limit any more"])
        if (size := await semaphores.limit(*semaphore)) is None:
            raise TallyError(f"There is no database semaphore {key!r} in namespace {session.namespace}.")
    show([str(size)])


def _lines(
    lock: str, size: int | None, queue: Sequence[Standing], now: datetime, most: int | None
) -> Iterator[Cell]:
    from tally_controller.cli.terminal import styled, table
    from tally_controller.explain.words import span
    from tally_ledger.queues import parts

    held = [each for each in queue if each.state == "held"]
    waiting = queue[len(held) :]
    limit = "" if size is None else f" of {size:,}"
    yield styled(f"{lock}: {len(held):,}{limit} held, {len(waiting):,} waiting", "bold")
    home = f"{parts(lock)[0]}/"
    rows: list[list[Cell]] = [
        [
            styled(f"  {each.state}", "green" if each.state == "held" else "yellow"),
            span(now - (each.acquired_at or each.requested_at)),
            str(each.priority),
            f"{each.namespace}/{each.workflow_name}".removeprefix(home),
            each.display_name or "",
        ]
        for each in (*held[:most], *waiting[:most])
    ]
    yield from table(rows, _HEADER) if rows else ()
    if len(queue) > len(rows):
        yield f"  … and {len(queue) - len(rows):,} more: pass --all"
