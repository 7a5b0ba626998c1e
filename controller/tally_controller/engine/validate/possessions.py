"""Checks what a workflow owns beside its pods: volume claims and a disruption budget."""

import re
from typing import Any

from tally_controller.engine.validate import names, policies
from tally_controller.engine.validate.findings import Site
from tally_controller.lang.tags import has_tags
from tally_schema.manifest import WorkflowSpec
from tally_schema.problems import quote

_CLAIM_GC_STRATEGIES = ("OnWorkflowCompletion", "OnWorkflowSuccess")
_ACCESS_MODES = ("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")
_PERCENTAGE = re.compile(r"(100|[0-9]{1,2})%")


def check_possessions(spec: WorkflowSpec, at: Site) -> None:
    claims = [
        (each, at("volumeClaimTemplates", index)) for index, each in enumerate(spec.volume_claim_templates)
    ]
    named = ((claim.get("metadata", {}).get("name", ""), site("metadata")) for claim, site in claims)
    names.check_unique(named, names.DNS_LABEL)
    for claim, site in claims:
        _check_claim(claim.get("spec", {}), site("spec"))
    strategy = (spec.volume_claim_gc or {}).get("strategy", "")
    policies.check_choice(strategy, _CLAIM_GC_STRATEGIES, at("volumeClaimGC", "strategy"))
    if spec.pod_disruption_budget is not None:
        _check_budget(spec.pod_disruption_budget, at("podDisruptionBudget"))


def _check_claim(claim: dict[str, Any], at: Site) -> None:
    if not claim.get("accessModes"):
        at("accessModes").fail("is required, as in [ReadWriteOnce]")
    for index, mode in enumerate(claim.get("accessModes", ())):
        policies.check_choice(mode, _ACCESS_MODES, at("accessModes", index))
    if "storage" not in claim.get("resources", {}).get("requests", {}):
        at("resources", "requests", "storage").fail("is required")


def _check_budget(budget: dict[str, Any], at: Site) -> None:
    bounds = [field for field in ("minAvailable", "maxUnavailable") if field in budget]
    if len(bounds) > 1:
        at(bounds[1]).fail(f"cannot be used together with {bounds[0]}; keep one")
    for field in bounds:
        value = budget[field]
        if value < 0 if isinstance(value, int) else not (_PERCENTAGE.fullmatch(value) or has_tags(value)):
            at(field).fail(f"must be a number of pods or a percentage, not {quote(value)}")
    policies.check_selector(budget.get("selector", {}), at("selector"))
