"""Templates, and the steps, tasks and hooks that call them."""

from __future__ import annotations

from typing import Any

from tally_schema.manifest.parameters import Arguments, Inputs, Outputs, Part
from tally_schema.manifest.policies import ExecutorConfig, Metadata, Metrics, RetryStrategy, Synchronization

# Each kind of template as a manifest spells it, and the attribute that holds its body.
TEMPLATE_KINDS = {
    "container": "container",
    "containerSet": "container_set",
    "steps": "steps",
    "dag": "dag",
    "script": "script",
    "resource": "resource",
    "data": "data",
    "suspend": "suspend",
    "http": "http",
    "plugin": "plugin",
}


class TemplateRef(Part, frozen=True, kw_only=True):
    name: str = ""
    template: str = ""
    cluster_scope: bool | None = None


class LifecycleHook(Part, frozen=True, kw_only=True):
    template: str = ""
    template_ref: TemplateRef | None = None
    arguments: Arguments = Arguments()
    expression: str = ""


class Sequence(Part, frozen=True, kw_only=True):
    count: int | str | None = None
    start: int | str | None = None
    end: int | str | None = None
    format: str = ""


class ContinueOn(Part, frozen=True, kw_only=True):
    error: bool | None = None
    failed: bool | None = None


class Call(Part, frozen=True, kw_only=True):
    """What a step and a DAG task have in common."""

    name: str = ""
    template: str = ""
    template_ref: TemplateRef | None = None
    inline: Template | None = None
    arguments: Arguments = Arguments()
    with_items: list[Any] | None = None
    with_param: str = ""
    with_sequence: Sequence | None = None
    when: str = ""
    continue_on: ContinueOn | None = None
    on_exit: str = ""
    hooks: dict[str, LifecycleHook] = {}


class WorkflowStep(Call, frozen=True, kw_only=True):
    pass


class DAGTask(Call, frozen=True, kw_only=True):
    dependencies: list[str] = []
    depends: str = ""


class DAGTemplate(Part, frozen=True, kw_only=True):
    tasks: list[DAGTask] = []
    target: str = ""
    fail_fast: bool | None = None


class SuspendTemplate(Part, frozen=True, kw_only=True):
    duration: str = ""


class Template(Part, frozen=True, kw_only=True):
    name: str = ""
    inputs: Inputs = Inputs()
    outputs: Outputs = Outputs()
    metadata: Metadata = Metadata()
    annotations: dict[str, str] = {}

    container: dict[str, Any] | None = None
    script: dict[str, Any] | None = None
    steps: list[list[WorkflowStep]] | None = None
    dag: DAGTemplate | None = None
    suspend: SuspendTemplate | None = None
    container_set: dict[str, Any] | None = None
    resource: dict[str, Any] | None = None
    data: dict[str, Any] | None = None
    http: dict[str, Any] | None = None
    plugin: dict[str, Any] | None = None

    retry_strategy: RetryStrategy | None = None
    timeout: str = ""
    pending_timeout: str = ""
    active_deadline_seconds: int | str | None = None
    parallelism: int | None = None
    fail_fast: bool | None = None
    metrics: Metrics | None = None
    synchronization: Synchronization | None = None
    memoize: dict[str, Any] | None = None
    daemon: bool | None = None
    archive_location: dict[str, Any] | None = None

    init_containers: list[dict[str, Any]] = []
    sidecars: list[dict[str, Any]] = []
    volumes: list[dict[str, Any]] = []
    node_selector: dict[str, str] = {}
    affinity: dict[str, Any] | None = None
    tolerations: list[dict[str, Any]] = []
    host_aliases: list[dict[str, Any]] = []
    security_context: dict[str, Any] | None = None
    pod_resources: dict[str, Any] | None = None
    resource_claims: list[dict[str, Any]] = []
    scheduler_name: str = ""
    priority_class_name: str = ""
    service_account_name: str = ""
    automount_service_account_token: bool | None = None
    executor: ExecutorConfig | None = None
    pod_spec_patch: str = ""

    # Argo 3.x had these two, so manifests written for it may carry them.
    priority: int | None = None
    progress: str = ""

    @property
    def kind(self) -> str:
        """A key of `TEMPLATE_KINDS`, or "" for a template with no body."""
        for kind, attribute in TEMPLATE_KINDS.items():
            if getattr(self, attribute) is not None:
                return kind
        return ""
