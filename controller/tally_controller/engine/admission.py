"""From a submitted manifest to a started workflow: join it with its template and the defaults, and check
it."""

import re
from functools import partial

import msgspec
from msgspec.structs import replace

from tally_controller.engine import names
from tally_controller.engine.calls import config_map_value
from tally_controller.engine.fill import Scope
from tally_controller.engine.merge import merge_specs
from tally_controller.engine.program import fact, library, source_of
from tally_controller.engine.restrictions import check_restrictions
from tally_controller.engine.scope import global_scope
from tally_controller.engine.turn import Turn
from tally_controller.engine.validate import validate, validate_pod_gc, validate_reference
from tally_controller.engine.validate.names import LABEL_KEY, LABEL_VALUE
from tally_controller.engine.variables import constants
from tally_controller.lang import expr
from tally_ledger import events as ev
from tally_ledger.model import FactKind, Subject
from tally_schema.manifest import Synchronization, WorkflowSpec, decode_spec
from tally_schema.problems import Invalid, Problem, quote

# Tags have been filled in by now, so one that is left is a fault.
_KEY = replace(LABEL_KEY, allows_tags=False)
_LABEL_VALUE = replace(LABEL_VALUE, allows_tags=False)


class Admitted(msgspec.Struct, frozen=True):
    started: ev.WorkflowStarted
    locks: Synchronization | None
    priority: int


def readmit(turn: Turn) -> Admitted:
    """For a retry of a workflow that was admitted before. Its spec stays as it was then."""
    workflow, spec = turn.state.workflow, turn.run.program.spec
    known = turn.state.texts(FactKind.ANNOTATION)
    started = ev.WorkflowStarted(
        entrypoint=workflow.entrypoint,
        template=workflow.template,
        labels=workflow.added_labels,
        annotations={name: known[name] for name in workflow.added_annotations},
    )
    return Admitted(started, global_scope(turn).fill(spec.synchronization), spec.priority or 0)


def admit(turn: Turn) -> Admitted:
    """Raises `TallyError` for a workflow that cannot run, and `Missing` for a fact that is needed to tell."""
    state = turn.state
    submitted = msgspec.json.decode(state.spec)
    own = decode_spec(_with_stored_spec(turn, submitted))
    check_restrictions(own, turn.environment.settings)
    spec, source = _joined(turn, own)
    if problems := validate(spec, partial(library, state), name=state.workflow.name):
        raise Invalid(problems)

    defaults = turn.environment.settings.workflow_defaults.get("metadata", {})
    own_labels, own_annotations = state.workflow.object.labels, state.texts(FactKind.ANNOTATION)
    labels = {key: value for key, value in defaults.get("labels", {}).items() if key not in own_labels}
    annotations = {
        key: value for key, value in defaults.get("annotations", {}).items() if key not in own_annotations
    }
    if source:
        kind, _, name = source.partition("/")
        key = f"{names.ARGO}{'cluster-' * (kind == 'cluster')}workflow-template"
        labels |= {} if _LABEL_VALUE.fault(name) else {key: name}

    def scope() -> Scope:
        known = constants(state, spec, parameters, own_labels | labels, own_annotations | annotations)
        return Scope((known,), turn.now, state.workflow.stream, turn.meter)

    parameters = {each.name: each.value for each in spec.arguments.parameters if each.value is not None}
    for each in spec.arguments.parameters:
        if each.value is None and each.value_from and each.value_from.config_map_key_ref:
            parameters[each.name] = config_map_value(turn, scope().fill(each.value_from), asker="")
    if metadata := spec.workflow_metadata:
        labels |= scope().fill(metadata.labels)
        annotations |= scope().fill(metadata.annotations)
        for key, rule in metadata.labels_from.items():
            labels[key] = _label_from(key, rule.expression, scope())
    _check_metadata(labels, annotations)

    final = scope()
    if spec.pod_gc and (problems := validate_pod_gc(final.fill(spec.pod_gc))):
        raise Invalid(problems)
    normalised = msgspec.to_builtins(spec)
    started = ev.WorkflowStarted(
        entrypoint=final.fill(spec.entrypoint),
        spec="" if normalised == submitted else msgspec.json.encode(normalised).decode(),
        template=source,
        parameters={name: final.refill(value) for name, value in parameters.items()},
        labels=labels,
        annotations=annotations,
    )
    if family := (f"cron/{own_labels[names.CRON_WORKFLOW]}" if names.CRON_WORKFLOW in own_labels else source):
        fact(state, Subject(kind=FactKind.ESTIMATE, name=family))  # so that the first status has it
    return Admitted(started, final.fill(spec.synchronization), spec.priority or 0)


def _with_stored_spec(turn: Turn, submitted: object) -> object:
    digest = turn.state.texts(FactKind.ANNOTATION).get(names.STORED_SPEC)
    if digest is None or not isinstance(submitted, dict | None):
        return submitted
    known = re.fullmatch("[0-9a-f]{64}", digest) and fact(
        turn.state, Subject(kind=FactKind.STORED_SPEC, name=digest)
    )
    if not known:
        path = ("metadata", "annotations", names.STORED_SPEC)
        raise Invalid([Problem(path, f"this namespace has no stored spec {quote(digest)}")])
    return {**msgspec.json.decode(known), **(submitted or {})}


def _joined(turn: Turn, own: WorkflowSpec) -> tuple[WorkflowSpec, str]:
    layers = [turn.environment.settings.workflow_defaults.get("spec", {})]
    reference = own.workflow_template_ref
    if problems := validate_reference(own):
        raise Invalid(problems)
    if reference is not None:
        try:
            layers.append(
                msgspec.to_builtins(library(turn.state, reference.name, bool(reference.cluster_scope)))
            )
        except Invalid as error:
            raise Invalid([Problem(("spec", "workflowTemplateRef"), str(error))]) from None
    joined = decode_spec(merge_specs(*layers, msgspec.to_builtins(own))) if any(layers) else own
    return joined, source_of(reference) if reference else ""


def _label_from(key: str, expression: str, scope: Scope) -> str:
    value = expr.evaluate(scope.fill(expression), scope.context)
    if not isinstance(value, str):
        path = ("spec", "workflowMetadata", "labelsFrom", key)
        raise Invalid([Problem(path, f"the expression must give a string, not {quote(value)}")])
    return value


def _check_metadata(labels: dict[str, str], annotations: dict[str, str]) -> None:
    """The API server would refuse these, and with them every status that we write."""
    path = ("spec", "workflowMetadata")
    problems = [
        Problem(path, f"invalid key {quote(key)}") for key in (*labels, *annotations) if _KEY.fault(key)
    ]
    problems += [
        Problem(
            (*path, "labels", key),
            f"invalid label value {quote(value)}: use up to 63 letters, digits, -, _ and .",
        )
        for key, value in labels.items()
        if _LABEL_VALUE.fault(value)
    ]
    if sum(len(key) + len(value) for key, value in annotations.items()) > 64 * 1024:
        problems.append(Problem((*path, "annotations"), "they come to more than 64 KiB"))
    if problems:
        raise Invalid(problems)
