"""A Workflow as Argo leaves it: the parts that the history keeps."""

import base64
import sys
import uuid
import zlib
from datetime import datetime
from typing import Annotated, Any

import brotli
import msgspec

from tally_controller.engine.observed import Observed
from tally_ledger.model import NodeType, Phase
from tally_schema.errors import BadInput

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LARGEST = 256 * 1024 * 1024
"""Bytes of JSON in one workflow, or in its nodes once decompressed."""

Moment = Annotated[datetime, msgspec.Meta(tz=True)]
Name = Annotated[str, msgspec.Meta(pattern=r"\A[a-z0-9][a-z0-9.-]{0,252}\Z")]

_ENDINGS = (Phase.SUCCEEDED, Phase.FAILED, Phase.ERROR)


class Parameter(Observed, frozen=True, kw_only=True):
    name: str = ""
    value: Any = None


class Values(Observed, frozen=True, kw_only=True):
    """Arguments, inputs or outputs."""

    parameters: list[Parameter] | None = None
    artifacts: list[Any] | None = None
    result: str | None = None
    exit_code: Annotated[str, msgspec.Meta(pattern=r"\A(-?[0-9]{1,9})?\Z")] | None = None

    def texts(self) -> dict[str, str]:
        return {
            each.name: each.value if isinstance(each.value, str) else msgspec.json.encode(each.value).decode()
            for each in self.parameters or ()
            if each.value is not None
        }


class Reference(Observed, frozen=True, kw_only=True):
    name: str = ""
    template: str = ""
    cluster_scope: bool = False

    @property
    def source(self) -> str:
        return f"{'cluster' if self.cluster_scope else 'namespaced'}/{self.name}"


class Memoization(Observed, frozen=True, kw_only=True):
    hit: bool = False


class Node(Observed, frozen=True, kw_only=True):
    id: str
    name: str
    type: NodeType
    display_name: str = ""
    boundary: str = msgspec.field(default="", name="boundaryID")
    children: list[str] = []
    template_name: str = ""
    template_ref: Reference | None = None
    template_scope: str = ""
    phase: Phase = Phase.PENDING
    message: str = ""
    started_at: Moment | None = None
    finished_at: Moment | None = None
    inputs: Values = Values()
    outputs: Values = Values()
    host_node_name: str = ""
    memoization_status: Memoization = Memoization()


class Status(Observed, frozen=True, kw_only=True):
    phase: Phase
    message: str = ""
    progress: str = ""
    started_at: Moment | None = None
    finished_at: Moment | None = None
    outputs: Values = Values()
    nodes: dict[str, Node] = {}
    compressed_nodes: str = ""
    offload_node_status_version: str = ""
    stored_workflow_template_spec: dict[str, Any] | None = None


class Metadata(Observed, frozen=True, kw_only=True):
    name: Name
    namespace: Name
    uid: uuid.UUID
    creation_timestamp: Moment
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Spec(Observed, frozen=True, kw_only=True):
    entrypoint: str = ""
    arguments: Values = Values()
    workflow_template_ref: Reference | None = None


class Workflow(Observed, frozen=True, kw_only=True):
    metadata: Metadata
    spec: dict[str, Any]
    status: Status


def is_finished(document: dict[str, Any]) -> bool:
    status = document.get("status")
    return isinstance(status, dict) and status.get("phase") in _ENDINGS


def nodes_of(status: Status) -> dict[str, Node]:
    """By id. A run without its nodes is refused, since the whole one could never be imported after it."""
    nodes = status.nodes
    if status.compressed_nodes and not nodes:
        try:
            nodes = msgspec.json.decode(_decompressed(status.compressed_nodes), type=dict[str, Node])
        except msgspec.DecodeError as error:
            raise BadInput(f"status.compressedNodes does not hold nodes: {error}") from None
    if not nodes and status.offload_node_status_version:
        raise BadInput(
            "its nodes are offloaded to Argo's database: import it with --archive, "
            "or from `argo get -o json` through the Argo Server"
        )
    if not nodes and (status.phase is Phase.SUCCEEDED or status.progress not in ("", "0/0")):
        raise BadInput(
            "it ran, and status.nodes is missing: use the output of `kubectl get wf -o json`, "
            "or of `tally get -o json` if Tallyflow ran it"
        )
    return {node.id: node for node in nodes.values()}


def _decompressed(encoded: str) -> bytes:
    """gzip and zstd announce themselves. Brotli, the third that Argo writes, does not."""
    try:
        packed = base64.b64decode(encoded)
        if packed.startswith(b"\x1f\x8b"):
            content = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(packed, LARGEST + 1)
        elif packed.startswith(b"\x28\xb5\x2f\xfd"):
            content = zstd.ZstdDecompressor().decompress(packed, LARGEST + 1)
        else:
            content = brotli.Decompressor().process(packed, output_buffer_limit=LARGEST + 1)
    except (ValueError, zlib.error, zstd.ZstdError, brotli.error) as error:
        raise BadInput(f"status.compressedNodes is not base64 of gzip, zstd or brotli ({error})") from None
    if len(content) > LARGEST:
        raise BadInput(f"status.compressedNodes expands to more than {LARGEST >> 20} MiB")
    return content
