"""Checks one template."""

from typing import Any

from msgspec.structs import replace

from tally_controller.engine.validate import artifacts, locations, parameters, policies
from tally_controller.engine.validate.agents import check_agent
from tally_controller.engine.validate.catalogue import Target
from tally_controller.engine.validate.containers import check_containers
from tally_controller.engine.validate.dags import check_dag
from tally_controller.engine.validate.findings import Site
from tally_controller.engine.validate.review import Review
from tally_controller.engine.validate.scopes import LEAF_KINDS, POD_KINDS, Scope, local_names
from tally_controller.engine.validate.steps import check_steps
from tally_controller.engine.validate.texts import check_tags
from tally_schema.manifest import TEMPLATE_KINDS, Inputs, Outputs, Template

_NESTING = ("steps", "dag")

# Fields that only some kinds of template may set. templateDefaults may still set them for all.
_ONLY_FOR = (
    ("timeout", "timeout", LEAF_KINDS),
    ("pendingTimeout", "pending_timeout", LEAF_KINDS),
    ("activeDeadlineSeconds", "active_deadline_seconds", (*LEAF_KINDS, "suspend")),
    ("resourceClaims", "resource_claims", POD_KINDS),
    ("parallelism", "parallelism", _NESTING),
)


def check_template(target: Target, scope: Scope, review: Review) -> None:
    """Looks at the template as written, so that each fault has a line. Defaults only widen its scope."""
    template, at = target.written, target.at
    _check_kind(template, at)
    scope.workflow.declare_outputs(target.effective)
    scope = replace(scope, local=local_names(target.effective))
    check_settings(template, at)
    binding = template.kind not in _NESTING
    if template.suspend and template.active_deadline_seconds is not None:
        at("activeDeadlineSeconds").warn("has no effect on a suspend template; set suspend.duration")
    parameters.check_inputs(template.inputs, scope, at("inputs"), binding=binding)
    check_agent(template, at)
    artifacts.check_inputs(template, at("inputs", "artifacts"))
    the_rest = replace(template, inputs=Inputs(), steps=None, dag=None, outputs=Outputs())
    check_tags(the_rest, scope, at, binding=binding)
    if template.dag:
        scope = check_dag(template.dag, target, scope, review)
    elif template.steps is not None:
        scope = check_steps(target, scope, review)
    elif template.kind in LEAF_KINDS:
        check_containers(target, review)
    if template.kind not in LEAF_KINDS:
        for field, value in (("daemon", template.daemon), ("sidecars", template.sidecars)):
            if value:
                at(field).warn("has no effect in a template that runs no pod")
    check_tags(template.outputs, scope, at("outputs"))
    parameters.check_outputs(template.outputs, template.kind, scope, at("outputs"))
    artifacts.check_outputs(template, scope, at("outputs", "artifacts"))


def check_settings(template: Template, at: Site) -> None:
    """The checks that hold for any kind of template, and so for templateDefaults."""
    policies.check_shared(template, at)
    for field, text in (("timeout", template.timeout), ("pendingTimeout", template.pending_timeout)):
        policies.check_duration(text, at(field), needs_unit=True)
    if template.suspend:
        policies.check_duration(template.suspend.duration, at("suspend", "duration"))
    deadline = template.active_deadline_seconds
    policies.check_whole_number(deadline, at("activeDeadlineSeconds"))
    if str(deadline).startswith("-"):
        at("activeDeadlineSeconds").refuse("cannot be negative")
    if template.priority is not None:
        at("priority").warn("has no effect on a template, as in Argo 4; set priorityClassName")
    if template.memoize is not None:
        _check_memoize(template.memoize, at("memoize"))
    if listed := (template.data or {}).get("source", {}).get("artifactPaths"):
        locations.check_location(listed, at("data", "source", "artifactPaths"))
    if template.archive_location:
        locations.check_location(template.archive_location, at("archiveLocation"), written=True)
    if template.progress:
        at("progress").warn("has no effect, as in Argo 4; set the annotation workflows.argoproj.io/progress")


def _check_kind(template: Template, at: Site) -> None:
    kinds = [kind for kind, attribute in TEMPLATE_KINDS.items() if getattr(template, attribute) is not None]
    if not kinds:
        at.refuse(
            "needs one of container, script, containerSet, resource, http, data, steps, dag and suspend"
        )
    elif len(kinds) > 1:
        at(kinds[1]).refuse(f"a template has one type, but this one has {' and '.join(kinds)}")
    else:
        for field, attribute, allowed in _ONLY_FOR:
            if kinds[0] not in allowed and getattr(template, attribute) not in (None, "", []):
                at(field).refuse(f"a {kinds[0]} template cannot have this field")


def _check_memoize(memoize: dict[str, Any], at: Site) -> None:
    if not memoize.get("key"):
        at("key").fail("is required")
    if not memoize.get("cache", {}).get("configMap", {}).get("name"):
        at("cache", "configMap", "name").fail("is required: it names the cache")
    policies.check_duration(memoize.get("maxAge", ""), at("maxAge"), needs_unit=True)
