"""Operations on one workflow as values, so that the command can carry one out or send it to a server."""

from typing import ClassVar

import msgspec

from tally_controller.kube.api import Cluster
from tally_controller.operations import rerunning, steering
from tally_controller.operations.finding import Body
from tally_ledger.postgres.database import Database

Scope = tuple[Database | None, Cluster, str, str]
"""With the workflow's namespace and name."""


class Order(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    rights: ClassVar[tuple[str, ...]] = ("patch", "get")
    """What the sender must be allowed to do to Workflows. A command in the mailbox passes no API server."""

    @classmethod
    def verb(cls) -> str:
        return cls.__name__.lower()

    def reads_steps(self) -> bool:
        return isinstance(self, Resume | Set | Retry | Resubmit) or (
            isinstance(self, Stop) and bool(self.selector)
        )

    async def carry_out(self, scope: Scope, actor: str | None) -> Body:
        """Gives the Workflow object."""
        raise NotImplementedError


class Suspend(Order, frozen=True):
    async def carry_out(self, scope: Scope, actor: str | None) -> Body:
        return await steering.suspend(*scope, actor=actor)


class Terminate(Order, frozen=True):
    async def carry_out(self, scope: Scope, actor: str | None) -> Body:
        return await steering.terminate(*scope, actor=actor)


class Stop(Order, frozen=True):
    selector: str = ""
    message: str = ""

    async def carry_out(self, scope: Scope, actor: str | None) -> Body:
        return await steering.stop(*scope, selector=self.selector, message=self.message, actor=actor)


class Delete(Order, frozen=True):
    rights = ("delete", "get")
    force: bool = False

    async def carry_out(self, scope: Scope, actor: str | None) -> Body:
        return await steering.delete(*scope, force=self.force, actor=actor)


class Resume(Order, frozen=True):
    selector: str = ""
    node: str = ""
    outputs: dict[str, str] = {}

    async def carry_out(self, scope: Scope, actor: str | None) -> Body:
        fields = msgspec.structs.asdict(self)
        return await steering.resume(*_with_database(scope), **fields, strict=True, actor=actor)


class Set(Order, frozen=True):
    selector: str = ""
    phase: str = ""
    message: str = ""
    outputs: dict[str, str] = {}

    async def carry_out(self, scope: Scope, actor: str | None) -> Body:
        return await steering.set_node(*_with_database(scope), **msgspec.structs.asdict(self), actor=actor)


class Retry(Order, frozen=True):
    selector: str = ""
    restart_successful: bool = False
    parameters: dict[str, str] = {}

    async def carry_out(self, scope: Scope, actor: str | None) -> Body:
        """Gives only what names the object."""
        state = await rerunning.retry(*_with_database(scope), **msgspec.structs.asdict(self), actor=actor)
        workflow = state.workflow
        return {"metadata": {"namespace": workflow.namespace, "name": workflow.name}}


class Resubmit(Order, frozen=True):
    rights = ("create", "get")
    memoized: bool = False
    parameters: dict[str, str] = {}
    priority: int | None = None

    async def carry_out(self, scope: Scope, actor: str | None) -> Body:
        """Gives the new object."""
        return await rerunning.resubmit(*scope, **msgspec.structs.asdict(self), actor=actor)


ORDERS = (Suspend, Terminate, Stop, Delete, Resume, Set, Retry, Resubmit)


def _with_database(scope: Scope) -> tuple[Database, Cluster, str, str]:
    database, cluster, namespace, name = scope
    assert database is not None, "the verb opens one"
    return database, cluster, namespace, name
