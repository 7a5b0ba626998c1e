"""An event is posted, and each WorkflowEventBinding that selects it submits a workflow as the sender."""

import asyncio
import secrets
from datetime import UTC, datetime
from typing import Any

from aiohttp import web

from tally_controller import operations
from tally_controller.kube.api import EVENT_BINDINGS, Refused
from tally_controller.lang.context import Context
from tally_controller.server import access, wire
from tally_controller.server.argo import bindings
from tally_controller.server.argo.objects import BINDINGS
from tally_controller.server.argo.workflows import for_us
from tally_controller.server.errors import Rejected
from tally_controller.server.keys import DATABASE
from tally_controller.server.wire import Document
from tally_schema.errors import BadInput, TallyError

routes = web.RouteTableDef()


@routes.post("/api/v1/events/{namespace}/{discriminator:[^/]*}")
async def receive(request: web.Request) -> web.Response:
    namespace = request.match_info["namespace"]
    await access.require(request, "list", EVENT_BINDINGS, namespace)
    marked = {name.lower() for name in request.headers if name.lower().startswith("x-")}
    variables: dict[str, Any] = {
        "namespace": namespace,
        "discriminator": request.match_info["discriminator"],
        "metadata": {name: request.headers.getall(name) for name in marked},
        "payload": await wire.read_large(request, object),
    }
    failures: dict[str, TallyError] = {}
    for binding in (await BINDINGS.listed(request, namespace))["items"]:
        try:
            await _dispatch(request, binding, Context(variables, datetime.now(UTC), secrets.token_hex()))
        except TallyError as error:
            failures[binding["metadata"]["name"]] = error
    if not failures:
        return wire.reply({})
    first = next(iter(failures.values()))
    if not isinstance(first, Refused | BadInput | operations.NotFound):
        raise first
    causes = "; ".join(f"{name}: {error}" for name, error in failures.items())
    message = f"The event reached every binding but these. {causes}"
    raise Refused(first.status, message) if isinstance(first, Refused) else Rejected(message)


async def _dispatch(request: web.Request, binding: Document, event: Context) -> None:
    if (workflow := await asyncio.to_thread(bindings.workflow_for, binding, event)) is None:
        return
    caller, options = access.caller(request), for_us(request, operations.SubmitOptions())
    namespace = request.match_info["namespace"]
    await operations.submit(
        request.app[DATABASE], caller.cluster, namespace, workflow, options, actor=caller.name
    )
