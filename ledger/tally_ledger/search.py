"""Which workflows a list or a watch is about."""

from datetime import datetime

import msgspec

from tally_ledger.labels import Requirement
from tally_ledger.model import PASSED_OVER, Phase, Workflow

_PHASE_LABEL = "workflows.argoproj.io/phase"
_COMPLETED_LABEL = "workflows.argoproj.io/completed"
UNFINISHED = frozenset({Phase.PENDING, Phase.RUNNING})
EVERY_PHASE = frozenset(Phase) - PASSED_OVER


class Search(msgspec.Struct, frozen=True, kw_only=True):
    namespaces: frozenset[str] | None = None
    """None for all."""
    except_namespace: str = ""
    name: str = ""
    except_name: str = ""
    name_prefix: str = ""
    name_part: str = ""
    phases: frozenset[Phase] = EVERY_PHASE
    labels: tuple[Requirement, ...] = ()
    created_after: datetime | None = None
    started_after: datetime | None = None
    started_before: datetime | None = None
    finished_before: datetime | None = None

    def allowed_phases(self) -> list[Phase]:
        """Two of Argo's labels follow from the phase, which the object's copy of them may lag behind."""
        derived = [each for each in self.labels if each.key in (_PHASE_LABEL, _COMPLETED_LABEL)]

        return [phase for phase in sorted(self.phases) if all(each.holds(_marks(phase)) for each in derived)]

    def plain_labels(self) -> list[Requirement]:
        return [each for each in self.labels if each.key not in (_PHASE_LABEL, _COMPLETED_LABEL)]

    def at_any_stage(self) -> "Search":
        """Without the conditions on what changes as a workflow runs."""
        return msgspec.structs.replace(
            self,
            phases=EVERY_PHASE,
            labels=tuple(self.plain_labels()),
            started_after=None,
            started_before=None,
            finished_before=None,
        )

    def matches(self, workflow: Workflow) -> bool:
        """Agrees with `lookup.search`."""
        name, labels = workflow.name, workflow.object.labels | workflow.added_labels | _marks(workflow.phase)
        return (
            (self.namespaces is None or workflow.namespace in self.namespaces)
            and workflow.namespace != self.except_namespace
            and self.name in ("", name)
            and name != self.except_name
            and name.startswith(self.name_prefix)
            and self.name_part in name
            and workflow.phase in self.phases
            and all(each.holds(labels) for each in self.labels)
            and (self.created_after is None or workflow.created_at >= self.created_after)
            and (self.started_after is None or _in_order(self.started_after, workflow.started_at))
            and (self.started_before is None or _in_order(workflow.started_at, self.started_before))
            and (self.finished_before is None or _in_order(workflow.finished_at, self.finished_before))
        )


def _marks(phase: Phase) -> dict[str, str]:
    return {_PHASE_LABEL: str(phase), _COMPLETED_LABEL: "false" if phase in UNFINISHED else "true"}


def _in_order(first: datetime | None, second: datetime | None) -> bool:
    return first is not None and second is not None and first <= second
