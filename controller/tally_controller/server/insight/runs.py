"""Lists of workflows, and what heads one."""

import uuid
from datetime import UTC

from aiohttp import web

from tally_controller.explain.words import blames_a_child
from tally_controller.kube.api import WORKFLOWS
from tally_controller.server import access, finding, wire
from tally_controller.server.errors import Rejected
from tally_controller.server.insight import subject
from tally_controller.server.keys import DATABASE
from tally_ledger import labels
from tally_ledger.model import UNSUCCESSFUL, Phase, Workflow
from tally_ledger.postgres import browse, lookup
from tally_ledger.search import EVERY_PHASE, Search

routes = web.RouteTableDef()

_MOST_STEPS_SEARCHED = 1000


@routes.get(subject.ROOT + "/namespaces")
async def namespaces(request: web.Request) -> web.Response:
    permitted = await access.permitted_namespaces(request, "list")
    names = await request.app[access.GATE].namespaces() if permitted is None else permitted
    return wire.reply({"items": sorted(names)})


@routes.get(subject.ROOT + "/workflows")
async def list_workflows(request: web.Request) -> web.Response:
    wanted = Search(
        namespaces=await access.permitted_namespaces(
            request, "list", WORKFLOWS, wire.text(request, "namespace")
        ),
        name_part=wire.text(request, "name"),
        phases=_phases(wire.text(request, "phase")),
        labels=tuple(labels.parse(wire.text(request, "labels"))),
        created_after=wire.moment(wire.text(request, "since"), "since"),
    )
    most, after = subject.limit(request, 50, 500), _place(wire.text(request, "after"))
    async with finding.snapshot(request.app[DATABASE]) as connection:
        found = await lookup.search(connection, wanted, most + 1, after=after)
        served = await lookup.is_served(connection)
        failures = await browse.last_failures(
            connection, [each.workflow for each in found if _is_vague(each)]
        )
    items = [
        summary(each.workflow)
        | {
            "steps_done": each.done,
            "steps_total": each.total,
            "last_failure": failures.get(each.workflow.stream),
        }
        for each in found[:most]
    ]
    following = _key(found[most - 1].place) if len(found) > most else None
    return wire.reply({"items": items, "next": following, "served": served})


@routes.get(subject.RUN)
async def get_workflow(request: web.Request) -> web.Response:
    workflow = await subject.workflow(request)
    async with finding.snapshot(request.app[DATABASE]) as connection:
        particulars = await browse.particulars(connection, workflow)
    return wire.reply(summary(workflow) | particulars)


def summary(workflow: Workflow) -> wire.Document:
    return {
        "uid": workflow.stream,
        "namespace": workflow.namespace,
        "name": workflow.name,
        "phase": workflow.phase,
        "message": workflow.held or workflow.message or (workflow.wait.message if workflow.wait else ""),
        "created_at": workflow.created_at,
        "started_at": workflow.started_at,
        "finished_at": workflow.finished_at,
        "template": workflow.template.partition("/")[2],
        "labels": workflow.object.labels | workflow.added_labels,
        "run": workflow.run,
        "seq": workflow.seq,
        "suspended": workflow.controls.suspend,
        "shutdown": workflow.controls.shutdown,
        "queued": workflow.queued,
        "held": bool(workflow.held),
        "gone": workflow.gone,
        "imported": workflow.imported,
    }


def _is_vague(listed: lookup.Listed) -> bool:
    """Whether it failed with a message that names no cause, and is small enough to look into for a list."""
    workflow = listed.workflow
    vague = not workflow.message or blames_a_child(workflow.message)
    return workflow.phase in UNSUCCESSFUL and vague and listed.total <= _MOST_STEPS_SEARCHED


def _phases(text: str) -> frozenset[Phase]:
    words = set(filter(None, text.split(",")))
    if unknown := words - EVERY_PHASE:
        raise Rejected(
            f"phase cannot be {min(unknown)[:80]!r}: choose from {', '.join(sorted(EVERY_PHASE))}."
        )
    return frozenset(map(Phase, words)) or EVERY_PHASE


def _key(place: lookup.Place) -> str:
    created_at, stream = place
    return f"{created_at.astimezone(UTC).isoformat().replace('+00:00', 'Z')}_{stream}"


def _place(key: str) -> lookup.Place | None:
    if not key:
        return None
    time, _, stream = key.partition("_")
    try:
        if created_at := wire.moment(time, "after"):
            return created_at, str(uuid.UUID(stream))
    except (ValueError, Rejected):
        pass
    raise Rejected("after must be the `next` of an earlier page.")
