"""What the verbs share: which namespace is meant, and the one way to the ledger and the cluster.

A verb takes `target: Target = HERE`, and does its work in `async with Session.open(target) as session`. It
cannot tell whether that session is `direct` or `remote`.
"""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from cyclopts import Parameter

from tally_controller.cli.kubeconfig import default_namespace
from tally_schema.errors import BadInput, TallyError

if TYPE_CHECKING:
    from datetime import datetime

    from tally_controller.cli.direct import DirectSession
    from tally_controller.explain.inquiry import Cause
    from tally_controller.kube.client import Client
    from tally_controller.operations import Body
    from tally_controller.operations.orders import Order
    from tally_ledger.events import Record
    from tally_ledger.postgres import lookup
    from tally_ledger.postgres.contention import Standing
    from tally_ledger.search import Search
    from tally_ledger.state import State


_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Target:
    """Where a verb looks.

    Parameters
    ----------
    namespace
        The namespace. By default that of the kubeconfig context.
    context
        The kubeconfig context to use.
    kubeconfig
        The kubeconfig file to use, in place of KUBECONFIG.
    server
        The URL of a `tally server` to go through, in place of TALLY_SERVER.
    server_ca
        A file with the authority that signed its certificate, in place of TALLY_SERVER_CA_FILE.
    """

    namespace: Annotated[str | None, Parameter(name=["--namespace", "-n"])] = None
    context: str | None = None
    kubeconfig: str | None = None
    server: str | None = None
    server_ca: str | None = None

    def server_url(self) -> str | None:
        """A database outranks the variable, so that a sandbox's shell never acts on the profile's server."""
        if self.server is not None or database_is_configured():
            return self.server
        return os.environ.get("TALLY_SERVER", "").strip() or None

    def resolve_namespace(self) -> str:
        """Needs no cluster and no credentials, so that history can be read with a database alone."""
        namespace = self.namespace
        if namespace is None:
            namespace = default_namespace(self.kubeconfig, self.context)
        if not _NAMESPACE.fullmatch(namespace):
            raise BadInput(f"{namespace!r} is not a namespace: use lower-case letters, digits and dashes.")
        return namespace

    def cluster(self) -> AbstractAsyncContextManager[Client]:
        """With the kubeconfig, and never through a server."""
        from tally_controller.kube.client import Client

        if self.server is not None:
            raise BadInput("This command needs the cluster itself, and no server can stand in.")
        return Client.open(kubeconfig=self.kubeconfig, context=self.context)


HERE = Target()


class Place(NamedTuple):
    namespace: str
    name: str


class Session(ABC):
    def __init__(self, target: Target, held: AsyncExitStack) -> None:
        self.namespace = target.resolve_namespace()
        self._target, self._held = target, held
        self._cluster: Client | None = None

    @staticmethod
    @asynccontextmanager
    async def open(
        target: Target = HERE,
        url: str | None = None,
        *,
        ledger: Literal["needed", "if possible", "unused"] = "needed",
    ) -> AsyncIterator[Session]:
        """Through the target's server, or else on the database that `url` or TALLY_DATABASE_URL names.

        `if possible` is for what must work while Postgres is down, such as ending a workflow that does harm.
        """
        async with AsyncExitStack() as held:
            if url is None and (server := target.server_url()) is not None:
                from tally_controller.cli.remote.session import RemoteSession

                remote = RemoteSession(target, held)
                await remote.connect(server)
                yield remote
                return
            from tally_controller.cli.direct import DirectSession

            session = DirectSession(target, held)
            if ledger == "needed":
                await session.connect(url)
            elif ledger == "if possible":
                await session.connect_if_possible()
            yield session

    @staticmethod
    @asynccontextmanager
    async def direct(target: Target = HERE) -> AsyncIterator[DirectSession]:
        """For the operator's verbs, which no server carries out."""
        from tally_controller.cli.direct import DirectSession
        from tally_controller.runtime.options import NOT_THROUGH_A_SERVER

        if target.server is not None:
            raise BadInput(NOT_THROUGH_A_SERVER)
        async with AsyncExitStack() as held:
            session = DirectSession(target, held)
            await session.connect()
            yield session

    async def cluster(self) -> Client:
        self._cluster = self._cluster or await self._open_cluster()
        return self._cluster

    async def log(self, name: str) -> list[Record]:
        if records := await self.records(await self.stream(name)):
            return records
        raise erased(name)

    @abstractmethod
    async def stream(self, name: str, at: datetime | None = None) -> str:
        """Of the newest workflow with this name, of `@latest`, or of a UID."""

    @abstractmethod
    async def state(self, name: str) -> State: ...

    @abstractmethod
    async def records(self, stream: str, *, after: int = 0, until: datetime | None = None) -> list[Record]:
        """Empty if there is no such stream yet."""

    @abstractmethod
    async def page(self, wanted: Search, most: int, after: lookup.Place | None) -> list[lookup.Listed]:
        """Newest first."""

    @abstractmethod
    async def why(self, stream: str, node: str | None) -> Cause: ...

    @abstractmethod
    async def locks(
        self, namespace: str | None, at: datetime | None
    ) -> tuple[list[Standing], dict[str, int]]:
        """The claims, and the limits by lock. Past limits are not kept."""

    @abstractmethod
    async def ticks(self, name: str, most: int) -> list[dict[str, Any]]:
        """A CronWorkflow's rows of `history.cron_ticks`, newest first."""

    @abstractmethod
    async def is_served(self) -> bool:
        """Whether any controller is running."""

    @abstractmethod
    async def workflow_defaults(self) -> Body:
        """The spec that the controller lays under every workflow's."""

    @abstractmethod
    async def create(self, body: Body) -> Body:
        """A Workflow that has been checked, in this namespace."""

    @abstractmethod
    async def carry_out(self, order: Order, place: Place) -> Body: ...

    @abstractmethod
    async def _open_cluster(self) -> Client: ...


def no_such_workflow(namespace: str, name: str, elsewhere: Sequence[str], *, served: bool) -> TallyError:
    from tally_ledger.postgres.lookup import LATEST

    what = "workflow" if name == LATEST else f"workflow {name!r}"
    hint = f"try -n {' or -n '.join(elsewhere)}" if elsewhere else "`tally list -A` shows what there is"
    unseen = "" if served or elsewhere else " No controller is running, so new ones are not recorded."
    return TallyError(f"There is no {what} in namespace {namespace}: {hint}.{unseen}")


def erased(name: str) -> TallyError:
    return TallyError(f"The workflow {name!r} has just been erased from the ledger.")


def database_is_configured() -> bool:
    return any(os.environ.get(name, "").strip() for name in ("TALLY_DATABASE_URL", "TALLY_DATABASE_DIR"))
