"""The pod-level fields: where a pod runs, as whom, and for how long."""

import re

from tally_controller.engine.podspec.plan import Document, PodPlan, PodSpecError
from tally_schema.problems import quote

# Each row is a pod's field, the spec's attribute, and the template's. The nearest that is set wins whole.
_FIELDS = (
    ("affinity", "affinity", "affinity"),
    ("automountServiceAccountToken", "automount_service_account_token", "automount_service_account_token"),
    ("dnsConfig", "dns_config", None),
    ("dnsPolicy", "dns_policy", None),
    ("hostNetwork", "host_network", None),
    ("imagePullSecrets", "image_pull_secrets", None),
    ("nodeSelector", "node_selector", "node_selector"),
    ("priorityClassName", "pod_priority_class_name", "priority_class_name"),
    ("resourceClaims", "resource_claims", "resource_claims"),
    ("resources", "pod_resources", "pod_resources"),
    ("schedulerName", "scheduler_name", "scheduler_name"),
    ("securityContext", "security_context", "security_context"),
    ("serviceAccountName", "service_account_name", "service_account_name"),
    ("tolerations", "tolerations", "tolerations"),
)
_FROM_BOUNDARY = frozenset({"affinity", "nodeSelector", "tolerations"})
# An empty one of these is a choice: `securityContext: {}` on a template lifts the workflow's.
_SET_WHEN_EMPTY = frozenset({"affinity", "automountServiceAccountToken", "resources", "securityContext"})

_MAX_DEADLINE_SECONDS = 2**31 - 1


def pod_fields(plan: PodPlan) -> Document:
    fields: Document = {}
    for field, in_spec, in_template in _FIELDS:
        if in_template and _is_set(field, value := getattr(plan.template, in_template)):
            fields[field] = value
            continue
        inherits = plan.boundary is not None and field in _FROM_BOUNDARY
        if (inherits and _is_set(field, value := getattr(plan.boundary, in_spec))) or _is_set(
            field, value := getattr(plan.spec, in_spec)
        ):
            fields[field] = plan.fill(value)
    if plan.spec.host_aliases or plan.template.host_aliases:
        fields["hostAliases"] = plan.fill(plan.spec.host_aliases) + plan.template.host_aliases
    if plan.template.active_deadline_seconds is not None:
        fields["activeDeadlineSeconds"] = _seconds(plan.template.active_deadline_seconds)
    return fields


def _is_set(field: str, value: object) -> bool:
    return value is not None and (bool(value) or field in _SET_WHEN_EMPTY)


def _seconds(value: int | str) -> int:
    if re.fullmatch(r"\+?[0-9]{1,10}", str(value)) and 0 < int(value) <= _MAX_DEADLINE_SECONDS:
        return int(value)
    raise PodSpecError(
        f"activeDeadlineSeconds is {quote(value)}, "
        f"but must be a whole number from 1 to {_MAX_DEADLINE_SECONDS:,}"
    )
