"""A step's artifacts, as orders for the executor and as mounts for the containers."""

import posixpath

from msgspec import Struct

from tally_controller.engine.podspec.plan import Document, PodPlan, PodSpecError
from tally_executor.artifacts.contract import FOLDER, KEY_FIELDS, KINDS, unsupported

VOLUME = "tally-executor"
_STEP_VOLUMES = "/var/run/tallyflow-volumes"
_ORDERED = ("name", "path", "optional", "mode", "recurseMode", "archive", *KINDS)


class Inputs(Struct, frozen=True):
    orders: list[Document]
    step_mounts: list[Document]
    """Put the artifacts that lie on no volume into the step's own file system."""
    volumes_used: list[Document]
    """The step's mounts on which the others lie."""

    @property
    def loader_mounts(self) -> list[Document]:
        return [
            mount | {"mountPath": f"{_STEP_VOLUMES}/{place}"} for place, mount in enumerate(self.volumes_used)
        ]


def inputs_of(plan: PodPlan, mounts: list[Document]) -> Inputs:
    """For a step that has these mounts."""
    inputs = Inputs([], [], [])
    for artifact in _with_paths(plan.template.inputs.artifacts, "inputs", KINDS):
        path, own = posixpath.normpath(f"/{artifact['path'].lstrip('/')}"), f"inputs/{len(inputs.orders)}"
        mount = _mount_holding(path, mounts)
        target: str | None
        if mount is None:
            inputs.step_mounts.append({"name": VOLUME, "mountPath": path, "subPath": own})
            target = f"{FOLDER}/{own}"
        elif mount.get("subPathExpr"):
            target = None  # Only the step's container has the variables to mount it.
        else:
            if mount not in inputs.volumes_used:
                inputs.volumes_used.append(mount)
            inside = posixpath.relpath(path, mount["mountPath"])
            if inside == ".":
                raise PodSpecError(f"inputs.artifacts.{artifact['name']}.path '{path}' is already mounted")
            target = f"{_STEP_VOLUMES}/{inputs.volumes_used.index(mount)}/{inside}"
        inputs.orders.append(artifact | {"path": path, "target": target})
    return inputs


def outputs_of(plan: PodPlan) -> list[Document]:
    if plan.logs:
        _require_store(plan.logs, "archiveLocation", tuple(KEY_FIELDS))
    return _with_paths(plan.template.outputs.artifacts, "outputs", tuple(KEY_FIELDS))


def moves_artifacts(plan: PodPlan) -> bool:
    artifacts = (*plan.template.inputs.artifacts, *plan.template.outputs.artifacts)
    return bool(plan.logs) or any(each.get("path") for each in artifacts)


def _with_paths(artifacts: list[Document], side: str, kinds: tuple[str, ...]) -> list[Document]:
    orders = []
    for artifact in artifacts:
        if artifact.get("path"):
            _require_store(artifact, f"{side}.artifacts.{artifact.get('name')}", kinds)
            orders.append({field: artifact[field] for field in _ORDERED if artifact.get(field) is not None})
    return orders


def _require_store(location: Document, where: str, kinds: tuple[str, ...]) -> None:
    for field, advice in unsupported(location):
        raise PodSpecError(f"{where}.{field} is not supported: {advice}")
    if all(location.get(kind) is None for kind in kinds):
        raise PodSpecError(f"{where} needs a location, which is one of: {', '.join(kinds)}")


def _mount_holding(path: str, mounts: list[Document]) -> Document | None:
    placed = (each for each in mounts if each.get("mountPath"))
    holding = (each for each in placed if f"{path}/".startswith(f"{each['mountPath'].rstrip('/')}/"))
    return max(holding, key=lambda mount: len(mount["mountPath"]), default=None)
