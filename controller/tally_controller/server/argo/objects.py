"""Templates, CronWorkflows and event bindings. They live in Kubernetes, and are reached as the caller."""

from dataclasses import dataclass
from urllib.parse import quote

from aiohttp import web

from tally_controller import operations
from tally_controller.engine.names import ARGO, INSTANCE
from tally_controller.kube import api
from tally_controller.operations.acting import label_value
from tally_controller.operations.finding import part
from tally_controller.operations.submitting import explained
from tally_controller.server import access, wire
from tally_controller.server.argo import deleting
from tally_controller.server.argo.workflows import CreateOptions
from tally_controller.server.errors import NotFound, Rejected
from tally_controller.server.keys import DATABASE, SETTINGS
from tally_controller.server.wire import Document
from tally_schema.manifest import API_VERSION

routes = web.RouteTableDef()


class _Sent(wire.Body, frozen=True):
    template: Document | None = None
    cron_workflow: Document | None = None
    create_options: CreateOptions | None = None


@dataclass(frozen=True)
class Kind:
    name: str
    resource: api.Resource

    def serve(self, path: str) -> None:
        routes.get(path)(self.list_all)
        routes.post(path)(self.create)
        routes.post(path + "/lint")(self.lint)
        routes.get(path + "/{name}")(self.get)
        # The name may be left out of the path, since the body has it.
        routes.put(path + "/{name:[^/]*}")(self.update)
        routes.delete(path + "/{name}")(self.delete)

    async def list_all(self, request: web.Request) -> web.Response:
        namespace = request.match_info.get("namespace", "")
        if self.resource == api.CLUSTER_WORKFLOW_TEMPLATES:
            namespaces = None
        else:
            namespaces = await access.permitted_namespaces(request, "list", self.resource, namespace)
        places = [""] if namespaces is None else sorted(namespaces)
        pattern = wire.text(request, "namePattern")
        # One continuation cannot stand for several lists, or for one that we then filter.
        paging = ("limit", "continue") if len(places) == 1 and not pattern else ()
        query = {name: wire.text(request, f"listOptions.{name}") for name in ("fieldSelector", *paging)}
        selector = wire.text(request, "listOptions.labelSelector")
        pages = [await self.listed(request, place, selector, query) for place in places]
        items = [each for page in pages for each in page["items"] if pattern in each["metadata"]["name"]]
        metadata = pages[0]["metadata"] if paging else {}
        return wire.reply(
            {"apiVersion": API_VERSION, "kind": f"{self.name}List", "metadata": metadata, "items": items}
        )

    async def listed(
        self, request: web.Request, namespace: str, selector: str = "", query: dict[str, str] | None = None
    ) -> Document:
        """As in Argo, only those of our instance."""
        instance = request.app[SETTINGS]().instance_id
        ours = f"{INSTANCE}={instance}" if instance else f"!{INSTANCE}"
        query = (query or {}) | {"labelSelector": ",".join(filter(None, (selector, ours)))}
        cluster = access.caller(request).cluster
        return await cluster.request("GET", self.resource.path(namespace), Document, query=query)

    async def get(self, request: web.Request) -> web.Response:
        return await self._forward(request, "GET", request.match_info["name"])

    async def delete(self, request: web.Request) -> web.Response:
        await self._forward(request, "DELETE", request.match_info["name"], deleting.options(request))
        return wire.reply({})

    async def lint(self, request: web.Request) -> web.Response:
        body, _ = await self._checked(request, "get")
        return wire.reply(body)

    async def create(self, request: web.Request) -> web.Response:
        body, dry_run = await self._checked(request, "create")
        labels = {f"{ARGO}creator": label_value(access.caller(request).name)}
        try:
            return await self._forward(
                request, "POST", None, _labelled(request, body, labels), dry_run=dry_run
            )
        except api.Refused as refused:
            raise refused if refused.status == 409 else explained(refused, self.resource, body) from None

    async def update(self, request: web.Request) -> web.Response:
        body, _ = await self._checked(request, "update")
        name = request.match_info["name"] or str(part(body, "metadata").get("name", ""))
        return await self._forward(request, "PUT", name, _labelled(request, body, _acted(request, "Update")))

    async def edit(self, request: web.Request, action: str, spec: Document) -> web.Response:
        patch = {"metadata": {"labels": _acted(request, action)}, "spec": spec}
        return await self._forward(request, "PATCH", request.match_info["name"], patch)

    async def _checked(self, request: web.Request, verb: str) -> tuple[Document, bool]:
        """The object that was sent, and whether this is a dry run."""
        namespace = request.match_info.get("namespace", "")
        await access.require(request, verb, self.resource, namespace, request.match_info.get("name", ""))
        sent = await wire.read_large(request, _Sent)
        field = "cronWorkflow" if self.resource == api.CRON_WORKFLOWS else "template"
        if (body := sent.cron_workflow if field == "cronWorkflow" else sent.template) is None:
            raise Rejected(f"The request has no {field}.")
        body = body | {"apiVersion": API_VERSION, "kind": self.name}
        await operations.lint(access.caller(request).cluster, namespace, body, database=request.app[DATABASE])
        return body, bool(sent.create_options and sent.create_options.dry_run)

    async def _forward(
        self,
        request: web.Request,
        method: str,
        name: str | None,
        body: object = None,
        *,
        dry_run: bool = False,
    ) -> web.Response:
        if name is not None and not api.is_name(name):
            raise NotFound(f"No {self.name} can have the name {name[:80]!r}.")
        path = self.resource.path(request.match_info.get("namespace", ""), quote(name or "", safe=""))
        style = "application/merge-patch+json" if method == "PATCH" else "application/json"
        query = {"dryRun": "All" if dry_run else ""}
        cluster = access.caller(request).cluster
        return wire.reply(await cluster.request(method, path, Document, body, style, query=query))


TEMPLATES = Kind("WorkflowTemplate", api.WORKFLOW_TEMPLATES)
CLUSTER_TEMPLATES = Kind("ClusterWorkflowTemplate", api.CLUSTER_WORKFLOW_TEMPLATES)
CRON_WORKFLOWS = Kind("CronWorkflow", api.CRON_WORKFLOWS)
BINDINGS = Kind("WorkflowEventBinding", api.EVENT_BINDINGS)

TEMPLATES.serve("/api/v1/workflow-templates/{namespace}")
CLUSTER_TEMPLATES.serve("/api/v1/cluster-workflow-templates")
CRON_WORKFLOWS.serve("/api/v1/cron-workflows/{namespace}")
routes.get("/api/v1/workflow-event-bindings/{namespace}")(BINDINGS.list_all)
routes.get("/api/v1/workflow-event-bindings/")(BINDINGS.list_all)
routes.get("/api/v1/workflow-templates/")(TEMPLATES.list_all)
routes.get("/api/v1/cron-workflows/")(CRON_WORKFLOWS.list_all)


@routes.put("/api/v1/cron-workflows/{namespace}/{name}/suspend")
async def suspend(request: web.Request) -> web.Response:
    return await CRON_WORKFLOWS.edit(request, "Suspend", {"suspend": True})


@routes.put("/api/v1/cron-workflows/{namespace}/{name}/resume")
async def resume(request: web.Request) -> web.Response:
    return await CRON_WORKFLOWS.edit(request, "Resume", {"suspend": False})


def _acted(request: web.Request, action: str) -> dict[str, str]:
    return {f"{ARGO}actor": label_value(access.caller(request).name), f"{ARGO}action": action}


def _labelled(request: web.Request, body: Document, labels: dict[str, str]) -> Document:
    instance, metadata = request.app[SETTINGS]().instance_id, part(body, "metadata")
    labels = part(metadata, "labels") | labels | ({INSTANCE: instance} if instance else {})
    return body | {"metadata": metadata | {"labels": labels}}
