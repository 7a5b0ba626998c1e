"""The names that Argo's tools compute for themselves, and the marks by which we know our own objects."""

import uuid
from collections.abc import Container
from itertools import count
from typing import Any, Self

import msgspec

from tally_schema.manifest import API_VERSION

ARGO = "workflows.argoproj.io/"
COMPLETED = f"{ARGO}completed"
PHASE = f"{ARGO}phase"
INSTANCE = f"{ARGO}controller-instanceid"
NODE_ID = f"{ARGO}node-id"
WORKFLOW = f"{ARGO}workflow"
CRON_WORKFLOW = f"{ARGO}cron-workflow"
SCHEDULED_TIME = f"{ARGO}scheduled-time"
PROGRESS = f"{ARGO}progress"

SHARD = "tallyflow.dev/shard"
ORIGIN = "tallyflow.dev/origin"
BOUND = "tallyflow.dev/bound"
"""On an object that took the place of its stream's first: its own UID, which a copy of it would not have."""
MEMOIZED_FROM = "tallyflow.dev/memoized-from"
STORED_SPEC = "tallyflow.dev/spec"

_POD_PREFIX_LENGTH = 242


class Origin(msgspec.Struct, frozen=True):
    """The place in a ledger that a pod or a status came from."""

    ledger: str
    stream: str
    run: int
    seq: int

    def __str__(self) -> str:
        return f"{self.ledger}/{self.stream}/{self.run}/{self.seq}"

    @classmethod
    def of(cls, annotations: dict[str, str]) -> Self | None:
        try:
            ledger, stream, run, seq = annotations[ORIGIN].split("/")
            return cls(ledger, str(uuid.UUID(stream)), int(run), int(seq))
        except (KeyError, ValueError):
            return None


def node_id(workflow: str, name: str, taken: Container[str]) -> str:
    """Argo's id, unless another node has it: a 32-bit hash collides in most loops of 100,000 items."""
    if name == workflow:
        return workflow
    candidates = (f"{workflow}-{fnv1a(f'{name}#{salt}' if salt else name)}" for salt in count())
    return next(candidate for candidate in candidates if candidate not in taken)


def pod_name(workflow: str, node: str, template: str) -> str:
    if node == workflow:
        return workflow
    prefix = f"{workflow}-{template}" if template else workflow
    return f"{prefix[:_POD_PREFIX_LENGTH]}-{node.rpartition('-')[2]}"


def owner_reference(kind: str, name: str, uid: str) -> dict[str, Any]:
    owner = {"apiVersion": API_VERSION, "kind": kind, "name": name, "uid": uid}
    return owner | {"controller": True, "blockOwnerDeletion": True}


def pod_labels(workflow: str, instance_id: str) -> dict[str, str]:
    """Those that Argo's tools select a workflow's pods by."""
    return {WORKFLOW: workflow, COMPLETED: "false"} | ({INSTANCE: instance_id} if instance_id else {})


def fnv1a(text: str) -> int:
    digest = 0x811C9DC5
    for byte in text.encode(errors="replace"):
        digest = ((digest ^ byte) * 0x01000193) & 0xFFFFFFFF
    return digest
