"""Says why a manifest cannot run, before anything is started. Pure: other objects come from a `Library`."""

from tally_controller.engine.validate.catalogue import Library
from tally_controller.engine.validate.findings import Findings
from tally_controller.engine.validate.specs import (
    examine,
    validate,
    validate_called,
    validate_pod_gc,
    validate_reference,
)

__all__ = [
    "Findings",
    "Library",
    "examine",
    "validate",
    "validate_called",
    "validate_pod_gc",
    "validate_reference",
]
