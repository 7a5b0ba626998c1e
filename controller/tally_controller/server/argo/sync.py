"""The limits of semaphores, in a ConfigMap or in the database."""

from dataclasses import dataclass

from aiohttp import web

from tally_controller.kube.api import CONFIG_MAPS, WORKFLOWS
from tally_controller.kube.client import Client
from tally_controller.server import access, wire
from tally_controller.server.errors import AlreadyExists, NotFound, Rejected
from tally_controller.server.keys import DATABASE
from tally_controller.server.wire import Document
from tally_ledger.postgres import semaphores
from tally_ledger.postgres.database import Database

routes = web.RouteTableDef()

ALL = "/api/v1/sync/{namespace}"
ONE = ALL + "/{key}"


class _Limit(wire.Body, frozen=True):
    type: int | str = 0
    """`argo` writes a number and reads one, and Hera a word."""
    cm_name: str = ""
    key: str = ""
    limit: int = 0


@dataclass(frozen=True)
class _InDatabase:
    database: Database
    namespace: str
    key: str

    async def read(self) -> int | None:
        return await semaphores.limit(self.database, self.namespace, self.key)

    async def create(self, size: int) -> bool:
        return await semaphores.create_limit(self.database, self.namespace, self.key, size)

    async def update(self, size: int) -> bool:
        return await semaphores.update_limit(self.database, self.namespace, self.key, size)

    async def delete(self) -> bool:
        return await semaphores.delete_limit(self.database, self.namespace, self.key)


@dataclass(frozen=True)
class _InConfigMap:
    cluster: Client
    namespace: str
    name: str
    key: str

    async def read(self) -> int | None:
        text = (await self._found() or {}).get("data", {}).get(self.key)
        try:
            return None if text is None else int(text)
        except ValueError:
            raise Rejected(f"The key {self.key} of ConfigMap {self.name} does not hold a number.") from None

    async def create(self, size: int) -> bool:
        if found := await self._found():
            return self.key not in found.get("data", {}) and await self._write(found, str(size))
        body = {"metadata": {"name": self.name}, "data": {self.key: str(size)}}
        return bool(await self.cluster.create(CONFIG_MAPS, self.namespace, body, Document))

    async def update(self, size: int | None) -> bool:
        found = await self._found() or {}
        return self.key in found.get("data", {}) and await self._write(found, str(size) if size else None)

    async def delete(self) -> bool:
        return await self.update(None)

    async def _found(self) -> Document | None:
        return await self.cluster.get(CONFIG_MAPS, self.namespace, self.name, Document)

    async def _write(self, found: Document, text: str | None) -> bool:
        patch = {
            "metadata": {"resourceVersion": found["metadata"]["resourceVersion"]},
            "data": {self.key: text},
        }
        return bool(await self.cluster.patch(CONFIG_MAPS, self.namespace, self.name, patch, Document))


@routes.post(ALL)
async def create(request: web.Request) -> web.Response:
    asked, home = await _asked(request, "create")
    if not await home.create(_size(asked)):
        raise AlreadyExists(f"The limit {asked.key} exists already: update it instead.")
    return _shown(request, asked, asked.limit)


@routes.get(ONE)
async def get(request: web.Request) -> web.Response:
    asked, home = await _asked(request, "get")
    if (size := await home.read()) is None:
        raise _missing(asked)
    return _shown(request, asked, size)


@routes.put(ONE)
async def update(request: web.Request) -> web.Response:
    asked, home = await _asked(request, "update")
    if not await home.update(_size(asked)):
        raise _missing(asked)
    return _shown(request, asked, asked.limit)


@routes.delete(ONE)
async def delete(request: web.Request) -> web.Response:
    asked, home = await _asked(request, "delete")
    if not await home.delete():
        raise _missing(asked)
    return wire.reply({})


async def _asked(request: web.Request, verb: str) -> tuple[_Limit, _InDatabase | _InConfigMap]:
    namespace, body = request.match_info["namespace"], await wire.read(request, _Limit)
    kind = wire.text(request, "type") or body.type
    asked = _Limit(
        type={"0": 0, "1": 1}.get(str(kind), kind),
        cm_name=wire.text(request, "cmName") or body.cm_name,
        key=request.match_info.get("key", body.key),
        limit=body.limit,
    )
    if asked.type in (1, "DATABASE"):
        await access.require(request, verb, WORKFLOWS, namespace)
        return asked, _InDatabase(request.app[DATABASE], namespace, asked.key)
    if asked.type not in (0, "CONFIGMAP"):
        raise Rejected("type must be CONFIGMAP or DATABASE.")
    await access.require(request, "get", CONFIG_MAPS, namespace, asked.cm_name)
    if not (asked.cm_name and asked.key):
        raise Rejected("A limit in a ConfigMap needs cmName and key.")
    return asked, _InConfigMap(access.caller(request).cluster, namespace, asked.cm_name, asked.key)


def _size(asked: _Limit) -> int:
    if not 0 < asked.limit < 2**31:
        raise Rejected("limit must be greater than zero, and fit in 32 bits.")
    return asked.limit


def _shown(request: web.Request, asked: _Limit, size: int) -> web.Response:
    shown = {
        "type": asked.type,
        "cmName": asked.cm_name,
        "key": asked.key,
        "namespace": request.match_info["namespace"],
    }
    return wire.reply({name: value for name, value in shown.items() if value} | {"limit": size})


def _missing(asked: _Limit) -> NotFound:
    return NotFound(f"The limit {asked.key} was not found: create it first.")
