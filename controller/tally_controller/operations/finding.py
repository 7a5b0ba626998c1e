"""From a name to a Workflow object, or to its history. Nothing is ever found outside the given namespace."""

from typing import Any

from tally_controller.kube.api import WORKFLOWS, Cluster
from tally_controller.operations.errors import NotFound
from tally_ledger.postgres import lookup, mailbox
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.reader import read_state
from tally_ledger.state import State

Body = dict[str, Any]


async def find_state(database: Database | None, namespace: str, name: str) -> State:
    """Of the newest workflow with this name, of `@latest`, or of a stream's id."""
    if database is not None:
        async with database.transaction(snapshot=True) as connection:
            stream = await lookup.find(connection, namespace, name)
            state = await read_state(connection, stream) if stream else None
        if state is not None and state.workflow.namespace == namespace:
            return state
    raise NotFound(f"There is no workflow {name!r} in namespace {namespace}.")


async def find_object(database: Database | None, cluster: Cluster, namespace: str, name: str) -> Body:
    if found := await cluster.get(WORKFLOWS, namespace, name, Body):
        return found
    state = await find_state(database, namespace, name)
    if found := await object_of(cluster, state):
        return found
    raise only_history(state)


def only_history(state: State) -> NotFound:
    return NotFound(f"Workflow {state.workflow.name} is no longer in the cluster: only its history is left.")


async def object_of(cluster: Cluster, state: State) -> Body | None:
    """None if it is gone, even if another has taken its name."""
    workflow = state.workflow
    found = await cluster.get(WORKFLOWS, workflow.namespace, workflow.name, Body)
    return found if found and found["metadata"]["uid"] == workflow.object.uid else None


async def state_of(database: Database, found: Body) -> State | None:
    """None if no controller has seen this object, whatever the history holds under its name."""
    metadata = found["metadata"]
    to = await mailbox.addressee_of(database, metadata["namespace"], metadata["name"], metadata["uid"])
    async with database.transaction(snapshot=True) as connection:
        return await read_state(connection, to.stream)


def part(holder: Body, key: str) -> Body:
    """The API server does not check a workflow's spec or status, so either may hold anything."""
    value = holder.get(key)
    return value if isinstance(value, dict) else {}
