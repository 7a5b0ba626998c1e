"""Draws a workflow: its heading and its tree."""

from datetime import datetime

from rich.text import Text

from tally_controller.cli.terminal import Cell, local_time, styled, table
from tally_controller.engine import locations
from tally_controller.explain.tree import Others, Row, rows
from tally_controller.explain.words import lasted, shortened, some, span, waiting
from tally_ledger.model import Artifact, FactKind, Node, NodeType, Phase, Workflow
from tally_ledger.recollections import from_text
from tally_ledger.state import State

MARKS = {
    Phase.PENDING: ("◷", "yellow"),
    Phase.RUNNING: ("●", "cyan"),
    Phase.SUCCEEDED: ("✔", "green"),
    Phase.FAILED: ("✖", "red"),
    Phase.ERROR: ("⚠", "red"),
    Phase.SKIPPED: ("○", "dim"),
    Phase.OMITTED: ("○", "dim"),
}


def standing(workflow: Workflow) -> Text:
    """The phase, with whatever qualifies it."""
    notes = []
    if not workflow.finished:
        stopping = {"Stop": "stopping", "Terminate": "terminating"}.get(workflow.controls.shutdown, "")
        notes = ["held" if workflow.held else stopping or ("suspended" if workflow.controls.suspend else "")]
        notes += ["queued"] * workflow.queued
    notes += [f"run {workflow.run}"] * (workflow.run > 1) + ["about to be retried"] * bool(workflow.rerun)
    said = ", ".join(filter(None, [*notes, workflow.gone]))
    return styled(f"{workflow.phase} ({said})" if said else workflow.phase, MARKS[workflow.phase][1])


def headline(state: State, now: datetime) -> Text:
    workflow = state.workflow
    took = span(lasted(workflow.started_at, workflow.finished_at, now))
    reason = [styled(f"  {shortened(waiting(workflow.wait), 300)}", "yellow")] if workflow.wait else []
    return Text.assemble(
        styled(workflow.name, "bold"), "  ", standing(workflow), f"  {state.progress}  {took}", *reason
    )


def heading(state: State, now: datetime) -> list[Text]:
    workflow = state.workflow
    started, finished = workflow.started_at, workflow.finished_at
    fields: list[tuple[str, Cell | None]] = [
        ("Name:", workflow.name),
        ("Namespace:", workflow.namespace),
        ("UID:", workflow.stream),
        ("Status:", standing(workflow)),
        ("Message:", workflow.message),
        ("Waiting:", waiting(workflow.wait) if workflow.wait else None),
        ("Held:", workflow.held),
        ("Edit ignored:", workflow.ignored_edit),
        ("Created:", f"{local_time(workflow.created_at)} ({span(now - workflow.created_at)} ago)"),
        ("Finished:", local_time(finished) if finished else None),
        ("Duration:", span(lasted(started, finished, now)) if started else None),
        ("Progress:", state.progress),
        ("Clean-up:", "deleting artifacts" if state.expired else workflow.gc_error),
    ]
    for title, kind in (("Parameters:", FactKind.PARAMETER), ("Outputs:", FactKind.OUTPUT)):
        for place, (name, value) in enumerate(state.texts(kind).items()):
            fields.append(("" if place else title, f"{name}={shortened(value, 200)}"))
    for place, (name, text) in enumerate(state.texts(FactKind.ARTIFACT).items()):
        fields.append(("" if place else "Artifacts:", f"{name}={whereabouts(from_text(text, Artifact))}"))
    return table([(title, value) for title, value in fields if value])


def tree(state: State, now: datetime, limit: int | None, *, pods: bool = True) -> list[Text]:
    header = ("STEP", "TEMPLATE", *(["POD"] if pods else []), "DURATION", "MESSAGE")
    cells = [_cells(row, state.workflow.run, now, pods) for row in rows(state, limit)]
    return table(cells, header) if cells else []


def remark(node: Node) -> str:
    """Why it waits or ended as it did, or else whatever sets it apart from a plain step."""
    if node.wait:
        return waiting(node.wait)
    notes = [node.message]
    if node.memo and node.memo.hit:
        notes.append(f"from the cache {node.memo.cache}")
    if node.daemoned and node.pod and node.pod.start:
        notes.append("daemon" if node.finished else f"daemon, ready at {node.pod.start.ip}")
    if node.progress and not node.finished:
        notes.append("{}/{}".format(*node.progress))
    if node.pod and node.outputs and node.outputs.artifacts:
        written = sorted(node.outputs.artifacts.items())
        notes.append(f"wrote {some([name + ' (deleted)' * each.deleted for name, each in written])}")
    return "; ".join(filter(None, notes))


def whereabouts(artifact: Artifact) -> str:
    """A URL may hold credentials, so only a key in a bucket is spelled out."""
    store, key = locations.store_of(artifact.location), locations.key_of(artifact.location)
    return f"{store}:{shortened(key, 200)}" if key and "://" not in key else f"({store})"


def simulation_notice(state: State) -> list[Text]:
    """Nobody should take a simulated success for a real one."""
    hosts = (node.pod.host for node in state.nodes.values() if node.pod and node.pod.host)
    if next(hosts, "") != "simulated":
        return []
    from tally_controller.sandbox.api import SIMULATED_NOTICE

    return [styled(SIMULATED_NOTICE, "yellow")]


def _cells(row: Row, run: int, now: datetime, pods: bool) -> list[Cell]:
    node, guide = row.subject, (row.guide, "dim")
    if isinstance(node, Others):
        counts = ", ".join(f"{count:,} {phase}" for phase, count in node.phases.items())
        more = Text.assemble(guide, (f"… {sum(node.phases.values()):,} more", "dim"))
        return [more, *[""] * (2 + pods), styled(counts, "dim")]
    plan = node.plan
    ran = node.phase not in (Phase.SKIPPED, Phase.OMITTED)
    kept = f"kept from run {node.run}" if node.run < run else ""
    return [
        Text.assemble(guide, MARKS[node.phase], " ", styled(shortened(plan.display_name, 50))),
        plan.template.name
        if plan.template and not (plan.template.inline or plan.type is NodeType.CONTAINER)
        else "",
        *([node.pod.name if node.pod else ""] if pods else []),
        span(lasted(node.started_at, node.finished_at, now)) if ran else "",
        styled(shortened("; ".join(filter(None, [kept, remark(node)])), 300), "yellow" if node.wait else ""),
    ]
