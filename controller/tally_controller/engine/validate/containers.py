"""Checks the containers of a template's pod: the main one or a set, init containers and sidecars."""

from typing import Any

from tally_controller.engine.validate import names, policies
from tally_controller.engine.validate.catalogue import Target
from tally_controller.engine.validate.findings import Site
from tally_controller.engine.validate.graph import Graph
from tally_controller.engine.validate.review import ANY_VOLUME, Review, volume_names
from tally_controller.lang.tags import has_tags
from tally_schema.manifest import Template
from tally_schema.problems import quote

Container = dict[str, Any]


def check_containers(target: Target, review: Review) -> None:
    template, at = target.written, target.at
    volumes = review.volumes | volume_names(template.volumes)
    others = [
        (container, at(field, index))
        for field, listed in (("initContainers", template.init_containers), ("sidecars", template.sidecars))
        for index, container in enumerate(listed)
    ]
    if template.container_set is not None:
        others += _check_set(target, volumes)
    elif template.kind in ("container", "script"):
        _check_image(target, review)
        _check_mounts(getattr(template, template.kind), volumes, at(template.kind))
    _check_names(others, has_main=template.container_set is None)
    # Defaults and patches can complete a container of the same name.
    completed = review.spec.template_defaults or review.spec.pod_spec_patch or template.pod_spec_patch
    for container, site in others:
        _check_mounts(container, volumes, site)
        if not container.get("image") and not completed:
            site("image").fail("is required")


def _check_names(containers: list[tuple[Container, Site]], *, has_main: bool) -> None:
    first = {"main": "the step's own container"} if has_main else {}
    for container, at in containers:
        name = container.get("name", "")
        if not name:
            at("name").refuse("a name is required")
        elif name in first:
            at("name").fail(f"{quote(name)} is not unique: {first[name]} has the same name")
        elif fault := names.DNS_LABEL.fault(name):
            at("name").fail(fault)
        first.setdefault(name, str(at))


def _check_set(target: Target, volumes: set[str]) -> list[tuple[Container, Site]]:
    """Gives its members."""
    template, at = target.effective, target.at("containerSet")
    body = template.container_set or {}
    members = [(each, at("containers", index)) for index, each in enumerate(body.get("containers", ()))]
    known = {each.get("name", ""): site for each, site in members}
    has_files = template.inputs.artifacts or template.outputs.parameters or template.outputs.artifacts
    if not members:
        at("containers").refuse("needs at least one container")
    elif has_files and "main" not in known and not any(map(has_tags, known)):
        at("containers").refuse('needs a container named "main", since the template has files or outputs')
    edges: dict[str, dict[str, None]] = {name: {} for name in known}
    for member, site in members:
        for index, name in enumerate(member.get("dependencies", ())):
            if name in known:
                edges[member.get("name", "")][name] = None
            elif not has_tags(name):
                message = f"{quote(name)} is not a container of this set{at.suggest(name, known)}"
                site("dependencies", index).refuse(message)
    if (graph := Graph(edges)).cycle:
        known[graph.cycle[0]]("dependencies").refuse(graph.objection())
    _check_mounts(body, volumes, at)
    if (retries := body.get("retryStrategy")) is not None:
        policies.check_whole_number(retries.get("retries"), at("retryStrategy", "retries"))
        policies.check_duration(retries.get("duration", ""), at("retryStrategy", "duration"), needs_unit=True)
    return members


def _check_image(target: Target, review: Review) -> None:
    """Argo's validation counts the templateDefaults of a referenced object, but its pods never get them."""
    kind, at = target.written.kind, target.at
    applied = (target.written, review.spec.template_defaults)

    def has_image(layer: Template | None) -> bool:
        return bool((getattr(layer, kind, None) or {}).get("image"))

    if any(map(has_image, applied)):
        return
    if not has_image(target.shelf.spec.template_defaults):
        at(kind, "image").refuse("is required")
    elif not any(layer and layer.pod_spec_patch for layer in (*applied, review.spec)):
        at(kind, "image").fail("is required: a templateRef does not bring its object's templateDefaults")


def _check_mounts(container: Container, volumes: set[str], at: Site) -> None:
    paths: set[str] = set()
    for index, mount in enumerate(container.get("volumeMounts", ())):
        field = at("volumeMounts", index)
        name, path = mount.get("name", ""), mount.get("mountPath", "")
        if path in paths:
            field("mountPath").fail(f"{quote(path)} is mounted twice")
        paths.add(path)
        if name not in volumes and ANY_VOLUME not in volumes and not has_tags(name):
            field("name").warn(f"neither the workflow nor this template has a volume named {quote(name)}")
