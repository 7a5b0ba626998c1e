"""All that a pod is built from, and the names that the parts of this package share."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Protocol, TypeVar

from msgspec import Struct

from tally_controller.engine import names
from tally_schema.errors import TallyError
from tally_schema.manifest import Template, WorkflowSpec
from tally_schema.settings import Entrypoint, Settings

T = TypeVar("T")
Document = dict[str, Any]

MAIN = "main"
INIT = "tally-init"
HELPER = "tally-relay"


class PodSpecError(TallyError):
    """The step cannot become a pod, and trying again will not help."""


class Fill(Protocol):
    def __call__(self, value: T, /) -> T: ...


class PodPlan(Struct, frozen=True, kw_only=True):
    name: str
    namespace: str
    workflow_name: str
    workflow_uid: str
    node_id: str
    node_name: str
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    """These and `labels` win over the manifest's."""
    spec: WorkflowSpec
    template: Template
    """With its defaults applied, its tags substituted, and a complete location in each artifact."""
    logs: Document | None = None
    """The folder in which to archive the logs of the step's containers."""
    boundary: Template | None = None
    """The enclosing steps or DAG, whose nodeSelector, affinity and tolerations outrank the spec's."""
    fill: Fill
    """Substitutes the tags in a part of `spec` or `boundary`."""
    capture_result: bool = False
    deadline: datetime | None = None
    """Only shown to the step, as ARGO_DEADLINE."""
    env: dict[str, str] = {}
    settings: Settings
    entrypoint_of: Callable[[str, tuple[str, ...]], Entrypoint]
    """Given an image and the names of pull Secrets. Whatever it raises passes through `build_pod`."""


def owner_reference(plan: PodPlan) -> Document:
    return names.owner_reference("Workflow", plan.workflow_name, plan.workflow_uid)


def literal(text: str) -> str:
    """Keeps the kubelet from rewriting `$(NAME)` and `$$` in a command or a variable."""
    return text.replace("$", "$$")
