"""CronWorkflows, and what came of their ticks."""

from datetime import UTC, datetime

from aiohttp import web

from tally_controller.cron.objects import CronObject
from tally_controller.cron.standing import standing
from tally_controller.kube.api import CRON_WORKFLOWS, Selection
from tally_controller.server import access, wire
from tally_controller.server.insight import subject
from tally_controller.server.keys import DATABASE
from tally_ledger.postgres import ticks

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
    status, stands = cron.shown, standing(cron, datetime.now(UTC))
    return {
        "namespace": cron.metadata.namespace,
        "name": cron.metadata.name,
        "state": stands.state,
        "schedules": stands.spec.written_schedules,
        "timezone": stands.spec.timezone,
        "last_run": status.last_scheduled_time,
        "next_run": stands.next_run,
        "active": len(status.active or ()),
        "succeeded": status.succeeded,
        "failed": status.failed,
        "problem": "; ".join(stands.problems.values()),
    }
