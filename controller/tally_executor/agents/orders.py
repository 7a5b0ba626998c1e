"""What the controller tells an agent to do. It does no I/O, so that the engine can import it."""

from typing import Any

from msgspec import Struct

from tally_executor.artifacts.contract import FOLDER
from tally_schema.errors import TallyError

FAILURE_FILE = f"{FOLDER}/failure"


class AgentError(TallyError):
    """The step has failed. The text becomes its message, so it holds no credential."""


class Part(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """Fields have the names that they have in a template."""


class Output(Part, frozen=True, kw_only=True):
    name: str
    file: str
    json_path: str = ""
    jq_filter: str = ""
    default: str = ""
    """Its value if there is no object."""


class ResourceOrder(Part, frozen=True, kw_only=True, tag="resource"):
    action: str = ""
    flags: list[str] = []
    manifest: str = ""
    manifest_file: str = ""
    merge_strategy: str = ""
    success_condition: str = ""
    failure_condition: str = ""
    namespace: str = ""
    owner: dict[str, Any] | None = None
    outputs: list[Output] = []


class SecretKey(Part, frozen=True, kw_only=True):
    name: str = ""
    key: str = ""


class HeaderSource(Part, frozen=True, kw_only=True):
    secret_key_ref: SecretKey | None = None


class Header(Part, frozen=True, kw_only=True):
    name: str = ""
    value: str = ""
    value_from: HeaderSource = HeaderSource()


class BodySource(Part, frozen=True, kw_only=True):
    bytes: str = ""
    """In base64."""


class HttpOrder(Part, frozen=True, kw_only=True, tag="http"):
    url: str = ""
    method: str = ""
    headers: list[Header] = []
    body: str = ""
    body_from: BodySource | None = None
    timeout_seconds: int | None = None
    insecure_skip_verify: bool = False
    success_condition: str = ""
    result_limit: int | None = None
    """Set if something reads the result, which must then be whole."""


class DataOrder(Part, frozen=True, kw_only=True, tag="data"):
    location: dict[str, Any]
    expressions: list[str]
    result_limit: int


Order = ResourceOrder | HttpOrder | DataOrder
