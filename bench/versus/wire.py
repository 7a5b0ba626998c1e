"""Counts what the API server sends to one client. Its own metrics cannot tell clients apart."""

import asyncio
import json
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import urlsplit


class Wire:
    def __init__(self, port):
        self._port = port
        self.received = 0
        """With TLS and headers, and after any compression."""

    @classmethod
    @asynccontextmanager
    async def tap(cls, kubeconfig):
        """Changes the file, so that a client that starts from now on connects through the wire."""
        config = json.loads(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        wire = cls(urlsplit(cluster["server"]).port)
        with closing(await asyncio.start_server(wire._join, "127.0.0.1", 0)) as server:
            cluster["server"] = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            kubeconfig.write_text(json.dumps(config))
            yield wire

    async def _join(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        with suppress(asyncio.CancelledError):  # Python 3.11 prints a traceback for a cancelled handler.
            await asyncio.gather(
                self._copy(from_client, to_server), self._copy(from_server, to_client, count=True)
            )

    async def _copy(self, reader, writer, *, count=False):
        with closing(writer), suppress(OSError):
            while (chunk := await reader.read(2**18)) and not writer.is_closing():
                self.received += count * len(chunk)
                writer.write(chunk)
                await writer.drain()
