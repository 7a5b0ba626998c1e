"""Puts the executor into a pod: an init container, a wrapper around each command, and a helper."""

from collections.abc import Mapping
from typing import Any

import tally_executor
from tally_controller.engine.podspec import transfers
from tally_controller.engine.podspec.cast import Cast
from tally_controller.engine.podspec.containers import mirror_mounts
from tally_controller.engine.podspec.limits import too_long
from tally_controller.engine.podspec.own_containers import (
    BUSYBOX,
    SECRETS_VOLUME,
    own_container,
    pieces,
    secrets_volume,
    transfer_command,
)
from tally_controller.engine.podspec.patches import ExecutorPatches, patch_executor
from tally_controller.engine.podspec.plan import HELPER, INIT, MAIN, Document, PodPlan, PodSpecError, literal
from tally_controller.engine.podspec.progress import reports_progress
from tally_controller.engine.podspec.roles import role
from tally_controller.engine.podspec.transfers import VOLUME
from tally_controller.engine.podspec.volumes import require_volumes
from tally_controller.engine.podspec.wrapping import MOUNT, output_paths, starting_mark, wrapped
from tally_executor.artifacts.contract import FOLDER
from tally_schema.settings import Settings

_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"

_INSTALL = literal(tally_executor.script("install"))
_RELAY = literal(tally_executor.script("await", "relay"))
_WRAP = tally_executor.script("wrap")
_LIBRARIES = {
    "company.sh": tally_executor.script("await", "company"),
    "carry.sh": tally_executor.script("carry"),
}


def needs_executor(plan: PodPlan, spec: Document, cast: Cast) -> bool:
    steps = (each for each in spec["containers"] if each["name"] in cast.steps)
    return (
        plan.capture_result
        or bool(output_paths(plan) or cast.stoppable)
        or transfers.moves_artifacts(plan)
        or reports_progress(plan.template)
        or any(too_long(word) for each in steps for word in each.get("args") or ())
    )


def uses_executor(pod: Mapping[str, Any]) -> bool:
    """Whether this pod ends by writing a report."""
    names = {container["name"] for container in pod["spec"]["containers"]}
    return HELPER in names and (MAIN in names or Cast.of(pod["metadata"].get("annotations", {})).saves)


def add_executor(pod: Document, plan: PodPlan, cast: Cast, patches: ExecutorPatches) -> None:
    spec = pod["spec"]
    _require_free_names(spec)
    by_name = {each["name"]: each for each in spec["containers"]}
    leader = by_name[MAIN if MAIN in cast.steps else cast.steps[0]]
    inputs = transfers.inputs_of(plan, leader.get("volumeMounts", []))
    outputs = transfers.outputs_of(plan)
    if MAIN not in cast.steps and (outputs or output_paths(plan) or plan.capture_result):
        raise PodSpecError(f"a containerSet's outputs come from its container '{MAIN}', and it has none")

    files = {"wrap.sh": _WRAP}
    for name in (*cast.steps, *cast.sidecars):
        mounts = by_name[name].get("volumeMounts", ())
        receives = (
            bool(inputs.orders) and name in cast.steps and all(m in mounts for m in inputs.volumes_used)
        )
        if text := role(
            name, cast, plan, spec, receives=receives, outputs=[each["path"] for each in outputs]
        ):
            files[f"{name}.role"] = text
            files |= {library: script for library, script in _LIBRARIES.items() if f"$dir/{library}" in text}
        by_name[name], arguments = wrapped(by_name[name], spec, plan)
        files |= arguments
    by_name[leader["name"]]["volumeMounts"] += inputs.step_mounts

    volumes, secret_mounts = secrets_volume([*inputs.orders, *outputs, plan.logs or {}])
    init = patch_executor(_init(files, inputs, leader, spec, plan.settings), patches)
    helper = patch_executor(_helper(outputs, cast, spec, plan), patches)
    for container, needs_secrets in ((init, inputs.orders), (helper, cast.saves)):
        container["volumeMounts"] += [MOUNT, *(secret_mounts if needs_secrets else ())]
    if outputs:
        helper["volumeMounts"].append(starting_mark(HELPER))
    spec["initContainers"] = [init, *spec.get("initContainers", ())]
    # The helper comes last, since it relies on the kubelet having tried to start the others before it.
    spec["containers"] = [*by_name.values(), helper]
    mirror_mounts(spec, plan, inputs.step_mounts)
    spec["volumes"] = [*spec.get("volumes", ()), {"name": VOLUME, "emptyDir": {}}, *volumes]
    require_volumes(spec, plan)
    annotations = pod["metadata"]["annotations"]
    annotations[_SAFE_TO_EVICT] = ",".join(filter(None, (annotations.get(_SAFE_TO_EVICT), VOLUME)))


def probe_pod(settings: Settings, seconds: float) -> Document:
    """A pod that only starts the executor's shell, as a step's init container would, to try the image."""
    defaults = settings.workflow_defaults.get("spec", {})
    spec = {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": int(seconds) + 1,
        "automountServiceAccountToken": False,
        "containers": [own_container(INIT, [BUSYBOX, "sh", "-c", "true"], {}, settings)],
    }
    inherited = ("imagePullSecrets", "nodeSelector", "tolerations")
    spec |= {field: defaults[field] for field in inherited if field in defaults}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "tally-doctor-"}, "spec": spec}


def _require_free_names(spec: Document) -> None:
    for field in ("initContainers", "containers", "volumes"):
        names = [item.get("name") for item in spec.get(field, ())]
        for name in names:
            if name in (INIT, HELPER, VOLUME, SECRETS_VOLUME):
                raise PodSpecError(f"the name '{name}' in {field} is the executor's: choose another")
            if names.count(name) > 1:
                raise PodSpecError(f"the name '{name}' is in {field} twice")


def _init(
    files: dict[str, str], inputs: transfers.Inputs, step: Document, spec: Document, settings: Settings
) -> Document:
    command = [BUSYBOX, "sh", "-c", _INSTALL, INIT, BUSYBOX, FOLDER]
    command += [word for name, text in files.items() for piece in pieces(text) for word in (name, piece)]
    if not inputs.orders:
        return own_container(INIT, [*command, "--"], spec, settings)
    # As the step's own user if it names one, so that the step owns its inputs.
    user = (step.get("securityContext") or {}).get("runAsUser") or 0
    command += ["--", *transfer_command("load", inputs.orders)]
    container = own_container(INIT, command, spec, settings, python=True, user=user)
    return container | {"volumeMounts": inputs.loader_mounts}


def _helper(outputs: list[Document], cast: Cast, spec: Document, plan: PodPlan) -> Document:
    command = [BUSYBOX, "sh", "-c", _RELAY, HELPER, BUSYBOX, FOLDER, " ".join(cast.steps)]
    command += [str(len(cast.stoppable)), "true" if reports_progress(plan.template) else "false"]
    if cast.saves:
        command += transfer_command("save", {"artifacts": outputs, "logs": plan.logs, "steps": cast.steps})
    return own_container(HELPER, command, spec, plan.settings, python=cast.saves)
