"""Every address here is a server that the test itself runs on loopback."""

import asyncio
import base64
import hashlib
import json

import pytest
from aiohttp import web
from yarl import URL

from tally_controller.registry import LookupFailed, image
from tally_controller.registry.allow_list import AllowList
from tally_controller.registry.cache import EntrypointCache
from tally_controller.registry.logins import logins_for
from tally_controller.registry.reference import Reference, parse_reference
from tally_schema.settings import PUBLIC_REGISTRIES, Entrypoint, Settings

APP = Entrypoint(("/app",), ("serve",))
LOGIN = "Basic " + base64.b64encode(b"user:secret").decode()
DIGEST = "sha256:" + "a" * 64


class Server:
    """Serves `documents` by path. `answer`, if it returns a response, goes first."""

    def __init__(self):
        self.documents, self.requests = {}, []
        self.answer = lambda request: None

    async def handle(self, request):
        self.requests.append((request.raw_path, request.headers.get("Authorization")))
        response = self.answer(request)
        if asyncio.iscoroutine(response):
            response = await response
        if response is not None:
            return response
        body = self.documents.get(request.path)
        return web.Response(body=body, status=404 if body is None else 200)

    def put(self, kind, document, tag=None):
        body = json.dumps(document).encode()
        digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
        for version in (digest, tag):
            self.documents[f"/v2/team/app/{kind}/{version}"] = body
        return digest

    def push(self, entrypoint=APP.entrypoint, tag="latest"):
        self.blob = self.put("blobs", {"config": {"Entrypoint": entrypoint, "Cmd": ["serve"]}})
        return self.put("manifests", {"config": {"digest": self.blob}}, tag)

    def require(self, authorization, challenge):
        refusal = {"status": 401, "headers": {"WWW-Authenticate": challenge}}
        self.answer = lambda request: (
            None if request.headers.get("Authorization") == authorization else web.Response(**refusal)
        )

    @property
    def secret(self):
        return {"auths": {self.host: {"username": "user", "password": "secret"}}}


async def serving():
    server = Server()
    server.runner = web.ServerRunner(web.Server(server.handle, handler_cancellation=True))
    await server.runner.setup()
    await web.TCPSite(server.runner, "127.0.0.1", 0).start()
    server.host = f"127.0.0.1:{server.runner.addresses[0][1]}"
    server.url = f"http://{server.host}"
    return server


@pytest.fixture
async def registry():
    server = await serving()
    server.digest = server.push()
    yield server
    await server.runner.cleanup()


@pytest.fixture
async def other():
    server = await serving()
    yield server
    await server.runner.cleanup()


@pytest.fixture
def ask(registry):
    def look_up(version="", *, also=None, hosts=None, credentials=(), cache=None):
        hosts = (registry.url, *([also.url] if also else ())) if hosts is None else hosts
        return (cache or EntrypointCache()).look_up(
            f"{registry.host}/team/app{version}",
            settings=Settings(image_registries=hosts),
            credentials=credentials,
        )

    return look_up


async def failure(look_up, message):
    with pytest.raises(LookupFailed, match=message) as caught:
        await look_up
    return caught.value


def redirect(location):
    return web.Response(status=307, headers={"Location": location})


async def test_an_image_is_found_by_tag_or_digest(registry, ask):
    registry.push(None, "bare")
    assert await ask() == await ask(f":ignored@{registry.digest}") == APP
    assert await ask(":bare") == Entrypoint((), ("serve",))


async def test_an_index_gives_our_architecture_or_else_any_linux(registry, ask):
    def entry(os, architecture):
        return {
            "digest": registry.push([os, architecture], None),
            "platform": {"os": os, "architecture": architecture},
        }

    foreign = [entry("unknown", "unknown"), entry("windows", image.ARCHITECTURE), entry("linux", "mips")]
    registry.put("manifests", {"manifests": [*foreign, entry("linux", image.ARCHITECTURE)]}, "all")
    registry.put("manifests", {"manifests": foreign}, "foreign")
    registry.put("manifests", {"manifests": foreign[:2]}, "none")
    assert (await ask(":all")).entrypoint == ("linux", image.ARCHITECTURE)
    assert (await ask(":foreign")).entrypoint == ("linux", "mips")
    await failure(ask(":none"), "no build for Linux")


async def test_content_that_does_not_match_its_digest_is_refused(registry, ask):
    registry.documents[f"/v2/team/app/blobs/{registry.blob}"] += b" "
    await failure(ask(), f"{registry.blob} does not have that digest")
    registry.documents[f"/v2/team/app/manifests/{registry.digest}"] += b" "
    await failure(ask(f"@{registry.digest}"), f"{registry.digest} does not have that digest")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"<html>", "manifest is malformed"),
        (b'{"x":' + b"[" * 100_000, "manifest is malformed"),
        (b'{"schemaVersion": 1}', "not that of an OCI or Docker v2 image"),
        (b'{"config": {"digest": "../../other"}}', "malformed digest"),
        (b" " * 5_000_000, "more than 4,194,304 bytes"),
    ],
    ids=["html", "deep", "old", "path", "large"],
)
async def test_a_bad_manifest_fails_for_good(registry, ask, body, message):
    registry.documents["/v2/team/app/manifests/latest"] = body
    assert not (await failure(ask(), message)).transient


@pytest.mark.parametrize(("status", "transient"), [(404, False), (403, False), (429, True), (503, True)])
async def test_only_a_busy_registry_is_worth_asking_again(registry, ask, status, transient):
    registry.answer = lambda request: web.Response(status=status)
    error = await failure(ask(), f"image .*team/app.*answered {status}.*Give the container a command")
    assert error.transient == transient


async def test_a_silent_or_broken_registry_is_transient(registry, ask, monkeypatch):
    registry.answer = lambda request: request.transport.abort()
    assert (await failure(ask(), "broke off")).transient
    monkeypatch.setattr(image, "TIMEOUT_SECONDS", 0.1)
    registry.answer = lambda request: asyncio.Event().wait()
    assert (await failure(ask(), "no answer came within 0.1 s")).transient


async def test_an_unlisted_registry_is_never_contacted(registry, other, ask):
    await failure(ask(hosts=(other.url,)), "its registry .* is not in the imageRegistries setting")
    assert registry.requests == []


async def test_plain_http_is_not_a_fallback(registry, ask):
    await failure(ask(hosts=(registry.host,)), "ssl")
    assert not any("/v2/" in path for path, _ in registry.requests)


async def test_a_redirect_is_followed_only_to_a_listed_host_and_without_the_login(registry, other, ask):
    blob = f"/v2/team/app/blobs/{registry.blob}"
    other.documents["/blob"] = registry.documents[blob]
    registry.require(LOGIN, "Basic")
    guard = registry.answer
    registry.answer = lambda request: (
        redirect(f"{other.url}/blob?signed=a%2Fb%3D") if request.path == blob else guard(request)
    )
    error = await failure(
        ask(credentials=[registry.secret]), "the redirect to .* is not in the imageRegistries"
    )
    assert (other.requests, "signed" in str(error)) == ([], False)
    assert await ask(also=other, credentials=[registry.secret]) == APP
    assert other.requests == [("/blob?signed=a%2Fb%3D", None)]


async def test_a_host_that_was_redirected_to_cannot_ask_for_the_login(registry, other, ask):
    registry.answer = lambda request: redirect(f"{other.url}/there")
    other.require(LOGIN, f'Bearer realm="{other.url}/token"')
    await failure(ask(also=other, credentials=[registry.secret]), "access was denied")
    assert set(other.requests) == {("/there", None)}


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("/again", "redirected more than 5 times"),
        ("", "malformed address"),
        ("http://[", "malformed address"),
        ("http://a:b@{host}/", "not in the imageRegistries"),
        ("ftp://{host}/", "not in the imageRegistries"),
    ],
)
async def test_an_unusable_redirect_is_refused(registry, ask, location, message):
    registry.answer = lambda request: redirect(location.format(host=registry.host))
    await failure(ask(), message)


async def test_a_token_comes_only_from_a_listed_realm_and_only_for_this_image(registry, other, ask):
    registry.require("Bearer granted", f'Bearer realm="{other.url}/token",service="s",scope="everything"')
    other.documents["/token"] = b'{"access_token": "granted"}'
    await failure(ask(credentials=[registry.secret]), "token service .* is not in the imageRegistries")
    assert other.requests == []
    assert await ask(also=other, credentials=[registry.secret]) == await ask(also=other) == APP
    path = "/token?service=s&scope=repository:team/app:pull"
    assert other.requests == [(path, LOGIN), (path, None)]
    other.documents["/token"] = b'{"token": "two\\r\\nlines"}'
    await failure(ask(also=other), "no usable token")


async def test_each_login_for_this_registry_is_tried_and_no_other(registry, other, ask):
    registry.require(LOGIN, 'Basic realm="r"')
    await failure(ask(credentials=[other.secret]), "asks for a login, and no pull Secret was used")
    stale = {registry.host: {"auth": base64.b64encode(b"user:old").decode()}}
    assert await ask(credentials=[stale, registry.secret]) == APP


async def test_an_answer_is_not_shared_with_those_who_could_not_get_it(registry, ask):
    cache = EntrypointCache()
    registry.require(LOGIN, "Basic")
    assert await ask(cache=cache, credentials=[registry.secret]) == APP
    await failure(ask(cache=cache), "asks for a login")
    await failure(ask(cache=cache, credentials=[registry.secret], hosts=()), "imageRegistries")


async def test_askers_share_one_look_up_even_if_the_first_gives_up(registry, ask):
    cache = EntrypointCache()
    first, *rest = (asyncio.create_task(ask(cache=cache)) for _ in range(20))
    await asyncio.sleep(0)
    first.cancel()
    assert set(await asyncio.gather(*rest)) == {await ask(cache=cache)} == {APP}
    assert len(registry.requests) == 2


async def test_a_tag_expires_and_the_least_used_answer_is_dropped(registry, ask):
    now = [0]
    cache = EntrypointCache(size=2, tag_seconds=60, clock=lambda: now[0])
    pinned = f"@{registry.digest}"
    assert await ask(cache=cache) == await ask(pinned, cache=cache) == APP
    registry.push(["/new"])
    registry.push(tag="third")
    del registry.documents[f"/v2/team/app/manifests/{registry.digest}"]
    assert await ask(cache=cache) == APP
    now[0] = 61
    assert await ask(pinned, cache=cache) == APP
    assert (await ask(cache=cache)).entrypoint == ("/new",)
    await ask(":third", cache=cache)
    await failure(ask(pinned, cache=cache), "no such image")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("busybox", ("docker.io", "library/busybox", "latest")),
        ("index.docker.io/team/app:v1", ("docker.io", "team/app", "v1")),
        ("localhost/app", ("localhost", "app", "latest")),
        (f"Host.example:5000/a/b_c:1@{DIGEST}", ("host.example:5000", "a/b_c", DIGEST)),
    ],
)
def test_references_are_read_as_a_runtime_reads_them(text, parts):
    assert parse_reference(text) == Reference(*parts)


@pytest.mark.parametrize(
    "text", ["", "App", "app:", "app@sha256:ab", "a.example/../x", "a.example/x?y", "a.example#.b/x", "a\n"]
)
def test_a_malformed_reference_is_refused(text):
    with pytest.raises(LookupFailed, match="not a valid image reference"):
        parse_reference(text)


@pytest.mark.parametrize(
    ("url", "permitted"),
    [
        ("https://a.example", True),
        ("https://x.y.cdn.example:443/path", True),
        ("http://a.example", False),
        ("https://a.example:8443", False),
        ("https://sub.a.example", False),
        ("https://a.example.other.example", False),
        ("https://notcdn.example", False),
    ],
)
def test_a_rule_fixes_scheme_host_and_port(url, permitted):
    assert AllowList(["a.example", "*.cdn.example"]).permits(URL(url)) == permitted


def test_the_default_list_admits_an_unqualified_image_and_only_https():
    assert AllowList(PUBLIC_REGISTRIES).registry_url(parse_reference("busybox").api_host).scheme == "https"
    assert not any("://" in rule for rule in PUBLIC_REGISTRIES)


@pytest.mark.parametrize(
    ("key", "text", "matches"),
    [
        ("https://index.docker.io/v1/", "team/app", True),
        ("*.a.example", "eu.a.example/app", True),
        ("a.example/team", "a.example/team/app", True),
        ("a.example/team", "a.example/teammate/app", False),
        ("a.example", "a.example:5000/app", False),
        ("*.example", "b.a.example/app", False),
    ],
)
def test_a_login_is_matched_by_host_port_and_path(key, text, matches):
    documents = [
        {"auths": {key: {"auth": 1}}},
        {"auths": []},
        {key: {"username": "user", "password": "secret"}},
    ]
    assert logins_for(parse_reference(text), documents) == ((LOGIN,) if matches else ())
