"""Checks whole objects read from files, offline, resolving the references among them."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from tally_controller.cron import definition
from tally_controller.engine.merge import merge_specs
from tally_controller.engine.validate import names, policies
from tally_controller.engine.validate.bindings import check_binding
from tally_controller.engine.validate.catalogue import Library, object_label, unusable
from tally_controller.engine.validate.findings import Findings, Origin, Site
from tally_controller.engine.validate.parameters import has_value, left_to_supply
from tally_controller.engine.validate.specs import examine, validate_reference
from tally_schema.manifest import API_VERSION, Workflow, WorkflowSpec, decode_spec
from tally_schema.manifest.decoding import salvage_workflow
from tally_schema.problems import FieldPath, Invalid, Problem, did_you_mean, quote
from tally_schema.reading import Document

_TEMPLATE_KINDS = ("WorkflowTemplate", "ClusterWorkflowTemplate")
_KINDS = ("Workflow", *_TEMPLATE_KINDS, "CronWorkflow", "WorkflowEventBinding")

Defaults = dict[str, Any] | None
"""The spec of the controller's workflowDefaults."""


def is_manifest(body: dict[str, Any]) -> bool:
    """False for objects that are not ours to judge, such as a ConfigMap or Argo CD's Application."""
    kind, spec = body.get("kind"), body.get("spec")
    return kind in _KINDS or (isinstance(spec, dict) and _looks_like_a_workflow(body, spec))


def _looks_like_a_workflow(body: dict[str, Any], spec: dict[str, Any]) -> bool:
    kind = body.get("kind")
    if body.get("apiVersion") == API_VERSION and "entrypoint" in spec:
        return True
    misspelt = not isinstance(kind, str) or not kind or bool(did_you_mean(kind, _KINDS))
    return misspelt and any(field in spec for field in ("templates", "workflowTemplateRef", "workflowSpec"))


class Bundle:
    """Objects that were given together. A template that is not among them may be in the cluster."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._templates: dict[tuple[str, bool], list[Document]] = {}
        self._decoded: dict[int, WorkflowSpec | None] = {}
        for document in documents:
            kind, name = document.body.get("kind"), _metadata(document, "name")
            if kind in _TEMPLATE_KINDS and name:
                self._templates.setdefault((name, kind == "ClusterWorkflowTemplate"), []).append(document)

    def examine(self, document: Document, *, submitting: bool = False, defaults: Defaults = None) -> Findings:
        """Unless `submitting`, an argument with no value is only a warning: `-p` may still give it one."""
        library = partial(self._find, document)
        findings = examine_object(document.body, library, submitting=submitting, defaults=defaults)
        for repeat in document.repeats:
            Site(findings, repeat.path).warn(f"is set twice, and the value on line {repeat.line} is lost")
        return findings

    def _find(self, referrer: Document, name: str, cluster_scope: bool) -> WorkflowSpec | None:
        """The nearest template of that name. One that is ambiguous, or broken itself, counts as unknown."""
        found = self._templates.get((name, cluster_scope), [])
        if namespace := "" if cluster_scope else _metadata(referrer, "namespace"):
            found = [each for each in found if _metadata(each, "namespace") in ("", namespace)]
        found = [each for each in found if each.file == referrer.file] or found
        if len(found) != 1:
            return None
        if id(found[0]) not in self._decoded:
            try:
                self._decoded[id(found[0])] = decode_spec(found[0].body.get("spec"))
            except Invalid:
                self._decoded[id(found[0])] = None
        return self._decoded[id(found[0])]


def examine_object(
    body: dict[str, Any], library: Library, *, submitting: bool = False, defaults: Defaults = None
) -> Findings:
    findings = Findings()
    _check_kind(body, Site(findings, ()))
    if body.get("kind") == "CronWorkflow":
        _examine_scheduled(body, library, defaults, findings)
    elif body.get("kind") == "WorkflowEventBinding":
        check_binding(body, Site(findings, ()))
    else:
        _examine_object(body, library, defaults, findings, submitting=submitting)
    return findings


def _metadata(document: Document, field: str) -> str:
    metadata = document.body.get("metadata")
    value = metadata.get(field) if isinstance(metadata, dict) else None
    return value if isinstance(value, str) else ""


def _check_kind(body: dict[str, Any], at: Site) -> None:
    kind = body.get("kind")
    if body.get("apiVersion") != API_VERSION:
        at("apiVersion").refuse(f"must be {API_VERSION}")
    if not kind:
        at("kind").refuse("is required")
    elif isinstance(kind, str) and kind not in _KINDS:
        at("kind").refuse(f"unknown kind {quote(kind)}{did_you_mean(kind, _KINDS)}")


def _examine_scheduled(
    body: dict[str, Any], library: Library, defaults: Defaults, findings: Findings
) -> None:
    """No flag completes what a tick submits, so its workflowSpec must be ready to run."""
    findings.problems += definition.check(body)
    spec, inner = body.get("spec"), Findings()
    if not isinstance(spec, dict) or spec.get("workflowSpec") is None:
        return
    _examine_object(
        body | {"kind": "Workflow", "spec": spec["workflowSpec"]}, library, defaults, inner, submitting=True
    )
    for source, sink in ((inner.problems, findings.problems), (inner.warnings, findings.warnings)):
        for problem in source:
            in_spec = problem.path[:1] == ("spec",)
            sink.append(
                replace(problem, path=("spec", "workflowSpec", *problem.path[1:])) if in_spec else problem
            )


def _examine_object(
    body: dict[str, Any], library: Library, defaults: Defaults, findings: Findings, *, submitting: bool
) -> None:
    workflow, undecodable = salvage_workflow(body)
    found = Findings(validate_reference(workflow.spec))
    if not found.problems:
        _examine_spec(workflow, library, defaults, found, submitting=submitting)
    _check_metadata(workflow, Site(found, ("metadata",)), submitting=submitting)
    # What is missing beside a misspelt field is most likely that field, so it is not reported again.
    damaged = {problem.path[: max(len(problem.path) - 1, 2)] for problem in undecodable}
    top_damaged = any(len(path) <= 2 for path in damaged)

    def is_echo(problem: Problem) -> bool:
        path = problem.path
        inside = any(path[:length] in damaged for length in range(1, len(path) + 1))
        return not problem.feature and (inside or (top_damaged and len(path) <= 2))

    findings.problems += undecodable + [each for each in found.problems if not is_echo(each)]
    findings.warnings += [each for each in found.warnings if not is_echo(each)]


def _check_metadata(workflow: Workflow, at: Site, *, submitting: bool) -> None:
    """Flags can still name and label a workflow as it is submitted, so until then those only warn."""
    objection = Site.refuse if submitting or workflow.kind != "Workflow" else Site.warn
    name, prefix = workflow.metadata.get("name"), workflow.metadata.get("generateName")
    if name:
        names.OBJECT.check(name, at("name"))
    elif not prefix:
        objection(at, "needs a name or a generateName")
    elif not names.OBJECT.pattern.fullmatch(prefix + "x"):
        at("generateName").refuse(f"{quote(prefix)} cannot start a name: use {names.OBJECT.wording}")
    policies.check_labels(workflow.metadata.get("labels", {}), at("labels"), objection)


def _examine_spec(
    workflow: Workflow, library: Library, defaults: Defaults, findings: Findings, *, submitting: bool
) -> None:
    own = spec = workflow.spec
    submitted = workflow.kind not in _TEMPLATE_KINDS
    origin, layers = None, [own]
    if reference := own.workflow_template_ref:
        label, path = object_label(reference.name, reference.cluster_scope), ("spec", "workflowTemplateRef")
        try:
            template = library(reference.name, bool(reference.cluster_scope))
        except Invalid as error:
            return Site(findings, path).refuse(unusable(label, error))
        if template is None:
            submitted = False
        else:
            origin, layers = Origin(label, path), [template, own]
            spec = decode_spec(merge_specs(*msgspec.to_builtins(layers)))

    def judge(joined: WorkflowSpec) -> Findings:
        joined, unset = _with_values_to_come(joined) if submitted and not submitting else (joined, [])
        verdict = examine(joined, library, submitted=submitted)
        verdict.warnings[:0] = unset
        return verdict

    found = judge(spec)
    if defaults and (found.problems or found.warnings):
        _excuse(found, judge(decode_spec(merge_specs(defaults, *msgspec.to_builtins(layers)))))
    for source, sink in ((found.problems, findings.problems), (found.warnings, findings.warnings)):
        sink.extend(_unmerge(problem, own, spec, origin) if origin else problem for problem in source)


def _excuse(found: Findings, with_defaults: Findings) -> None:
    """Drops what the defaults put right. The rest keep their paths, which joining two lists would shift."""
    left = {each.message for each in (*with_defaults.problems, *with_defaults.warnings)}
    found.warnings[:] = [each for each in found.warnings if each.message in left]
    if found.problems:
        origin = Origin("the spec joined with workflowDefaults", ("spec",))
        standing = [each for each in found.problems if each.message in left]
        found.problems[:] = standing or map(origin.adopt, with_defaults.problems)


def _with_values_to_come(spec: WorkflowSpec) -> tuple[WorkflowSpec, list[Problem]]:
    parameters, warnings = list(spec.arguments.parameters), []
    for index, parameter in enumerate(parameters):
        if not has_value(parameter) or left_to_supply(parameter):
            message = f"{quote(parameter.name)} has no value, so submitting needs -p to give it one"
            warnings.append(Problem(("spec", "arguments", "parameters", index), message))
            parameters[index] = replace(parameter, value=parameter.enum[0] if parameter.enum else "")
    return replace(spec, arguments=replace(spec.arguments, parameters=parameters)), warnings


def _unmerge(problem: Problem, own: WorkflowSpec, merged: WorkflowSpec, origin: Origin) -> Problem:
    """Moves a problem of the merged spec to the workflow's own field, or else to its reference."""
    path: FieldPath = problem.path
    if path[1:3] == ("arguments", "parameters") and len(path) > 3:
        name = merged.arguments.parameters[int(path[3])].name
        for index, parameter in enumerate(own.arguments.parameters):
            if parameter.name == name:
                return replace(problem, path=(*path[:3], index, *path[4:]))
        return origin.adopt(problem)
    if path[1:] in ((), ("arguments",), ("entrypoint",)) or path[1] in msgspec.to_builtins(own):
        return problem
    return origin.adopt(problem)
