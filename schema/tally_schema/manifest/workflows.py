"""The workflow spec, and the object that carries one."""

from typing import Any

from msgspec import field

from tally_schema.manifest.parameters import Arguments, Part
from tally_schema.manifest.policies import (
    ExecutorConfig,
    Metadata,
    Metrics,
    PodGC,
    RetryStrategy,
    Synchronization,
    TTLStrategy,
    WorkflowMetadata,
)
from tally_schema.manifest.templates import LifecycleHook, Template

API_VERSION = "argoproj.io/v1alpha1"


class WorkflowTemplateRef(Part, frozen=True, kw_only=True):
    name: str = ""
    cluster_scope: bool | None = None


class WorkflowSpec(Part, frozen=True, kw_only=True):
    entrypoint: str = ""
    arguments: Arguments = Arguments()
    templates: list[Template] = []
    template_defaults: Template | None = None
    workflow_template_ref: WorkflowTemplateRef | None = None
    on_exit: str = ""
    hooks: dict[str, LifecycleHook] = {}

    suspend: bool | None = None
    shutdown: str = ""
    parallelism: int | None = None
    priority: int | None = None
    active_deadline_seconds: int | None = None
    retry_strategy: RetryStrategy | None = None
    synchronization: Synchronization | None = None
    metrics: Metrics | None = None
    workflow_metadata: WorkflowMetadata | None = None
    pod_gc: PodGC | None = field(default=None, name="podGC")
    ttl_strategy: TTLStrategy | None = None

    pod_metadata: Metadata | None = None
    volumes: list[dict[str, Any]] = []
    node_selector: dict[str, str] = {}
    affinity: dict[str, Any] | None = None
    tolerations: list[dict[str, Any]] = []
    host_aliases: list[dict[str, Any]] = []
    host_network: bool | None = None
    dns_policy: str = ""
    dns_config: dict[str, Any] | None = None
    image_pull_secrets: list[dict[str, Any]] = []
    security_context: dict[str, Any] | None = None
    pod_resources: dict[str, Any] | None = None
    resource_claims: list[dict[str, Any]] = []
    scheduler_name: str = ""
    pod_priority_class_name: str = ""
    service_account_name: str = ""
    automount_service_account_token: bool | None = None
    executor: ExecutorConfig | None = None
    pod_spec_patch: str = ""

    archive_logs: bool | None = None
    artifact_repository_ref: dict[str, Any] | None = None
    artifact_gc: dict[str, Any] | None = field(default=None, name="artifactGC")
    volume_claim_templates: list[dict[str, Any]] = []
    volume_claim_gc: dict[str, Any] | None = field(default=None, name="volumeClaimGC")
    pod_disruption_budget: dict[str, Any] | None = None
    executor_plugins: list[dict[str, Any]] = []


class Workflow(Part, frozen=True, kw_only=True):
    """A WorkflowTemplate or a ClusterWorkflowTemplate is read as one too."""

    api_version: str = ""
    kind: str = ""
    metadata: dict[str, Any] = {}
    spec: WorkflowSpec = WorkflowSpec()
    status: dict[str, Any] = {}
