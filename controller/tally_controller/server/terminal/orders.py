"""Operations with all the options that the command has. Argo's routes lack some."""

from functools import partial

from aiohttp import web

from tally_controller.kube.api import WORKFLOWS
from tally_controller.operations.orders import ORDERS, Order
from tally_controller.server import access, finding, wire
from tally_controller.server.insight.subject import RUN
from tally_controller.server.keys import DATABASE


async def _carry_out(kind: type[Order], request: web.Request) -> web.Response:
    namespace, name = request.match_info["namespace"], request.match_info["name"]
    for verb in kind.rights:
        await access.require(request, verb, WORKFLOWS, namespace, "" if verb == "create" else name)
    order, caller = await wire.read_large(request, kind), access.caller(request)
    if order.reads_steps():
        await finding.await_turn(request, namespace, name)
    scope = request.app[DATABASE], caller.cluster, namespace, name
    return wire.reply(await order.carry_out(scope, caller.name))


routes = [web.post(f"{RUN}/{kind.verb()}", partial(_carry_out, kind)) for kind in ORDERS]
