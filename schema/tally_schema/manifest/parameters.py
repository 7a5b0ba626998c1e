"""Parameters, and the three places that hold them."""

from typing import Any

from msgspec import Struct


class Part(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    """A piece of a manifest. Its fields are snake_case here and keep Argo's names in JSON."""


class ValueFrom(Part, frozen=True, kw_only=True):
    path: str = ""
    parameter: str = ""
    expression: str = ""
    config_map_key_ref: dict[str, Any] | None = None
    supplied: dict[str, Any] | None = None
    json_path: str = ""
    jq_filter: str = ""
    event: str = ""
    default: str | None = None


class Parameter(Part, frozen=True, kw_only=True):
    name: str = ""
    value: str | None = None
    default: str | None = None
    value_from: ValueFrom | None = None
    global_name: str = ""
    enum: list[str] | None = None
    description: str = ""


class Arguments(Part, frozen=True, kw_only=True):
    parameters: list[Parameter] = []
    artifacts: list[dict[str, Any]] = []


class Inputs(Part, frozen=True, kw_only=True):
    parameters: list[Parameter] = []
    artifacts: list[dict[str, Any]] = []


class Outputs(Part, frozen=True, kw_only=True):
    parameters: list[Parameter] = []
    artifacts: list[dict[str, Any]] = []
    result: str | None = None
    exit_code: str | None = None
