"""Two servers on loopback that misbehave on request: a proxy for the API server, and an admission webhook."""

import asyncio
import base64
import datetime
import ipaddress
import json
import ssl
import threading
import time
from contextlib import suppress

import aiohttp
import yaml
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.waiting import until


class _Server:
    """Runs `self.handle` on a thread of its own for as long as a `with` block lasts."""

    tls = None

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        self._runner = web.ServerRunner(
            web.Server(self.handle, handler_cancellation=True), shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self.tls).start()
        self.port = self._runner.addresses[0][1]

    async def _stop(self):
        await self._runner.cleanup()


class ApiProxy(_Server):
    """`watch_fault` is applied to every line of every watch. `on_request(request, forward)` may answer
    instead."""

    def __init__(self, kubeconfig, folder):
        self._config = yaml.safe_load(kubeconfig.read_text())
        cluster = self._config["clusters"][0]["cluster"]
        data = cluster.get("certificate-authority-data")
        self._upstream = cluster["server"]
        self._trust = ssl.create_default_context(
            cafile=cluster.get("certificate-authority"), cadata=data and base64.b64decode(data).decode()
        )
        self.kubeconfig = folder / "proxied-kubeconfig"
        self.watch_fault = None
        self.on_request = lambda request, forward: forward()
        self.faults = 0

    async def _start(self):
        await super()._start()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._trust), timeout=aiohttp.ClientTimeout()
        )
        self._config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{self.port}"}
        self.kubeconfig.write_text(yaml.safe_dump(self._config))

    async def _stop(self):
        await super()._stop()
        await self._session.close()

    async def handle(self, request):
        headers = {name: request.headers[name] for name in ("Accept", "Authorization", "Content-Type")}
        body = await request.read()

        def send():
            return self._session.request(
                request.method, self._upstream + request.path_qs, headers=headers, data=body
            )

        async def forward():
            async with send() as answer:
                return web.Response(
                    status=answer.status, body=await answer.read(), content_type=answer.content_type
                )

        if "watch" not in request.query:
            return await self.on_request(request, forward)
        async with send() as answer:
            response = web.StreamResponse(status=answer.status)
            await response.prepare(request)
            with suppress(ConnectionError):
                await self._relay(request, answer, response)
            return response

    async def _relay(self, request, answer, response):
        async for line in answer.content:
            fault = self.watch_fault if b'"BOOKMARK"' not in line[:20] else None
            self.faults += fault is not None
            if fault == "stall":
                await asyncio.Event().wait()
            if fault == "half-close":
                await response.write(line[: len(line) // 2])
                return request.transport.write_eof()
            if fault == "expire":
                expired = {
                    "kind": "Status",
                    "code": 410,
                    "reason": "Expired",
                    "message": "too old resource version",
                }
                return await response.write(json.dumps({"type": "ERROR", "object": expired}).encode() + b"\n")
            await response.write(line * {"drop": 0, "repeat": 3, None: 1}[fault])


class Webhook(_Server):
    """Validates pod creates in one namespace: after `seconds`, it refuses with `refusal` if there is one."""

    def __init__(self, sandbox, namespace, folder, *, seconds=0, refusal=""):
        self._sandbox, self._namespace = sandbox, namespace
        self.seconds, self.refusal, self.asked, self.answered = seconds, refusal, [], []
        key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=webhook")
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        pem = serialization.Encoding.PEM
        self._certificate = builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem)
        both = folder / "webhook.pem"
        both.write_bytes(
            self._certificate
            + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.load_cert_chain(both)

    _PATH = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"

    def __enter__(self):
        super().__enter__()
        hook = {
            "name": "test.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self._namespace}},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
            "clientConfig": {
                "url": f"https://127.0.0.1:{self.port}/",
                "caBundle": base64.b64encode(self._certificate).decode(),
            },
        }
        self._sandbox.request("POST", self._PATH, {"metadata": {"name": self._namespace}, "webhooks": [hook]})
        probe = {
            "metadata": {"name": "probe"},
            "spec": {"containers": [{"name": "main", "image": "busybox"}]},
        }
        self._in_force = False
        pods = f"/api/v1/namespaces/{self._namespace}/pods?dryRun=All"
        until(
            lambda: self._sandbox.request("POST", pods, probe) and self._in_force,
            "the webhook to be in force",
        )
        return self

    def __exit__(self, *exception):
        self._sandbox.request("DELETE", f"{self._PATH}/{self._namespace}")
        super().__exit__(*exception)

    async def handle(self, request):
        review = await request.json()
        asked, refusal = review["request"], ""
        self._in_force = True
        if not asked["dryRun"]:
            self.asked.append(asked["name"])
            began = time.monotonic()
            while time.monotonic() < began + self.seconds:  # which a test may shorten meanwhile
                await asyncio.sleep(0.05)
            refusal = self.refusal
            self.answered.append(asked["name"])
        verdict = {"uid": asked["uid"], "allowed": not refusal, "status": {"code": 403, "message": refusal}}
        return web.json_response(
            {"apiVersion": review["apiVersion"], "kind": review["kind"], "response": verdict}
        )
