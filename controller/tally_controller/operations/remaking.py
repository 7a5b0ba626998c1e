"""A Workflow object made again from its history."""

from typing import Any

import msgspec

from tally_controller.engine import names, status
from tally_ledger.model import FactKind
from tally_ledger.state import State
from tally_schema.manifest import API_VERSION

RECOVERS = "tallyflow.dev/recovers"


def remade(state: State) -> dict[str, Any]:
    """It has a phase from the start, so that no controller takes it for a new workflow."""
    workflow = state.workflow
    spec = msgspec.json.decode(state.texts(FactKind.MANIFEST)[""])
    if isinstance(spec, dict):
        controls = workflow.controls
        latest = {
            "suspend": controls.suspend or None,
            "shutdown": controls.shutdown or None,
            "parallelism": controls.parallelism,
            "activeDeadlineSeconds": controls.active_deadline_seconds,
        }
        spec = {field: value for field, value in (spec | latest).items() if value is not None}
    annotations = {**state.texts(FactKind.ANNOTATION), RECOVERS: workflow.stream}
    annotations.pop(names.ORIGIN, None)
    return {
        "apiVersion": API_VERSION,
        "kind": "Workflow",
        "metadata": {"name": workflow.name, "labels": status.labels(workflow), "annotations": annotations},
        "spec": spec,
        "status": status.summary(state),
    }
