"""`python -m ... DIRECTORY`: stands in for the scheduler and the kubelet. Nothing really runs.

Each pod has a task that takes one step at a time from the newest version seen, so a lost reply, a
conflict and a restart of the API server all come down to waiting for the next version or trying again.
"""

import asyncio
import math
import ssl
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import uvloop
from aiohttp import web

from tally_controller.sandbox import simulated_pod
from tally_controller.sandbox.plan import Layout, Plan
from tally_controller.sandbox.simulated_pod import Metadata, Pod

NODE_NAME = "simulated"

_LABELS = {"kubernetes.io/hostname": NODE_NAME, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
_RETRY_SECONDS = 0.25
_CONNECTIONS = 32
_LONGEST_EVENT = 8 * 2**20
_UNREACHABLE = (aiohttp.ClientError, TimeoutError)


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _PodList(msgspec.Struct):
    metadata: Metadata
    items: list[Pod]


class _Resident:
    """One pod, from its creation until the node has nothing more to do for it."""

    def __init__(self, api: aiohttp.ClientSession, pod: Pod) -> None:
        self._api = api
        self._pod = pod
        self._path = f"/api/v1/namespaces/{pod.metadata.namespace}/pods/{pod.metadata.name}"
        self._changed = asyncio.Event()
        self._started = pod.status.start_time.timestamp() if pod.status.start_time else None
        self._wanted = True

    def observe(self, pod: Pod) -> None:
        self._pod = pod
        self._changed.set()

    def leave(self) -> None:
        """Lets a request under way finish, where cancelling it would cost a connection."""
        self._wanted = False
        self._changed.set()

    async def live(self) -> None:
        while self._wanted:
            self._changed.clear()
            try:
                pause = await self._step(self._pod)
            except _UNREACHABLE as error:
                print(f"{self._path}: {error!r}", flush=True)
                pause = _RETRY_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(pause if math.isfinite(pause) else None):
                    await self._changed.wait()

    async def _step(self, pod: Pod) -> float:
        """Does what is due, and says how long to wait if the pod does not change."""
        now = time.time()
        if pod.finished:
            if pod.metadata.deletion_grace_period_seconds:
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.metadata.uid}}
                await self._write("DELETE", "", options)
        elif pod.spec.node_name is None:
            await self._schedule(pod)
        elif pod.status.phase == "Pending" or self._started is None:
            self._started = now
            await self._report(pod, simulated_pod.running_status(pod, now))
        else:
            end = simulated_pod.ending(pod, self._started, now)
            if end.at > now:
                return end.at - now
            await self._report(pod, simulated_pod.final_status(pod, self._started, end, now))
        return math.inf

    async def _schedule(self, pod: Pod) -> None:
        if pod.spec.scheduling_gates or pod.metadata.deletion_timestamp:
            return
        if pod.spec.node_selector.items() <= _LABELS.items():
            metadata = {"name": pod.metadata.name, "uid": pod.metadata.uid}
            await self._write("POST", "/binding", {"metadata": metadata, "target": {"name": NODE_NAME}})
        else:
            await self._report(pod, simulated_pod.unschedulable_status())

    async def _report(self, pod: Pod, status: dict[str, Any]) -> None:
        patch = {"metadata": {"resourceVersion": pod.metadata.resource_version}, "status": status}
        await self._write("PATCH", "/status", patch)

    async def _write(self, method: str, part: str, body: dict[str, Any]) -> None:
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        async with self._api.request(
            method, self._path + part, data=msgspec.json.encode(body), headers={"Content-Type": kind}
        ) as response:
            await response.read()
            if response.status not in (404, 409):  # These mean that a newer version is on its way.
                response.raise_for_status()


class SimulatedNode:
    def __init__(self, api: aiohttp.ClientSession, tasks: asyncio.TaskGroup) -> None:
        self._api = api
        self._tasks = tasks
        self._residents: dict[str, _Resident] = {}

    async def run(self) -> None:
        version = None
        while True:
            try:
                version = await self._watch(version or await self._list())
            except _UNREACHABLE:
                version = None
                await asyncio.sleep(_RETRY_SECONDS)

    async def _list(self) -> str:
        async with self._api.get("/api/v1/pods", raise_for_status=True) as response:
            pods = msgspec.json.decode(await response.read(), type=_PodList)
        for uid in self._residents.keys() - {pod.metadata.uid for pod in pods.items}:
            self._forget(uid)
        for pod in pods.items:
            self._observe(pod)
        return pods.metadata.resource_version

    async def _watch(self, version: str) -> str | None:
        """Gives the version to resume from, or None if that has expired."""
        query = {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": version}
        async with self._api.get(
            "/api/v1/pods", params=query, timeout=aiohttp.ClientTimeout(), raise_for_status=True
        ) as response:
            async for line in response.content:
                if not line.endswith(b"\n"):  # Cut short by the server's end.
                    break
                event = msgspec.json.decode(line, type=_Event)
                if event.type == "ERROR":
                    return None
                pod = msgspec.json.decode(event.object, type=Pod)
                version = pod.metadata.resource_version
                if event.type == "DELETED":
                    self._forget(pod.metadata.uid)
                elif event.type != "BOOKMARK":
                    self._observe(pod)
        return version

    def _observe(self, pod: Pod) -> None:
        uid = pod.metadata.uid
        done = pod.finished and not pod.metadata.deletion_grace_period_seconds
        if done or pod.spec.node_name not in (None, NODE_NAME):
            self._forget(uid)
        elif uid in self._residents:
            self._residents[uid].observe(pod)
        else:
            self._residents[uid] = _Resident(self._api, pod)
            self._tasks.create_task(self._residents[uid].live())

    def _forget(self, uid: str) -> None:
        if resident := self._residents.pop(uid, None):
            resident.leave()


async def _serve_logs(layout: Layout, plan: Plan) -> None:
    async def log(request: web.Request) -> web.Response:
        return web.Response(text="This pod is on a simulated node: nothing really ran.\n")

    app = web.Application()
    app.router.add_get("/containerLogs/{container:.+}", log)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(layout.certificate, layout.key)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", plan.ports.simulated_logs, ssl_context=tls).start()


async def _register(api: aiohttp.ClientSession, plan: Plan) -> None:
    node = {
        "metadata": {"name": NODE_NAME, "labels": _LABELS},
        "status": {
            "conditions": [{"type": "Ready", "status": "True", "message": "Nothing really runs here."}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": plan.ports.simulated_logs}},
        },
    }
    async with api.post("/api/v1/nodes", json=node) as response:
        if response.status != 409:
            response.raise_for_status()


async def _serve(layout: Layout) -> None:
    plan = layout.read_plan()
    await _serve_logs(layout, plan)
    tls = ssl.create_default_context(cafile=layout.authority)
    async with aiohttp.ClientSession(
        plan.server,
        connector=aiohttp.TCPConnector(ssl=tls, limit=_CONNECTIONS),
        headers={"Authorization": f"Bearer {plan.token}", "User-Agent": "simulated-node"},
        read_bufsize=_LONGEST_EVENT,
    ) as api:
        await _register(api, plan)
        async with asyncio.TaskGroup() as tasks:
            await SimulatedNode(api, tasks).run()


if __name__ == "__main__":
    uvloop.run(_serve(Layout(Path(sys.argv[1]))))
