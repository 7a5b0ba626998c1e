"""A pod gets all its template's volumes, and those of the workflow that one of its containers uses."""

from tally_controller.engine.podspec.containers import script_source, script_volume
from tally_controller.engine.podspec.plan import Document, PodPlan, PodSpecError


def own_volumes(plan: PodPlan) -> Document:
    volumes = [*plan.template.volumes, script_volume()] if script_source(plan) else plan.template.volumes
    return {"volumes": volumes} if volumes else {}


def add_mounted_volumes(spec: Document, plan: PodPlan) -> list[str]:
    """Adds the workflow's volumes that `spec` uses and lacks. Returns the names that it could not find."""
    present = {volume.get("name") for volume in spec.get("volumes", ())}
    unknown = []
    for name in used_volumes(spec):
        if name in present:
            continue
        if volume := _workflow_volume(name, plan):
            spec["volumes"] = [*spec.get("volumes", ()), volume]
        else:
            unknown.append(name)
    return unknown


def require_volumes(spec: Document, plan: PodPlan) -> None:
    if unknown := add_mounted_volumes(spec, plan):
        raise PodSpecError(f"volume '{unknown[0]}' not found in workflow spec")


def used_volumes(spec: Document) -> list[str]:
    names = (
        use.get("name", "")
        for container in (*spec["containers"], *spec.get("initContainers", ()))
        for field in ("volumeMounts", "volumeDevices")
        for use in container.get(field) or ()
    )
    return list(dict.fromkeys(names))


def _workflow_volume(name: str, plan: PodPlan) -> Document | None:
    # Only the volume that is used is filled in: another may refer to an input that this template lacks.
    for volume in plan.spec.volumes:
        if _is_named(volume, name, plan):
            return plan.fill(volume)
    for claim in plan.spec.volume_claim_templates:
        if _is_named(claim.get("metadata") or {}, name, plan):
            return {"name": name, "persistentVolumeClaim": {"claimName": f"{plan.workflow_name}-{name}"}}
    return None


def _is_named(document: Document, name: str, plan: PodPlan) -> bool:
    own: str = document.get("name") or ""
    return (plan.fill(own) if "{{" in own else own) == name
