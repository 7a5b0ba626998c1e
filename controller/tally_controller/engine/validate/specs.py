"""Checks a whole spec: its own settings, then every template."""

from msgspec.structs import replace

from tally_controller.engine.validate import artifacts, locations, names, parameters, policies
from tally_controller.engine.validate.calls import check_handlers
from tally_controller.engine.validate.catalogue import Library
from tally_controller.engine.validate.findings import Findings, Site
from tally_controller.engine.validate.possessions import check_possessions
from tally_controller.engine.validate.review import Review
from tally_controller.engine.validate.scopes import Globals, Scope
from tally_controller.engine.validate.templates import check_settings, check_template
from tally_controller.engine.validate.texts import check_expression, check_tags
from tally_controller.lang.tags import has_tags
from tally_schema.manifest import PodGC, TemplateRef, WorkflowSpec
from tally_schema.problems import Problem, quote


def validate(
    spec: WorkflowSpec, library: Library, *, name: str = "", submitted: bool = True
) -> list[Problem]:
    """Every reason why `spec`, already merged with its workflowTemplateRef and defaults, cannot run.

    `submitted` is false for a template, whose entrypoint and arguments may come from whatever uses it.
    """
    return examine(spec, library, name=name, submitted=submitted).problems


def examine(spec: WorkflowSpec, library: Library, *, name: str = "", submitted: bool = True) -> Findings:
    """As `validate`, with the warnings too."""
    findings = Findings()
    at = Site(findings, ("spec",))
    review = Review(spec, library, submitted=submitted)
    scope = Scope(Globals(spec, open_ended=not submitted))
    if name:
        names.OBJECT.check(name, Site(findings, ("metadata", "name")))
    _check_settings(review, scope, at)
    named = ((template.name, at("templates", index)) for index, template in enumerate(spec.templates))
    names.check_unique(named, names.TEMPLATE)

    # A reference that could not be followed, as offline, leaves the spec without its templates.
    if spec.workflow_template_ref and not spec.templates and not submitted:
        return findings
    _check_entrypoint(review, at("entrypoint"))
    check_handlers(spec, review.catalogue.own, scope, review, at)
    _check_templates_found(review, scope)
    uncalled = replace(at, reachable=not submitted)
    for index in range(len(spec.templates)):
        review.catalogue.by_position(review.catalogue.own, index, uncalled)
    _check_templates_found(review, scope)
    if review.catalogue.complete:
        scope.workflow.check_outputs()
    return findings


def validate_called(spec: WorkflowSpec, library: Library, called: TemplateRef) -> list[Problem]:
    """Why a template that a running workflow calls, or one that it leads to, cannot run.

    A reference with no `name` is to one of the workflow's own.
    """
    at = Site(Findings(), ())
    review = Review(spec, library, submitted=True)
    if called.name:
        review.catalogue.by_reference(called, at)
    else:
        review.catalogue.by_name(review.catalogue.own, called.template, at)
    _check_templates_found(review, Scope(Globals(spec, open_ended=False)))
    return at.findings.problems


def validate_pod_gc(filled: PodGC) -> list[Problem]:
    """What must hold of `podGC` once its tags are filled in."""
    at = Site(Findings(), ("spec", "podGC"))
    policies.check_pod_gc(filled, at)
    if has_tags(filled.delete_delay_duration):
        at("deleteDelayDuration").refuse("holds a tag that has no value when the workflow starts")
    return at.findings.problems


def validate_reference(spec: WorkflowSpec) -> list[Problem]:
    """What must hold of a spec with a workflowTemplateRef, before the two are merged."""
    at = Site(Findings(), ("spec",))
    if spec.workflow_template_ref and not spec.workflow_template_ref.name:
        at("workflowTemplateRef", "name").refuse("is required")
    if spec.workflow_template_ref and spec.templates:
        at("templates").refuse("cannot be used together with workflowTemplateRef; use templateRef in a step")
    return at.findings.problems


def _check_settings(review: Review, scope: Scope, at: Site) -> None:
    spec = review.spec
    policies.check_shared(spec, at)
    policies.check_choice(spec.shutdown, ("Stop", "Terminate"), at("shutdown"), Site.warn)
    parameters.check_arguments(spec.arguments, None, at("arguments"), values_come_later=not review.submitted)
    for index, each in enumerate(spec.arguments.parameters if review.submitted else ()):
        if parameters.left_to_supply(each):
            message = f"parameter {quote(each.name)} needs a value: nothing can supply one once it runs"
            at("arguments", "parameters", index).refuse(message)
    # Many of these are filled in for each pod, where its template's variables exist too.
    check_tags(replace(spec, templates=[]), None, at)
    if spec.pod_gc:
        policies.check_pod_gc(spec.pod_gc, at("podGC"))
    check_possessions(spec, at)
    locations.check_artifact_gc(spec.artifact_gc or {}, at("artifactGC"))
    if spec.workflow_metadata:
        for label, source in spec.workflow_metadata.labels_from.items():
            field = at("workflowMetadata", "labelsFrom", label, "expression")
            check_expression(source.expression, scope, field)
            if not source.expression:
                field.fail("is required")
    if defaults := spec.template_defaults:
        check_settings(defaults, at("templateDefaults"))
        artifacts.check_declared(defaults.inputs.artifacts, at("templateDefaults", "inputs", "artifacts"))
        outputs_at = at("templateDefaults", "outputs", "artifacts")
        artifacts.check_declared(defaults.outputs.artifacts, outputs_at, written=True)
        for index, container in enumerate(defaults.init_containers):
            if not container.get("name"):
                at("templateDefaults", "initContainers", index, "name").refuse("a name is required")


def _check_entrypoint(review: Review, at: Site) -> None:
    spec = review.spec
    if not spec.entrypoint:
        if review.submitted:
            at.refuse("is required: name the template to start with")
        return
    target = review.catalogue.by_name(review.catalogue.own, spec.entrypoint, at)
    if target and review.submitted and (missing := parameters.unsupplied(target, review.arguments)):
        Site(at.findings, ("spec", "arguments")).refuse(missing)


def _check_templates_found(review: Review, scope: Scope) -> None:
    """A queue, not recursion: templates may call each other in a circle, or in a chain of any length."""
    for target in review.catalogue.unchecked():
        check_template(target, scope, review)
        while review.inline:
            inline, caller = review.inline.popleft()
            check_template(inline, replace(scope, caller=caller), review)
