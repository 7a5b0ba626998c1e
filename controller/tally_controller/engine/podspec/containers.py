"""The manifest's own containers: main or a set's members, the init containers and the sidecars."""

from datetime import UTC
from graphlib import CycleError, TopologicalSorter

from tally_controller.engine.merge import overlay
from tally_controller.engine.podspec import progress
from tally_controller.engine.podspec.cast import Cast
from tally_controller.engine.podspec.plan import MAIN, Document, PodPlan, PodSpecError, literal
from tally_executor.artifacts.contract import FOLDER

SCRIPT_ANNOTATION = "tallyflow.dev/script"
SCRIPT_VOLUME = "tally-script"
AGENT_SECRETS_VOLUME = "tally-agent-secrets"
AGENT_TOKEN_VOLUME = "tally-agent-token"
_SCRIPT_FOLDER = "/argo/staging"
_NO_DEADLINE = "0001-01-01T00:00:00Z"


def user_containers(plan: PodPlan) -> Document:
    """The `containers` of a pod spec, and its `initContainers` if it has any. Each is a shallow copy."""
    template = plan.template
    steps = [_with_defaults(each, plan) for each in _members(plan) or [_main(plan)]]
    fields = {"containers": [*steps, *map(_companion, template.sidecars)]}
    if template.init_containers:
        fields["initContainers"] = [_companion(each) for each in template.init_containers]
    main = next((each for each in steps if each["name"] == MAIN), steps[0])
    mirror_mounts(fields, plan, main.get("volumeMounts", []))
    variables = _variables(plan)
    for containers in fields.values():
        for each in containers:
            own_name = {"name": "ARGO_CONTAINER_NAME", "value": each["name"]}
            each["env"] = [*(each.get("env") or ()), own_name, *variables]
    return fields


def cast_of(plan: PodPlan, spec: Document) -> Cast:
    """`spec` is as the patches left it."""
    template, present = plan.template, [each["name"] for each in spec["containers"]]
    declared = (template.container_set or {}).get("containers") or ()
    members = {each.get("name", ""): each.get("dependencies") or [] for each in declared}
    try:
        needed = list(TopologicalSorter(members).static_order()) or [MAIN]
    except CycleError as error:
        raise PodSpecError(f"the containerSet's dependencies form a cycle: {error.args[1]}") from error
    for name in needed:
        if members and name not in members:
            raise PodSpecError(f"the containerSet's dependency '{name}' is not one of its containers")
        if name not in present:
            raise PodSpecError(f"podSpecPatch removes the container '{name}', which runs the step")
    return Cast(
        members=members,
        sidecars=[name for each in template.sidecars if (name := each.get("name", "")) in present],
        saves=bool(plan.logs) or any(each.get("path") for each in template.outputs.artifacts),
    )


def mirror_mounts(spec: Document, plan: PodPlan, mounts: list[Document]) -> None:
    """Adds the mounts to each sidecar and init container that asks for main's, but no credential of ours."""
    mounts = [each for each in mounts if each.get("name") not in (AGENT_SECRETS_VOLUME, AGENT_TOKEN_VOLUME)]
    companions = (*plan.template.sidecars, *plan.template.init_containers)
    asking = {each.get("name") for each in companions if each.get("mirrorVolumeMounts")}
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        if container["name"] in asking:
            own = container.get("volumeMounts", [])
            taken = {mount.get("mountPath") for mount in own}
            container["volumeMounts"] = own + [each for each in mounts if each.get("mountPath") not in taken]


def script_source(plan: PodPlan) -> str:
    return (plan.template.script or {}).get("source") or ""


def script_volume() -> Document:
    """Delivers the source from an annotation, where the kubelet does not rewrite `$(NAME)` and `$$`."""
    field = {"fieldPath": f"metadata.annotations['{SCRIPT_ANNOTATION}']"}
    return {
        "name": SCRIPT_VOLUME,
        "downwardAPI": {"defaultMode": 0o755, "items": [{"path": "script", "fieldRef": field}]},
    }


def _main(plan: PodPlan) -> Document:
    template = plan.template
    body = template.script if template.container is None else template.container
    if body is None:
        raise PodSpecError(f"template '{template.name}' is neither a container nor a script")
    main = _without(body, "source")
    if script_source(plan):
        mount = {"name": SCRIPT_VOLUME, "mountPath": _SCRIPT_FOLDER}
        main["args"] = [*main.get("args", ()), f"{_SCRIPT_FOLDER}/script"]
        main["volumeMounts"] = [*main.get("volumeMounts", ()), mount]
    return main | {"name": MAIN}


def _members(plan: PodPlan) -> list[Document]:
    body, members = plan.template.container_set or {}, []
    for each in body.get("containers") or ():
        mounts = [*(each.get("volumeMounts") or ()), *(body.get("volumeMounts") or ())]
        members.append({"name": "", **_without(each, "dependencies"), "volumeMounts": mounts})
    return members


def _with_defaults(step: Document, plan: PodPlan) -> Document:
    defaults = plan.settings.main_container
    return overlay(plan.fill(defaults), step) if defaults else step


def _companion(body: Document) -> Document:
    return {"name": "", **_without(body, "mirrorVolumeMounts")}


def _without(body: Document, argo_field: str) -> Document:
    return {field: value for field, value in body.items() if value is not None and field != argo_field}


def _variables(plan: PodPlan) -> list[Document]:
    deadline = f"{plan.deadline.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if plan.deadline else _NO_DEADLINE
    values = {
        "ARGO_NODE_ID": plan.node_id,
        "ARGO_INCLUDE_SCRIPT_OUTPUT": "true" if plan.capture_result else "false",
        "ARGO_DEADLINE": deadline,
        "ARGO_WORKFLOW_NAME": plan.workflow_name,
        # A step that writes its progress with nobody watching must not fail for that.
        progress.VARIABLE: f"{FOLDER}/progress" if progress.reports_progress(plan.template) else "/dev/null",
        **plan.env,
    }
    return [{"name": name, "value": literal(value)} for name, value in values.items()]
