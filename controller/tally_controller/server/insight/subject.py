"""The workflow that a route is about, and the point in its log that a query means."""

from aiohttp import web

from tally_controller.server import finding, turns, wire
from tally_controller.server.errors import NotFound, Rejected
from tally_controller.server.keys import DATABASE
from tally_ledger.events import Record
from tally_ledger.model import Workflow
from tally_ledger.postgres import browse
from tally_ledger.state import State

ROOT = "/api/tally/v1"
RUN = ROOT + "/workflows/{namespace}/{name}"

SLICE = 5000
"""Events read in one go. Other requests get their turn between two slices."""


async def workflow(request: web.Request) -> Workflow:
    return await finding.named(request, request.match_info["namespace"], request.match_info["name"])


async def state(request: web.Request, found: Workflow | None = None) -> State:
    found = found or await workflow(request)
    await turns.to_load(request, found)
    return await finding.state_of(request.app[DATABASE], found)


def position(request: web.Request, name: str, found: Workflow, default: int) -> int:
    """A sequence number. One beyond the log means its end."""
    given = wire.count(request, name)
    return default if given is None else min(given, found.seq)


def limit(request: web.Request, default: int, most: int) -> int:
    given = wire.count(request, "limit")
    if given is not None and not 1 <= given <= most:
        raise Rejected(f"limit must be from 1 to {most}.")
    return given or default


async def log(request: web.Request, found: Workflow) -> list[Record]:
    """From the first event, up to the query's `seq` or `at` if it has one."""
    last = position(request, "seq", found, found.seq)
    until = wire.moment(wire.text(request, "at"), "at")
    await turns.to_load(request, found)
    records: list[Record] = []
    while True:
        async with finding.snapshot(request.app[DATABASE]) as connection:
            some = await browse.records(
                connection, found, after=len(records), last=last, most=SLICE, until=until
            )
        records += some
        if len(some) < SLICE:
            break
    if not records:
        raise NotFound(f"The workflow {found.name} had not been submitted by then.")
    return records
