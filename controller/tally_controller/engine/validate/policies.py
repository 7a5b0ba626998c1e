"""Checks the settings that a workflow and a template share, and those on time, retries and clean-up."""

import re
from collections.abc import Sequence
from typing import Any

from tally_controller.engine.validate import features, locks, names
from tally_controller.engine.validate.findings import Objection, Site
from tally_controller.engine.validate.texts import check_expression
from tally_controller.lang import durations
from tally_controller.lang.errors import LangError
from tally_controller.lang.tags import has_tags
from tally_schema.manifest import Metrics, PodGC, RetryStrategy, Template, WorkflowSpec
from tally_schema.manifest.decoding import normalise
from tally_schema.problems import Invalid, quote
from tally_schema.reading import Unreadable, read_value

WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")

_PRIORITIES = range(-(2**31), 2**31)
_RETRY_POLICIES = ("Always", "OnFailure", "OnError", "OnTransientError")
_POD_GC_STRATEGIES = ("OnPodCompletion", "OnPodSuccess", "OnWorkflowCompletion", "OnWorkflowSuccess")
_SELECTOR_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def check_shared(owner: WorkflowSpec | Template, at: Site) -> None:
    features.check_fields(owner, at)
    features.check_placement(owner, at)
    if owner.parallelism is not None and owner.parallelism < 1:
        at("parallelism").fail("must be at least 1, or nothing could ever start")
    if owner.retry_strategy:
        _check_retries(owner.retry_strategy, at("retryStrategy"))
    if owner.pod_resources:
        _check_pod_resources(owner.pod_resources, at("podResources"))
    check_patch(owner.pod_spec_patch, at("podSpecPatch"))
    if owner.synchronization:
        locks.check_locks(owner.synchronization, at("synchronization"))
    if owner.priority is not None and owner.priority not in _PRIORITIES:
        at("priority").refuse(f"must be from {_PRIORITIES[0]} to {_PRIORITIES[-1]}")
    if owner.metrics:
        # Argo starts a workflow whose own metrics are wrong, but not one whose template's are.
        _check_metrics(
            owner.metrics, at("metrics"), Site.refuse if isinstance(owner, Template) else Site.warn
        )


def check_choice(value: str, choices: Sequence[str], at: Site, objection: Objection = Site.refuse) -> None:
    if value and value not in choices and not has_tags(value):
        objection(at, f"{quote(value)} is not one of {', '.join(choices)}{at.suggest(value, choices)}")


def check_whole_number(value: int | str | None, at: Site) -> None:
    if isinstance(value, str) and not has_tags(value) and not WHOLE_NUMBER.fullmatch(value):
        at.fail(f"expected a whole number or a {{{{tag}}}}, got {quote(value)}")


def check_duration(text: str, at: Site, *, needs_unit: bool = False) -> None:
    if needs_unit and WHOLE_NUMBER.fullmatch(text):
        at.fail(f"needs a unit, as in {quote(text + 's')}")
    elif text and not has_tags(text):
        try:
            durations.parse(text)
        except LangError as error:
            at.fail(str(error))


def check_pod_gc(policy: PodGC, at: Site) -> None:
    check_choice(policy.strategy, _POD_GC_STRATEGIES, at("strategy"))
    check_duration(policy.delete_delay_duration, at("deleteDelayDuration"))
    check_selector(policy.label_selector or {}, at("labelSelector"))


def check_selector(selector: dict[str, Any], at: Site) -> None:
    check_labels(selector.get("matchLabels", {}), at("matchLabels"))
    for index, rule in enumerate(selector.get("matchExpressions", ())):
        field = at("matchExpressions", index)
        operator = rule.get("operator")
        names.LABEL_KEY.check(rule.get("key", ""), field("key"))
        if not operator:
            field("operator").refuse("is required")
        elif operator not in _SELECTOR_OPERATORS:
            check_choice(operator, _SELECTOR_OPERATORS, field("operator"))
        elif bool(rule.get("values")) != (operator in ("In", "NotIn")):
            field("values").refuse(f"{operator} {'takes no' if rule.get('values') else 'needs'} values")


def check_labels(labels: dict[str, str], at: Site, objection: Objection = Site.refuse) -> None:
    for key, value in labels.items():
        if fault := names.LABEL_KEY.fault(key) or names.LABEL_VALUE.fault(value):
            objection(at(key), fault)


def _check_retries(strategy: RetryStrategy, at: Site) -> None:
    check_choice(strategy.retry_policy, _RETRY_POLICIES, at("retryPolicy"))
    check_whole_number(strategy.limit, at("limit"))
    check_expression(strategy.expression, None, at("expression"))
    if backoff := strategy.backoff:
        check_whole_number(backoff.factor, at("backoff", "factor"))
        check_duration(backoff.duration, at("backoff", "duration"))
        check_duration(backoff.max_duration, at("backoff", "maxDuration"))
        check_duration(backoff.cap, at("backoff", "cap"))


def _check_pod_resources(resources: dict[str, Any], at: Site) -> None:
    if resources.get("claims"):
        at("claims").refuse("Kubernetes allows no claims in a pod's own resources; use resourceClaims")
    for side in ("limits", "requests"):
        for name in resources.get(side, ()):
            if name not in ("cpu", "memory") and not name.startswith("hugepages-"):
                at(side, name).refuse("a pod's own resources can only be cpu, memory and hugepages-*")


def check_patch(text: str, at: Site) -> None:
    if not text or has_tags(text):
        return
    try:
        patch = read_value(text)
    except Unreadable as error:
        at.fail(f"cannot be read, at its {error}")
        return
    try:
        normalise(patch, "PodSpec", ())
    except Invalid as error:
        for problem in error.problems:
            if not problem.path:
                at.fail(problem.message)
            elif not str(problem.path[-1]).startswith("$"):  # a directive of the patch, not a field
                at.warn(str(problem))


def _check_metrics(metrics: Metrics, at: Site, objection: Objection) -> None:
    for index, metric in enumerate(metrics.prometheus):
        field = at("prometheus", index)
        if fault := names.METRIC.fault(metric.name):
            objection(field("name"), fault)
        if not metric.help:
            objection(field("help"), "is required")
        for position, label in enumerate(metric.labels):
            if fault := names.METRIC.fault(label.key):
                objection(field("labels", position, "key"), fault)
        kinds = {"counter": metric.counter, "gauge": metric.gauge, "histogram": metric.histogram}
        if not any(kinds.values()):
            field.warn("measures nothing; add a counter, a gauge or a histogram")
        for kind, body in kinds.items():
            if body and not body.value:
                objection(field(kind, "value"), "is required")
        if metric.gauge and metric.gauge.realtime and "resourcesDuration." in metric.gauge.value:
            objection(field("gauge", "value"), "resourcesDuration is not known in real time")
