"""Workflows: read from the ledger, and changed through `operations` with the caller's rights."""

from contextlib import suppress
from dataclasses import replace

import msgspec
from aiohttp import web

from tally_controller import operations
from tally_controller.engine.names import INSTANCE
from tally_controller.kube.api import WORKFLOWS
from tally_controller.kube.client import Client
from tally_controller.operations.acting import attest
from tally_controller.operations.finding import find_object, part
from tally_controller.pairs import pairs
from tally_controller.server import access, documents, finding, wire
from tally_controller.server.argo import deleting, searching
from tally_controller.server.errors import Rejected
from tally_controller.server.fields import Fields
from tally_controller.server.keys import DATABASE, SETTINGS
from tally_controller.server.wire import Document
from tally_ledger.postgres.database import Database
from tally_ledger.store import Unavailable
from tally_schema.manifest import API_VERSION

routes = web.RouteTableDef()

ALL = "/api/v1/workflows/{namespace}"
ONE = ALL + "/{name}"


class CreateOptions(wire.Body, frozen=True):
    dry_run: list[str] | None = None


class _Creation(wire.Body, frozen=True):
    workflow: Document
    server_dry_run: bool = False
    create_options: CreateOptions | None = None


class _Submission(wire.Body, frozen=True):
    resource_kind: str
    resource_name: str
    submit_options: Document | None = None


class _Steering(wire.Body, frozen=True):
    node_field_selector: str = ""
    message: str = ""
    phase: str = ""
    output_parameters: str = ""
    restart_successful: bool = False
    memoized: bool = False
    parameters: list[str] | None = None


@routes.get("/api/v1/workflows/")
@routes.get(ALL)
async def list_workflows(request: web.Request) -> web.Response:
    search = await searching.permitted_search(request, "list", request.match_info.get("namespace", ""))
    return await searching.page_of(request, search, Fields.parse(wire.text(request, "fields")))


@routes.get(ONE)
async def get(request: web.Request) -> web.Response:
    namespace, name = request.match_info["namespace"], request.match_info["name"]
    fields = Fields.parse(wire.text(request, "fields"))
    if uid := wire.text(request, "uid"):
        earlier = await finding.recorded(request, namespace, uid)
        if earlier and earlier.name == name:
            return wire.reply(await documents.in_turn(request, earlier, fields))
    workflow = await finding.present(request, namespace, name)
    if uid and not (isinstance(workflow, dict) and workflow["metadata"]["uid"] == uid):
        raise finding.missing(namespace, f"{name} ({uid})")
    return wire.reply(await documents.in_turn(request, workflow, fields))


@routes.post(ALL)
async def create(request: web.Request) -> web.Response:
    scope = await _permitted(request, "create")
    body = await wire.read_large(request, _Creation)
    dry_run = bool(body.create_options and body.create_options.dry_run)
    options = operations.SubmitOptions(dry_run=dry_run, server_dry_run=body.server_dry_run and not dry_run)
    made = await operations.submit(*scope, body.workflow, for_us(request, options), actor=_actor(request))
    return await _created(request, made, options.dry_run or options.server_dry_run)


@routes.post(ALL + "/submit")
async def submit(request: web.Request) -> web.Response:
    scope = await _permitted(request, "create")
    body = await wire.read_large(request, _Submission)
    options = for_us(request, operations.SubmitOptions.from_argo(body.submit_options))
    made = await operations.submit_from(
        *scope, body.resource_kind, body.resource_name, options, actor=_actor(request)
    )
    return await _created(request, made, options.dry_run or options.server_dry_run)


@routes.post(ALL + "/lint")
async def lint(request: web.Request) -> web.Response:
    database, cluster, namespace = await _permitted(request, "get")
    body = {"apiVersion": API_VERSION, "kind": "Workflow"} | (
        await wire.read_large(request, _Creation)
    ).workflow
    await operations.lint(cluster, namespace, body, database=database)
    return wire.reply(body)


@routes.delete(ONE)
async def delete(request: web.Request) -> web.Response:
    target = await _target(request, "delete")
    force, options = wire.flag(request, "force"), deleting.options(request)
    if options in ({}, {"propagationPolicy": "Background"}):
        await operations.delete(*target, force=force, actor=_actor(request))
        return wire.reply({})
    if options.get("propagationPolicy") == "Orphan":
        raise Rejected("A workflow's pods cannot outlive it: delete it without asking to orphan them.")
    if force and "dryRun" not in options:
        raise Rejected("force cannot be combined with a precondition or a propagation policy.")
    database, cluster, namespace, _ = target
    found = await find_object(*target)
    options["preconditions"] = {"uid": found["metadata"]["uid"]} | options.get("preconditions", {})
    await cluster.request("DELETE", WORKFLOWS.path(namespace, found["metadata"]["name"]), Document, options)
    if "dryRun" not in options:
        await attest(database, found, "delete", _actor(request))
    return wire.reply({})


@routes.put(ONE + "/suspend")
async def suspend(request: web.Request) -> web.Response:
    return await _steered(request, await operations.suspend(*await _target(request), actor=_actor(request)))


@routes.put(ONE + "/terminate")
async def terminate(request: web.Request) -> web.Response:
    return await _steered(request, await operations.terminate(*await _target(request), actor=_actor(request)))


@routes.put(ONE + "/resume")
async def resume(request: web.Request) -> web.Response:
    target, body = await _target(request), await wire.read(request, _Steering)
    await finding.await_turn(request, *target[2:])
    found = await operations.resume(*target, selector=body.node_field_selector, actor=_actor(request))
    return await _steered(request, found)


@routes.put(ONE + "/stop")
async def stop(request: web.Request) -> web.Response:
    target, body = await _target(request), await wire.read(request, _Steering)
    if body.node_field_selector:
        await finding.await_turn(request, *target[2:])
    found = await operations.stop(
        *target, selector=body.node_field_selector, message=body.message, actor=_actor(request)
    )
    return await _steered(request, found)


@routes.put(ONE + "/set")
async def set_node(request: web.Request) -> web.Response:
    target, body = await _target(request), await wire.read_large(request, _Steering)
    try:
        outputs = msgspec.json.decode(body.output_parameters or "{}", type=dict[str, str] | None)
    except msgspec.DecodeError as error:
        raise Rejected(
            f"outputParameters must be a JSON object of texts, inside a string: {error}."
        ) from None
    await finding.await_turn(request, *target[2:])
    found = await operations.set_node(
        *target,
        selector=body.node_field_selector,
        phase=body.phase,
        message=body.message,
        outputs=outputs,
        actor=_actor(request),
    )
    return await _steered(request, found)


@routes.put(ONE + "/retry")
async def retry(request: web.Request) -> web.Response:
    *_, namespace, name = await _target(request)
    return await retry_in(request, namespace, name)


@routes.put(ONE + "/resubmit")
async def resubmit(request: web.Request) -> web.Response:
    *_, namespace, name = await _target(request, "get")
    return await resubmit_in(request, namespace, name)


async def retry_in(request: web.Request, namespace: str, name: str) -> web.Response:
    body = await wire.read_large(request, _Steering)
    await finding.await_turn(request, namespace, name)
    state = await operations.retry(
        request.app[DATABASE],
        access.caller(request).cluster,
        namespace,
        name,
        selector=body.node_field_selector,
        restart_successful=body.restart_successful,
        parameters=pairs("parameters", body.parameters or ()),
        actor=_actor(request),
    )
    return wire.reply(await documents.of_state(state))


async def resubmit_in(request: web.Request, namespace: str, name: str) -> web.Response:
    await access.require(request, "create", WORKFLOWS, namespace)
    body = await wire.read_large(request, _Steering)
    await finding.await_turn(request, namespace, name)
    made = await operations.resubmit(
        request.app[DATABASE],
        access.caller(request).cluster,
        namespace,
        name,
        memoized=body.memoized,
        parameters=pairs("parameters", body.parameters or ()),
        actor=_actor(request),
    )
    return await _created(request, made)


def for_us(request: web.Request, options: operations.SubmitOptions) -> operations.SubmitOptions:
    """With the label by which our controller knows its own."""
    instance = request.app[SETTINGS]().instance_id
    return replace(options, labels=options.labels | {INSTANCE: instance}) if instance else options


def _actor(request: web.Request) -> str:
    return access.caller(request).name


async def _permitted(request: web.Request, verb: str) -> tuple[Database, Client, str]:
    namespace = request.match_info["namespace"]
    await access.require(request, verb, WORKFLOWS, namespace, request.match_info.get("name", ""))
    return request.app[DATABASE], access.caller(request).cluster, namespace


async def _target(request: web.Request, verb: str = "patch") -> tuple[Database, Client, str, str]:
    """A command in the mailbox passes no API server, so the right to edit the object is asked for here."""
    await _permitted(request, verb)
    return *await _permitted(request, "get"), request.match_info["name"]


async def _created(request: web.Request, made: Document, dry_run: bool = False) -> web.Response:
    if not dry_run:
        with suppress(Unavailable):  # it exists, and an error would have the caller create another
            await finding.once_admitted(request.app[DATABASE], made["metadata"]["uid"])
    return wire.reply(made)


async def _steered(request: web.Request, found: Document) -> web.Response:
    """The ledger may not have taken in the edit yet, so the spec is the object's."""
    workflow = await finding.with_uid(request.app[DATABASE], found["metadata"]["uid"])
    shown = await documents.in_turn(request, workflow or found)
    unchanging = {
        key: value for key, value in part(shown, "spec").items() if key not in ("suspend", "shutdown")
    }
    return wire.reply(shown | {"spec": unchanging | part(found, "spec")})
