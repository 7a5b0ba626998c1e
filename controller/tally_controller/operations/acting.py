"""The two ways to act on a workflow: an edit of its object, and a command to its owner."""

import asyncio
import logging
import re
import uuid

from tally_controller.engine.names import ARGO
from tally_controller.kube.api import WORKFLOWS, Cluster
from tally_controller.operations.errors import NotFound, StillQueued, WrongState
from tally_controller.operations.finding import Body
from tally_ledger.commands import Attest, Command
from tally_ledger.model import Workflow
from tally_ledger.postgres import mailbox
from tally_ledger.postgres.database import Database
from tally_schema.errors import TallyError

ANSWER_SECONDS = 20

log = logging.getLogger(__name__)


async def edit(cluster: Cluster, found: Body, spec: Body, operation: str, actor: str | None) -> Body:
    """Merge these fields into the object's spec. Gives the object as it then is."""
    metadata = found["metadata"]
    # An earlier actor's labels must go, or this edit would be put down to them.
    labels = {
        f"{ARGO}actor": label_value(actor) if actor else None,
        f"{ARGO}action": operation.capitalize() if actor else None,
    }
    patch = {"metadata": {"uid": metadata["uid"], "labels": labels}, "spec": spec}  # never a namesake
    if edited := await cluster.patch(WORKFLOWS, metadata["namespace"], metadata["name"], patch, Body):
        return edited
    raise NotFound(f"Workflow {metadata['name']} has just been deleted.")


async def attest(database: Database | None, found: Body, operation: str, actor: str | None) -> None:
    """Put on record who did what has been done to the object. It stays done if that fails, so that only
    warns."""
    if database is None:
        return
    metadata = found["metadata"]
    try:
        to = await mailbox.addressee_of(database, metadata["namespace"], metadata["name"], metadata["uid"])
        await mailbox.post(database, to, Attest(operation=operation), key=str(uuid.uuid4()), actor=actor)
    except TallyError as error:
        log.warning("The %s of %s is not on record under its actor: %s", operation, metadata["name"], error)


async def ask(
    database: Database, workflow: Workflow, command: Command, operation: str, actor: str | None
) -> None:
    """Returns once the workflow's owner has carried it out."""
    posted = await mailbox.post(database, workflow, command, key=str(uuid.uuid4()), actor=actor)
    try:
        refusal = await asyncio.wait_for(mailbox.answer(database, posted), ANSWER_SECONDS)
    except TimeoutError:
        raise StillQueued(
            f"No controller has answered in {ANSWER_SECONDS}s. The command waits in the mailbox, "
            "and is carried out when one runs."
        ) from None
    if refusal:
        raise WrongState(f"Cannot {operation} {workflow.name}: {refusal}.")


def label_value(name: str) -> str:
    """Of a long name the end is kept, as in Argo: that is where service accounts differ."""
    return re.sub(r"[^\w.-]", "-", name, flags=re.ASCII)[-63:].strip("-_.")
