"""What the checks of one manifest share."""

from collections import deque
from typing import Any

from tally_controller.engine.validate.catalogue import Catalogue, Library, Target, supplied_by
from tally_controller.engine.validate.scopes import Scope
from tally_controller.lang.tags import has_tags
from tally_schema.manifest import WorkflowSpec

ANY_VOLUME = "*"


class Review:
    def __init__(self, spec: WorkflowSpec, library: Library, *, submitted: bool) -> None:
        self.spec = spec
        self.submitted = submitted
        self.catalogue = Catalogue(spec, library)
        self.arguments = supplied_by(spec.arguments)
        self.inline: deque[tuple[Target, Scope]] = deque()
        """Inline templates still to be checked, each with its caller's scope."""
        self.volumes = volume_names(spec.volumes)
        """The volumes that every pod can mount."""
        if spec.template_defaults:
            self.volumes |= volume_names(spec.template_defaults.volumes)
        self.volumes |= volume_names([each.get("metadata", {}) for each in spec.volume_claim_templates])
        if not submitted:
            self.volumes.add(ANY_VOLUME)


def volume_names(volumes: list[dict[str, Any]]) -> set[str]:
    names = (volume.get("name", "") for volume in volumes)
    return {ANY_VOLUME if has_tags(name) else name for name in names}
