"""Writes kubernetes_fields.json: the field names and types of the Kubernetes parts that a manifest carries.

Run it after upgrading the Kubernetes client, naming the module that holds the client's models:

    python -m tally_schema.manifest.generate_kubernetes_fields kubernetes_asyncio.client

The module is an argument because this package must not depend on the client.
"""

import json
import re
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from tally_schema.manifest.argo_fields import ARGO_PARTS
from tally_schema.manifest.shapes import CARRIED, CONTAINER_VARIANTS, KUBERNETES_FIELDS, Fields

_SCALARS = {
    "str": "string",
    "datetime": "string",
    "int": "integer",
    "bool": "boolean",
    "object": "int-or-string",
}

# Fields for which the client's models say too little.
_EXACT = {
    "limits": "{quantity}",
    "requests": "{quantity}",
    "sizeLimit": "quantity",
    "divisor": "quantity",
    "overhead": "{quantity}",
    "capacity": "{quantity}",
    "fieldsV1": "any",
}


def generate(models: ModuleType) -> str:
    """The table as text, one type to a line."""
    table: dict[str, Fields] = {}
    wanted = {shape.strip("[]") for shape in CARRIED.values()} - CONTAINER_VARIANTS.keys() - ARGO_PARTS.keys()
    wanted.add("PodSpec")  # what a podSpecPatch holds
    while wanted:
        name = wanted.pop()
        model = getattr(models, f"CoreV1{name}", None) or getattr(models, f"V1{name}")
        table[name] = {
            key: _EXACT.get(key) or _shape(model.openapi_types[attribute])
            for attribute, key in model.attribute_map.items()
        }
        wanted |= set(re.findall(r"V1(\w+)", " ".join(model.openapi_types.values()))) - table.keys()
    lines = (f"{json.dumps(name)}: {json.dumps(table[name])}" for name in sorted(table))
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _shape(declared: str) -> str:
    if item := re.fullmatch(r"list\[(.+)\]", declared):
        return f"[{_shape(item[1])}]"
    if value := re.fullmatch(r"dict[(\[]str, (.+)[)\]]", declared):
        return f"{{{_shape(value[1])}}}"
    return _SCALARS.get(declared) or declared.rpartition("V1")[2]


if __name__ == "__main__":
    Path(__file__).with_name(KUBERNETES_FIELDS).write_text(generate(import_module(sys.argv[1])))
