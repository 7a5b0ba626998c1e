"""`python -m ... DIRECTORY`: starts and stops a sandbox's components on request, until it is killed.

It restarts nothing by itself, so that a test can tell what it stopped from what crashed.
"""

import asyncio
import os
import socket
import subprocess
import sys
import time
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

import msgspec

from tally_controller.sandbox import linux, object_store, real_node
from tally_controller.sandbox.control import Reply, Request, socket_address
from tally_controller.sandbox.errors import SandboxError
from tally_controller.sandbox.image_store import ImageStore
from tally_controller.sandbox.mirror import serve_mirror
from tally_controller.sandbox.plan import GATEWAY_PORT, MIRROR_PORT, NETWORK_HANDLE, Layout, Plan
from tally_controller.sandbox.postgres import run_as
from tally_controller.sandbox.relay import forward, serve_gateway

_GRACE_SECONDS = 15


class Supervisor:
    def __init__(self, layout: Layout, plan: Plan) -> None:
        self._layout = layout
        self._plan = plan
        self._started: dict[str, subprocess.Popen[bytes]] = {}
        self._store_asked_for = asyncio.Lock()
        self._store_has_served = False

    async def wake_object_store(self) -> None:
        """The first connection starts it. After that it is stopped and started like any other component."""
        async with self._store_asked_for:
            if not self._store_has_served:
                self._start(object_store.COMPONENT)
            while not self._store_has_served and self._runs(object_store.COMPONENT):
                await asyncio.sleep(0.05)
                self._store_has_served = await asyncio.to_thread(object_store.is_ready, self._plan)

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            if line := await reader.readline():
                reply = await self._obey(msgspec.json.decode(line, type=Request))
                writer.write(msgspec.json.encode(reply) + b"\n")

    async def _obey(self, request: Request) -> Reply:
        try:
            if request.verb == "start":
                self._start(request.component)
            elif request.verb != "status":
                await self._stop(request.component, kill=request.verb == "kill")
        except (OSError, subprocess.SubprocessError) as error:
            return Reply(error=f"cannot {request.verb} the sandbox's {request.component}: {error}")
        ended = [name for name, child in self._started.items() if child.poll() is not None]
        return Reply(running=[name for name in self._started if name not in ended], ended=ended)

    def _runs(self, component: str) -> bool:
        return component in self._started and self._started[component].poll() is None

    def _start(self, component: str) -> None:
        if self._runs(component):
            return
        process = self._plan.processes[component]
        for name in process.sockets:
            (self._layout.private / name).unlink(missing_ok=True)
        network: AbstractContextManager[None] = nullcontext()
        if self._plan.node == "real" and not process.on_host:
            network = linux.inside_network(NETWORK_HANDLE)
        with self._layout.log(component).open("ab") as log, network:
            self._started[component] = subprocess.Popen(
                process.argv,
                env={**os.environ, **process.env} if process.inherits else process.env,
                cwd=None if process.inherits else self._layout.private,
                stdout=log,
                stderr=log,
                preexec_fn=lambda: linux.die_with_parent(process.kill_signal),  # noqa: PLW1509 (takes no lock)
                **run_as(process.user),
            )

    async def _stop(self, component: str, *, kill: bool) -> None:
        if (child := self._started.pop(component, None)) is None:
            return
        process = self._plan.processes[component]
        child.send_signal(process.kill_signal if kill else process.stop_signal)
        deadline = time.monotonic() + _GRACE_SECONDS
        while child.poll() is None:
            if time.monotonic() > deadline:
                child.send_signal(process.kill_signal)
            await asyncio.sleep(0.02)


async def _connect_network(layout: Layout, plan: Plan) -> None:
    def socket_inside() -> socket.socket:
        with linux.inside_network(NETWORK_HANDLE):
            return socket.socket()

    ports = plan.ports
    apiserver = socket.create_server(("127.0.0.1", ports.apiserver))
    with linux.inside_network(NETWORK_HANDLE):
        postgres = socket.create_server(("0.0.0.0", ports.postgres))
        mirror = socket.create_server(("127.0.0.1", MIRROR_PORT))
        gateway = socket.create_server(("127.0.0.1", GATEWAY_PORT))
    await forward(apiserver, socket_inside, ports.apiserver)
    if "server" in plan.processes:
        await forward(socket.create_server(("127.0.0.1", ports.server)), socket_inside, ports.server)
    await forward(postgres, socket.socket, ports.postgres)
    await serve_mirror(mirror, ImageStore(layout.images))
    await serve_gateway(gateway, online=plan.online)


async def _offer_object_store(supervisor: Supervisor, plan: Plan) -> None:
    listeners = [socket.create_server(("127.0.0.1", plan.ports.object_store))]
    if plan.node == "real":
        with linux.inside_network(NETWORK_HANDLE):
            listeners.append(socket.create_server(("0.0.0.0", plan.ports.object_store)))
    for listener in listeners:
        await forward(listener, socket.socket, plan.ports.object_store_backend, supervisor.wake_object_store)


async def _serve(layout: Layout) -> None:
    plan = layout.read_plan()
    if plan.node == "real":
        real_node.prepare(layout, plan)
        await _connect_network(layout, plan)
    supervisor = Supervisor(layout, plan)
    await _offer_object_store(supervisor, plan)
    with socket_address(layout.control_socket) as address:
        server = await asyncio.start_unix_server(supervisor.answer, address)
        await server.serve_forever()


if __name__ == "__main__":
    try:
        asyncio.run(_serve(Layout(Path(sys.argv[1]))))
    except (SandboxError, OSError) as error:
        sys.exit(str(error))
