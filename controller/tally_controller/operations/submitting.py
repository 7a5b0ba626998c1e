"""Creates Workflow objects: from a manifest, from a template, or from a CronWorkflow."""

import re
from datetime import UTC, datetime

from tally_controller.cron.objects import CronObject, workflow_for
from tally_controller.engine.interruptions import INTERRUPTIBLE
from tally_controller.engine.names import ARGO
from tally_controller.kube.api import CRON_WORKFLOWS, WORKFLOWS, Cluster, Refused, Resource
from tally_controller.kube.client import Client
from tally_controller.operations import large_specs
from tally_controller.operations.acting import attest, label_value
from tally_controller.operations.errors import NameTaken, NoSuchSource
from tally_controller.operations.finding import Body, part
from tally_controller.operations.linting import lint, read_template
from tally_controller.operations.options import SubmitOptions, own_part
from tally_ledger.postgres.database import Database
from tally_schema.errors import BadInput, TallyError
from tally_schema.manifest import API_VERSION, decode_workflow
from tally_schema.problems import quote

AS_IT_IS = SubmitOptions()

_SOURCES = {
    **dict.fromkeys(("workflowtemplate", "workflowtemplates", "wftmpl"), "WorkflowTemplate"),
    **dict.fromkeys(
        ("clusterworkflowtemplate", "clusterworkflowtemplates", "cwftmpl", "cwft"), "ClusterWorkflowTemplate"
    ),
    **dict.fromkeys(("cronworkflow", "cronworkflows", "cronwf", "cwf"), "CronWorkflow"),
}
_SERVERS_OWN = (
    *("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"),
    *("deletionTimestamp", "deletionGracePeriodSeconds"),
)
_TRACES_OF_A_RUN = re.compile(
    r"workflows\.argoproj\.io/(phase|completed|workflow-archiving-status|action|actor(-.*)?)"
    r"|tallyflow\.dev/.*"
)


async def submit(
    database: Database | None,
    cluster: Client,
    namespace: str,
    body: Body,
    options: SubmitOptions = AS_IT_IS,
    *,
    actor: str | None = None,
) -> Body:
    """Check a Workflow and create it. Gives the object; after a dry run, what would have been created."""
    body = {"apiVersion": API_VERSION, "kind": "Workflow"} | {k: v for k, v in body.items() if v}
    decode_workflow(body)
    if body["kind"] != "Workflow":
        raise BadInput(f"Only a Workflow can be submitted, not a {quote(body['kind'])}.")
    if (own := part(body, "metadata").get("namespace")) and own != namespace:
        raise BadInput(f"The workflow names namespace {quote(own)}, and was sent to {namespace}.")
    body = as_new(await large_specs.whole(database, namespace, body), namespace)
    options.apply(body)
    await lint(cluster, namespace, body, submitting=True, database=database)
    if options.server_dry_run:
        body = await large_specs.set_aside(database, namespace, body, pretend=True)
        query = {"dryRun": "All", "fieldValidation": "Strict"}
        try:
            return await cluster.request("POST", WORKFLOWS.path(namespace), Body, body, query=query)
        except Refused as refused:
            raise explained(refused, WORKFLOWS, body) from None
    return body if options.dry_run else await create(database, cluster, namespace, body, "submit", actor)


async def submit_from(
    database: Database | None,
    cluster: Client,
    namespace: str,
    kind: str,
    name: str,
    options: SubmitOptions = AS_IT_IS,
    *,
    actor: str | None = None,
) -> Body:
    """`kind` is WorkflowTemplate, ClusterWorkflowTemplate or CronWorkflow, in any of kubectl's spellings."""
    if source_kind(kind) == "CronWorkflow":
        body = await from_cron_workflow(cluster, namespace, name)
    else:
        body = from_template(name, cluster_scope=source_kind(kind) == "ClusterWorkflowTemplate")
        await require_template(cluster, namespace, body)
    return await submit(database, cluster, namespace, body, options, actor=actor)


async def create(
    database: Database | None, cluster: Cluster, namespace: str, body: Body, operation: str, actor: str | None
) -> Body:
    """For a Workflow that has been checked, and has been through `as_new`."""
    body = await large_specs.set_aside(database, namespace, body)
    if actor:
        own_part(own_part(body, "metadata"), "labels")[f"{ARGO}creator"] = label_value(actor)
    try:
        created = await cluster.create(WORKFLOWS, namespace, body, Body)
    except Refused as refused:
        raise explained(refused, WORKFLOWS, body) from None
    await attest(database, created, operation, actor)
    return created


def source_kind(spelling: str) -> str:
    if kind := _SOURCES.get(spelling.lower()):
        return kind
    raise BadInput(
        f"Cannot submit from a {quote(spelling)}: use workflowtemplate, clusterworkflowtemplate or cronwf."
    )


def from_template(name: str, *, cluster_scope: bool) -> Body:
    return {
        "apiVersion": API_VERSION,
        "kind": "Workflow",
        "metadata": {"generateName": f"{name}-"},
        "spec": {"workflowTemplateRef": {"name": name} | ({"clusterScope": True} if cluster_scope else {})},
    }


async def from_cron_workflow(cluster: Cluster, namespace: str, name: str) -> Body:
    """The CronWorkflow owns it, and so counts it among its active runs."""
    found = await cluster.get(CRON_WORKFLOWS, namespace, name, CronObject)
    if found is None:
        raise NoSuchSource(f"There is no CronWorkflow {name!r} in namespace {namespace}.")
    body = workflow_for(found, datetime.now(UTC).replace(microsecond=0))
    SubmitOptions(generate_name=f"{name}-").apply(body)
    return body


async def require_template(cluster: Cluster, namespace: str, body: Body) -> None:
    reference = part(part(body, "spec"), "workflowTemplateRef")
    name, cluster_scope = reference.get("name"), bool(reference.get("clusterScope"))
    if name and await read_template(cluster, namespace, name, cluster_scope) is None:
        if cluster_scope:
            raise NoSuchSource(f"There is no ClusterWorkflowTemplate {name!r}.")
        raise NoSuchSource(f"There is no WorkflowTemplate {name!r} in namespace {namespace}.")


def as_new(body: Body, namespace: str) -> Body:
    """Without what a cluster and a run added, so that an object that was read can be submitted again."""
    metadata = {key: value for key, value in part(body, "metadata").items() if key not in _SERVERS_OWN}
    for key in {"labels", "annotations"} & metadata.keys():
        metadata[key] = {k: v for k, v in part(metadata, key).items() if not _is_trace_of_a_run(k)}
    fresh = {key: value for key, value in body.items() if key != "status"}
    return fresh | {"metadata": metadata | {"namespace": namespace}}


def _is_trace_of_a_run(mark: str) -> bool:
    """Of our own marks on a Workflow, only one is for its author to set."""
    return mark != INTERRUPTIBLE and bool(_TRACES_OF_A_RUN.fullmatch(mark))


def name_of(body: Body) -> str:
    metadata = part(body, "metadata")
    return str(metadata.get("name") or metadata.get("generateName", ""))


def explained(refused: Refused, resource: Resource, body: Body) -> TallyError:
    """The API server's refusal to create an object, in the submitter's terms."""
    what = f"The cluster refused {body['kind']} {name_of(body)}: {refused}"
    if refused.status == 404 and "namespaces" not in str(refused):
        return TallyError(f"The cluster has no {resource} CRD: install the CRDs from deploy/.")
    if refused.status == 409:
        return NameTaken(f"{what}. Delete that one, or use --generate-name.")
    if refused.status == 413 or "too large" in str(refused):
        return BadInput(f"{what}. The operator can keep large specs out of etcd with ledgerSpecBytes.")
    if refused.status in (400, 404, 422):
        return BadInput(what)
    return Refused(refused.status, what, reason=refused.reason, retry_after=refused.retry_after)
