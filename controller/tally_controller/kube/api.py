"""What the controller needs from a cluster, and how a cluster can fail."""

import re
from collections.abc import AsyncGenerator
from typing import Generic, Protocol, TypeVar

import msgspec

from tally_controller.engine.observed import Heading
from tally_schema.errors import TallyError

T = TypeVar("T")
H = TypeVar("H", bound=Heading)


class Resource(msgspec.Struct, frozen=True):
    plural: str
    group: str = ""
    version: str = "v1"

    def path(self, namespace: str = "", name: str = "") -> str:
        root = f"/apis/{self.group}/{self.version}" if self.group else f"/api/{self.version}"
        return "/".join(filter(None, (root, namespace and f"namespaces/{namespace}", self.plural, name)))

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


def is_name(name: str) -> bool:
    """No object has any other, and a path with it would lead somewhere else."""
    return name not in ("", ".", "..") and "/" not in name and "%" not in name and name.isprintable()


PODS = Resource("pods")
CONFIG_MAPS = Resource("configmaps")
SECRETS = Resource("secrets")
EVENTS = Resource("events")
VOLUME_CLAIMS = Resource("persistentvolumeclaims")
DISRUPTION_BUDGETS = Resource("poddisruptionbudgets", "policy")
WORKFLOWS = Resource("workflows", "argoproj.io", "v1alpha1")
WORKFLOW_TEMPLATES = Resource("workflowtemplates", "argoproj.io", "v1alpha1")
CLUSTER_WORKFLOW_TEMPLATES = Resource("clusterworkflowtemplates", "argoproj.io", "v1alpha1")
CRON_WORKFLOWS = Resource("cronworkflows", "argoproj.io", "v1alpha1")
EVENT_BINDINGS = Resource("workfloweventbindings", "argoproj.io", "v1alpha1")


class Selection(msgspec.Struct, frozen=True):
    """The objects that a list or a watch covers. An empty namespace is all of them."""

    resource: Resource
    namespace: str = ""
    labels: str = ""


_DENIAL = re.compile(r'is forbidden: User "[^"]*" cannot \w+ resource')


class Refused(TallyError):
    """The API server answered with an error."""

    def __init__(self, status: int, message: str, *, reason: str = "", retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.retry_after = retry_after

    @property
    def denied(self) -> bool:
        """The caller lacks the right. Admission answers 403 too, but about what was sent."""
        return self.status == 403 and _DENIAL.search(str(self)) is not None


class Unanswered(TallyError):
    """No answer came. The request may have been carried out, and still may be."""


class Listing(msgspec.Struct, Generic[H], frozen=True):
    items: list[H]
    position: str


class Change(msgspec.Struct, Generic[H], frozen=True):
    type: str
    """ADDED, MODIFIED, DELETED or BOOKMARK."""
    object: H


class Cluster(Protocol):
    """Each answer is decoded as `kind`. For `Heading`, only the metadata is sent at all."""

    async def get(self, resource: Resource, namespace: str, name: str, kind: type[T]) -> T | None: ...

    async def create(self, resource: Resource, namespace: str, body: object, kind: type[T]) -> T: ...

    async def patch(
        self, resource: Resource, namespace: str, name: str, patch: object, kind: type[T]
    ) -> T | None:
        """A list is a JSON patch, and a mapping a merge patch (strategic for pods). None if there is no
        such object."""

    async def delete(self, resource: Resource, namespace: str, name: str, uid: str) -> None:
        """Does nothing if the object with this UID is not there."""

    async def list(self, selection: Selection, kind: type[H], not_older_than: str = "") -> Listing[H]: ...

    def watch(self, selection: Selection, kind: type[H], position: str) -> AsyncGenerator[Change[H], None]:
        """Ends by itself after a while. Raises `Refused` with status 410 if the position has expired."""

    def log(
        self, namespace: str, pod: str, container: str, *, follow: bool = False, tail: int | None = None
    ) -> AsyncGenerator[bytes, None]: ...
