"""Settings that a workflow, a template or a call applies to what it runs."""

from typing import Any

from tally_schema.manifest.parameters import Part


class Metadata(Part, frozen=True, kw_only=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class LabelValueFrom(Part, frozen=True, kw_only=True):
    expression: str = ""


class WorkflowMetadata(Part, frozen=True, kw_only=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    labels_from: dict[str, LabelValueFrom] = {}


class Backoff(Part, frozen=True, kw_only=True):
    duration: str = ""
    factor: int | str | None = None
    max_duration: str = ""
    cap: str = ""


class RetryNodeAntiAffinity(Part, frozen=True, kw_only=True):
    """Has no fields: its presence is the setting."""


class RetryAffinity(Part, frozen=True, kw_only=True):
    node_anti_affinity: RetryNodeAntiAffinity | None = None


class RetryStrategy(Part, frozen=True, kw_only=True):
    limit: int | str | None = None
    retry_policy: str = ""
    backoff: Backoff | None = None
    affinity: RetryAffinity | None = None
    expression: str = ""


class PodGC(Part, frozen=True, kw_only=True):
    strategy: str = ""
    label_selector: dict[str, Any] | None = None
    delete_delay_duration: str = ""


class TTLStrategy(Part, frozen=True, kw_only=True):
    seconds_after_completion: int | None = None
    seconds_after_success: int | None = None
    seconds_after_failure: int | None = None


class ExecutorConfig(Part, frozen=True, kw_only=True):
    service_account_name: str = ""


class Mutex(Part, frozen=True, kw_only=True):
    name: str = ""
    namespace: str = ""
    database: bool | None = None


class SyncDatabaseRef(Part, frozen=True, kw_only=True):
    key: str = ""


class SemaphoreRef(Part, frozen=True, kw_only=True):
    config_map_key_ref: dict[str, Any] | None = None
    database: SyncDatabaseRef | None = None
    namespace: str = ""


class Synchronization(Part, frozen=True, kw_only=True):
    mutexes: list[Mutex] = []
    semaphores: list[SemaphoreRef] = []


class MetricLabel(Part, frozen=True, kw_only=True):
    key: str = ""
    value: str = ""


class Counter(Part, frozen=True, kw_only=True):
    value: str = ""


class Gauge(Part, frozen=True, kw_only=True):
    value: str = ""
    realtime: bool | None = None
    operation: str = ""


class Histogram(Part, frozen=True, kw_only=True):
    value: str = ""
    buckets: list[float] = []


class Prometheus(Part, frozen=True, kw_only=True):
    name: str = ""
    help: str = ""
    labels: list[MetricLabel] = []
    when: str = ""
    counter: Counter | None = None
    gauge: Gauge | None = None
    histogram: Histogram | None = None


class Metrics(Part, frozen=True, kw_only=True):
    prometheus: list[Prometheus] = []
