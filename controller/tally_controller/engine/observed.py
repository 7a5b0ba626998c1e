"""The parts of Kubernetes objects that decisions read. Decoding into these skips all the rest."""

from datetime import datetime
from typing import Any

import msgspec


class Observed(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class Metadata(Observed, frozen=True, kw_only=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int = 0


class Heading(Observed, frozen=True, kw_only=True):
    """Any object, of which only the metadata is wanted."""

    metadata: Metadata


class WorkflowObject(Heading, frozen=True, kw_only=True):
    """The API server does not check a workflow's spec or status, so either may hold anything."""

    spec: Any = None
    status: Any = None


class Waiting(Observed, frozen=True, kw_only=True):
    reason: str = ""
    message: str = ""


class Running(Observed, frozen=True, kw_only=True):
    started_at: datetime | None = None


class Terminated(Observed, frozen=True, kw_only=True):
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None


class ContainerState(Observed, frozen=True, kw_only=True):
    waiting: Waiting | None = None
    running: Running | None = None
    terminated: Terminated | None = None


class ContainerStatus(Observed, frozen=True, kw_only=True):
    name: str
    state: ContainerState = ContainerState()
    ready: bool = False
    image_id: str = msgspec.field(default="", name="imageID")


class Condition(Observed, frozen=True, kw_only=True):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class PodStatus(Observed, frozen=True, kw_only=True):
    phase: str = "Pending"
    observed_generation: int = 0
    reason: str = ""
    message: str = ""
    pod_ip: str = msgspec.field(default="", name="podIP")
    conditions: list[Condition] = []
    init_container_statuses: list[ContainerStatus] = []
    container_statuses: list[ContainerStatus] = []

    def condition(self, kind: str) -> Condition | None:
        return next((each for each in self.conditions if each.type == kind), None)


class PodPlacement(Observed, frozen=True, kw_only=True):
    node_name: str = ""


class PodObject(Heading, frozen=True, kw_only=True):
    spec: PodPlacement = PodPlacement()
    status: PodStatus = PodStatus()
