"""`tally forget`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from tally_controller.cli.escaping import safe
from tally_controller.cli.session import HERE, Session, Target
from tally_schema.errors import BadInput, TallyError

if TYPE_CHECKING:
    from tally_ledger.postgres.forget import Erasure
    from tally_ledger.state import State


def forget(
    name: str,
    /,
    *,
    reason: str = "",
    yes: Annotated[bool, Parameter(name=["--yes", "-y"], negative=())] = False,
    target: Target = HERE,
) -> None:
    """Erase a finished workflow from the history for good, and list the copies that are out of reach.

    TALLY_DATABASE_URL must name the role that runs `tally migrate`.

    Parameters
    ----------
    name
        The workflow's name, which means the newest one of that name, or its UID.
    reason
        Kept in the tombstone, in history.forgotten.
    yes
        Do not ask first.
    """
    import asyncio

    from tally_ledger.postgres.forget import forget as erase

    async def find() -> State:
        async with Session.direct(target) as session:
            return await session.state(name)

    async def apply() -> Erasure:
        async with Session.direct(target) as session:
            return await erase(session.database, state.workflow, reason)

    state = asyncio.run(find())
    workflow = state.workflow
    what = safe(f"{workflow.namespace}/{workflow.name} ({workflow.stream})")
    if not yes:
        _confirm(what)
    erasure = asyncio.run(apply())
    print(f"Forgot {what}. Events erased: {erasure.events}. Stored values erased: {erasure.blobs_erased}.")
    print("If it held a secret, change the secret. Copies may remain in:")
    for copy in _copies(state, erasure):
        print(f"  - {safe(copy)}")
    if state.wake_at:
        print("Its ttlStrategy and podGC no longer apply, so delete the object yourself.")


def _confirm(what: str) -> None:
    if not sys.stdin.isatty():
        raise BadInput(f"This would erase {what} for good: pass --yes to go ahead.")
    try:
        answer = input(f"Erase {what} for good? [y/N] ")
    except EOFError:
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise TallyError("Nothing was erased.")


def _copies(state: State, erasure: Erasure) -> Iterator[str]:
    workflow = state.workflow
    if not workflow.gone:
        yield f"the Workflow object: kubectl delete workflow -n {workflow.namespace} {workflow.name}"
        pods = sum(1 for node in state.nodes.values() if node.pod and node.pod.uid and not node.pod.deleted)
        if pods:
            yield f"its pods ({pods}) and their logs, which are deleted with the object"
    if erasure.blobs_kept:
        sharers = ", ".join(erasure.sharers)
        yield f"stored values ({erasure.blobs_kept}) that other workflows use too, among them: {sharers}"
    if erasure.artifacts_kept:
        places = ", ".join(erasure.artifacts)
        yield f"its artifacts and archived logs ({erasure.artifacts_kept}), among them: {places}"
    yield "other workflows that were given the same values or reused its results"
    yield "the templates and ConfigMaps that it used"
    yield "Postgres: dead rows until their space is reused, the write-ahead log, standbys and backups"
    yield "Postgres: the planner's samples, in pg_stats, until you run ANALYZE as the database's owner"
    yield "Kubernetes: etcd's old revisions and backups, and the audit log"
    yield "wherever its logs, traces and metrics were sent, and any export from `history`"
