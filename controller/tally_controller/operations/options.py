"""What a submitter may change in a manifest: Argo's SubmitOpts."""

from dataclasses import dataclass, field
from typing import Any, Self

import msgspec

from tally_controller.engine.rerun import with_parameters
from tally_controller.operations.finding import Body
from tally_controller.pairs import pairs
from tally_schema.errors import BadInput


class _ArgoOptions(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    name: str = ""
    generate_name: str = ""
    entry_point: str = ""
    parameters: list[str] | None = None
    artifacts: list[str] | None = None
    service_account: str = ""
    labels: str = ""
    annotations: str = ""
    owner_reference: dict[str, Any] | None = None
    pod_priority_class_name: str = ""
    priority: int | None = None
    dry_run: bool = False
    server_dry_run: bool = False


@dataclass(frozen=True, kw_only=True)
class SubmitOptions:
    parameters: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    name: str | None = None
    generate_name: str | None = None
    entrypoint: str | None = None
    service_account: str | None = None
    pod_priority_class_name: str | None = None
    priority: int | None = None
    owner_reference: Body | None = None
    dry_run: bool = False
    """Check it, and create nothing."""
    server_dry_run: bool = False
    """Have the API server check it too."""

    @classmethod
    def from_argo(cls, raw: object) -> Self:
        """From the `submitOptions` of Argo's REST API."""
        try:
            given = msgspec.convert(raw or {}, _ArgoOptions)
        except msgspec.ValidationError as error:
            raise BadInput(f"submitOptions: {error}") from None
        if given.artifacts:
            raise BadInput("submitOptions.artifacts is not supported: set spec.arguments.artifacts instead.")
        return cls(
            parameters=pairs("parameters", given.parameters or ()),
            labels=pairs("labels", filter(None, given.labels.split(","))),
            annotations=pairs("annotations", filter(None, given.annotations.split(","))),
            name=given.name or None,
            generate_name=given.generate_name or None,
            entrypoint=given.entry_point or None,
            service_account=given.service_account or None,
            pod_priority_class_name=given.pod_priority_class_name or None,
            priority=given.priority,
            owner_reference=given.owner_reference,
            dry_run=given.dry_run,
            server_dry_run=given.server_dry_run,
        )

    def apply(self, body: Body) -> None:
        """Changes `body`, whose fields must have the right types, but nothing that it shares with another."""
        metadata, spec = own_part(body, "metadata"), own_part(body, "spec")
        if self.name is not None or self.generate_name is not None:
            metadata.pop("name", None)
            metadata.pop("generateName", None)
        for holder, key, value in (
            (metadata, "name", self.name),
            (metadata, "generateName", self.generate_name),
            (spec, "entrypoint", self.entrypoint),
            (spec, "serviceAccountName", self.service_account),
            (spec, "podPriorityClassName", self.pod_priority_class_name),
            (spec, "priority", self.priority),
        ):
            if value is not None:
                holder[key] = value
        for key, marks in (("labels", self.labels), ("annotations", self.annotations)):
            if marks:
                own_part(metadata, key).update(marks)
        if self.owner_reference:
            metadata["ownerReferences"] = [*(metadata.get("ownerReferences") or ()), self.owner_reference]
        if self.parameters:
            body["spec"] = with_parameters(spec, self.parameters)


def own_part(holder: Body, key: str) -> Body:
    """A copy in place of the original, which a YAML alias may share with another field."""
    holder[key] = copy = dict(holder.get(key) or {})
    return copy
