"""Turns a `resource`, `http` or `data` template into a container that runs `tally_executor.agents`.

So each acts with its pod's service account, from its pod's place on the network, and never as the controller.
"""

import msgspec
from msgspec.structs import replace

from tally_controller.engine.podspec.containers import AGENT_SECRETS_VOLUME, AGENT_TOKEN_VOLUME
from tally_controller.engine.podspec.limits import as_unicode
from tally_controller.engine.podspec.own_containers import own_container, pieces, secrets_volume
from tally_controller.engine.podspec.plan import MAIN, Document, PodPlan, PodSpecError, owner_reference
from tally_controller.engine.podspec.report import MAX_RESULT_BYTES
from tally_controller.engine.validate.agents import check_agent
from tally_controller.engine.validate.findings import Findings, Site
from tally_executor.agents.orders import DataOrder, HttpOrder, Order, Output, ResourceOrder
from tally_executor.artifacts.contract import FOLDER
from tally_schema.manifest import Template
from tally_schema.problems import Invalid

_COMMAND = ("python3", "-m", "tally_executor.agents")
# What Kubernetes gives every container when it mounts the token itself.
_TOKEN_MOUNT = {
    "name": AGENT_TOKEN_VOLUME,
    "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount",
    "readOnly": True,
}
_TOKEN_SOURCES = [
    {"serviceAccountToken": {"path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
]


def lower(plan: PodPlan) -> PodPlan:
    """The plan of a plain container whose outputs are files and stdout. Raises `PodSpecError`."""
    template = plan.template
    check_agent(template, Site(findings := Findings(), ()))
    if findings.problems:
        raise PodSpecError(str(Invalid(findings.problems)))
    order: Order
    if template.resource is not None:
        order, needing_secrets = _resource_order(plan, template.resource), []
        template = _with_output_files(template, order.outputs)
    elif template.http is not None:
        order, needing_secrets = _http_order(plan, template.http), _header_secrets(template.http)
    else:
        order = _data_order(template.data or {})
        needing_secrets = [order.location]

    volumes, mounts = secrets_volume(needing_secrets)
    renamed = {"name": AGENT_SECRETS_VOLUME}  # The template's artifacts may have a volume of the usual name.
    pod = {"securityContext": template.security_context or plan.spec.security_context or {}}
    container = own_container(MAIN, list(_COMMAND), pod, plan.settings, python=True) | {
        "args": pieces(msgspec.json.encode(as_unicode(msgspec.to_builtins(order))).decode()),
        "volumeMounts": [mount | renamed for mount in mounts],
    }
    volumes = [*template.volumes, *(volume | renamed for volume in volumes)]
    if isinstance(order, ResourceOrder) and (account := _executor_account(plan)):
        # A pod has one account. As in Argo, only the container that sends the requests gets this one's token.
        template = replace(template, service_account_name=account, automount_service_account_token=False)
        container["volumeMounts"] = [_TOKEN_MOUNT]
        volumes.append({"name": AGENT_TOKEN_VOLUME, "projected": {"sources": _TOKEN_SOURCES}})
    return replace(
        plan,
        template=replace(template, resource=None, http=None, data=None, container=container, volumes=volumes),
        capture_result=not isinstance(order, ResourceOrder),
    )


def _executor_account(plan: PodPlan) -> str:
    own, shared = plan.template.executor, plan.spec.executor
    if own and own.service_account_name:
        return own.service_account_name
    return plan.fill(shared.service_account_name) if shared else ""


def _resource_order(plan: PodPlan, body: Document) -> ResourceOrder:
    order = msgspec.convert(body, ResourceOrder)
    source = body.get("manifestFrom", {}).get("artifact", {}).get("name")
    files = {each.get("name"): each.get("path", "") for each in plan.template.inputs.artifacts}
    outputs = [
        Output(
            name=each.name,
            file=f"{FOLDER}/output-{index}",
            json_path=wanted.json_path,
            jq_filter=wanted.jq_filter,
            default=wanted.default or "",
        )
        for index, each in enumerate(plan.template.outputs.parameters)
        if (wanted := each.value_from) and (wanted.json_path or wanted.jq_filter)
    ]
    return replace(
        order,
        namespace=plan.namespace,
        manifest_file=files.get(source, ""),
        merge_strategy=order.merge_strategy if order.action == "patch" else "",
        owner=owner_reference(plan) if body.get("setOwnerReference") else None,
        outputs=outputs,
    )


def _with_output_files(template: Template, outputs: list[Output]) -> Template:
    files = {output.name: output.file for output in outputs}
    parameters = [
        replace(each, value_from=replace(each.value_from, path=files[each.name], json_path="", jq_filter=""))
        if each.value_from and each.name in files
        else each
        for each in template.outputs.parameters
    ]
    return replace(template, outputs=replace(template.outputs, parameters=parameters))


def _http_order(plan: PodPlan, body: Document) -> HttpOrder:
    order = msgspec.convert(body, HttpOrder)
    return replace(order, result_limit=MAX_RESULT_BYTES if plan.capture_result else None)


def _header_secrets(body: Document) -> list[Document]:
    """In the shape in which an artifact's location names a Secret."""
    keys = (header.get("valueFrom", {}).get("secretKeyRef") for header in body.get("headers", ()))
    return [{"valueSecret": key} for key in keys if key]


def _data_order(body: Document) -> DataOrder:
    return DataOrder(
        location=body["source"]["artifactPaths"],
        expressions=[step.get("expression", "") for step in body.get("transformation", ())],
        result_limit=MAX_RESULT_BYTES,
    )
