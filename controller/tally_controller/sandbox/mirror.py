"""A read-only registry over the image store: as much of the OCI distribution API as a pull needs."""

import socket

from aiohttp import web

from tally_controller.sandbox.image_store import MANIFEST_TYPE, ImageStore


async def serve_mirror(listener: socket.socket, store: ImageStore) -> None:
    async def manifest(request: web.Request) -> web.StreamResponse:
        # containerd names the registry that it is mirroring in `ns`.
        registry = request.query.get("ns", "docker.io")
        path = store.manifest(registry, request.match_info["repository"], request.match_info["reference"])
        if path is None:
            raise web.HTTPNotFound
        headers = {"Content-Type": MANIFEST_TYPE, "Docker-Content-Digest": f"sha256:{path.name}"}
        return web.FileResponse(path, headers=headers)

    async def blob(request: web.Request) -> web.StreamResponse:
        path = store.blob(request.match_info["digest"])
        if path is None:
            raise web.HTTPNotFound
        return web.FileResponse(path)

    app = web.Application()
    app.router.add_get("/v2/{repository:.+}/manifests/{reference}", manifest)
    app.router.add_get("/v2/{repository:.+}/blobs/{digest}", blob)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.SockSite(runner, listener).start()
