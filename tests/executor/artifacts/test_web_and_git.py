"""Against a small web server, which also serves repositories through git's own `http-backend`."""

import base64
import gzip
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3

from tally_executor.artifacts import web
from tally_executor.artifacts.contract import NotFoundError, TransferError
from tally_executor.artifacts.loading import load
from tally_executor.artifacts.stores import open_store
from tests.deploy.image_builds import debian_program
from tests.support.stores import secret, secrets_of

LOGIN = {"usernameSecret": secret("user"), "passwordSecret": secret("password")}
RIGHT, WRONG = secrets_of(user="ann", password="pässword\n"), secrets_of(user="ann", password="guess")
ADMITTED = ("Basic " + base64.b64encode("ann:pässword".encode()).decode(), "Bearer granted")


def git(folder, *words, **options):
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)} | options.pop("env", {})
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    return subprocess.check_output([debian_program("git"), *identity, *words], cwd=folder, env=env, **options)


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        site, (path, _, query) = self.server, self.path.partition("?")
        site.seen.append(self.headers)
        body = self.body()
        if path == "/token":
            granted = b"client_secret=hush" in body and b"scope=a+b" in body
            self.send(200 if granted else 401, b'{"access_token": "granted"}')
        elif self.headers["Authorization"] not in ADMITTED and not path.startswith("/open/"):
            self.send(401)
        elif path == "/away":
            self.send(302, Location=f"http://localhost:{site.server_port}/open/file")
        elif path == "/moved":
            self.send(307, Location="/new-home")
        elif path == "/short":
            self.send(200, b"part", **{"Content-Length": "100"})
        elif ".git/" in path:
            self.serve_git(path, query, body)
        elif self.command == "PUT":
            site.files[path] = body
            self.send(201)
        else:
            self.send(200 if path in site.files else 404, site.files.get(path, b""))

    do_GET = do_PUT = do_POST = answer

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def serve_git(self, path, query, body):
        env = {
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }
        head, _, rest = git(self.server.folder, "http-backend", env=env, input=body).partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.send(int(headers.pop("Status", "200")[:3]), rest, **headers)

    def send(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(body))} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.seen, server.files = (
            tmp_path_factory.mktemp("site"),
            [],
            {"/open/file": b"open"},
        )
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def test_a_file_is_put_and_got_with_a_login_and_stays_gzipped_unless_it_is_a_tar(site, tmp_path):
    content = gzip.compress(b"not a tar")
    open_store({"artifactory": {"url": f"{site.url}/file", **LOGIN}}, RIGHT, ambient=False).write(
        iter([content])
    )
    load({"http": {"url": f"{site.url}/file", "auth": {"basicAuth": LOGIN}}}, tmp_path / "got", RIGHT)
    assert (tmp_path / "got").read_bytes() == content


def test_an_upload_that_is_redirected_is_sent_whole_again(site, monkeypatch):
    # A body that is cut short makes the server wait, and a second try would hide that.
    monkeypatch.setattr(web, "_TIMEOUT", urllib3.Timeout(10))
    monkeypatch.setattr(web, "_RETRIES", web._RETRIES.new(read=0))
    store = open_store({"artifactory": {"url": f"{site.url}/moved", **LOGIN}}, RIGHT, ambient=False)
    store.write(iter([b"all ", b"of it"]))
    assert site.files["/new-home"] == b"all of it"


def test_a_header_that_is_given_twice_sends_both_values(site, tmp_path):
    headers = [{"name": "X-Key", "value": "a"}, {"name": "x-key", "value": "b"}]
    load({"http": {"url": f"{site.url}/open/file", "headers": headers}}, tmp_path / "got", secrets_of())
    assert site.seen[-1].get_all("X-Key") == ["a, b"]


def test_a_token_and_the_headers_do_not_follow_a_redirect_to_another_host(site, tmp_path):
    fields = {
        "tokenURLSecret": secret("url"),
        "clientIDSecret": secret("id"),
        "clientSecretSecret": secret("word"),
    }
    http = {
        "url": f"{site.url}/away",
        "headers": [{"name": "X-Key", "value": "private"}],
        "auth": {"oauth2": fields | {"scopes": ["a", "b"]}},
    }
    load({"http": http}, tmp_path / "got", secrets_of(url=f"{site.url}/token", id="app", word="hush"))
    assert (tmp_path / "got").read_text() == "open"
    sent = [(each["X-Key"], each["Authorization"]) for each in site.seen[-2:]]
    assert sent == [("private", "Bearer granted"), (None, None)]


@pytest.mark.parametrize(
    ("path", "secrets", "kind", "why"),
    [
        ("/absent", RIGHT, NotFoundError, "404 Not Found"),
        ("/file", WRONG, TransferError, "credentials were refused: 401"),
        ("/short", RIGHT, TransferError, "broke off"),
    ],
)
def test_a_failed_download_says_why_and_leaves_nothing(site, tmp_path, path, secrets, kind, why):
    with pytest.raises(kind, match=why) as raised:
        load({"artifactory": {"url": f"{site.url}{path}?token=private", **LOGIN}}, tmp_path / "got", secrets)
    assert ("private" in str(raised.value), os.listdir(tmp_path)) == (False, [])


@pytest.fixture(scope="module")
def commits(site):
    """`app.git`: trunk is one, two (tagged v2), three; `side` adds a submodule; a pull request follows it."""
    made = {}

    def commit(folder, word):
        (folder / "file").write_text(word)
        git(folder, "add", "file")
        git(folder, "commit", "-qm", word)
        made[word] = git(folder, "rev-parse", "HEAD", text=True).strip()

    app, library = site.folder / "app.git", site.folder / "library.git"
    for folder in (app, library):
        git(site.folder, "init", "-qb", "trunk", folder.name)
    for folder, word in ((library, "pinned"), (library, "later"), (app, "one"), (app, "two"), (app, "three")):
        commit(folder, word)
    git(app, "tag", "-am", "a tag", "v2", made["two"])
    git(app, "checkout", "-qb", "side")
    (app / ".gitmodules").write_text('[submodule "lib"]\npath = lib\nurl = ../library.git\n')
    git(app, "update-index", "--add", "--cacheinfo", f"160000,{made['pinned']},lib", ".gitmodules")
    commit(app, "side")
    git(app, "checkout", "-q", "--detach")
    commit(app, "pull")
    git(app, "update-ref", "refs/pull/1/head", "HEAD")
    git(app, "checkout", "-q", "trunk")
    return made


@pytest.fixture
def clone(site, commits, tmp_path):
    def cloned(secrets=RIGHT, **fields):
        load({"git": {"repo": f"{site.url}/app.git", **LOGIN, **fields}}, tmp_path / "src", secrets)
        return tmp_path / "src"

    return cloned


@pytest.mark.parametrize(
    ("fields", "word", "history"),
    [
        ({}, "three", 3),
        ({"depth": 1}, "three", 1),
        ({"revision": "v2"}, "two", 2),
        ({"revision": "trunk~2"}, "one", 1),
        ({"revision": "{two:.7}"}, "two", 2),
        ({"singleBranch": True, "branch": "side", "depth": 2}, "side", 2),
        ({"fetch": ["refs/pull/*:refs/pull/*"], "revision": "refs/pull/1/head"}, "pull", 5),
    ],
)
def test_a_clone_is_one_that_git_finds_clean(clone, commits, fields, word, history):
    folder = clone(
        **fields | ({"revision": fields["revision"].format(**commits)} if "revision" in fields else {})
    )
    log = git(folder, "rev-list", "HEAD", text=True).split()
    assert ((folder / "file").read_text(), log[0], len(log)) == (word, commits[word], history)
    assert git(folder, "status", "--porcelain") == b""
    assert "ssword" not in (folder / ".git" / "config").read_text()


@pytest.mark.parametrize("disabled", [False, True])
def test_a_submodule_is_at_its_pinned_commit_unless_disabled(clone, disabled):
    files = (clone(revision="side", disableSubmodules=disabled) / "lib").glob("file")
    assert [each.read_text() for each in files] == ([] if disabled else ["pinned"])


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"secrets": WRONG}, "credentials were refused"),
        ({"revision": "nowhere"}, "has no revision 'nowhere'"),
        ({"singleBranch": True, "branch": "nowhere"}, "has no branch 'nowhere'"),
        ({"repo": "git@localhost:app.git"}, "only over http and https"),
    ],
)
def test_a_failed_clone_says_why(clone, fields, why):
    with pytest.raises(TransferError, match=why):
        clone(**fields)
