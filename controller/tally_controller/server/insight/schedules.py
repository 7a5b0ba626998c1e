"""CronWorkflows, and what came of their ticks."""

import time

from aiohttp import web

from tally_controller.cron.definition import read_spec
from tally_controller.cron.objects import CronObject, moment
from tally_controller.kube.api import CRON_WORKFLOWS, Selection
from tally_controller.server import access, wire
from tally_controller.server.insight import subject
from tally_controller.server.keys import DATABASE
from tally_ledger.postgres import ticks
from tally_schema.errors import BadInput

routes = web.RouteTableDef()


@routes.get(subject.ROOT + "/cron")
async def list_crons(request: web.Request) -> web.Response:
    permitted = await access.permitted_namespaces(
        request, "list", CRON_WORKFLOWS, wire.text(request, "namespace")
    )
    cluster, crons = access.caller(request).cluster, []
    for namespace in [""] if permitted is None else sorted(permitted):
        crons += (await cluster.list(Selection(CRON_WORKFLOWS, namespace), CronObject)).items
    return wire.reply({"items": [_summary(each) for each in crons]})


@routes.get(subject.ROOT + "/cron/{namespace}/{name}/ticks")
async def list_ticks(request: web.Request) -> web.Response:
    """The ticks outlast their CronWorkflow."""
    namespace, name = request.match_info["namespace"], request.match_info["name"]
    await access.require(request, "get", CRON_WORKFLOWS, namespace, name)
    most = subject.limit(request, 100, 5000)
    rows = await ticks.recent(request.app[DATABASE], namespace, name, most) if name.isprintable() else []
    return wire.reply({"items": rows})


def _summary(cron: CronObject) -> wire.Document:
    status = cron.shown
    shown = {
        "namespace": cron.metadata.namespace,
        "name": cron.metadata.name,
        "last_run": status.last_scheduled_time,
        "active": len(status.active or ()),
        "succeeded": status.succeeded,
        "failed": status.failed,
        "problem": "; ".join(str(each.get("message")) for each in status.conditions or ()),
    }
    try:
        spec, upcoming = read_spec(cron.spec), cron.define().timetable.after(int(time.time()))
    except BadInput as error:
        return shown | {"state": "Invalid", "problem": str(error)}
    state = "Stopped" if status.phase == "Stopped" else "Suspended" if spec.suspend else "Active"
    return shown | {
        "state": state,
        "schedules": spec.written_schedules,
        "timezone": spec.timezone,
        "next_run": moment(upcoming) if upcoming and state == "Active" else None,
    }
