"""Checks artifacts as inputs, as outputs and as arguments."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from tally_controller.engine.validate import locations, names
from tally_controller.engine.validate.findings import Site
from tally_controller.engine.validate.scopes import LEAF_KINDS, Scope, unresolved
from tally_controller.engine.validate.stores import is_located
from tally_controller.engine.validate.texts import check_expression
from tally_controller.lang.tags import has_tags
from tally_schema.manifest import Template
from tally_schema.problems import quote

Artifact = dict[str, Any]

_REFERENCE = re.compile(r"(inputs|workflow\.outputs|(steps|tasks)\.[^.]+\.outputs)\.artifacts\.[^.]+")
_SOURCES = ("from", "fromExpression")


def check_declared(artifacts: list[Artifact], at: Site, *, written: bool = False) -> None:
    """What holds wherever an artifact stands. `at` is the list's site."""
    names.check_unique(
        ((each.get("name", ""), site) for each, site in _sited(artifacts, at)), names.PARAMETER
    )
    for artifact, site in _sited(artifacts, at):
        locations.check_location(artifact, site, written=written)
        locations.check_archive(artifact.get("archive", {}), site("archive"))
        locations.check_artifact_gc(artifact.get("artifactGC", {}), site("artifactGC"))
        mode = artifact.get("mode", 0)
        if not 0 <= mode <= 0o7777:
            site("mode").fail("must be from 0 to 0777; write it in octal, as in 0644")
        elif mode > 0o777:
            site("mode").warn(f"{mode} is {mode:#o} in octal; for octal, start it with 0, as in 0644")


def check_inputs(template: Template, at: Site) -> None:
    body = template.container or template.script or template.container_set or {}
    taken = {mount.get("mountPath", ""): "a volume is mounted" for mount in body.get("volumeMounts", ())}
    for artifact, site in _sited(template.inputs.artifacts, at):
        _check_path(artifact, template.kind, site)
        if artifact.get("from"):
            site("from").refuse("is not for inputs; put it in the argument of the step that calls this one")
        if artifact.get("fromExpression"):
            site("fromExpression").warn("has no effect on an input; put it in the caller's argument")
        if path := artifact.get("path"):
            # Argo looks for such clashes in a container template alone.
            if path in taken:
                (Site.refuse if template.container else Site.warn)(site("path"), f"{taken[path]} there")
            taken[path] = f"the input {quote(artifact.get('name', ''))} is put"


def check_outputs(template: Template, scope: Scope, at: Site) -> None:
    for artifact, site in _sited(template.outputs.artifacts, at):
        _check_path(artifact, template.kind, site)
        if name := artifact.get("globalName"):
            names.PARAMETER.check(name, site("globalName"))
        sources = [field for field in _SOURCES if artifact.get(field)]
        if template.kind in LEAF_KINDS:
            for field in sources:
                site(field).warn("has no effect in a template that runs a pod: the output is what is at path")
        elif sources:
            _check_source(artifact, scope, site)
        else:
            site.warn("gives nothing: an output of this kind of template needs from or fromExpression")


def check_arguments(artifacts: list[Artifact], scope: Scope | None, at: Site) -> None:
    """`scope` is None for the workflow's own, which come before any step."""
    for artifact, site in _sited(artifacts, at):
        sources = [field for field in _SOURCES if artifact.get(field)]
        if not sources and not is_located(artifact):
            site.refuse(
                f"artifact {quote(artifact.get('name', ''))} needs from, fromExpression or a location"
            )
        elif scope:
            _check_source(artifact, scope, site)
        elif not is_located(artifact):
            site(sources[0]).fail("has nothing to refer to before the first step; give a location instead")


def _check_source(artifact: Artifact, scope: Scope, at: Site) -> None:
    text, expression = artifact.get("from", ""), artifact.get("fromExpression", "")
    if text and expression:
        at("fromExpression").refuse("cannot be used together with from; keep one")
    check_expression(expression, scope, at("fromExpression"))
    name = text.removeprefix("{{").removesuffix("}}").strip()
    if not text or has_tags(name):
        return
    if not _REFERENCE.fullmatch(name):
        # A parameter or an item may hold an artifact's name.
        message = (
            f"{quote(text)} is not an artifact; write it as in {{{{steps.NAME.outputs.artifacts.NAME}}}}"
        )
        (Site.warn if has_tags(text) else Site.fail)(at("from"), message)
    elif not has_tags(text) and (fault := scope.fault(name, at("from"), binding=True)):
        at("from").fail(unresolved(name, fault.reason))


def _check_path(artifact: Artifact, kind: str, at: Site) -> None:
    path = artifact.get("path", "")
    if kind not in LEAF_KINDS:
        if path and kind:
            at("path").refuse(f"a {kind} template has no files, so its artifacts have no path")
    elif not path:
        at("path").refuse("is required")
    else:
        folder, climbs, _ = f"{path}/".partition("/../")
        if folder and climbs and not posixpath.normpath(path).startswith(f"{folder}/"):
            at("path").refuse(f'".." leads out of {quote(folder)}')


def _sited(artifacts: list[Artifact], at: Site) -> Iterator[tuple[Artifact, Site]]:
    return ((artifact, at(index)) for index, artifact in enumerate(artifacts))
