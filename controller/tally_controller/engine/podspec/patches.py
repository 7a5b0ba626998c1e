"""`podSpecPatch`: the workflow's, then the template's, applied before the executor wraps the command."""

import functools
from typing import Any

import msgspec

from tally_controller.engine.merge import strategic_merge
from tally_controller.engine.podspec.limits import as_unicode
from tally_controller.engine.podspec.plan import HELPER, INIT, Document, PodPlan, PodSpecError
from tally_controller.engine.podspec.volumes import used_volumes
from tally_schema.errors import BadInput
from tally_schema.problems import quote
from tally_schema.reading import read_value

# Patches written for Argo name its executor's containers. Ours run another program, so not all can apply.
_EXECUTOR_NAMES = {
    "initContainers": {"init": INIT, INIT: INIT},
    "containers": {"wait": HELPER, "supervisor": HELPER, HELPER: HELPER},
}
_EXECUTOR_FIELDS = ("env", "envFrom", "imagePullPolicy", "resources", "securityContext", "volumeMounts")
_ARGO_VOLUMES = frozenset({"var-run-argo", "tmp-dir-argo", "argo-staging", "input-artifacts"})
_CACHED_LENGTH = 8192

ExecutorPatches = dict[str, list[Document]]
"""By the name of our container, in the order in which they apply."""


class _Named(msgspec.Struct):
    name: str


class _Variable(_Named):
    value: str = ""


class _Mount(_Named, rename="camel"):
    mount_path: str = ""


class _Resources(msgspec.Struct):
    limits: dict[str, Any] = {}
    requests: dict[str, Any] = {}


class _Term(msgspec.Struct, rename="camel"):
    match_expressions: list[Any] | None = None


class _NodeSelector(msgspec.Struct, rename="camel"):
    node_selector_terms: list[_Term] = []


class _NodeAffinity(msgspec.Struct, rename="camel"):
    required_during_scheduling_ignored_during_execution: _NodeSelector | None = None


class _Affinity(msgspec.Struct, rename="camel"):
    node_affinity: _NodeAffinity | None = None


class _Container(_Named, rename="camel"):
    image: str = ""
    command: list[str] = []
    args: list[str] = []
    env: list[_Variable] = []
    resources: _Resources | None = None
    security_context: dict[str, Any] = {}
    volume_mounts: list[_Mount] = []
    volume_devices: list[_Named] = []
    termination_message_path: str = ""


class _Shape(msgspec.Struct, rename="camel"):
    """The parts of a pod spec that the engine goes on to read. The API server checks the rest."""

    containers: list[_Container] = []
    init_containers: list[_Container] = []
    volumes: list[_Named] = []
    image_pull_secrets: list[dict[str, str]] = []
    security_context: dict[str, Any] = {}
    os: dict[str, str] = {}
    active_deadline_seconds: int = 0
    priority_class_name: str = ""
    affinity: _Affinity | None = None


def apply_patches(spec: Document, plan: PodPlan) -> tuple[Document, ExecutorPatches]:
    """Returns the patched spec, and what is left to apply once the executor's containers are there."""
    deferred: ExecutorPatches = {}
    shared = plan.spec.pod_spec_patch and plan.fill(plan.spec.pod_spec_patch)
    for owner, text in (("the workflow", shared), ("the template", plan.template.pod_spec_patch)):
        spec = patched(spec, text, owner, deferred)
    return spec, deferred


def patch_executor(container: Document, deferred: ExecutorPatches) -> Document:
    patches = deferred.get(container["name"], [])
    # Our default requests could be above a patch's limits, so its resources replace ours whole.
    if any(each.get("resources") for each in patches):
        container = container | {"resources": {}}
    container = functools.reduce(strategic_merge, patches, container)
    mounts = [each for each in container.get("volumeMounts", ()) if each["name"] not in _ARGO_VOLUMES]
    return container | {"volumeMounts": mounts}


def patched(spec: Document, text: str, owner: str, deferred: ExecutorPatches) -> Document:
    """Applies one patch. What it asks for the executor's containers is added to `deferred`."""
    if not text:
        return spec
    try:
        patch = _read_short(text) if len(text) <= _CACHED_LENGTH else _read(text)
        result: Document = strategic_merge(spec, _without_executor(patch, spec, deferred))
        msgspec.convert(result, _Shape)
    except (BadInput, msgspec.ValidationError) as error:
        raise PodSpecError(f"the podSpecPatch of {owner} cannot be applied: {error}") from error
    _require_one_run(result, [each["name"] for each in spec["containers"]])
    if not result.get("containers"):
        raise PodSpecError(f"the podSpecPatch of {owner} removes the container that runs the step")
    _drop_argo_volumes(result)
    return result


def _read(text: str) -> Document:
    patch = read_value(as_unicode(text))
    if not isinstance(patch, dict | None):
        raise BadInput(f"it must be a mapping of a pod spec's fields, not {quote(patch)}")
    return patch or {}


# Every pod of a loop has the same patch, and reading YAML costs more than all the rest of building a pod.
_read_short = functools.lru_cache(maxsize=256)(_read)


def _without_executor(patch: Document, spec: Document, deferred: ExecutorPatches) -> Document:
    patch = dict(patch)
    for field, ours in _EXECUTOR_NAMES.items():
        if not isinstance(patch.get(field), list):
            continue
        users = {container["name"] for container in spec.get(field, ())}
        kept = []
        for item in patch[field]:
            name = item.get("name") if isinstance(item, dict) else None
            if not isinstance(name, str) or name not in ours or name in users:
                kept.append(item)
            else:
                deferred.setdefault(ours[name], []).append(_for_executor(item, f"{field}[{name}]"))
        if kept:
            patch[field] = kept
        else:
            del patch[field]
    return patch


def _for_executor(item: Document, path: str) -> Document:
    for field, value in item.items():
        if value and field not in ("name", *_EXECUTOR_FIELDS):
            raise BadInput(
                f"{path}.{field} is not supported: the executor takes only {', '.join(_EXECUTOR_FIELDS)}"
            )
    msgspec.convert(strategic_merge({}, item), _Container)
    return {field: item[field] for field in _EXECUTOR_FIELDS if field in item}


def _require_one_run(spec: Document, names: list[str]) -> None:
    kept = [each for each in spec.get("containers", ()) if each["name"] in names]
    if spec.setdefault("restartPolicy", "Never") != "Never" or any(
        each.get("restartPolicy", "Never") != "Never" or each.get("restartPolicyRules") for each in kept
    ):
        raise PodSpecError(
            "podSpecPatch may not change restartPolicy, because the step could then run twice "
            "unrecorded: use retryStrategy instead"
        )


def _drop_argo_volumes(spec: Document) -> None:
    """A patch that tunes one of Argo's own volumes would here add an emptyDir that nothing mounts."""
    if "volumes" in spec:
        unused = _ARGO_VOLUMES.difference(used_volumes(spec))
        spec["volumes"] = [volume for volume in spec["volumes"] if volume["name"] not in unused]
