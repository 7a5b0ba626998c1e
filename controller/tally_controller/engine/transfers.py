"""Tells a pod where its artifacts are and go, and records what it says that it moved."""

import json
import posixpath
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from tally_controller.engine import locations
from tally_controller.engine.fill import Scope
from tally_controller.engine.locations import Location
from tally_controller.engine.podspec import Report
from tally_controller.engine.program import fact
from tally_controller.engine.turn import Turn
from tally_ledger.model import Artifact, Expiry, FactKind, Node, Subject, Transfers
from tally_schema.errors import TallyError
from tally_schema.manifest import Template

Document = dict[str, Any]

_FOR_THE_POD = ("name", "path", "mode", "recurseMode", "optional", "archive")


class _Repository:
    """Fetched only if it is needed, so that a plain step costs no look-up."""

    def __init__(self, turn: Turn, template: Template, scope: Scope) -> None:
        self._turn = turn
        self._own = template.archive_location or {}
        self._scope = scope
        self._spec = turn.run.program.spec

    @cached_property
    def _settings(self) -> Document:
        reference = self._scope.fill(self._spec.artifact_repository_ref)
        subject = Subject(kind=FactKind.REPOSITORY)
        if reference is not None:
            subject = replace(
                subject, name=reference.get("configMap", ""), detail=(reference.get("key", ""),)
            )
        found: Document = json.loads(fact(self._turn.state, subject))
        return found

    @cached_property
    def folder(self) -> Location:
        own = locations.location_in(self._own)
        if own and not locations.key_only(own):
            return (
                own
                if locations.key_of(own)
                else self._scope.fill(locations.with_key(own, locations.DEFAULT_KEY_FORMAT))
            )
        shared = self._scope.fill(locations.folder_in(self._settings))
        if not shared:
            raise TallyError(
                "no artifact repository is configured: set artifactRepository in the controller's settings, "
                "artifactRepositoryRef in the workflow, or a whole location on the artifact"
            )
        return locations.moved_into(shared, own) if own else shared

    @property
    def archives_logs(self) -> bool:
        named = self._spec.artifact_repository_ref is not None
        by_default = self._turn.environment.settings.artifact_repository.get("archiveLogs")
        if (named or by_default) and self._settings.get("archiveLogs"):
            return True
        return bool(self._own.get("archiveLogs", self._spec.archive_logs))

    def complete(self, location: Location) -> Location:
        return locations.moved_into(self.folder, location) if locations.key_only(location) else location


def arrange(turn: Turn, node: Node, template: Template, scope: Scope) -> tuple[Template, Transfers]:
    """The filled template with a whole location on each artifact, and the same locations for the record."""
    repository = _Repository(turn, template, scope)
    default_gc = turn.run.program.spec.artifact_gc
    inputs = {
        name: replace(each, location=repository.complete(each.location))
        for name, each in node.plan.artifacts.items()
    }
    outputs = {
        each["name"]: Artifact(
            location=_destination(each, repository), gc=_expiry(scope, each.get("artifactGC"), default_gc)
        )
        for each in template.outputs.artifacts
    }
    logs = (
        Artifact(location=repository.folder, gc=_expiry(scope, default_gc))
        if repository.archives_logs
        else None
    )
    source = (template.data or {}).get("source", {}).get("artifactPaths")
    if source is not None and (listed := locations.location_in(source)):
        whole = {"source": {"artifactPaths": _for_the_pod(source) | repository.complete(listed)}}
        template = replace(template, data=(template.data or {}) | whole)
    if inputs or outputs or template.inputs.artifacts:
        template = replace(
            template,
            inputs=replace(template.inputs, artifacts=_located(template.inputs.artifacts, inputs)),
            outputs=replace(template.outputs, artifacts=_located(template.outputs.artifacts, outputs)),
        )
    return template, Transfers(inputs=inputs, outputs=outputs, logs=logs)


def moved(planned: Transfers | None, report: Report) -> tuple[dict[str, Artifact], dict[str, Artifact]]:
    """The artifacts that the pod wrote, and those that it read."""
    if planned is None:
        return {}, {}
    written, read = {}, {}
    for name, saved in report.saved.items():
        artifact = planned.outputs.get(name)
        if artifact is None and planned.logs is not None and name.endswith("-logs") and "/" not in name:
            file = f"{name.removesuffix('-logs')}.log"
            artifact = replace(planned.logs, location=locations.inside(planned.logs.location, file))
        if artifact is not None:
            folder = name in report.folders
            written[name] = replace(artifact, size=saved.size, digest=saved.digest, folder=folder)
    for name, loaded in report.loaded.items():
        if name in planned.inputs:
            read[name] = replace(planned.inputs[name], size=loaded.size, digest=loaded.digest)
    return written, read


def _destination(declared: Document, repository: _Repository) -> Location:
    own = locations.location_in(declared)
    if own and (locations.key_of(own) or locations.store_of(own) in ("git", "raw")):
        return repository.complete(own)
    archive = declared.get("archive") or {}
    file = f"{declared['name']}.{'zip' if 'zip' in archive else 'tgz'}"
    if "none" in archive:
        file = posixpath.basename(declared.get("path", "").rstrip("/"))
    return locations.inside(repository.folder, file) | ({"archive": archive} if archive else {})


def _expiry(scope: Scope, *rules: Document | None) -> Expiry | None:
    strategy = next(
        (scope.fill(rule["strategy"]) for rule in rules if rule and rule.get("strategy")), "Never"
    )
    if strategy != "Never" and strategy not in list(Expiry):
        raise TallyError(f"artifactGC.strategy must be {', '.join(Expiry)} or Never, not {strategy!r}")
    return None if strategy == "Never" else Expiry(strategy)


def _located(declared: list[Document], artifacts: dict[str, Artifact]) -> list[Document]:
    return [
        _for_the_pod(each) | artifacts[each["name"]].location
        for each in declared
        if each["name"] in artifacts
    ]


def _for_the_pod(declared: Document) -> Document:
    return {field: declared[field] for field in _FOR_THE_POD if field in declared}
