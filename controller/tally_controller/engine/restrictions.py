"""`workflowRestrictions`: only workflows from templates run, and may change nothing that grants a right."""

import msgspec

from tally_schema.errors import TallyError
from tally_schema.manifest import WorkflowSpec
from tally_schema.settings import Settings

_HARMLESS = frozenset(
    {
        *(
            "activeDeadlineSeconds",
            "archiveLogs",
            "arguments",
            "artifactGC",
            "entrypoint",
            "metrics",
            "podGC",
        ),
        *("priority", "shutdown", "suspend", "ttlStrategy", "volumeClaimGC", "workflowMetadata"),
        "workflowTemplateRef",
    }
)
_HARMLESS_IN_ARTIFACT_GC = frozenset({"strategy", "forceFinalizerRemoval"})


class Restricted(TallyError):
    """The spec may well be valid, but the operator does not allow it."""


def check_restrictions(own: WorkflowSpec, settings: Settings) -> None:
    """`Secure` asks no more than `Strict`, since a template is always frozen when it is first read."""
    if not settings.workflow_restrictions.template_referencing:
        return
    if own.workflow_template_ref is None:
        raise Restricted(
            "workflows must use workflowTemplateRef to be executed when the controller is in reference mode"
        )
    fields = [field for field in msgspec.to_builtins(own) if field not in _HARMLESS]
    fields += [
        f"artifactGC.{field}" for field in own.artifact_gc or () if field not in _HARMLESS_IN_ARTIFACT_GC
    ]
    if fields:
        raise Restricted(
            f"workflowRestrictions do not let a workflow set {', '.join(f'spec.{each}' for each in fields)}: "
            "set it in the template"
        )
