"""What Tallyflow does not run. To support a feature, delete its rows from `UNSUPPORTED`."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec import Struct, structs

from tally_controller.engine.validate.findings import Site
from tally_executor.artifacts import contract
from tally_schema.manifest import Part, Template, WorkflowSpec


class Feature(Struct, frozen=True):
    name: str

    def refuse(self, at: Site) -> None:
        at.refuse(f"unsupported feature: {self.name} (Tallyflow has no plan to run this)", self.name)


_PLUGINS = Feature("plugins")

# By the name of a part in Argo's schema, then by field. The last is by a node's operating system.
UNSUPPORTED: dict[str, dict[str, Feature]] = {
    "WorkflowSpec": {"executorPlugins": Feature("executorPlugins")},
    "Template": {"plugin": _PLUGINS},
    "Artifact": {"hdfs": Feature("HDFS artifacts"), "oss": Feature("OSS artifacts"), "plugin": _PLUGINS},
    "os": {"windows": Feature("Windows nodes")},
}

_OS_LABELS = ("kubernetes.io/os", "beta.kubernetes.io/os")


def check_fields(part: Part, at: Site) -> None:
    """Refuses the unsupported fields that `part` itself sets."""
    for attribute, name, feature in _rows(type(part)):
        if getattr(part, attribute) not in (None, []):
            feature.refuse(at(name))


def check_stores(location: dict[str, Any], at: Site) -> None:
    """Refuses the stores, and the options of other stores, that the executor lacks."""
    for store, feature in UNSUPPORTED["Artifact"].items():
        if store in location:
            feature.refuse(at(store))
    for field, advice in contract.unsupported(location):
        if field not in UNSUPPORTED["Artifact"]:
            at(*field.split(".")).refuse(f"unsupported feature: {field} ({advice})", field)


def check_placement(owner: WorkflowSpec | Template, at: Site) -> None:
    """Refuses pods that can only land on nodes of an unsupported operating system."""
    for label in _OS_LABELS:
        if feature := UNSUPPORTED["os"].get(owner.node_selector.get(label, "")):
            feature.refuse(at("nodeSelector", label))
    required = set(_required_systems(owner.affinity or {}))
    if len(required) == 1 and (feature := UNSUPPORTED["os"].get(required.pop())):
        feature.refuse(at("affinity", "nodeAffinity"))


def _required_systems(affinity: dict[str, Any]) -> Iterator[str]:
    """The systems that each alternative of a node affinity allows; "" stands for any."""
    selector = affinity.get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution", {})
    for term in selector.get("nodeSelectorTerms", ()):
        rules = term.get("matchExpressions", ())
        on_os = [rule for rule in rules if rule.get("key") in _OS_LABELS and rule.get("operator") == "In"]
        yield from on_os[0].get("values", ()) if on_os else [""]


@cache
def _rows(part: type[Part]) -> list[tuple[str, str, Feature]]:
    rows = UNSUPPORTED.get(part.__name__, {})
    fields = (field for field in structs.fields(part) if field.encode_name in rows)
    return [(field.name, field.encode_name, rows[field.encode_name]) for field in fields]
