"""A session through a server. It fetches rows and records, so all that is printed is worked out here."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

import msgspec

from tally_controller.cli.remote.line import Line
from tally_controller.cli.session import Place, Session, no_such_workflow
from tally_controller.kube.api import Refused, is_name
from tally_ledger.events import EVENT_TYPES, Record
from tally_ledger.model import Fact, Node, Workflow
from tally_ledger.postgres import lookup
from tally_ledger.postgres.contention import Standing
from tally_ledger.state import State
from tally_schema.errors import TallyError

if TYPE_CHECKING:
    from tally_controller.explain.inquiry import Cause
    from tally_controller.kube.client import Client
    from tally_controller.operations import Body
    from tally_controller.operations.orders import Order
    from tally_ledger.search import Search

T = TypeVar("T")

_ROOT = "/api/tally/v1"
_MOST_CLAIMS = 1000


class _Rows(msgspec.Struct):
    workflow: Workflow
    nodes: list[Node]
    facts: list[Fact]


class RemoteSession(Session):
    _line: Line
    _homes: dict[str, str]
    """The namespaces of the streams that we have met: the server reaches a stream through its namespace."""

    async def connect(self, url: str) -> None:
        self._line, self._homes = await self._held.enter_async_context(Line.open(url, self._target)), {}

    async def stream(self, name: str, at: datetime | None = None) -> str:
        query = {"name": name if name.isprintable() else "", "at": _time(at)}
        found = await self._get(f"/names/{self.namespace}", query)
        if not (stream := str(found["stream"])):
            raise no_such_workflow(self.namespace, name, found["elsewhere"], served=await self.is_served())
        self._homes[stream] = found["namespace"]
        return stream

    async def state(self, name: str) -> State:
        answer = await self._get(f"{self._run(await self.stream(name))}/raw", {"rows": "true"})
        rows = _decoded(answer, _Rows)
        return State(rows.workflow, rows.nodes, rows.facts)

    async def records(self, stream: str, *, after: int = 0, until: datetime | None = None) -> list[Record]:
        records: list[Record] = []
        following: int | None = after
        while following is not None:
            try:
                page = await self._get(
                    f"{self._run(stream)}/raw", {"after": str(following), "at": _time(until)}
                )
            except Refused as refused:
                if refused.status == 404:  # no controller has opened the stream yet
                    return []
                raise
            records += map(_record, page["records"])
            following = page["next"]
        return records

    async def page(self, wanted: Search, most: int, after: lookup.Place | None) -> list[lookup.Listed]:
        question = msgspec.json.encode({"wanted": wanted, "most": most, "after": after}).decode()
        found = await self._get("/search", {"for": question})
        return _decoded(found["items"], list[lookup.Listed])

    async def why(self, stream: str, node: str | None) -> Cause:
        from tally_controller.explain.inquiry import Cause

        answer = await self._get(f"{self._run(stream)}/why", {"node": node or ""})
        return _decoded(answer["cause"], Cause)

    async def locks(
        self, namespace: str | None, at: datetime | None
    ) -> tuple[list[Standing], dict[str, int]]:
        from tally_controller.cli.terminal import say

        query = {"namespace": namespace or "", "at": _time(at), "limit": str(_MOST_CLAIMS)}
        locks = (await self._get("/locks", query))["items"]
        for lock in locks:
            if missing := lock["held"] + lock["waiting"] - len(lock["claims"]):
                say(
                    f"warning: {missing:,} claims on {lock['lock']} are left out, also from the counts: "
                    f"the server gives {_MOST_CLAIMS:,} holders and as many waiters, and only those of "
                    "namespaces that you may see."
                )
        standings = _decoded([claim for lock in locks for claim in lock["claims"]], list[Standing])
        return standings, {lock["lock"]: lock["size"] for lock in locks if lock["size"] is not None}

    async def ticks(self, name: str, most: int) -> list[dict[str, Any]]:
        if not is_name(name):
            return []
        found = await self._get(f"/cron/{self.namespace}/{quote(name)}/ticks", {"limit": str(most)})
        return [row | {"scheduled_at": datetime.fromisoformat(row["scheduled_at"])} for row in found["items"]]

    async def is_served(self) -> bool:
        return bool((await self._get(f"/controller/{self.namespace}"))["running"])

    async def workflow_defaults(self) -> Body:
        return dict((await self._get(f"/controller/{self.namespace}"))["workflow_defaults"])

    async def create(self, body: Body) -> Body:
        path = f"/api/v1/workflows/{self.namespace}"
        return dict(await self._line.call("POST", path, body={"workflow": body}))

    async def carry_out(self, order: Order, place: Place) -> Body:
        path = f"{_ROOT}/workflows/{place.namespace}/{quote(place.name)}/{order.verb()}"
        found: Body = await self._line.call("POST", path, body=msgspec.to_builtins(order))
        if uid := found["metadata"].get("uid"):
            self._homes[uid] = place.namespace
        return found

    async def _open_cluster(self) -> Client:
        from tally_controller.cli.remote.relayed import RelayedClient

        return RelayedClient(self._line, self.namespace)

    def _run(self, stream: str) -> str:
        return f"/workflows/{self._homes.get(stream, self.namespace)}/{stream}"

    async def _get(self, path: str, query: dict[str, str] | None = None) -> Any:
        return await self._line.call("GET", _ROOT + path, query)


def _record(fields: dict[str, Any]) -> Record:
    if (kind := EVENT_TYPES.get(fields["event"]["type"])) is None:
        raise _other_version(f"a {fields['event']['type']} event")
    event, at = _decoded(fields["event"], kind), _decoded(fields["at"], datetime)
    return Record(seq=fields["seq"], at=at, actor=fields["actor"], cause=fields["cause"], event=event)


def _decoded(value: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise _other_version(str(error)) from None


def _other_version(cause: str) -> TallyError:
    return TallyError(f"The server's answer cannot be read ({cause}): use the same version of Tallyflow.")


def _time(at: datetime | None) -> str:
    return at.isoformat() if at else ""
