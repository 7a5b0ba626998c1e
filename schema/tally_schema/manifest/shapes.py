"""The fields that each part of a manifest may have, and the shape of each field's value.

A shape is written as text: a scalar's name, `[shape]` for a list, `{shape}` for a map with free keys, or the
name of a part. The table is derived from the structs and, for what they only carry, from Kubernetes' models
and `argo_fields.py`.
"""

import json
from functools import cache
from importlib.resources import files

from msgspec import inspect

from tally_schema.manifest.argo_fields import ARGO_PARTS
from tally_schema.manifest.workflows import Workflow

Fields = dict[str, str]

KUBERNETES_FIELDS = "kubernetes_fields.json"

# What the structs' plain dicts hold, by field name. Any other dict belongs to a feature that is refused.
CARRIED = {
    "affinity": "Affinity",
    "archiveLocation": "ArtifactLocation",
    "artifactGC": "WorkflowLevelArtifactGC",
    "artifactRepositoryRef": "ArtifactRepositoryRef",
    "artifacts": "[Artifact]",
    "configMapKeyRef": "ConfigMapKeySelector",
    "container": "Container",
    "containerSet": "ContainerSetTemplate",
    "data": "Data",
    "dnsConfig": "PodDNSConfig",
    "hostAliases": "[HostAlias]",
    "http": "HTTP",
    "imagePullSecrets": "[LocalObjectReference]",
    "initContainers": "[UserContainer]",
    "labelSelector": "LabelSelector",
    "memoize": "Memoize",
    "metadata": "ObjectMeta",
    "podDisruptionBudget": "PodDisruptionBudgetSpec",
    "podResources": "ResourceRequirements",
    "resource": "ResourceTemplate",
    "resourceClaims": "[PodResourceClaim]",
    "script": "ScriptTemplate",
    "securityContext": "PodSecurityContext",
    "sidecars": "[UserContainer]",
    "tolerations": "[Toleration]",
    "volumeClaimGC": "VolumeClaimGC",
    "volumeClaimTemplates": "[PersistentVolumeClaim]",
    "volumes": "[Volume]",
}

# Argo's parts that are a Kubernetes container with more fields.
CONTAINER_VARIANTS = {
    "ContainerNode": {"dependencies": "[string]"},
    "ScriptTemplate": {"source": "string"},
    "UserContainer": {"mirrorVolumeMounts": "boolean"},
}

# Where the structs' types say too little. "text" is any scalar, read as a string.
_OVERRIDES = {
    "Parameter": {"value": "text", "default": "text", "enum": "[text]", "description": "text"},
    "ValueFrom": {"default": "text", "supplied": "SuppliedValueFrom"},
    "SuppliedValueFrom": {},
    "Synchronization": {"mutex": "Mutex", "semaphore": "SemaphoreRef"},
}

_SCALARS: dict[type[inspect.Type], str] = {
    inspect.StrType: "string",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.BoolType: "boolean",
    inspect.AnyType: "any",
}


@cache
def parts() -> dict[str, Fields]:
    """Every part by name, starting from "Workflow"."""
    table: dict[str, Fields] = json.loads((files(__package__) / KUBERNETES_FIELDS).read_bytes())
    table |= ARGO_PARTS
    for name, extra in CONTAINER_VARIANTS.items():
        table[name] = table["Container"] | extra
    _shape(inspect.type_info(Workflow), table)
    for name, overrides in _OVERRIDES.items():
        table[name] = table.get(name, {}) | overrides
    return table


def _shape(declared: inspect.Type, table: dict[str, Fields]) -> str:
    match declared:
        case inspect.UnionType(types=types):
            present = [each for each in types if not isinstance(each, inspect.NoneType)]
            return _shape(present[0], table) if len(present) == 1 else "int-or-string"
        case inspect.ListType(item_type=item):
            return f"[{_shape(item, table)}]"
        case inspect.DictType(value_type=value):
            return f"{{{_shape(value, table)}}}"
        case inspect.StructType(cls=cls, fields=fields):
            if cls.__name__ not in table:
                own = table[cls.__name__] = {}
                for field in fields:
                    shape = _shape(field.type, table)
                    own[field.encode_name] = (
                        CARRIED.get(field.encode_name, shape) if "{any}" in shape else shape
                    )
            return cls.__name__
        case _:
            return _SCALARS[type(declared)]
