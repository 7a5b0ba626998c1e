"""`artifactGC`: pods that delete artifacts, with the workflow's credentials, once it ends or is deleted."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import chain, groupby, islice
from typing import Any

import msgspec

from tally_controller.engine import calls, names
from tally_controller.engine.kinds import pod as pods
from tally_controller.engine.kinds.scheduling import next_origin
from tally_controller.engine.podspec import removal_pod
from tally_controller.engine.scope import global_scope, scope_in
from tally_controller.engine.turn import Turn, clip
from tally_ledger import events as ev
from tally_ledger.model import (
    Artifact,
    Expiry,
    Node,
    NodePlan,
    NodeType,
    Outputs,
    Phase,
    PodEnd,
    Role,
    Wait,
    WaitKind,
)
from tally_ledger.state import State
from tally_schema.errors import TallyError

BATCH = 100
"""Artifacts for one pod, whose command has to name them all."""
TRIES = 3
_PAUSE = timedelta(seconds=10)
_LONGEST = timedelta(minutes=30)

Entry = tuple[str, str]
"""A node's id, and the name of an artifact that it wrote."""


def start(turn: Turn, writers: Iterable[str] = ()) -> None:
    """A pod for the next artifacts that are due, or these nodes', of those deleted with the same rights."""
    state = turn.state
    early = (entry for writer in writers for entry in _of(state, writer, Expiry.DELETION))
    due = list(islice(chain(_entries(state, state.expired), early), BATCH))
    rule = _rule(turn, due[0])
    _begin(turn, json.dumps([each for each in due if _rule(turn, each) == rule]), 0)


def give_up(turn: Turn, reason: str) -> None:
    _record(turn, list(_entries(turn.state, turn.state.expired)), reason)


def advance(turn: Turn, node: Node) -> None:
    batch: list[Entry] = [(writer, name) for writer, name in json.loads(node.plan.inputs["artifacts"])]
    pod = node.pod
    if pod is None:
        try:
            turn.run.wake(node.id, turn.emit(_scheduled(turn, node, batch)))
        except TallyError as error:
            turn.finish(node, Phase.ERROR, str(error))
            _record(turn, batch, str(error))
    elif pod.end is None:
        overdue = turn.passed(node.id, pod.scheduled_at + _LONGEST)
        pods.supervise(turn, node, lambda: pods.TIMED_OUT if overdue else "")
    else:
        _conclude(turn, node, pod.end, batch)


def _conclude(turn: Turn, node: Node, end: PodEnd, batch: list[Entry]) -> None:
    made = (node.plan.index or 0) + 1
    failed = end.phase is not Phase.SUCCEEDED
    again = failed and made < TRIES
    if again and not turn.passed(node.id, until := end.at + made * _PAUSE):
        return turn.wait(node.id, Wait(kind=WaitKind.BACKOFF, message=end.message, until=until))
    turn.finish(node, end.phase, end.message)
    if node.pod and node.pod.uid:  # it has no owner to take it away
        turn.emit(ev.PodDiscarded(node=node.id, delete_at=turn.now))
    if again:
        _begin(turn, node.plan.inputs["artifacts"], made)
    else:
        _record(turn, batch, end.message or "its pod failed" if failed else "")


def _begin(turn: Turn, batch: str, index: int) -> None:
    workflow = turn.state.workflow
    # With the stream in its name, since the pod may outlive the workflow and meet another of the same name.
    name = f"{workflow.name}.artifactGC({workflow.stream[:8]}-{workflow.seq})"
    plan = NodePlan(
        id=names.node_id(workflow.name, name, turn.state.nodes),
        name=name,
        type=NodeType.ARTIFACT_GC,
        display_name="artifactGC",
        role=Role.CLEANUP,
        index=index,
        inputs={"artifacts": batch},
        exiting=True,
    )
    calls.begin(turn, plan)


def _scheduled(turn: Turn, node: Node, batch: list[Entry]) -> ev.NodeScheduled:
    workflow, settings = turn.state.workflow, turn.environment.settings
    scope, spec = global_scope(turn), turn.run.program.spec
    rule = _rule(turn, batch[0])
    metadata = rule.get("podMetadata", {})
    labels = names.pod_labels(workflow.name, settings.instance_id) | {names.SHARD: str(workflow.shard)}
    annotations = {names.NODE_ID: node.id, names.ORIGIN: str(next_origin(turn))}
    doomed = [_written(turn.state, writer)[name] for writer, name in batch]
    manifest = removal_pod(
        name=names.pod_name(workflow.name, node.id, "artgc"),
        namespace=workflow.namespace,
        labels=metadata.get("labels", {}) | labels,
        annotations=metadata.get("annotations", {}) | annotations,
        locations=[each.location | {"folder": each.folder} for each in doomed],
        service_account=rule.get("serviceAccountName", ""),
        patch=rule.get("podSpecPatch", ""),
        spec=msgspec.structs.replace(
            spec,
            service_account_name=scope.fill(spec.service_account_name),
            image_pull_secrets=scope.fill(spec.image_pull_secrets),
        ),
        settings=settings,
    )
    return ev.NodeScheduled(node=node.id, manifest=manifest, image=settings.executor_image)


def _rule(turn: Turn, entry: Entry) -> dict[str, Any]:
    """The artifact's own `artifactGC` over the workflow's, without when it applies."""
    writer = turn.state.nodes[entry[0]]
    declared = turn.blueprint(writer).template.outputs.artifacts
    own = next((each.get("artifactGC") for each in declared if each["name"] == entry[1]), None)
    rule = (turn.run.program.spec.artifact_gc or {}) | (own or {})
    rule.pop("strategy", None)
    with suppress(TallyError):  # a tag that is left makes the pod fail, with its name
        rule = scope_in(turn, writer).fill(rule) if rule else rule
    return rule


def _record(turn: Turn, batch: list[Entry], error: str) -> None:
    message = clip(f"artifacts were not deleted: {error}") if error else ""
    for writer, entries in groupby(batch, key=lambda entry: entry[0]):
        turn.emit(ev.ArtifactsExpired(node=writer, names=tuple(name for _, name in entries), error=message))


def _entries(state: State, due: list[Expiry]) -> Iterator[Entry]:
    for expiry in due:
        for writer in state.expiring[expiry]:
            yield from _of(state, writer, expiry)


def _of(state: State, writer: str, expiry: Expiry) -> list[Entry]:
    written = _written(state, writer)
    return [(writer, name) for name in sorted(written) if written[name].gc is expiry]


def _written(state: State, node: str) -> dict[str, Artifact]:
    return (state.nodes[node].outputs or Outputs()).artifacts
