"""The only ways across the edge of the sandbox's network: forwarded ports, and a gateway for image pulls."""

import asyncio
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

OFFLINE_REASON = "the sandbox is offline and does not have this image: pass --online to pull images"

_CHUNK = 256 * 1024


async def forward(
    listener: socket.socket,
    new_socket: Callable[[], socket.socket],
    port: int,
    prepare: Callable[[], Awaitable[None]] | None = None,
) -> None:
    """Joins each connection to `port` on the loopback of the network where `new_socket` makes sockets.

    A connection first waits for `prepare`.
    """

    async def accept(reader: StreamReader, writer: StreamWriter) -> None:
        with closing(writer), suppress(OSError), new_socket() as upstream:
            if prepare:
                await prepare()
            upstream.setblocking(False)
            await asyncio.get_running_loop().sock_connect(upstream, ("127.0.0.1", port))
            await _join(reader, writer, *await asyncio.open_connection(sock=upstream.dup()))

    await asyncio.start_server(accept, sock=listener, backlog=1024)


async def serve_gateway(listener: socket.socket, *, online: bool) -> asyncio.Server:
    """containerd's HTTPS proxy. It quotes the reason of a refusal in the pod's waiting message."""

    async def accept(reader: StreamReader, writer: StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
            request = await reader.readuntil(b"\r\n\r\n")
            if not online:
                writer.write(_reply(403, OFFLINE_REASON))
                return
            try:
                upstream = await asyncio.open_connection(*_tunnel_target(request))
            except (OSError, ValueError, OverflowError) as error:
                writer.write(_reply(502, f"the sandbox cannot reach the registry: {error}"))
                return
            writer.write(_reply(200, "Connected"))
            await _join(reader, writer, *upstream)

    return await asyncio.start_server(accept, sock=listener)


def _tunnel_target(request: bytes) -> tuple[str, int]:
    match request.decode().split()[:2]:
        case ["CONNECT", address]:
            host, _, port = address.rpartition(":")
            return host.strip("[]"), int(port)
    raise ValueError("only CONNECT is served")


def _reply(status: int, reason: str) -> bytes:
    return f"HTTP/1.1 {status} {reason}\r\n\r\n".encode()


async def _join(
    reader: StreamReader, writer: StreamWriter, far_reader: StreamReader, far_writer: StreamWriter
) -> None:
    with closing(far_writer):
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(reader: StreamReader, writer: StreamWriter) -> None:
    try:
        while chunk := await reader.read(_CHUNK):
            writer.write(chunk)
            await writer.drain()
        writer.write_eof()
    except OSError:
        writer.close()  # Which ends the other direction too.
