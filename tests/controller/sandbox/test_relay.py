import asyncio
import socket
from contextlib import closing

import pytest

from tally_controller.sandbox.relay import serve_gateway


@pytest.fixture
async def registry():
    """A server on loopback that shouts back, and counts its callers."""

    async def shout(reader, writer):
        with closing(writer):
            server.callers += 1
            writer.write((await reader.read()).upper())

    async with await asyncio.start_server(shout, "127.0.0.1", 0) as server:
        server.callers = 0
        server.request = f"CONNECT 127.0.0.1:{server.sockets[0].getsockname()[1]} HTTP/1.1\r\n\r\n".encode()
        yield server


async def through_gateway(request, *, online):
    listener = socket.create_server(("127.0.0.1", 0))
    async with await serve_gateway(listener, online=online):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        with closing(writer):
            writer.write(request)
            writer.write_eof()
            return await reader.read()


async def test_online_it_tunnels_both_ways(registry):
    assert (
        await through_gateway(registry.request + b"pull", online=True)
        == b"HTTP/1.1 200 Connected\r\n\r\nPULL"
    )


async def test_offline_it_calls_nobody_and_names_the_flag(registry):
    reply = await through_gateway(registry.request, online=False)
    assert reply.startswith(b"HTTP/1.1 403 ")
    assert b"--online" in reply
    assert registry.callers == 0


async def test_a_registry_that_is_down_is_reported(registry):
    registry.close()
    assert b"502 the sandbox cannot reach the registry" in await through_gateway(
        registry.request, online=True
    )


async def test_anything_but_a_tunnel_is_refused():
    assert b"only CONNECT" in await through_gateway(b"GET / HTTP/1.1\r\n\r\n", online=True)
