"""The CronWorkflow object, the Workflows that are made from it, and the status that is written on it."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from tally_controller.cron.definition import Definition, define, read_spec
from tally_controller.engine import names
from tally_controller.engine.observed import Heading, Observed
from tally_controller.engine.variables import timestamp
from tally_ledger.ticks import CronState, Key
from tally_schema.manifest import API_VERSION

CRON_LABEL = names.CRON_WORKFLOW
STOPPED_LABEL = "cronworkflows.argoproj.io/completed"
LAST_SCHEDULE = "cronworkflows.argoproj.io/last-used-schedule"
MOST_ACTIVE_SHOWN = 100

_INHERITED = (
    *(f"{names.ARGO}creator{part}" for part in ("", "-email", "-preferred-username")),
    names.INSTANCE,
)


class Status(Observed, frozen=True, kw_only=True):
    active: list[dict[str, Any]] | None = None
    last_scheduled_time: datetime | None = None
    conditions: list[dict[str, Any]] | None = None
    succeeded: int = 0
    failed: int = 0
    phase: str = ""


class CronObject(Heading, frozen=True, kw_only=True):
    """The API server checks neither its spec nor its status, so either may hold anything."""

    spec: Any = None
    status: Any = None

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)

    @property
    def created(self) -> int:
        return int(created.timestamp()) if (created := self.metadata.creation_timestamp) else 0

    @property
    def shown(self) -> Status:
        try:
            return msgspec.convert(self.status, Status)
        except msgspec.ValidationError:
            return Status()

    def define(self) -> Definition:
        """Raises `Invalid`."""
        return define(self.metadata.name, self.metadata.annotations, self.spec, self.created)


class _Owner(Observed, frozen=True, kw_only=True):
    uid: str = ""


class _Lineage(Observed, frozen=True, kw_only=True):
    uid: str
    owner_references: list[_Owner] = []


class Offspring(Observed, frozen=True, kw_only=True):
    """A Workflow, of which only the owners are wanted."""

    metadata: _Lineage

    def belongs_to(self, cron: CronObject) -> bool:
        return any(owner.uid == cron.metadata.uid for owner in self.metadata.owner_references)


def moment(tick: int) -> datetime:
    return datetime.fromtimestamp(tick, UTC)


def child_name(cron: str, tick: int) -> str:
    return f"{cron}-{tick}"


def workflow_for(cron: CronObject, at: datetime) -> dict[str, Any]:
    """Raises `Invalid`."""
    spec, own = read_spec(cron.spec), cron.metadata
    given = spec.workflow_metadata
    inherited = {key: own.labels[key] for key in _INHERITED if key in own.labels}
    metadata = {
        "name": child_name(own.name, int(at.timestamp())),
        "labels": inherited | {CRON_LABEL: own.name} | given.get("labels", {}),
        "annotations": {names.SCHEDULED_TIME: timestamp(at)} | given.get("annotations", {}),
        "finalizers": given.get("finalizers", []),
        "ownerReferences": [names.owner_reference("CronWorkflow", own.name, own.uid)],
    }
    return {"apiVersion": API_VERSION, "kind": "Workflow", "metadata": metadata, "spec": spec.workflow_spec}


def status_patch(cron: CronObject, state: CronState, spec_error: str) -> dict[str, Any] | None:
    """The merge patch that makes the object show `state`, unless it does."""
    reference = {"apiVersion": API_VERSION, "kind": "Workflow", "namespace": cron.metadata.namespace}
    active = [child for child in state.children if child.uid and not child.finished_at]
    errors = {"SpecError": spec_error, "SubmissionError": state.submission_error}
    status = Status(
        active=[reference | {"name": each.name, "uid": each.uid} for each in active[:MOST_ACTIVE_SHOWN]],
        last_scheduled_time=None if state.last_run is None else moment(state.last_run),
        conditions=[
            {"type": kind, "status": "True", "message": text} for kind, text in errors.items() if text
        ],
        succeeded=state.succeeded,
        failed=state.failed,
        phase="Stopped" if state.stopped_by else "Active",
    )
    stopped, schedule = "true" if state.stopped_by else None, state.schedule or None
    own = cron.metadata
    if (cron.shown, own.labels.get(STOPPED_LABEL), own.annotations.get(LAST_SCHEDULE)) == (
        status,
        stopped,
        schedule,
    ):
        return None
    metadata = {"uid": own.uid, "labels": {STOPPED_LABEL: stopped}, "annotations": {LAST_SCHEDULE: schedule}}
    return {"metadata": metadata, "status": msgspec.to_builtins(status)}
