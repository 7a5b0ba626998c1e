"""Steps that are declared safe to interrupt, and so may run again after an eviction, a preemption or a lost
host."""

from collections.abc import Iterable

from tally_controller.engine.run import Run
from tally_ledger.model import FactKind, Node
from tally_schema.errors import TallyError
from tally_schema.manifest import Template
from tally_schema.problems import quote

INTERRUPTIBLE = "tallyflow.dev/interruptible"
MOST_RERUNS = 100
_WORDS = {"true": "3", "false": "0"}


def budget(run: Run, template: Template) -> int:
    """How often a pod of this template may run again. The template's word outranks the workflow's."""
    if template.kind not in ("container", "script", "containerSet"):
        return 0
    shared = run.program.spec.pod_metadata
    places = (
        template.metadata.annotations,
        shared.annotations if shared else {},
        run.state.texts(FactKind.ANNOTATION),
    )
    declared = next((place[INTERRUPTIBLE] for place in places if INTERRUPTIBLE in place), "0")
    count = _WORDS.get(declared, declared)
    if not (count.isdecimal() and len(count) < 4 and int(count) <= MOST_RERUNS):
        raise TallyError(
            f'{INTERRUPTIBLE} must be "true", "false" or 0 to {MOST_RERUNS}, not {quote(declared)}'
        )
    return int(count)


def interrupted(attempt: Node) -> bool:
    return bool(attempt.pod and attempt.pod.end and attempt.pod.end.disruption)


def spared(run: Run, template: Template, attempts: Iterable[str]) -> int:
    """How many of these attempts the budget covers, which `retryStrategy` then does not count."""
    most = budget(run, template)
    return most and min(most, sum(interrupted(run.state.nodes[attempt]) for attempt in attempts))


def mark_evictable(annotations: dict[str, str]) -> None:
    """The cluster autoscaler needs to be told that it may; Karpenter may unless it is told not to."""
    annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "true"
    annotations.pop("karpenter.sh/do-not-disrupt", None)
