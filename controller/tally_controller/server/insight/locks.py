"""Who holds and who awaits each lock. The queue for admission is one of them."""

from collections import defaultdict

from aiohttp import web

from tally_controller.kube.api import WORKFLOWS
from tally_controller.server import access, finding, wire
from tally_controller.server.insight import subject
from tally_controller.server.keys import DATABASE
from tally_ledger.postgres import contention
from tally_ledger.postgres.contention import Standing
from tally_ledger.queues import parts

routes = web.RouteTableDef()


@routes.get(subject.ROOT + "/locks")
async def list_locks(request: web.Request) -> web.Response:
    """On a shared lock, the claims of a namespace that the caller may not see are counted and not named."""
    namespace, then = wire.text(request, "namespace"), wire.moment(wire.text(request, "at"), "at")
    scope, most = (
        await access.permitted_namespaces(request, "list", WORKFLOWS, namespace),
        subject.limit(request, 20, 1000),
    )
    async with finding.snapshot(request.app[DATABASE]) as connection:
        standings = await contention.standings(connection, namespace or None, then)
        sizes = {} if then else await contention.sizes(connection)  # past limits are not kept

    def covered(name: str) -> bool:
        return scope is None or name in scope

    queues = defaultdict[str, list[Standing]](list, {lock: [] for lock in sizes if covered(parts(lock)[0])})
    for each in standings:
        if covered(each.namespace) or covered(parts(each.lock)[0]):
            queues[each.lock].append(each)
    claimants = {each.namespace for queue in queues.values() for each in queue}
    visible = {
        name for name in claimants if covered(name) or await access.may(request, "list", WORKFLOWS, name)
    }
    items = [_lock(lock, sizes.get(lock), queue, visible, most) for lock, queue in sorted(queues.items())]
    return wire.reply({"items": items})


def _lock(lock: str, size: int | None, queue: list[Standing], visible: set[str], most: int) -> wire.Document:
    held = [each for each in queue if each.state == "held"]
    waiting = queue[len(held) :]
    claims = [
        claim
        for some in (held, waiting)
        for claim in [each for each in some if each.namespace in visible][:most]
    ]
    named = dict(zip(("namespace", "kind", "name"), parts(lock), strict=True))
    return {"lock": lock, **named, "size": size, "held": len(held), "waiting": len(waiting), "claims": claims}
