"""Suspend, resume, stop, terminate, set a node, and delete.

What concerns the whole workflow is an edit of its object, as with argo or kubectl, so it works with no
database and while no controller runs. What concerns suspend steps goes through the mailbox.
"""

from collections.abc import Mapping

from tally_controller.engine.intake import ENDINGS
from tally_controller.engine.observed import Heading
from tally_controller.engine.selector import matcher
from tally_controller.kube.api import WORKFLOWS, Cluster
from tally_controller.operations.acting import ask, attest, edit
from tally_controller.operations.errors import WrongState
from tally_controller.operations.finding import Body, find_object, part, state_of
from tally_ledger.commands import Resume
from tally_ledger.model import Phase
from tally_ledger.postgres.database import Database
from tally_ledger.state import State
from tally_schema.errors import BadInput
from tally_schema.problems import quote

_SETTABLE = (*ENDINGS, Phase.RUNNING)


async def suspend(
    database: Database | None, cluster: Cluster, namespace: str, name: str, *, actor: str | None = None
) -> Body:
    return await _control(database, cluster, namespace, name, {"suspend": True}, "suspend", actor)


async def terminate(
    database: Database | None, cluster: Cluster, namespace: str, name: str, *, actor: str | None = None
) -> Body:
    return await _control(database, cluster, namespace, name, {"shutdown": "Terminate"}, "terminate", actor)


async def stop(
    database: Database | None,
    cluster: Cluster,
    namespace: str,
    name: str,
    *,
    selector: str = "",
    message: str = "",
    actor: str | None = None,
) -> Body:
    """With a selector it only fails the suspend steps that match, with the message."""
    if not selector:
        return await _control(database, cluster, namespace, name, {"shutdown": "Stop"}, "stop", actor)
    if database is None:
        raise BadInput("Stopping single steps needs the database: set TALLY_DATABASE_URL.")
    command = Resume(selector=selector, phase=Phase.FAILED, message=message)
    return await _tell_steps(database, cluster, namespace, name, command, "stop", actor)


async def resume(
    database: Database,
    cluster: Cluster,
    namespace: str,
    name: str,
    *,
    selector: str = "",
    node: str = "",
    outputs: Mapping[str, str] | None = None,
    strict: bool = False,
    actor: str | None = None,
) -> Body:
    """End the suspend steps and, unless a selector is given, lift a suspension.

    If `strict`, it is an error that there is nothing to resume. Argo lets that pass.
    """
    command = Resume(node=node, selector=selector, outputs=dict(outputs or {}))
    if selector:
        return await _tell_steps(database, cluster, namespace, name, command, "resume", actor)
    found, state = await _running(database, cluster, namespace, name, recorded=bool(node or outputs))
    if at_a_step := bool(state and (state.suspended or node or outputs)):
        assert state is not None
        await ask(database, state.workflow, command, "resume", actor)
    # The object is asked, since the ledger may not have heard of a suspension yet.
    if part(found, "spec").get("suspend"):
        found = await edit(cluster, found, {"suspend": None}, "resume", actor)
        await attest(database, found, "resume", actor)
    elif strict and not at_a_step:
        name = found["metadata"]["name"]
        raise WrongState(f"Workflow {name} is not suspended: see `tally why {name}`.")
    return found


async def set_node(
    database: Database,
    cluster: Cluster,
    namespace: str,
    name: str,
    *,
    selector: str,
    phase: str = "",
    message: str = "",
    outputs: Mapping[str, str] | None = None,
    actor: str | None = None,
) -> Body:
    """Give suspend steps outputs or a message. With a final phase, they also end."""
    if not selector:
        raise BadInput("Give a node field selector, such as displayName=approve, to choose the steps.")
    if phase and phase not in _SETTABLE:
        raise BadInput(f"A suspend step's phase can be {', '.join(_SETTABLE)}, not {quote(phase)}.")
    if not (phase or message or outputs):
        raise BadInput("Give a phase, a message or an output parameter to set.")
    command = Resume(
        selector=selector, phase=Phase(phase or Phase.RUNNING), message=message, outputs=dict(outputs or {})
    )
    return await _tell_steps(database, cluster, namespace, name, command, "set a node of", actor)


async def delete(
    database: Database | None,
    cluster: Cluster,
    namespace: str,
    name: str,
    *,
    force: bool = False,
    actor: str | None = None,
) -> Body:
    """Delete the object, and so its pods. With `force`, its finalizers are taken off first."""
    found = await find_object(database, cluster, namespace, name)
    metadata = found["metadata"]
    if force and metadata.get("finalizers"):
        patch = {"metadata": {"uid": metadata["uid"], "finalizers": None}}
        await cluster.patch(WORKFLOWS, namespace, metadata["name"], patch, Heading)
    await cluster.delete(WORKFLOWS, namespace, metadata["name"], metadata["uid"])
    await attest(database, found, "delete", actor)
    return found


async def _control(
    database: Database | None,
    cluster: Cluster,
    namespace: str,
    name: str,
    fields: Body,
    operation: str,
    actor: str | None,
) -> Body:
    found = await find_object(database, cluster, namespace, name)
    _require_unfinished(found["metadata"]["name"], part(found, "status").get("phase"))
    if part(found, "spec").get("shutdown") == "Terminate":
        return found  # nothing can add to that, or take it back
    found = await edit(cluster, found, fields, operation, actor)
    await attest(database, found, operation, actor)
    return found


async def _tell_steps(
    database: Database,
    cluster: Cluster,
    namespace: str,
    name: str,
    command: Resume,
    operation: str,
    actor: str | None,
) -> Body:
    matcher(command.selector)  # so that a bad one is bad input, and not a refusal on record
    found, state = await _running(database, cluster, namespace, name, recorded=True)
    assert state is not None
    await ask(database, state.workflow, command, operation, actor)
    return found


async def _running(
    database: Database, cluster: Cluster, namespace: str, name: str, *, recorded: bool
) -> tuple[Body, State | None]:
    """An unfinished workflow. Unless it must be `recorded`, it may be one that no controller has seen yet."""
    found = await find_object(database, cluster, namespace, name)
    name, state = found["metadata"]["name"], await state_of(database, found)
    _require_unfinished(name, state.workflow.phase if state else part(found, "status").get("phase"))
    if state is None and recorded:
        raise WrongState(f"Workflow {name} has no suspended step: no controller has started it.")
    return found, state


def _require_unfinished(name: str, phase: object) -> None:
    if phase in ENDINGS:
        raise WrongState(f"Workflow {name} has already ended as {phase}.")
