"""Retry and resubmit. Both work from the history once the Workflow object is gone."""

from collections.abc import Mapping

from tally_controller.engine.intake import LAST_APPLIED
from tally_controller.engine.names import ARGO, MEMOIZED_FROM
from tally_controller.engine.rerun import preview, with_parameters
from tally_controller.kube.api import WORKFLOWS, Cluster, Refused
from tally_controller.operations import large_specs
from tally_controller.operations.acting import ask, edit
from tally_controller.operations.errors import WrongState
from tally_controller.operations.finding import Body, find_state, object_of, part, state_of
from tally_controller.operations.linting import lint
from tally_controller.operations.remaking import RECOVERS, remade
from tally_controller.operations.submitting import as_new, create, explained
from tally_ledger.commands import Retry
from tally_ledger.model import UNSUCCESSFUL, Node
from tally_ledger.postgres.database import Database
from tally_ledger.state import State
from tally_schema.errors import BadInput, TallyError
from tally_schema.manifest import API_VERSION, decode_spec


def preview_retry(state: State, *, selector: str = "", restart_successful: bool = False) -> list[Node]:
    """The steps that a retry would run again. `find_state` gives the state."""
    try:
        return preview(state, selector, restart_successful)
    except BadInput:
        raise
    except TallyError as error:
        raise WrongState(f"Cannot retry {state.workflow.name}: {error}.") from None


async def retry(
    database: Database,
    cluster: Cluster,
    namespace: str,
    name: str,
    *,
    selector: str = "",
    restart_successful: bool = False,
    parameters: Mapping[str, str] | None = None,
    actor: str | None = None,
) -> State:
    """Start a new run in the workflow's own stream. Gives the state just after that is on record."""
    state = await find_state(database, namespace, name)
    workflow, parameters = state.workflow, dict(parameters or {})
    preview_retry(state, selector=selector, restart_successful=restart_successful)
    found = await object_of(cluster, state)
    if found and found["metadata"].get("deletionTimestamp"):
        raise WrongState(f"Cannot retry {workflow.name} while its object is being deleted.")
    is_new = found is None
    found = found or await _stand_in(cluster, state)
    uid, spec = found["metadata"]["uid"], part(found, "spec")
    changed = _for_a_new_run(spec, parameters)
    edits = {field: changed.get(field) for field in spec | changed if changed.get(field) != spec.get(field)}
    await edit(cluster, found, edits, "retry", actor)
    command = Retry(
        selector=selector,
        restart_successful=restart_successful,
        parameters=parameters,
        uid=uid if is_new else "",
    )
    try:
        await ask(database, workflow, command, "retry", actor)
    except WrongState:
        # Another retry may have got there first, and the object is then that one's.
        now = (await find_state(database, namespace, workflow.stream)).workflow
        if is_new and now.object.uid != uid:
            await cluster.delete(WORKFLOWS, namespace, workflow.name, uid)
        elif now.run == workflow.run:
            await edit(cluster, found, {field: spec.get(field) for field in edits}, "retry", None)
        raise
    return await find_state(database, namespace, workflow.stream)


async def resubmit(
    database: Database | None,
    cluster: Cluster,
    namespace: str,
    name: str,
    *,
    memoized: bool = False,
    parameters: Mapping[str, str] | None = None,
    priority: int | None = None,
    actor: str | None = None,
) -> Body:
    """Create a new workflow with the same spec. If `memoized`, it skips the steps that succeeded."""
    old, state = await _original(database, cluster, namespace, name)
    name = old["metadata"]["name"]
    if memoized and state is None:
        raise WrongState(f"Cannot resubmit {name} memoized: the history does not have its steps.")
    if memoized and state and state.workflow.phase not in UNSUCCESSFUL:
        raise WrongState(
            f"Cannot resubmit {name} memoized: it is {state.workflow.phase}, and must be Failed or Error."
        )
    old = as_new(await large_specs.whole(database, namespace, old), namespace)
    decode_spec(old.get("spec"))
    spec = _for_a_new_run(part(old, "spec"), parameters or {})
    body = {
        "apiVersion": API_VERSION,
        "kind": "Workflow",
        "metadata": _successor(old["metadata"], state.workflow.stream if memoized and state else ""),
        "spec": spec | ({} if priority is None else {"priority": priority}),
    }
    if parameters:
        # Without them it is the spec that ran, and there may be no database to give the workflowDefaults.
        await lint(cluster, namespace, body, submitting=True, database=database)
    return await create(database, cluster, namespace, body, "resubmit", actor)


async def _original(
    database: Database | None, cluster: Cluster, namespace: str, name: str
) -> tuple[Body, State | None]:
    """The object, which alone knows its owners and its generateName, or else one made from the history."""
    if found := await cluster.get(WORKFLOWS, namespace, name, Body):
        return found, await state_of(database, found) if database else None
    state = await find_state(database, namespace, name)
    return await object_of(cluster, state) or remade(state), state


async def _stand_in(cluster: Cluster, state: State) -> Body:
    """A new object for the stream, or the one that an interrupted retry left."""
    workflow, body = state.workflow, remade(state)
    try:
        return await cluster.create(WORKFLOWS, workflow.namespace, body, Body)
    except Refused as refused:
        if refused.status != 409:
            raise explained(refused, WORKFLOWS, body) from None
    found = await cluster.get(WORKFLOWS, workflow.namespace, workflow.name, Body)
    if found and part(found["metadata"], "annotations").get(RECOVERS) == workflow.stream:
        return found
    raise WrongState(
        f"Cannot retry {workflow.name}: another Workflow has taken its name. Resubmit it instead."
    )


def _for_a_new_run(spec: Body, parameters: Mapping[str, str]) -> Body:
    spec = {field: value for field, value in spec.items() if field != "shutdown"}
    if spec.get("activeDeadlineSeconds") == 0:  # how old clients terminate
        del spec["activeDeadlineSeconds"]
    changed: Body = with_parameters(spec, parameters)
    return changed


def _successor(old: Body, memoized_from: str) -> Body:
    labels = {
        key: value for key, value in part(old, "labels").items() if not key.startswith(f"{ARGO}creator")
    }
    annotations = {key: value for key, value in part(old, "annotations").items() if key != LAST_APPLIED}
    return {
        "namespace": old["namespace"],
        "generateName": old.get("generateName") or f"{old['name']}-",
        "labels": labels | {f"{ARGO}resubmitted-from-workflow": old["name"]},
        "annotations": annotations | ({MEMOIZED_FROM: memoized_from} if memoized_from else {}),
        "ownerReferences": old.get("ownerReferences") or [],
    }
